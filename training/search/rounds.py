"""The search's loop. It has the same bits for any number of threads and workers."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from noisyor.inference.interface import Engine, Inference
from noisyor.network.network import Network
from noisyor.seeding import Stream, generator
from noisyor.training import priors
from noisyor.training.ownership import OwnedShards
from noisyor.training.search.edges import over_budget, propose_edges, revise_edges
from noisyor.training.search.length import choose_exposure, revise_power
from noisyor.training.search.moves import Move, accept_moves
from noisyor.training.search.outline import add_outline, first_layer
from noisyor.training.search.passes import Blocks
from noisyor.training.search.proposals import propose_births, propose_repairs
from noisyor.training.search.schedule import Schedule
from noisyor.training.search.score import Prices, ScoredNetwork
from noisyor.training.search.settings import Freedom, SearchSettings
from noisyor.training.search.state import SearchState
from noisyor.training.settings import TrainSettings

Proposer = Callable[[ScoredNetwork, Freedom, np.random.Generator], list[Move]]

_FEWEST_NEW_PLACES = 16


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
    n_held, cuts = schedule.n_held, (schedule.n_held, *schedule.ends)
    prices = prices_for(shards.n_rows, state.network.n_visible, limits, freedom, shards.corpus.read(0).lengths.mean())

    def read(blocks: Blocks, window: range, network: Network, key: int) -> ScoredNetwork:
        rows = blocks.infer(window, network, inference, key)
        return ScoredNetwork.of(network, rows, len(window), prices)

    def pilot(network: Network) -> ScoredNetwork:
        blocks = Blocks(shards, cuts, engine, network.exposure)
        net = revise_power(read(blocks, range(*cuts[:2]), network, 0))
        return improve(net, (), limits, freedom, generator(seed, Stream.PILOT))

    if not state.n_rounds:
        network = first_layer(state.network) if outlines else state.network
        if freedom.is_text and limits.exposure:
            network = choose_exposure(network, shards.corpus.read(0), pilot)
        state = state._replace(network=network)
    blocks = Blocks(shards, cuts, engine, state.network.exposure)
    while not state.is_final:
        random, network = generator(seed, Stream.SEARCH, state.n_rounds), state.network
        end, has_settled = schedule.plan(state, limits)
        # One more round follows the outline, to fit the themes to states that they helped to find.
        has_outline = outlines and network.outline is not None
        is_last = has_outline or state.n_rounds + 1 >= limits.rounds or (has_settled and not outlines)
        elbo = blocks.mean_elbo(range(n_held or end), network)
        net = read(blocks, range(0 if is_last else n_held, end), network, int(random.integers(2**32)))
        net = revise_power(net) if freedom.is_text and end == schedule.ends[0] else net.measured()
        with threadpool_limits(1):  # BLAS rounds differently on each number of threads.
            proposers = [propose_repairs] * (has_settled or end == schedule.ends[0] or state.n_rounds % 2 == 0) + [propose_births] * (not has_settled)
            net = improve(net, proposers * (freedom.topics and not has_outline), limits, freedom, random)
            score = net.score / net.n_rows
            if outlines and has_settled and not has_outline:
                net = add_outline(net, freedom.themes, int(random.integers(2**32)))
        if os.environ.get("DBG"):
            import time
            print(state.n_rounds, end, f"elbo {elbo:.2f} score {score:.3f} K {net.is_topic.sum()} pay {(net.topic_gains[net.n_words:]>0).sum()} E {len(net.edges.parents)} pow {net.exposure.power} lv {len(net.exposure.levels)} on {net.nodes.times_on[net.n_words:].sum()/net.n_rows:.2f} floor {freedom.floor} t {time.process_time():.1f}", flush=True)
        history = (*state.elbos, elbo), is_last, (*state.ends, end), (*state.scores, score)
        state = SearchState(net.network(only_used=freedom.widths), *history)
        yield state


def prices_for(n_rows: int, n_words: int, limits: SearchSettings, freedom: Freedom, length) -> Prices:
    """A topic's price is that of naming it: a row where it starts, and a word."""
    discount = priors.EDGE_DISCOUNT if limits.discount is None else limits.discount
    return Prices(float(os.environ.get("PE", 1)), float(os.environ.get("PT", 1)) * np.log(n_rows * n_words) + float(os.environ.get("PL", 1)) * length * freedom.is_text, float(os.environ.get("D", discount)))


def improve(
    net: ScoredNetwork,
    proposers: Sequence[Proposer],
    limits: SearchSettings,
    freedom: Freedom,
    random: np.random.Generator,
) -> ScoredNetwork:
    """One round's moves, given the states: those on edges, and then each proposer's."""
    if (is_over := over_budget(net, limits)).any():
        net = net.without(is_over).fitted()
    topics = np.flatnonzero(net.is_topic)
    net = revise_edges(net, propose_edges(net, topics, int(random.integers(2**32))), limits)
    if proposers and freedom.widths:
        net = net.widened(np.ones(max(len(topics), _FEWEST_NEW_PLACES), np.int64))
    for propose in proposers:
        net = accept_moves(net, propose(net, freedom, random), limits, int(random.integers(2**32)))
    return net
