"""The default recipe on 100,000 words and a million edges, and what a document then costs."""

import argparse
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks import workloads
from noisyor import Network
from noisyor.inference.interface import Inference
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.documents import Documents
from noisyor.preprocessing.graph.build import GraphSettings
from noisyor.training.search.settings import SearchSettings
from noisyor.training.settings import DEFAULT_TRAINING

_WORDS_PER_TOPIC = 100
_PARENTS = 10
_ROWS = 60_000


def _rows(n_words: int, n_rows: int, n_causes: int) -> sparse.csr_array:
    """Each cause brings on ten of its own hundred words, and there are as many stray words."""
    random = np.random.default_rng(n_causes)
    causes = random.integers(n_words // _WORDS_PER_TOPIC, size=(n_rows, n_causes)).repeat(
        10, axis=1
    )
    own = causes * _WORDS_PER_TOPIC + random.integers(_WORDS_PER_TOPIC, size=causes.shape)
    words = np.c_[own, random.integers(n_words, size=own.shape)]
    cells = (np.arange(n_rows).repeat(words.shape[1]), words.ravel())
    return sparse.csr_array((np.ones(words.size, bool), cells), shape=(n_rows, n_words))


def _microseconds(network: Network, n_causes: int) -> float:
    documents = Documents.from_matrix(_rows(network.n_visible, 4096, n_causes))
    engine, costs = NumbaEngine(network.structure, 1), []
    for _ in range(3):
        began = time.process_time()
        engine.gradient(network.parameters, documents, Inference())
        costs.append(time.process_time() - began)
    return min(costs) / len(documents) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=DEFAULT_TRAINING.search.rounds)
    rounds = parser.parse_args().rounds
    fixed, searched = (
        replace(DEFAULT_TRAINING, search=SearchSettings(count)) for count in (0, rounds)
    )
    for n_words in (10_000, 100_000):
        width = n_words // _WORDS_PER_TOPIC
        with tempfile.TemporaryDirectory() as scratch:
            shards = workloads.stored(_rows(n_words, _ROWS, 3), Path(scratch))
            graph = GraphSettings((width, width // 10), parents=_PARENTS)
            found = [workloads.fitted(shards, graph, each) for each in (fixed, searched)]
        for title, network in zip(("without search", "with search"), found, strict=True):
            costs = ", ".join(
                f"{_microseconds(network, n):.0f} us at {20 * n} words" for n in (1, 3, 9)
            )
            print(f"{title}: {network}: {costs}")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"peak memory so far: {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
