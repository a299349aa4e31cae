"""The default recipe's test Elbo beside exact baselines, on the paper's vocabulary."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import workloads
from noisyor import Network
from noisyor.evaluation import baselines, elbo
from noisyor.evaluation.layers import describe_layers
from noisyor.evaluation.likelihood import estimate_likelihood
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.network.structure import Structure
from noisyor.preprocessing.graph.build import GraphSettings
from noisyor.preprocessing.shards import Shards
from noisyor.topics.tag_set import tag_shards
from noisyor.training.fit import fit
from noisyor.training.settings import DEFAULT_TRAINING

_LIKELIHOOD_ROWS = 50


def _report(title: str, network: Network, shards: Shards) -> None:
    tags = tag_shards(network, shards, EngineChoice())
    scores, shares = tags.test_scores(), tags.counts.shares
    layers = describe_layers(network, shards.frequencies, shares, 0 * shares, shares >= 0)
    in_use = ", ".join(f"{layer['in_use']:.0%}" for layer in layers)
    print(f"  {title:26}{scores.elbo:9.2f}  {network}, in use: {in_use}", flush=True)


def _refitted_without_upper_layers(network: Network, shards: Shards) -> Network:
    n_words, width = network.n_visible, network.structure.layers[0]
    kept = network.weights[: n_words + width, : n_words + width].tocoo()
    structure = Structure.build(n_words, [width], kept.row, kept.col)
    flat = Network(structure, np.r_[kept.data, network.leaks[: n_words + width]])
    return fit(shards.train, flat, DEFAULT_TRAINING, 0, EngineChoice())


def _other_measures(network: Network, shards: Shards, with_baselines: bool) -> dict[str, float]:
    rows = workloads.held_out(shards, _LIKELIHOOD_ROWS)
    answer: Any = infer_rows(EngineChoice().make(network.structure), network, rows)
    estimate = estimate_likelihood(network, rows, answer.states.toarray(), 0)
    found = {
        "independent words": elbo.independent_words(shards.frequencies, shards.test),
        "likelihood less Elbo": estimate.mean - answer.bound.mean(),
    }
    if with_baselines:
        found["Chow-Liu tree"] = baselines.chow_liu(shards.train, shards.test)
        found["Bernoulli mixture"] = baselines.bernoulli_mixture(shards.train, shards.test, 0)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="ag_news", help="a folder under $NOISYOR_DATA")
    parser.add_argument("--topics", type=int, nargs="+", help="the layers' widths")
    parser.add_argument("--flat", action="store_true", help="refit without the upper layers too")
    parser.add_argument("--no-baselines", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        shards, began = workloads.corpus(Path(scratch), options.corpus), time.process_time()
        graph = GraphSettings(options.topics and tuple(options.topics))
        network = workloads.fitted(shards, graph)
        _report(f"Elbo, in {time.process_time() - began:.0f} CPU s", network, shards)
        if options.flat:
            _report(
                "Elbo, first layer alone", _refitted_without_upper_layers(network, shards), shards
            )
        for name, value in _other_measures(network, shards, not options.no_baselines).items():
            print(f"  {name:26}{value:9.2f}")


if __name__ == "__main__":
    main()
