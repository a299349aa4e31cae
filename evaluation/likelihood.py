"""Held-out log likelihood by annealed importance sampling.

A chain is drawn from independent topics `q`, and takes a Gibbs sweep under `q^(1 - b) p^b` at each
of several `b` between 0 and 1, where `p` is the joint. Its weight is unbiased for the document's
probability, so the log of the chains' mean weight is a lower bound in expectation.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from noisyor.errors import require
from noisyor.inference.numba_engine.compiler import entry_point, inlined
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network

# The start is wider than the conditionals at one state, which hide the topics that it explains
# away. About `_STRAYS` unlikely topics are on in a draw, however many topics there are.
_SOFTENING, _LEAST_DOUBT, _STRAYS = 0.5, 0.05, 0.1
_SWEEPS_AT_ONCE = 256  # Bounds the memory for noise.


class Likelihood(NamedTuple):
    """In nats a document."""

    mean: float
    error: float  # The sampler's standard error. It covers neither bias nor the choice of rows.
    per_document: Floats  # (rows,)


class _Edges(NamedTuple):
    """Node `i` meets `nodes[starts[i] : starts[i + 1]]`."""

    starts: Ints
    nodes: Ints
    weights: Floats


class _Local(NamedTuple):
    """The topics, then one document's words. Absent words count only through `costs`."""

    parents: _Edges
    children: _Edges
    leaks: Floats
    costs: Floats


class _Chain(NamedTuple):
    on: Bools
    drives: Floats
    odds: Floats  # The log odds of each drive.


def estimate_likelihood(
    network: Network,
    documents: Documents,
    states: Bools,
    seed: int,
    chains: int = 16,
    temperatures: int = 200,
) -> Likelihood:
    """Estimate each document's log likelihood, with the chains centred on its row of `states`.

    Any states are valid, and likely ones give a tighter estimate. A row's noise follows from the
    seed and its id, so its answer does not depend on the other rows.
    """
    n_topics = network.structure.n_hidden
    _check(network, documents, states)
    require(chains >= 2, f"An error needs at least 2 chains, not {chains}.")
    require(temperatures >= 1, f"temperatures must be at least 1, not {temperatures}.")
    weights, leaks = network.weights, network.leaks
    costs, topics = weights.sum(axis=1), network.n_visible + np.arange(n_topics)
    # Small steps come first, where a draw can miss a topic that is worth tens of nats.
    schedule = np.linspace(0, 1, temperatures + 1) ** 2
    log_weights = np.empty((len(documents), chains))
    for row, document in enumerate(documents.batches(1)):
        nodes = np.r_[topics, document.words]
        among = weights[nodes][:, nodes]
        local = _Local(_edges(among.T.tocsr()), _edges(among), leaks[nodes], costs[nodes])
        start = _start_odds(local, states[row])
        random = np.random.default_rng([seed, int(document.ids[0])])
        log_weights[row] = [_log_weight(local, start, schedule, random) for _ in range(chains)]
    per_document = special.logsumexp(log_weights, axis=1) - math.log(chains) - leaks.sum()
    error = math.sqrt(_jackknife_variances(log_weights).sum()) / len(documents)
    return Likelihood(float(per_document.mean()), error, per_document)


def _check(network: Network, documents: Documents, states: Bools) -> None:
    expected, words = (len(documents), network.structure.n_hidden), documents.words
    require(len(documents), "There are no documents to score.")
    require(states.shape == expected, f"Expected states of shape {expected}, not {states.shape}.")
    for word in words[(words < 0) | (words >= network.n_visible)][:1]:
        require(False, f"The word {word} is out of range: it must be 0 to {network.n_visible - 1}.")


def _jackknife_variances(log_weights: Floats) -> Floats:
    """Of each row's log mean weight. The delta method is too hopeful when one chain dominates."""
    chains = log_weights.shape[1]
    without = [special.logsumexp(np.delete(log_weights, c, axis=1), axis=1) for c in range(chains)]
    return np.asarray((chains - 1) * np.var(without, axis=0))


def _edges(matrix: sparse.csr_array) -> _Edges:
    return _Edges(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)


def _chain_at(local: _Local, state: Bools) -> _Chain:
    size = len(local.leaks)
    chain = _Chain(np.ones(size, np.bool_), np.empty(size), np.empty(size))
    chain.on[: len(state)] = state
    return chain


def _start_odds(local: _Local, state: Bools) -> Floats:
    """Each topic's log odds under `q`."""
    gains = np.empty(len(state))
    _fill_gains(local, _chain_at(local, state), gains)
    least = min(_LEAST_DOUBT, _STRAYS / max(len(state), 1))
    return np.asarray(np.clip(_SOFTENING * gains, *special.logit([least, 1 - _LEAST_DOUBT])))


def _log_weight(
    local: _Local, start: Floats, schedule: Floats, random: np.random.Generator
) -> float:
    """Run one chain. The sum of all leaks is left out."""
    chain = _chain_at(local, random.logistic(size=len(start)) < start)
    total = float(np.logaddexp(0, start).sum())  # Normalises q.
    for first in range(0, len(schedule) - 1, _SWEEPS_AT_ONCE):
        steps = schedule[first : first + _SWEEPS_AT_ONCE + 1]
        noise = random.logistic(size=(len(steps) - 1, len(start)))
        total += _anneal(local, chain, start, steps, noise)
    return total


@inlined
def _log_odds(drive: float) -> float:
    return drive + math.log(-math.expm1(-drive))


@inlined
def _drive(local: _Local, on: Bools, node: int, without: int) -> float:
    """Summed afresh, since taking a large weight away would lose a small leak to rounding."""
    edges = local.parents
    drive: float = local.leaks[node]
    for edge in range(edges.starts[node], edges.starts[node + 1]):
        if on[edges.nodes[edge]] and edges.nodes[edge] != without:
            drive += edges.weights[edge]
    return drive


@inlined
def _refresh(local: _Local, chain: _Chain, node: int) -> None:
    chain.drives[node] = _drive(local, chain.on, node, -1)
    chain.odds[node] = _log_odds(chain.drives[node])


@inlined
def _gain(local: _Local, chain: _Chain, topic: int) -> float:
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
def _flip(local: _Local, chain: _Chain, topic: int) -> None:
    chain.on[topic] = not chain.on[topic]
    edges = local.children
    for edge in range(edges.starts[topic], edges.starts[topic + 1]):
        _refresh(local, chain, edges.nodes[edge])


@inlined
def _log_ratio(local: _Local, chain: _Chain, start: Floats) -> float:
    """`log(p / q)`, without the terms that no state changes."""
    ratio = 0.0
    for node in range(len(chain.on)):
        if chain.on[node]:
            ratio += chain.odds[node] - local.costs[node]
            if node < len(start):
                ratio -= start[node]
    return ratio


@entry_point
def _fill_gains(local: _Local, chain: _Chain, gains: Floats) -> None:
    for node in range(len(chain.on)):
        _refresh(local, chain, node)
    for topic in range(len(gains)):
        gains[topic] = _gain(local, chain, topic)


@entry_point
def _anneal(local: _Local, chain: _Chain, start: Floats, steps: Floats, noise: Floats) -> float:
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
