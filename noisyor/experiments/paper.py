"""What the noisy-OR paper's experiments share: its start, its recipes, and its measures."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisyor.errors import require
from noisyor.evaluation.elbo import SCORING
from noisyor.evaluation.recovery import reconstruction_error
from noisyor.experiments.shape import Measure, Setup, Trial
from noisyor.inference.engines import make_engine, takes_gpu
from noisyor.inference.interface import MaxProduct
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.inference.paper_schedule import PAPER_SCHEDULE, make_paper_engine
from noisyor.matrices.rows import as_documents, as_split
from noisyor.network.arrays import Bools, Floats
from noisyor.network.network import Network
from noisyor.preprocessing.shards import Split
from noisyor.training.loop import train
from noisyor.training.settings import PAPER_TRAINING, TrainSettings
from noisyor.training.step import initial_state, trained_network

_FAINT = "-faint"
LAYER_METHODS = ("max-product", "max-product-faint", "in-order", "full-vi", "full-vi-faint")
PRIOR, LEAK = -np.log(0.9), -np.log(0.99)
ELBO, ERROR = Measure("elbo", "Test Elbo"), Measure("error", "Test error, %")
STEP_TIMES = (Measure("max_product_ms", "MP step, ms"), Measure("variational_ms", "VI step, ms"))


class Plan(NamedTuple):
    steps: int
    batch_size: int
    learning_rate: float


def check_case(case: str, known: Sequence[str]) -> None:
    require(case in known, f"There is no case {case!r}; choose from {', '.join(known)}.")


def noisy_start(shape: tuple[int, ...], method: str, random: np.random.Generator) -> Floats:
    """Edges fail about half the time, or nine times in ten for a method that is faint."""
    failure = 0.9 if method.endswith(_FAINT) else 0.5
    return -np.log(random.uniform(failure - 0.1, failure + 0.1, shape))


def recipe(method: str, setup: Setup, plan: Plan, temperature: float = 0) -> TrainSettings:
    """The steps of "full-vi" or "local-vi", or else of max-product."""
    taken, is_variational = setup.steps(plan.steps), method.endswith("-vi")
    return replace(
        PAPER_TRAINING,
        max_product_steps=0 if is_variational else taken,
        variational_steps=taken if is_variational else 0,
        batch_size=plan.batch_size,
        learning_rate=plan.learning_rate,
        max_product=MaxProduct(temperature, polish=False),
        variational=replace(PAPER_TRAINING.variational, local=method == "local-vi"),
    )


def train_layer(
    start: Network, rows: Bools, plan: Plan, trial: Trial, setup: Setup
) -> tuple[Network, dict[str, float]]:
    """Here "max-product" has the paper's schedule of messages, and "in-order" has the engine's."""
    method = trial.method.removesuffix(_FAINT)
    settings = recipe(method, setup, plan, temperature=1)
    if in_parallel := method == "max-product":
        settings = replace(settings, max_product=PAPER_SCHEDULE)
    return timed_training(start, as_split(rows), settings, trial.seed, setup, in_parallel)


def timed_training(
    start: Network,
    split: Split,
    settings: TrainSettings,
    seed: int,
    setup: Setup,
    in_parallel: bool = False,
) -> tuple[Network, dict[str, float]]:
    """The network, and each phase's mean step in milliseconds: CPU time, unless on a GPU."""
    clock = time.perf_counter if takes_gpu(setup.engine) else time.process_time
    make = make_paper_engine if in_parallel else make_engine
    engine = make(setup.engine, start.structure, threads=1)
    state, ends = initial_state(start, settings, seed), defaultdict[str, list[float]](list)
    for step in train(engine, start.structure, split, settings, seed, state):
        state = step.state
        if state.step in (step.phase.first_step + 1, step.phase.stop_step):  # The first compiles.
            state.learner.parameters.block_until_ready()
            ends[step.phase.name].append(clock())
    times = {
        f"{phase.name}_ms": 1000 * float(np.ptp(ends[phase.name])) / n_timed
        for phase in settings.phases
        if (n_timed := phase.stop_step - phase.first_step - 1)
    }
    return trained_network(start, state), times


def reconstruction_measures(network: Network, rows: Bools) -> dict[str, float]:
    """Whatever trained the network, its states are polished modes, and VI starts from them."""
    engine = NumbaEngine(network.structure, threads=1)
    answer = engine.infer(network.parameters, as_documents(rows), SCORING)
    return {
        "elbo": float(max(np.asarray(answer.log_joint).mean(), np.asarray(answer.bound).mean())),
        "error": 100 * reconstruction_error(network, rows, np.asarray(answer.states)),
    }
