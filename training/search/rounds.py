"""The search's loop. It has the same bits for any number of threads and workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from noisyor.inference.interface import Engine, Inference
from noisyor.network.network import Network
from noisyor.seeding import Stream, generator
from noisyor.training.ownership import OwnedShards, decided
from noisyor.training.search.drafts import Moves
from noisyor.training.search.edges import over_budget, propose_edges, revise_edges
from noisyor.training.search.length import choose_exposure, revise_power
from noisyor.training.search.moves import accept_moves
from noisyor.training.search.outline import add_outline, first_layer
from noisyor.training.search.passes import Blocks, draw_salt
from noisyor.training.search.proposals import most_newborns, propose_births, propose_repairs
from noisyor.training.search.schedule import Schedule
from noisyor.training.search.score import Prices, ScoredNetwork
from noisyor.training.search.settings import Freedom, SearchSettings
from noisyor.training.search.state import SearchState
from noisyor.training.settings import TrainSettings

Proposer = Callable[[ScoredNetwork, Freedom, np.random.Generator], Moves]

_LEAST_ODDS = 0.003  # A text's words have hundreds of parents. VI without the rest loses 0.01 nats.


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
    learns_length = freedom.topics and freedom.is_text and limits.exposure
    least_odds = _LEAST_ODDS if freedom.topics and freedom.is_text else state.network.least_odds
    sample, group = shards.corpus.read(0), shards.group
    schedule = Schedule.of(sample, shards.corpus, limits, freedom)
    prices = decided(
        group, Prices.of, sample, shards.n_rows, state.network.n_visible, limits, freedom
    )
    n_held, cuts = schedule.n_held, (schedule.n_held, *schedule.ends)

    def read(blocks: Blocks, window: range, network: Network, key: int) -> ScoredNetwork:
        rows = blocks.infer(window, network, inference, key)
        return ScoredNetwork.of(network, rows, len(window), prices)

    def pilot(network: Network) -> ScoredNetwork:
        blocks = Blocks(shards, cuts, engine, network.exposure)
        net = revise_power(read(blocks, range(*cuts[:2]), network, 0))
        return improve(net, (), limits, freedom, generator(seed, Stream.PILOT))

    if not state.n_rounds:
        network = decided(group, first_layer, state.network) if outlines else state.network
        network = choose_exposure(network, sample, pilot, group) if learns_length else network
        state = state._replace(network=network)
    blocks = Blocks(shards, cuts, engine, state.network.exposure)
    while not state.is_final:
        random, network = generator(seed, Stream.SEARCH, state.n_rounds), state.network
        end, settles = schedule.plan(state, limits)
        # The last round moves no topic. It fits the edges to states that they all helped to find.
        is_last = state.is_settled or state.n_rounds + 1 >= limits.rounds
        is_first_window, proposers = end == schedule.ends[0], list[Proposer]()
        if freedom.topics and not state.is_settled:
            proposers += [propose_repairs] * (settles or schedule.has_repairs(state, end))
            proposers += [propose_births] * (not settles)
        elbo = blocks.mean_elbo(range(n_held or end), network)
        window = range(0 if is_last else n_held, end)
        net = read(blocks, window, network, draw_salt(random))
        net = revise_power(net) if learns_length and is_first_window else net.measured()
        if end != state.n_rows:
            state = state._replace(ends=(*state.ends, end), scores=(*state.scores, net.score))
        net = improve(net, proposers, limits, freedom, random)
        history = (*state.elbos, elbo), (*state.ends, end), (*state.scores, net.score)
        if outlines and settles and network.outline is None:
            counted = partial(blocks.count_pairs, window, net.n_words)
            net = add_outline(net, freedom, counted, draw_salt(random))
        found = replace(net.network(only_used=freedom.widths), least_odds=least_odds)
        state = SearchState(found, *history, settles, is_last)
        yield state._replace(progress=schedule.progress(state, limits))


def improve(
    net: ScoredNetwork,
    proposers: Sequence[Proposer],
    limits: SearchSettings,
    freedom: Freedom,
    random: np.random.Generator,
) -> ScoredNetwork:
    """One round's moves, given the states: those on edges, and then each proposer's."""
    is_over = over_budget(net, limits)
    if net.group.all_reduce(np.array([is_over.sum()]))[0]:
        net = net.without(is_over).fitted()
    topics = np.flatnonzero(net.is_topic)
    net = revise_edges(net, propose_edges(net, topics, draw_salt(random)), limits)
    if proposers and freedom.widths and freedom.may_widen:
        net = net.widened(np.ones(most_newborns(len(topics), net.n_rows), np.int64))
    for propose in proposers:
        net = accept_moves(net, propose(net, freedom, random), limits, draw_salt(random))
    return net
