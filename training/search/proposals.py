"""Guesses at births, splits, merges and deaths. A bad guess costs only time."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from noisyor.network.arrays import Bools, Floats, Ints, ranks_within, starts_of
from noisyor.training.search.edges import Candidates, candidates
from noisyor.training.search.moves import Move, Topic
from noisyor.training.search.passes import Meetings, sample_shares
from noisyor.training.search.score import ScoredNetwork

_CHILDREN = 16  # That speak for a topic. A newborn starts with half as many.
_SAMPLED_ROWS = (32, 1024)  # Of an anchor's: the fewest that tell anything, and plenty.
_READINGS = int(os.environ.get("RD", 3))  # How often the search for births may read each row.


class Newborn(NamedTuple):
    """A topic that needs a place."""

    gain: float  # As guessed.
    layer: int
    topic: Topic
    claim: dict[int, float]  # The events that it would take from each of its main children.
    rest: dict[int, Topic]  # For a split, what is left of the topic that it comes from.


class _Counts(NamedTuple):
    anchors: Ints
    nodes: Ints
    counts: Floats


def propose_moves(
    net: ScoredNetwork, floor: int, may_grow: bool, random: np.random.Generator
) -> list[Move]:
    """No two touch the same topic, or have most of their main children in common."""
    layer, gains = net.nodes.layer, net.topic_gains
    is_taken = (layer == 0) | (net.by_parent(net.edges.is_frozen) > 0)
    is_safe = is_taken.copy()
    if (gains[layer == 1] > 0).sum() < floor:
        is_safe[net.n_words : net.n_words + floor] = net.has_children[net.n_words :][:floor]
    main, is_claimed, moves = _main_children(net), np.zeros(net.n_nodes, bool), []

    def take(move: Move, claim: dict[int, float]) -> bool:
        children, masses = np.array(list(claim), np.int64), np.array(list(claim.values()))
        if is_taken[list(move.topics)].any() or 2 * masses @ is_claimed[children] > masses.sum():
            return False
        is_taken[[*move.topics, *move.heirs]] = is_claimed[children] = True
        moves.append(move)
        return True

    for move, lost in _merges_and_deaths(net, main, is_safe, random):
        take(move, _row(main, lost))
    for node in np.flatnonzero(net.is_topic & (gains < 0) & ~is_safe).tolist():
        take(Move({node: Topic()}), {})
    places = {
        each: [node for node in np.argsort(gains * net.is_topic, kind="stable")[::-1].tolist() if layer[node] == each and not is_safe[node]]
        for each in range(1, layer[-1] + 1)
    }
    if may_grow:
        places[1] = [node for node in places[1] if not net.is_topic[node]]
    newborns = [*_splits(net, main, ~is_taken, random), *_births(net, random)]
    for gain, height, topic, claim, rest in sorted(newborns, key=lambda each: -each.gain):
        free = places[height]
        while free and is_taken[free[-1]]:
            free.pop()
        if free and free[-1] not in rest and gain > max(gains[free[-1]], 0):
            take(Move({free[-1]: topic} | rest), claim)
    return moves


def _main_children(net: ScoredNetwork) -> sparse.csr_array:
    """(nodes, nodes): the entries that each topic explains, of the children that gain most."""
    edges = net.edges
    kept = ranks_within(edges.parents, net.edge_gains) < _CHILDREN
    cells = (edges.parents[kept], edges.children[kept])
    return sparse.csr_array((net.explained[kept] + 1e-9, cells), 2 * (net.n_nodes,))


def _row(table: sparse.csr_array, node: int) -> dict[int, float]:
    cells = slice(*table.indptr[node : node + 2])
    return dict(zip(table.indices[cells].tolist(), table.data[cells].tolist(), strict=True))


def _weights(net: ScoredNetwork) -> sparse.csr_array:
    return sparse.csr_array((net.edges.weights, net.edges[:2]), 2 * (net.n_nodes,))


def _topic(edges: dict[int, float], needed: int, voters: Ints, least: float) -> Topic:
    """It is on in the rows with the event `needed`, and `least` of the voters or more."""
    votes, weights = np.r_[len(voters) + 1, np.ones_like(voters)], np.array(list(edges.values()))
    threshold = len(voters) + 1 + int(np.clip(np.ceil(least), 1, len(voters)))
    return Topic(np.array(list(edges)), weights, np.r_[needed, voters], votes, threshold)


def _merges_and_deaths(
    net: ScoredNetwork, main: sparse.csr_array, is_safe: Bools, random: np.random.Generator
) -> Iterator[tuple[Move, int]]:
    """Each with the topic that goes. The more it is like others, the likelier it is tried."""
    topics, times_on, layer = np.flatnonzero(net.is_topic), net.nodes.times_on, net.nodes.layer

    def judge(met: Meetings) -> _Counts:
        """How much of a topic's rows another has, beyond chance."""
        chance = times_on[met.nodes] / (net.n_rows + 1)
        cover = ((met.counts - 1) / met.sampled - chance) / (1 - chance)
        kept = (ranks_within(met.anchors, cover) < _CHILDREN) & (cover > 0)
        return _Counts(topics[met.anchors[kept]], met.nodes[kept], cover[kept])

    shares, everyone = sample_shares(times_on[topics], _SAMPLED_ROWS[1]), range(net.n_words, net.n_nodes)
    met = net.rows.propose(topics, shares, _salt(random), everyone, net.n_nodes, judge)
    covers = sparse.csr_array((met.counts, met[:2]), main.shape)
    directions = sparse.diags_array(1 / np.sqrt(main.power(2).sum(axis=1) + 1e-30)) @ main
    pairs = covers.maximum(covers.T).maximum(directions @ directions.T).tocoo()
    likeness = pairs.data * (pairs.row != pairs.col) * (layer[pairs.row] == layer[pairs.col])
    alike = sparse.csr_array((likeness, pairs.coords), main.shape)
    alike.eliminate_zeros()
    weights = _weights(net)
    for node in random.permutation(topics).tolist():
        others = _row(alike, node)
        heirs = sorted(others, key=others.__getitem__, reverse=True)[: _CHILDREN // 2]
        if not heirs or random.random() > others[heirs[0]] ** 2 / 2:
            continue
        kept, lost = sorted((node, heirs[0]))
        if is_safe[lost] and others[heirs[0]] < float(os.environ.get("SAFE", 0.5)):
            continue
        if not is_safe[node] and random.random() < 0.5:
            yield Move({node: Topic()}, heirs), node
            continue
        parts = times_on[[kept, lost]] / (times_on[[kept, lost]].sum() + 1)
        both = sparse.csr_array(parts[None]) @ weights[[kept, lost]]
        merged = Topic(both.indices, both.data, np.array([kept, lost]), np.ones(2, np.int64))
        yield Move({kept: merged, lost: Topic()}), lost


def _splits(
    net: ScoredNetwork, main: sparse.csr_array, is_free: Bools, random: np.random.Generator
) -> Iterator[Newborn]:
    """A topic may stand for two subjects if one child comes with only some of the others."""
    times_on, cells = net.nodes.times_on, main.tocoo()
    typical = cells.data**2 / np.maximum(times_on[cells.col], 1)
    is_drawn = ranks_within(cells.row, np.log(typical) + random.gumbel(size=cells.nnz)) == 0
    is_drawn &= is_free[cells.row] & (np.diff(main.indptr)[cells.row] >= 4)
    seeds, firsts = np.unique(cells.col[is_drawn], return_index=True)
    topics, shares = cells.row[is_drawn][firsts], sample_shares(times_on[seeds], _SAMPLED_ROWS[1])

    def judge(met: Meetings) -> _Counts:
        kept = np.isin(topics[met.anchors].astype(np.int64) << 32 | met.nodes, cells.row.astype(np.int64) << 32 | cells.col)
        return _Counts(met.anchors[kept], met.nodes[kept], met.counts[kept].astype(np.float64))

    met = net.rows.propose(seeds, shares, _salt(random), range(net.n_nodes), net.n_nodes, judge)
    met_by_seed, weights = sparse.csr_array((met.counts, met[:2]), (len(seeds), net.n_nodes)), _weights(net)
    for at, (topic, seed) in enumerate(zip(topics.tolist(), seeds.tolist(), strict=True)):
        claim, counts, edges = _row(main, topic), _row(met_by_seed, at), _row(weights, topic)
        children, caused = np.array(list(claim)), np.array(list(claim.values())) / max(times_on[topic], 1)
        strays = np.maximum(times_on[children] / net.n_rows - caused * times_on[topic] / net.n_rows, 0)
        rates, is_other = caused + strays * (1 - caused), children != seed
        seen = np.array([counts.get(child, 0.5) for child in claim]) * is_other
        due = rates * is_other * seen.sum() / (rates @ is_other)
        surprise = special.kl_div(seen, due).sum() - len(children)
        leaves = seen >= due
        if surprise <= 0 or min(leaves.sum(), (~leaves).sum()) < 2:
            continue
        leaving, staying = (
            _topic({c: w for c, w in edges.items() if c not in other}, topic, children[camp], rates[camp].sum())
            for camp, other in ((leaves, set(children[~leaves].tolist())), (~leaves, set(children[leaves].tolist())))
        )
        gain = surprise * times_on[topic] / max(shares[at] * times_on[seed], 1)
        yield Newborn(gain, net.nodes.layer[topic], leaving, claim, {topic: staying})


def _births(net: ScoredNetwork, random: np.random.Generator) -> Iterator[Newborn]:
    """A topic may be missing if a node comes with others more than the network expects."""
    nodes, n_nodes = net.nodes, net.n_nodes
    masses = np.r_[nodes.times_on - nodes.events, np.minimum(nodes.events, nodes.times_on)]
    # An event is a node that is on, or one that is on with no cause but its leak.
    is_explained = random.random(n_nodes) * nodes.times_on > nodes.events
    masses = np.where(is_explained, nodes.times_on, np.minimum(nodes.events, nodes.times_on))
    seeds = random.permutation(np.flatnonzero((masses >= 2) & (nodes.layer < nodes.layer[-1])))
    budget = _READINGS * max(net.n_rows, 10_000)
    n_rows = np.clip(budget / max(len(seeds), 1), *_SAMPLED_ROWS)
    seeds = np.sort(seeds[np.cumsum(np.minimum(masses[seeds], n_rows)) <= budget])
    events, shares = seeds + n_nodes * ~is_explained[seeds], sample_shares(masses[seeds], n_rows)
    luck = np.log(np.bincount(nodes.layer))[nodes.layer]  # About what the luckiest edge gains.

    def judge(met: Meetings) -> Candidates:
        new = candidates(net, met)
        own = seeds[new.anchors]
        new = new.where((new.children != own) & (nodes.layer[new.children] == nodes.layer[own]))
        return new.where(ranks_within(new.anchors, new.gains) < _CHILDREN // 2)

    met = net.rows.propose(events, shares, _salt(random), range(n_nodes), n_nodes, judge)
    evidence = np.maximum(met.gains - luck[met.children] * float(os.environ.get("LK", 1)), 0)
    gains = np.bincount(met.anchors, evidence, len(seeds)) / shares
    starts = starts_of(np.bincount(met.anchors, minlength=len(seeds)))
    for at in np.flatnonzero(gains > 0).tolist():
        _, children, weights, own = met.where(np.arange(*starts[at : at + 2]))
        seed, usual = int(seeds[at]), -np.expm1(-weights - nodes.leaks[children]).sum()
        edges = dict(zip(children.tolist(), weights.tolist(), strict=True)) | {seed: 1.0}
        claim = dict(zip(children.tolist(), own.tolist(), strict=True)) | {seed: own.max()}
        yield Newborn(gains[at], nodes.layer[seed] + 1, _topic(edges, events[at], children, usual), claim, {})


def _salt(random: np.random.Generator) -> int:
    return int(random.integers(2**32))
