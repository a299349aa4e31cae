"""Gibbs sampling of one document's topics."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.inference.numba_engine.compiler import entry_point, inlined
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network


class _Edges(NamedTuple):
    """Node `i` meets `nodes[starts[i] : starts[i + 1]]`."""

    starts: Ints
    nodes: Ints
    weights: Floats


class Local(NamedTuple):
    """The topics, then one document's words. Absent words count only through `costs`."""

    parents: _Edges
    children: _Edges
    leaks: Floats
    costs: Floats


class _Chain(NamedTuple):
    on: Bools
    drives: Floats
    odds: Floats  # The log odds of each drive.


def local_networks(network: Network, documents: Documents) -> Iterator[Local]:
    weights, leaks = network.weights, network.leaks
    topics, by_child = np.arange(network.n_visible, len(leaks)), weights.T.tocsr()
    word_costs, topic_costs = (
        by_child[: network.n_visible].sum(axis=0),
        by_child[topics].sum(axis=0),
    )
    for document in network.exposure.applied(documents).batches(1):
        nodes, gaps = np.r_[topics, document.words], document.gaps.words
        is_word, edge_scale = nodes < network.n_visible, document.edge_scales[0]
        scales = np.where(is_word, document.scales[0], 1)
        among = sparse.diags_array(np.where(is_word, edge_scale, 1)) @ by_child[nodes][:, nodes]
        recorded = word_costs - by_child[gaps].sum(axis=0) if len(gaps) else word_costs
        costs = (topic_costs + edge_scale * recorded)[nodes]
        yield Local(_edges(among), _edges(among.T.tocsr()), scales * leaks[nodes], costs)


def _edges(matrix: sparse.csr_array) -> _Edges:
    return _Edges(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)


def chain_at(local: Local, state: Bools) -> _Chain:
    size = len(local.leaks)
    chain = _Chain(np.ones(size, np.bool_), np.empty(size), np.empty(size))
    chain.on[: len(state)] = state
    return chain


@inlined
def _log_odds(drive: float) -> float:
    return drive + math.log(-math.expm1(-drive))


@inlined
def _drive(local: Local, on: Bools, node: int, without: int) -> float:
    """Summed afresh, since taking a large weight away would lose a small leak to rounding."""
    edges = local.parents
    drive: float = local.leaks[node]
    for edge in range(edges.starts[node], edges.starts[node + 1]):
        if on[edges.nodes[edge]] and edges.nodes[edge] != without:
            drive += edges.weights[edge]
    return drive


@inlined
def _refresh(local: Local, chain: _Chain, node: int) -> None:
    chain.drives[node] = _drive(local, chain.on, node, -1)
    chain.odds[node] = _log_odds(chain.drives[node])


@inlined
def _gain(local: Local, chain: _Chain, topic: int) -> float:
    """The log joint with the topic on, less that with it off."""
    edges = local.children
    gain: float = chain.odds[topic] - local.costs[topic]
    for edge in range(edges.starts[topic], edges.starts[topic + 1]):
        child = edges.nodes[edge]
        if not chain.on[child]:
            continue
        if chain.on[topic]:
            gain += chain.odds[child] - _log_odds(_drive(local, chain.on, child, topic))
        else:
            gain += _log_odds(chain.drives[child] + edges.weights[edge]) - chain.odds[child]
    return gain


@inlined
def _flip(local: Local, chain: _Chain, topic: int) -> None:
    chain.on[topic] = not chain.on[topic]
    edges = local.children
    for edge in range(edges.starts[topic], edges.starts[topic + 1]):
        _refresh(local, chain, edges.nodes[edge])


@inlined
def _log_ratio(local: Local, chain: _Chain, start: Floats) -> float:
    """`log(p / q)`, without the terms that no state changes."""
    ratio = 0.0
    for node in range(len(chain.on)):
        if chain.on[node]:
            ratio += chain.odds[node] - local.costs[node]
            if node < len(start):
                ratio -= start[node]
    return ratio


@entry_point
def fill_gains(local: Local, chain: _Chain, gains: Floats) -> None:
    for node in range(len(chain.on)):
        _refresh(local, chain, node)
    for topic in range(len(gains)):
        gains[topic] = _gain(local, chain, topic)


@entry_point
def anneal(local: Local, chain: _Chain, start: Floats, steps: Floats, noise: Floats) -> float:
    """Move the chain from `steps[0]` to `steps[-1]`, and return what its log weight gains."""
    for node in range(len(chain.on)):
        _refresh(local, chain, node)
    total = 0.0
    for sweep in range(len(noise)):
        share = steps[sweep + 1]
        total += (share - steps[sweep]) * _log_ratio(local, chain, start)
        for topic in range(len(start)):
            odds = share * _gain(local, chain, topic) + (1 - share) * start[topic]
            if (noise[sweep, topic] < odds) != chain.on[topic]:
                _flip(local, chain, topic)
    return total


@entry_point
def draw_states(local: Local, chain: _Chain, noise: Floats, states: Bools) -> None:
    """Take a sweep for each line of `noise`, and keep evenly spaced states."""
    for node in range(len(chain.on)):
        _refresh(local, chain, node)
    spacing = len(noise) // len(states)
    for sweep in range(len(noise)):
        for topic in range(noise.shape[1]):
            if (noise[sweep, topic] < _gain(local, chain, topic)) != chain.on[topic]:
                _flip(local, chain, topic)
            states[sweep // spacing, topic] = chain.on[topic]
