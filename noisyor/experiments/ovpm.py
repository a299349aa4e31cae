"""Finding eight planted features with K topics, on the seven sets of Buhai et al. (2020)."""

import io
import re
from typing import NamedTuple

import numpy as np

from noisyor.errors import InputError
from noisyor.evaluation.recovery import count_recovered, used_features
from noisyor.experiments import paper
from noisyor.experiments.downloads import Source, checksum, obtain, unreadable
from noisyor.experiments.shape import (
    CPU_SECONDS,
    Experiment,
    Inputs,
    Measure,
    Outcome,
    Setup,
    Trial,
)
from noisyor.matrices.recipes import fit_factors
from noisyor.network.arrays import Bools, Floats
from noisyor.network.tied import dense_layer
from noisyor.progress import Progress

_HOME = (
    "https://raw.githubusercontent.com/clinicalml/overparam/"
    "30acfacf7baba6dc6d748e48702c958088f3e988/noisyor/datasets"
)
_SAMPLES = {
    "IMG": "52bd0de11f19f5ef179277bd710f7c55044452c22b245b890cc1727c9a0e0d99",
    "PLNT": "8be43163078e0bbaeccd9022416e5893a0aa8fe037c0fb7a1ad2cb1f0a2422f4",
    "UNIF": "fb54bdb29656c899ec8b4685006ed76786cf0f8ec37ac8f19b036500a57ae92e",
    "CON8": "3ff994b6e0e079d9bde265cc6d862e18b8622d0fe85042bb272b16a4e389fe8d",
    "CON24": "ae495e1f13ce983edb8476b282104e642bb9c170f5ff97883defa59d136e0b99",
    "IMG-FLIP": "621b4b66301e3d1370b156f7b91df2e7afab1064dd42f048bb122fb4a8ecbb6d",
    "IMG-UNIF": "3eedc7a61faf2e33b024bf7fafd259379bd63d80aaaa309e83ac9628fa6cf8a0",
}
_WEIGHTS = {  # The two perturbed sets have IMG's.
    "IMG": "a760dd721235a4d4e63d1938568e9c1bada37c8cc0659ad06113a13a648d3e16",
    "PLNT": "d669adb96a5f308b5067bfc4835e0047d230d4639c8aba258d32b9863ede05bc",
    "UNIF": "ebc4ec297e37482f86af2ba49d11a78949a8a113a1196d5206b77995b23b342b",
    "CON8": "505223572eb804c5690b753b5b3ca5ff60d58194d2210eb14ea406fd0c51f094",
    "CON24": "ee52193d146780a2d3634d12114e592429b50b57ccb2fbe91aa9ff56f6fcee15",
}
_TRAINING_SHARE = 0.9
_PLAN = paper.Plan(steps=45_000, batch_size=20, learning_rate=1e-3)


class _Data(NamedTuple):
    rows: Bools
    truth: Floats  # (features, columns)
    n_topics: int


def sources(name: str) -> tuple[Source, Source]:
    """The samples, and the true weights."""
    file = "samples_str10percent" if name == "IMG-FLIP" else "raw_samples_n10000_s0"
    base = name.partition("-")[0]
    samples, weights = f"{name}/samples/{file}", f"{base}/true_params/weights.txt"
    return (
        Source(f"ovpm/{samples}", f"{_HOME}/{samples}", _SAMPLES[name]),
        Source(f"ovpm/{weights}", f"{_HOME}/{weights}", _WEIGHTS[base]),
    )


def _load(case: str, setup: Setup, progress: Progress) -> Inputs:
    match = re.fullmatch(r"(.+)_K([1-9]\d?)", case)
    if not match or match[1] not in _SAMPLES:
        raise InputError(
            f"There is no case {case!r}; join one of {', '.join(_SAMPLES)} to a number of topics "
            "under 100, as in IMG_K16."
        )
    tables, sums = list[Floats](), []
    for source in sources(match[1]):
        content = obtain(source, setup.data, progress)
        try:
            tables.append(np.loadtxt(io.BytesIO(content), ndmin=2))
            if tables[-1].shape[1] != tables[0].shape[1] or len(tables[0]) < 2:
                raise ValueError("the samples and the weights do not fit each other")
        except ValueError as error:
            raise unreadable(source, error) from error
        sums.append(checksum(content))
    truth = -np.log(np.maximum(tables[1], 1e-100))
    return Inputs(_Data(tables[0] > 0, truth, int(match[2])), "".join(sums))


def _run(trial: Trial, data: _Data, setup: Setup) -> Outcome:
    random = np.random.default_rng(trial.seed)
    rows = random.permutation(data.rows)[: int(_TRAINING_SHARE * len(data.rows))]
    if trial.method == "best":
        network, times = fit_factors(rows, data.n_topics, trial.seed, 1), dict[str, float]()
    else:
        weights = paper.noisy_start((data.n_topics, rows.shape[1]), trial.method, random)
        start = dense_layer(weights, np.full(data.n_topics, paper.PRIOR), paper.LEAK, False)
        network, times = paper.train_layer(start, rows, _PLAN, trial, setup)
    features = used_features(network)
    found = count_recovered(data.truth, features)
    measures = {"recovered": found, "all_recovered": 100.0 * (found == len(data.truth))}
    return Outcome(measures | times, {"features": features.astype(np.float32)})


EXPERIMENT = Experiment(
    title="Features recovered, of 8, with K topics",
    cases=[f"{name}_K{n_topics}" for name in _SAMPLES for n_topics in (8, 10, 16, 32)],
    methods=(*paper.LAYER_METHODS, "best"),
    measures=(
        Measure("recovered", "Recovered", 1),
        Measure("all_recovered", "Runs with all, %", 0),
        CPU_SECONDS,
    ),
    seeds=3,
    load=_load,
    run=_run,
)
