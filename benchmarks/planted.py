"""Recovering a planted network's causes from 9,000 rows, with topics to spare, none, and `auto`."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks import workloads
from noisyor import Network
from noisyor.preprocessing.graph.build import GraphSettings

_COLUMNS = 100
_ROWS = 9000
_LEAK = 0.01
# The rule of Buhai et al., 2020.
_LEAST_PRIOR = 0.02
_LARGEST_ERROR = 1.0


def planted(random: np.random.Generator) -> Network:
    size = _COLUMNS + int(random.integers(10, 16))
    weights = np.zeros((size, size))
    for cause in weights[_COLUMNS:]:
        cause[random.choice(_COLUMNS, 20, replace=False)] = random.uniform(1.5, 3, 20)
    priors = -np.log1p(-random.uniform(0.1, 0.2, size - _COLUMNS))
    return Network.from_arrays(weights, np.r_[np.full(_COLUMNS, _LEAK), priors], _COLUMNS)


def recover(seed: int, scratch: Path, topics_a_cause: int | None = 2) -> tuple[int, int, int]:
    """How many causes there are, how many were found, and how many topics are in use."""
    random = np.random.default_rng(seed)
    truth = planted(random)
    n_causes, shards = (
        truth.structure.n_hidden,
        workloads.stored(truth.sample(_ROWS, random)[0], scratch),
    )
    graph = GraphSettings((topics_a_cause * n_causes,) if topics_a_cause else "auto")
    found = workloads.fitted(shards, graph, seed=seed)
    wanted, ours = (each.weights.toarray()[_COLUMNS:, :_COLUMNS] for each in (truth, found))
    n_topics = found.structure.layers[0]
    ours = ours[:n_topics][found.approximate_marginals()[_COLUMNS:][:n_topics] >= _LEAST_PRIOR]
    errors = np.abs(wanted[:, None] - ours[None]).max(axis=2)
    n_found = int((errors[linear_sum_assignment(errors)] <= _LARGEST_ERROR).sum())
    return n_causes, n_found, len(ours) if topics_a_cause else n_topics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 10], metavar=("FIRST", "STOP"))
    seeds = range(*parser.parse_args().seeds)
    for title, topics_a_cause in [("twice as many topics", 2), ("as many", 1), ("auto", None)]:
        with tempfile.TemporaryDirectory() as scratch:
            found = [recover(seed, Path(scratch), topics_a_cause) for seed in seeds]
        n_causes, n_found, n_used = np.array(found).T
        print(
            f"{title}: every cause on {(n_found == n_causes).sum()} of {len(seeds)} seeds; "
            f"topics in use beyond the causes: {(n_used - n_causes).tolist()}",
            flush=True,
        )


if __name__ == "__main__":
    main()
