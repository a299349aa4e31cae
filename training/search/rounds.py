"""The search's loop. It has the same bits for any number of threads and workers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from noisyor.inference.interface import Engine, Inference
from noisyor.network.network import Network
from noisyor.seeding import Stream, generator
from noisyor.training.ownership import OwnedShards
from noisyor.training.search import revision
from noisyor.training.search.passes import Blocks, KnownRows
from noisyor.training.search.schedule import Schedule
from noisyor.training.search.settings import Freedom, SearchSettings
from noisyor.training.search.working import WorkingNetwork
from noisyor.training.settings import TrainSettings

_FEWEST_ROUNDS = 5  # The first graph's topics take that long to become themselves.
_FEWEST_LAST_ROUNDS = 2  # On all the rows: one for births, and one to finish.
_STALL = 2.0  # In tolerances. Each round gains about half of what the one before did.


class SearchState(NamedTuple):
    network: Network
    elbos: tuple[float, ...] = ()  # On the validation rows, as each finished round began.
    is_final: bool = False
    ends: tuple[int, ...] = ()  # Of the rows that the last few rounds read.

    @property
    def n_rounds(self) -> int:
        return len(self.elbos)

    @property
    def n_rows(self) -> int:
        return self.ends[-1] if self.ends else 0

    def to_json(self) -> dict[str, Any]:
        return {"elbos": self.elbos, "is_final": self.is_final, "ends": self.ends}

    @classmethod
    def from_json(cls, network: Network, stored: dict[str, Any]) -> "SearchState":
        return cls(network, tuple(stored["elbos"]), stored["is_final"], tuple(stored["ends"]))


def search(
    state: SearchState,
    shards: OwnedShards,
    settings: TrainSettings,
    seed: int,
    engine: Engine[Any],
    freedom: Freedom,
) -> Iterator[SearchState]:
    """Yield after each round."""
    limits, inference = settings.search, Inference(settings.max_product)
    if state.is_final or not limits.rounds:
        return
    schedule = Schedule.of(shards, limits, freedom.topics)
    blocks = Blocks(shards, schedule.cuts, engine)
    held = range(schedule.n_held or schedule.ends[-1])
    while not state.is_final:
        network, random = state.network, generator(seed, Stream.SEARCH, state.n_rounds)
        engine, key = engine.rewired(network.structure), int(random.integers(2**32))
        validation = blocks.infer(held, engine, network, inference, key)
        elbos = (*state.elbos, _mean_log_joint(network, validation, len(held)))
        end, is_final = _plan(elbos, state.ends, schedule, limits)
        rows, n_rows = validation, end
        if schedule.n_held:
            window = schedule.window(end, state.n_rounds)
            rows, n_rows = blocks.infer(window, engine, network, inference, key), len(window)
            if is_final:
                rows, n_rows = validation.joined(rows), n_rows + len(held)
        net = WorkingNetwork(network, rows, n_rows)
        del rows, validation
        if not freedom.topics:
            net.fit()
        elif is_final:
            revision.merge_spare_topics(net, random)
        else:
            revision.revise_topics(net, random)
        revision.revise_edges(net, limits, random)
        state = SearchState(net.network(), elbos, is_final, (*state.ends, end))
        del net  # Its states make room for the next round's.
        yield state


def _mean_log_joint(network: Network, rows: KnownRows, n_rows: int) -> float:
    net = WorkingNetwork(network, rows, n_rows)
    net.fit()
    return float(net.log_likelihoods.sum() / n_rows)


def _plan(
    elbos: tuple[float, ...], ends: tuple[int, ...], schedule: Schedule, limits: SearchSettings
) -> tuple[int, bool]:
    """Where this round's rows end, and whether it is the last."""
    n_left, last = limits.rounds - len(elbos), schedule.ends[-1]
    level = schedule.ends.index(ends[-1]) if ends and ends[-1] in schedule.ends else 0
    if len(elbos) > 1 and not ends:  # A stored run of format 1, which had no doubling.
        level = len(schedule.ends) - 1
    gain = elbos[-1] - elbos[-2] if len(elbos) > 1 else float("inf")
    is_old = len(elbos) >= _FEWEST_ROUNDS
    has_stalled = is_old and gain < _STALL * limits.tolerance * abs(elbos[-1])
    # The topics take shape on the fewest rows. From there the rows double at every round.
    level += has_stalled or level > 0
    level = max(level, len(schedule.ends) - 1 - max(0, n_left + 1 - _FEWEST_LAST_ROUNDS))
    end = schedule.ends[min(level, len(schedule.ends) - 1)]
    has_settled = has_stalled and end == last and ends.count(last) + 1 >= _FEWEST_LAST_ROUNDS
    return end, n_left <= 0 or has_settled
