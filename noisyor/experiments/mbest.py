"""Fromer and Globerson's comparison of M-best methods, with toulbar2 beside them.

A trial is a whole set of models: 25 grids, which its seed draws, or every protein.
"""

import tempfile
import time
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from noisyor.errors import require
from noisyor.experiments.downloads import checksum
from noisyor.experiments.shape import Experiment, Inputs, Measure, Outcome, Setup, Trial
from noisyor.mbest import toulbar
from noisyor.mbest.methods import has_pgmax, solve
from noisyor.mbest.model import Factor, GraphicalModel, Scope
from noisyor.mbest.search import DEFAULT_SECONDS, TOLERANCE
from noisyor.mbest.solve import needed_triplets
from noisyor.mbest.uai import read_model
from noisyor.progress import Progress

M = 50
_GRIDS = 25
_SIDE = 10
_STRONGEST = 0.5
_WEAKEST = {"attractive": 0.0, "mixed": -_STRONGEST}
_NEEDS = {"bmmf": "PGMax", "bmmf+regions": "PGMax", "toulbar2": "pytoulbar2"}


class _Answer(NamedTuple):
    scores: list[float]
    n_certified: int
    seconds: float


def ising_grid(weakest: float, random: np.random.Generator, side: int = _SIDE) -> GraphicalModel:
    spins, nodes = np.array([-1.0, 1.0]), np.arange(side * side).reshape(side, side).tolist()
    lines = [*nodes, *zip(*nodes, strict=True)]
    pairs = [pair for line in lines for pair in pairwise(line)]
    fields = random.uniform(-_STRONGEST, _STRONGEST, side * side)
    couplings = random.uniform(weakest, _STRONGEST, len(pairs))
    factors = [Factor((node,), field * spins) for node, field in enumerate(fields)]
    factors += map(Factor, pairs, np.multiply.outer(couplings, np.outer(spins, spins)))
    return GraphicalModel(np.full(side * side, 2), factors)


def share_found(scores: list[float], truth: list[float]) -> float:
    """Both are sorted, best first. Ties make assignments arbitrary, so scores are paired off."""
    n_paired = 0
    for true in truth:
        n_paired += n_paired < len(scores) and scores[n_paired] >= true - 2 * TOLERANCE
    return n_paired / len(truth) if truth else 1.0


def _is_installed(package: str | None) -> bool:
    return has_pgmax() if package == "PGMax" else not package or bool(find_spec(package))


def _load(case: str, setup: Setup, progress: Progress) -> Inputs:
    if lacking := [name for name in dict.fromkeys(_NEEDS.values()) if not _is_installed(name)]:
        progress.note(f"The {case} rows that need {' or '.join(lacking)} are left out.")
    if case in _WEAKEST:
        return Inputs(None)
    require(case == "protein", f"There is no case {case!r}; choose attractive, mixed or protein.")
    paths = sorted((setup.data / "uai" / "protein").glob("*")) if setup.data else []
    paths = [path for path in paths if path.name.endswith((".uai", ".uai.gz"))]
    require(
        paths,
        "The proteins are not fetched. Put their UAI files in DIR/uai/protein and add --data DIR, "
        "or add --cases attractive,mixed.",
    )
    paths = paths[: setup.steps(len(paths))]
    fingerprint = checksum(b"".join(path.read_bytes() for path in paths))
    return Inputs(list(map(read_model, paths)), fingerprint)


def _regions(case: str, model: GraphicalModel) -> list[Scope]:
    """As in the paper: two triplets for each face of a mixed grid, and a hard protein's own."""
    if case != "mixed":
        return needed_triplets(model)
    corners = [row * _SIDE + column for row in range(_SIDE - 1) for column in range(_SIDE - 1)]
    return [(first, first + step, first + _SIDE + 1) for first in corners for step in (1, _SIDE)]


def _answer(method: str, model: GraphicalModel, regions: list[Scope]) -> _Answer:
    if method == "toulbar2":
        with tempfile.TemporaryDirectory() as scratch:
            toulbar.write_uai(model, path := Path(scratch) / "model.uai")
            listing = toulbar.list_best(path, model, M)
        return _Answer(listing.scores, len(listing.scores), listing.solving_seconds)
    began = time.process_time()
    ranking = solve(model, M, method.removesuffix("+regions"), DEFAULT_SECONDS, regions)
    return _Answer(
        [found.log_score for found in ranking.solutions],
        sum(found.certified for found in ranking.solutions),
        time.process_time() - began,
    )


def _run(trial: Trial, models: list[GraphicalModel] | None, setup: Setup) -> Outcome:
    if models is None:
        random = np.random.default_rng(trial.seed)
        models = [ising_grid(_WEAKEST[trial.case], random) for _ in range(setup.steps(_GRIDS))]
    judge = "toulbar2" if _is_installed("pytoulbar2") else "stripes"
    rows = []
    for number, model in enumerate(models):
        regions = _regions(trial.case, model) if trial.method == "bmmf+regions" else []
        if trial.method == "bmmf+regions" and not regions:
            continue
        answer = _answer(trial.method, model, regions)
        truth = (answer if trial.method == judge else _answer(judge, model, [])).scores
        certified = answer.n_certified / len(truth) if truth else 1.0
        rows.append((number, share_found(answer.scores, truth), certified, answer.seconds))
    if not rows:
        return Outcome({"models": 0})
    numbers, found, proved, seconds = np.array(rows).T.copy()
    measures = {"found": 100 * found.mean(), "certified": 100 * proved.mean()}
    measures |= {"seconds": seconds.sum(), "models": len(rows)}
    return Outcome(measures, {"model": numbers, "found": found, "seconds": seconds})


EXPERIMENT = Experiment(
    title=f"The {M} best assignments",
    cases=(*_WEAKEST, "protein"),
    methods=[name for name in ("stripes", "nilsson", *_NEEDS) if _is_installed(_NEEDS.get(name))],
    measures=(
        Measure("found", f"Of the true top {M}, %", 1),
        Measure("certified", "Certified, %", 1),
        Measure("seconds", "CPU s in all"),
        Measure("models", "Models", 0),
    ),
    seeds=1,
    load=_load,
    run=_run,
)
