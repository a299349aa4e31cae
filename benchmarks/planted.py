"""Recovering a planted network's causes from 9,000 rows, with twice as many topics as causes."""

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


def recover(seed: int, scratch: Path) -> tuple[int, int, int]:
    """How many causes there are, how many were found, and how many topics are in use."""
    random = np.random.default_rng(seed)
    truth = planted(random)
    n_causes, shards = (
        truth.structure.n_hidden,
        workloads.stored(truth.sample(_ROWS, random)[0], scratch),
    )
    found = workloads.fitted(shards, GraphSettings((2 * n_causes,)), seed=seed)
    wanted, ours = (each.weights.toarray()[_COLUMNS:, :_COLUMNS] for each in (truth, found))
    ours = ours[-np.expm1(-found.leaks[_COLUMNS:]) >= _LEAST_PRIOR]
    errors = np.abs(wanted[:, None] - ours[None]).max(axis=2)
    return n_causes, int((errors[linear_sum_assignment(errors)] <= _LARGEST_ERROR).sum()), len(ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 10], metavar=("FIRST", "STOP"))
    whole, seeds = 0, range(*parser.parse_args().seeds)
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            n_causes, n_found, n_used = recover(seed, Path(scratch))
        print(
            f"seed {seed}: {n_found} of {n_causes} causes, with {n_used} topics in use", flush=True
        )
        whole += n_found == n_causes
    print(f"every cause on {whole} of {len(seeds)} seeds")


if __name__ == "__main__":
    main()
