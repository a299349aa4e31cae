"""The one way to train: for the command, the estimator, Ray's workers and the matrix recipes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from noisyor.errors import require
from noisyor.inference.engines import EngineChoice
from noisyor.network.network import Network
from noisyor.progress import SILENT, Progress
from noisyor.training.adam import AdamState, initial_state, trained_network
from noisyor.training.callbacks import Callback, FitState
from noisyor.training.costs import Lap, Stopwatch
from noisyor.training.ownership import OwnedShards, Sharded
from noisyor.training.priors import edge_discount
from noisyor.training.process_group import ALONE, ProcessGroup
from noisyor.training.search.rounds import search
from noisyor.training.search.settings import FREE, Freedom
from noisyor.training.search.state import SearchState
from noisyor.training.settings import TrainSettings
from noisyor.training.steps import Step, gathered, take_steps


def fit(
    corpus: Sharded,
    start: Network | FitState,
    settings: TrainSettings,
    seed: int,
    engine: EngineChoice,
    *,
    freedom: Freedom = FREE,
    group: ProcessGroup = ALONE,
    callbacks: Sequence[Callback] = (),
    progress: Progress = SILENT,
) -> Network:
    """Search for the structure, then take Adam's steps on max-product and on VI.

    Every rank of `group` calls this with the same arguments, but for its callbacks, and gets the
    same network. `start` may be a checkpoint's state.
    """
    state = start if isinstance(start, FitState) else FitState(SearchState(start))
    watch = Stopwatch(group)
    shards, chosen = OwnedShards(corpus, group), engine.make(state.network.structure, progress)
    with ExitStack() as stack:
        where = f" ({group.whereabouts})" if group.whereabouts else ""
        devices = group.gather_texts(chosen.description + where)
        require(
            len({device.partition(",")[0] for device in devices}) == 1,
            f"The workers took different engines ({'; '.join(devices)}); name one with --engine.",
        )
        require(
            len(set(group.gather_texts(chosen.arrays))) == 1,
            "JAX can use the GPUs of only some workers; give every node the same image and driver.",
        )
        for callback in callbacks:
            stack.callback(callback.on_end)
            callback.on_start(state, devices)

        for found in search(state.search, shards, settings, seed, watch.engine(chosen), freedom):
            state = FitState(found)
            _end_lap(state, watch.lap("search", found.n_rows), callbacks)
            for callback in callbacks:
                callback.after_round(state)

        network = state.network
        if not settings.steps:
            return network
        if chosen.structure is not network.structure:  # The search's engines may be padded.
            chosen = engine.make(network.structure)
        batch_rows = settings.rows_per_batch(
            shards.n_rows, chosen.full_batch * group.size, chosen.least_batch
        )
        adam = state.adam or initial_state(network, settings, seed, batch_rows)
        for callback in callbacks:
            callback.before_steps(state._replace(adam=adam), chosen)
        discount = edge_discount(settings.search.discount, freedom.is_text)
        steps = take_steps(watch.engine(chosen), network, shards, settings, seed, adam, discount)
        return trained_network(network, _follow(steps, state, adam, group, watch, callbacks))


def _follow(
    steps: Iterator[Step],
    state: FitState,
    adam: AdamState,
    group: ProcessGroup,
    watch: Stopwatch,
    callbacks: Sequence[Callback],
) -> AdamState:
    """Show each step to the callbacks. Only rank 0 has any, so it tells the others their needs."""
    lap_began = adam.step
    for taken in steps:
        step, adam = taken._replace(elbo=watch.scalar(taken.elbo)), taken.state
        needs = sum(callback.needs_moments(step) for callback in callbacks)
        if adam.step == step.phase.stop_step or group.all_reduce(np.array([needs]))[0]:
            float(step.elbo)  # A device may still be at work.
            adam, n_rows = gathered(adam, group), (adam.step - lap_began) * adam.batch_rows
            _end_lap(state._replace(adam=adam), watch.lap(step.phase.name, n_rows), callbacks)
            lap_began = adam.step
        for callback in callbacks:
            callback.after_step(state._replace(adam=adam), step)
    return adam


def _end_lap(state: FitState, lap: Lap, callbacks: Sequence[Callback]) -> None:
    for callback in callbacks:
        callback.after_lap(state, lap)
