"""Clocks, cores, and the baseline's best speed."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import quantiles
from typing import Any

from noisyor import Network
from noisyor.inference.interface import Engine, MaxProduct
from noisyor.inference.pgmax_engine import PgmaxEngine
from noisyor.network.documents import Documents
from noisyor.training.adam import initial_state
from noisyor.training.ownership import OwnedShards, Sharded
from noisyor.training.settings import TrainSettings
from noisyor.training.steps import take_steps

_CORES = sorted(os.sched_getaffinity(0))
_WARM_UP_STEPS = 5


def use_cores(count: int) -> None:
    """Confine every thread of this process, XLA's included."""
    for thread in Path("/proc/self/task").iterdir():
        try:
            os.sched_setaffinity(int(thread.name), _CORES[:count])
        except ProcessLookupError:
            continue


def seconds(call: Callable[..., object], *arguments: object, clock: Callable[[], float]) -> float:
    began = clock()
    call(*arguments)
    return clock() - began


def quartiles(ratios: list[float]) -> str:
    low, middle, high = quantiles(ratios)
    return f"{middle:.2f} (quartiles {low:.2f} and {high:.2f})"


def step_seconds(
    engine: Engine[Any],
    network: Network,
    split: Sharded,
    settings: TrainSettings,
    variational: bool,
    steps: int,
) -> float:
    """The wall time of one whole training step: batching, inference, gradient and Adam.

    The learning rate is all but zero, so that every step sees the same trained weights.
    """
    total = steps + _WARM_UP_STEPS
    settings = replace(
        settings,
        max_product_steps=0 if variational else total,
        variational_steps=total if variational else 0,
        learning_rate=1e-12,
    )
    shards, began = OwnedShards(split), 0.0
    state = initial_state(
        network,
        settings,
        0,
        settings.rows_per_batch(shards.n_rows, engine.full_batch, engine.least_batch),
    )
    for step in take_steps(engine, network, shards, settings, 0, state):
        if step.state.step in (_WARM_UP_STEPS, total):
            float(step.state.moments.parameters[0])  # Waits for a device.
            began = began or time.perf_counter()
    return (time.perf_counter() - began) / steps


def pgmax_at_its_best(
    network: Network, documents: Documents, sizes: Sequence[int], clock: Callable[[], float]
) -> tuple[PgmaxEngine, float]:
    """The engine at its best batch size, and its seconds a document in message passing alone."""
    engine, costs = PgmaxEngine(network.structure, threads=1), {}
    for size in sizes:
        engine.rows_per_call = size
        arguments = (network.parameters, documents.slice(0, size), MaxProduct())
        engine.beliefs(*arguments)  # Compiles.
        costs[size] = min(seconds(engine.beliefs, *arguments, clock=clock) for _ in range(2)) / size
        print(f"  pgmax, {size:4} at a time: {costs[size] * 1e3:8.3f} ms a document", flush=True)
    engine.rows_per_call = min(costs, key=costs.__getitem__)
    return engine, costs[engine.rows_per_call]
