"""The default recipe's test Elbo beside exact baselines, on the paper's vocabulary."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import workloads
from noisyor import Network
from noisyor.evaluation import elbo
from noisyor.evaluation.layers import describe_layers
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.structure import Structure
from noisyor.pipeline.config.settings import Config, EvaluationSettings
from noisyor.pipeline.measures import requested_measures
from noisyor.preprocessing.graph.build import GraphSettings
from noisyor.preprocessing.shards import Shards
from noisyor.progress import SILENT
from noisyor.training.search.rounds import SearchState, search
from noisyor.training.settings import DEFAULT_TRAINING


def _report(title: str, network: Network, shards: Shards) -> None:
    engine = NumbaEngine(network.structure)
    scores, shares = elbo.score_split(lambda: engine, network.parameters, shards.test)
    layers = describe_layers(network, shards.frequencies, shares, shards.test)
    in_use = ", ".join(f"{layer['in_use']:.0%}" for layer in layers)
    print(f"  {title:26}{scores.elbo:9.2f}  {network}, in use: {in_use}", flush=True)


def _refitted_without_upper_layers(network: Network, shards: Shards) -> Network:
    n_words, width = network.n_visible, network.structure.layers[0]
    kept = network.weights[: n_words + width, : n_words + width].tocoo()
    structure = Structure.build(n_words, [width], kept.row, kept.col)
    flat = SearchState(Network(structure, np.r_[kept.data, network.leaks[: n_words + width]]))
    *_, last = search(flat, shards.train, DEFAULT_TRAINING.search, seed=0)
    return workloads.tuned(last.network, shards, DEFAULT_TRAINING)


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
        start = workloads.searched(shards, graph, DEFAULT_TRAINING)
        network = workloads.tuned(start, shards, DEFAULT_TRAINING)
        _report(f"Elbo, in {time.process_time() - began:.0f} CPU s", network, shards)
        if options.flat:
            _report(
                "Elbo, first layer alone", _refitted_without_upper_layers(network, shards), shards
            )
        config = Config(evaluation=EvaluationSettings(not options.no_baselines, likelihood_rows=50))
        found = {"test_independent": elbo.independent_words(shards.frequencies, shards.test)}
        for name, value in (found | requested_measures(config, network, shards, SILENT)).items():
            print(f"  {name:26}{value:9.2f}")


if __name__ == "__main__":
    main()
