"""Boolean factorisation of generated n by n matrices of rank r, with a quarter of entries 1."""

import re

import numpy as np

from noisyor.errors import InputError
from noisyor.evaluation import pmp
from noisyor.experiments import paper
from noisyor.experiments.shape import (
    CPU_SECONDS,
    Experiment,
    Inputs,
    Outcome,
    Setup,
    Trial,
)
from noisyor.matrices.recipes import fit_factors
from noisyor.network.arrays import Bools
from noisyor.network.tied import boolean_product, dense_layer
from noisyor.progress import Progress

_DENSITY = 0.25
_LARGEST = 600
_PLAN = paper.Plan(steps=40_000, batch_size=20, learning_rate=1e-3)


def factor_density(rank: int) -> float:
    return float(np.sqrt(1 - (1 - _DENSITY) ** (1 / rank)))


def generate(size: int, rank: int, random: np.random.Generator) -> tuple[Bools, Bools]:
    """Training and test matrices, which share their right factor."""
    right = random.random((rank, size)) < factor_density(rank)
    train, test = random.random((2, size, rank)) < factor_density(rank)
    return boolean_product(train, right), boolean_product(test, right)


def _load(case: str, setup: Setup, progress: Progress) -> Inputs:
    match = re.fullmatch(r"n([1-9]\d{0,2})_r([1-9]\d{0,2})", case)
    if not match or not int(match[2]) < int(match[1]) <= _LARGEST:
        raise InputError(
            f"There is no case {case!r}; give a size of up to {_LARGEST} and a lower rank, as in "
            "n100_r20."
        )
    return Inputs((int(match[1]), int(match[2])))


def _run(trial: Trial, shape: tuple[int, int], setup: Setup) -> Outcome:
    (size, rank), random = shape, np.random.default_rng(trial.seed)
    train, test = generate(size, rank, random)
    if trial.method == "pmp":
        problem = pmp.factorization_problem(size, rank, factor_density(rank))
        _, error = pmp.held_out_error(problem, train, test, random, setup.steps(pmp.ITERATIONS))
        return Outcome({"error": 100 * error})
    if trial.method == "best":
        network = fit_factors(train, rank, trial.seed, threads=1)
        return Outcome(paper.reconstruction_measures(network, test))
    weights = paper.noisy_start((rank, size), trial.method, random)
    start = dense_layer(weights, paper.PRIOR, paper.LEAK, False)
    network, times = paper.train_layer(start, train, _PLAN, trial, setup)
    return Outcome(paper.reconstruction_measures(network, test) | times)


EXPERIMENT = Experiment(
    title="Boolean matrix factorisation",
    cases=[f"n{size}_r{size * fifths // 5}" for size in (100, 200, 400) for fifths in (1, 2, 3)],
    methods=(*paper.LAYER_METHODS, "pmp", "best"),
    measures=(paper.ERROR, paper.ELBO, *paper.STEP_TIMES, CPU_SECONDS),
    seeds=3,
    load=_load,
    run=_run,
)
