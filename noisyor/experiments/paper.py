"""What the noisy-OR paper's experiments share: its start, its recipes, and its measures."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from noisyor.errors import require
from noisyor.evaluation.recovery import reconstruction_error
from noisyor.experiments.shape import Measure, Setup, Trial
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice, takes_gpu
from noisyor.inference.interface import MaxProduct
from noisyor.inference.paper_schedule import PAPER_SCHEDULE
from noisyor.matrices.rows import as_documents, as_split
from noisyor.network.arrays import Bools, Floats
from noisyor.network.network import Network
from noisyor.preprocessing.shards import Split
from noisyor.training.callbacks import Callback, FitState
from noisyor.training.fit import fit
from noisyor.training.settings import PAPER_TRAINING, TrainSettings
from noisyor.training.steps import Step

_FAINT = "-faint"
ONE_THREAD = EngineChoice("numba", 1)  # Whatever trained a network, this measures it.
LAYER_METHODS = ("max-product", "max-product-faint", "in-order", "full-vi", "full-vi-faint")
PRIOR = -np.log(0.9)
LEAK = -np.log(0.99)
ELBO = Measure("elbo", "Test Elbo")
ERROR = Measure("error", "Test error, %")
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
    timer = _StepTimer(time.perf_counter if takes_gpu(setup.engine) else time.process_time)
    engine = EngineChoice(setup.engine, threads=1, paper_schedule=in_parallel)
    network = fit(split, start, settings, seed, engine, callbacks=[timer])
    return network, {
        f"{phase.name}_ms": 1000 * float(np.ptp(timer.ends[phase.name])) / n_timed
        for phase in settings.phases
        if (n_timed := phase.stop_step - phase.first_step - 1)
    }


class _StepTimer(Callback):
    """Reads the clock after each phase's first step, which compiles, and after its last."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self.ends = clock, defaultdict[str, list[float]](list)

    def after_step(self, state: FitState, step: Step) -> None:
        if step.state.step in (step.phase.first_step + 1, step.phase.stop_step):
            float(step.state.moments.parameters[0])  # Waits for a device.
            self.ends[step.phase.name].append(self._clock())


def reconstruction_measures(network: Network, rows: Bools) -> dict[str, float]:
    """Whatever trained the network, its states are polished modes, and VI starts from them."""
    answer: Any = infer_rows(ONE_THREAD.make(network.structure), network, as_documents(rows))
    return {
        "elbo": float(max(answer.log_joint.mean(), answer.bound.mean())),
        "error": 100 * reconstruction_error(network, rows, answer.states.toarray()),
    }
