"""The one way to train: for the command, the estimator, Ray's workers and the matrix recipes."""

from collections.abc import Sequence
from contextlib import ExitStack

from noisyor.errors import require
from noisyor.inference.engines import EngineChoice
from noisyor.network.network import Network
from noisyor.progress import SILENT, Progress
from noisyor.training.adam import initial_state, trained_network
from noisyor.training.callbacks import Callback, FitState
from noisyor.training.ownership import OwnedShards, Sharded
from noisyor.training.priors import edge_discount
from noisyor.training.process_group import ALONE, ProcessGroup
from noisyor.training.search.rounds import search
from noisyor.training.search.settings import FREE, Freedom
from noisyor.training.search.state import SearchState
from noisyor.training.settings import TrainSettings
from noisyor.training.steps import take_steps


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
    shards, chosen = OwnedShards(corpus, group), engine.make(state.network.structure, progress)
    with ExitStack() as stack:
        where = f" ({group.whereabouts})" if group.whereabouts else ""
        devices = group.gather_texts(chosen.description + where)
        require(
            len({device.partition(",")[0] for device in devices}) == 1,
            f"The workers took different engines ({'; '.join(devices)}); name one with --engine.",
        )
        for callback in callbacks:
            stack.callback(callback.on_end)
            callback.on_start(state, devices)

        for found in search(state.search, shards, settings, seed, chosen, freedom):
            state = FitState(found)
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
        for step in take_steps(chosen, network, shards, settings, seed, adam, discount):
            adam = step.state
            for callback in callbacks:
                callback.after_step(state._replace(adam=adam), step)
    return trained_network(network, adam)
