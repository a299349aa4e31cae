"""The search's loop. It has the same bits for any number of threads and workers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from noisyor.inference.interface import Engine, Inference
from noisyor.seeding import Stream, generator
from noisyor.training.ownership import OwnedShards
from noisyor.training.search import choices, revision
from noisyor.training.search.births import Terms
from noisyor.training.search.length import choose_exposure
from noisyor.training.search.mixtures import find_mixtures
from noisyor.training.search.outline import add_outline, first_layer
from noisyor.training.search.passes import Blocks
from noisyor.training.search.schedule import Schedule
from noisyor.training.search.settings import Freedom, SearchSettings
from noisyor.training.search.splits import Split
from noisyor.training.search.state import SearchState
from noisyor.training.search.working import WorkingNetwork
from noisyor.training.settings import TrainSettings

_FEWEST_ROUNDS = 5  # The first graph's topics take that long to become themselves.
_FEWEST_LAST_ROUNDS = 2  # On all the rows: one for births, and one to finish.
_CALM = 0.03  # Of the Elbo.
_GROWTH = 0.5  # The most that a round adds to the topics, where their number is free.
_FEWEST_NEW_PLACES = 4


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
    outlines = freedom.widths or (freedom.topics and limits.outline)
    schedule = Schedule.of(shards, limits, freedom)
    if not state.n_rounds:
        network = first_layer(state.network) if outlines else state.network
        if freedom.is_text and limits.exposure:
            exposure = choose_exposure(network, shards, schedule.n_held, settings, seed, engine)
            network = replace(network, exposure=exposure)
        state = state._replace(network=network)
    if limits.discount is not None:
        state = state._replace(discount=limits.discount)
    blocks = Blocks(shards, schedule.cuts, engine, state.network.exposure)
    rounds = _Rounds(blocks, schedule, inference, limits, freedom, outlines)
    while not state.is_final:
        state = rounds.take(state, generator(seed, Stream.SEARCH, state.n_rounds))
        yield state


@dataclass(frozen=True)
class _Rounds:
    blocks: Blocks
    schedule: Schedule
    inference: Inference
    limits: SearchSettings
    freedom: Freedom
    outlines: bool

    def take(self, state: SearchState, random: np.random.Generator) -> SearchState:
        held = range(self.schedule.n_held or self.schedule.ends[-1])
        elbos = (*state.elbos, self.blocks.mean_elbo(held, state.network))
        end, has_settled = _plan(elbos, state.ends, self.schedule, self.limits)
        # One more round follows the outline, to fit the themes to states that they helped to find.
        has_outline = self.outlines and state.network.outline is not None
        is_last = has_settled and (not self.outlines or len(elbos) >= self.limits.rounds)
        best = state.best if state.best and elbos[-1] < max(elbos) else state.network
        goes_back = (
            has_settled and self.schedule.n_held and not has_outline and self._has_read_all(state)
        )
        network = best if goes_back else state.network
        state = SearchState(
            network, elbos, is_last or has_outline, (*state.ends, end), state.discount, best
        )
        net, discount = self._read(state, int(random.integers(2**32)))
        if self.freedom.topics and not has_outline:
            self._revise_topics(net, end == self.schedule.ends[-1], has_settled, elbos, random)
        revision.revise_edges(net, self.limits, random)
        network = net.network(only_used=self.freedom.widths)
        return state._replace(
            network=network, discount=discount, best=None if has_settled else best
        )

    def _has_read_all(self, state: SearchState) -> bool:
        """Whether the best network so far came from all the rows. A lesser one won by luck."""
        made_in = int(np.argmax(state.elbos)) - 1 if state.elbos else -1
        return (
            made_in >= 0 and state.ends[made_in - state.n_rounds :][:1] == self.schedule.ends[-1:]
        )

    def _read(self, state: SearchState, key: int) -> tuple[WorkingNetwork, float]:
        """The round's rows with their states, after a step of EM, and the discount that it took."""
        held, discount = range(self.schedule.n_held), state.discount
        infer = partial(self.blocks.infer, network=state.network, inference=self.inference, key=key)
        window = self.schedule.window(state.n_rows, state.n_rounds - 1)
        rows, n_rows = infer(window), len(window)
        if held and state.is_final:
            rows, n_rows = infer(held).joined(rows), n_rows + len(held)
        net = WorkingNetwork(state.network, rows, n_rows, discount)
        net.fit()
        # On rows that did not choose the edges, no discount would seem needed.
        is_again = state.ends[-2:] == 2 * self.schedule.ends[-1:]
        if held and is_again and not state.is_final and self.limits.discount is None:
            discount = choices.choose_discount(net, discount, infer(held), len(held))
        return net, discount

    def _revise_topics(
        self,
        net: WorkingNetwork,
        reads_all: bool,
        has_settled: bool,
        elbos: tuple[float, ...],
        random: np.random.Generator,
    ) -> None:
        # A handful of rows cannot show what a topic is worth, so named widths are then filled.
        price = choices.least_price(net) if reads_all and net.strictness == 1 else None
        if reads_all and self.freedom.widths:
            held = range(self.schedule.n_held)
            score = partial(self.blocks.mean_elbo, held) if held else None
            price = choices.choose_price(net, score, self.limits.tolerance * abs(elbos[-1]))
        if not has_settled:
            room = max(_FEWEST_NEW_PLACES, int(_GROWTH * net.layers[0])) * self.freedom.widths
            is_calm = len(elbos) > 1 and abs(elbos[-1] - elbos[-2]) < _CALM * abs(elbos[-1])
            mixtures = self._find_mixtures(net) if is_calm and not self.freedom.is_text else []
            revision.revise_topics(net, random, Terms(price, room, self.freedom.is_text, mixtures))
            return
        revision.settle_topics(net, random, price, self.freedom.is_text)
        if self.outlines:
            add_outline(net, self.freedom.themes, int(random.integers(2**32)))

    def _find_mixtures(self, net: WorkingNetwork) -> list[Split]:
        network = net.network()
        return find_mixtures(network, *self.blocks.sample_states(network), net.n_rows)


def _plan(
    elbos: tuple[float, ...], ends: tuple[int, ...], schedule: Schedule, limits: SearchSettings
) -> tuple[int, bool]:
    """Where this round's rows end, and whether the topics have settled."""
    n_left, last = limits.rounds - len(elbos), schedule.ends[-1]
    level = schedule.ends.index(ends[-1]) if ends and ends[-1] in schedule.ends else 0
    if len(elbos) > 1 and not ends:  # A stored run of format 1, which had no doubling.
        level = len(schedule.ends) - 1
    waited = schedule.patience
    gain = max(elbos[-waited:]) - max(elbos[:-waited], default=-np.inf)
    is_old = len(elbos) >= _FEWEST_ROUNDS
    stall = schedule.last_stall if ends[-1:] == (last,) else schedule.stall
    has_stalled = is_old and gain < stall * limits.tolerance * abs(elbos[-1])
    # The topics take shape on the fewest rows. From there the rows double at every round.
    level += has_stalled or level > 0
    level = max(level, len(schedule.ends) - 1 - max(0, n_left + 1 - _FEWEST_LAST_ROUNDS))
    end = schedule.ends[min(level, len(schedule.ends) - 1)]
    has_settled = has_stalled and end == last and ends.count(last) + 1 >= _FEWEST_LAST_ROUNDS
    return end, n_left <= 0 or has_settled
