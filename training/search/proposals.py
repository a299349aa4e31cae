"""Guesses at births, splits, merges and deaths. A bad guess costs only time."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from noisyor.network.arrays import Bools, Floats, Ints, ranks_within, starts_of
from noisyor.training.search.edges import Candidates, candidates
from noisyor.training.search.moves import _NONE, Move, Topic, rule_of
from noisyor.training.search.passes import KnownRows, Meetings, sample_shares
from noisyor.training.search.score import ScoredNetwork
from noisyor.training.search.settings import Freedom

_CHILDREN = 16  # That speak for a topic. A newborn starts with half as many.
_VOTES = 100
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


class _Plan:
    """Moves of which no two touch one topic, or have most of their main children in common."""

    def __init__(self, net: ScoredNetwork, freedom: Freedom) -> None:
        self.moves: list[Move] = []
        self._net, self._is_claimed = net, np.zeros(net.n_nodes, bool)
        self.is_taken = (net.nodes.layer == 0) | (net.by_parent(net.edges.is_frozen) > 0)
        self.is_safe, first = self.is_taken.copy(), slice(net.n_words, net.n_words + freedom.floor)
        if (net.topic_gains[net.nodes.layer == 1] > 0).sum() < freedom.floor:
            self.is_safe[first] |= net.has_children[first]
        self._is_place = ~self.is_safe & ~(net.is_topic & freedom.widths)

    def add(self, move: Move, claim: dict[int, float]) -> None:
        children, masses = np.array(list(claim), np.int64), np.array(list(claim.values()))
        is_apart = 2 * masses @ self._is_claimed[children] <= masses.sum()
        if is_apart and not self.is_taken[list(move.topics)].any():
            self.is_taken[[*move.topics, *move.heirs]] = self._is_claimed[children] = True
            self.moves.append(move)

    def place(self, newborns: Iterable[Newborn]) -> None:
        """The most promising get the free places, and then those of topics that gain less."""
        net, places = self._net, defaultdict(list)
        gains = np.where(net.is_topic, np.maximum(net.topic_gains, 0), -1)
        for node in np.argsort(gains, kind="stable")[::-1].tolist():
            places[net.nodes.layer[node]] += [node] * int(self._is_place[node])
        for gain, layer, topic, claim, rest in sorted(newborns, key=lambda each: -each.gain):
            free = places[layer]
            while free and self.is_taken[free[-1]]:
                free.pop()
            if free and free[-1] not in rest and gain > gains[free[-1]]:
                self.add(Move({free[-1]: topic} | rest), claim)


def propose_births(net: ScoredNetwork, freedom: Freedom, random: np.random.Generator) -> list[Move]:
    plan = _Plan(net, freedom)
    plan.place(_births(net, random))
    return plan.moves


def propose_repairs(net: ScoredNetwork, freedom: Freedom, random: np.random.Generator) -> list[Move]:
    """Merges, deaths and splits."""
    plan, main = _Plan(net, freedom), _main_children(net)
    for move, lost in _merges_and_deaths(net, main, plan.is_safe, random):
        plan.add(move, _row(main, lost))
    for node in np.flatnonzero(net.is_topic & (net.topic_gains < 0) & ~plan.is_safe).tolist():
        plan.add(Move({node: Topic()}), {})
    plan.place(_splits(net, main, ~plan.is_taken, random))
    return plan.moves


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


def _topic(edges: dict[int, float], needed: int, voters: Ints, votes: Ints, least: float) -> Topic:
    """It is on in the rows that have the event `needed`, and `least` of the votes or more."""
    children, weights, total = np.array(list(edges)), np.array(list(edges.values())), votes.sum()
    threshold = total + 1 + int(np.clip(np.ceil(least), 0, total))
    return Topic(children, weights, np.r_[needed, voters], np.r_[total + 1, votes], threshold)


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
    weights, covered = _weights(net), 1 - np.exp(np.bincount(met.anchors, np.log1p(-met.counts) * (met.anchors != met.nodes), net.n_nodes))
    for node in random.permutation(topics).tolist():
        others = _row(alike, node)
        heirs = sorted(others, key=others.__getitem__, reverse=True)[: _CHILDREN // 2]
        if not heirs:
            continue
        if not is_safe[node] and random.random() < covered[node] ** 2 / 4:
            yield Move({node: Topic()}, heirs), node
        kept, lost = sorted((node, heirs[0]))
        if random.random() > others[heirs[0]] ** 2 / 2 or (is_safe[lost] and others[heirs[0]] < 0.5):
            continue
        parts = times_on[[kept, lost]] / (times_on[[kept, lost]].sum() + 1)
        both = sparse.csr_array(parts[None]) @ weights[[kept, lost]]
        merged = Topic(both.indices, both.data, np.array([kept, lost]), np.ones(2, np.int64))
        yield Move({kept: merged, lost: Topic()}), lost


def _splits(
    net: ScoredNetwork, main: sparse.csr_array, is_free: Bools, random: np.random.Generator
) -> Iterator[Newborn]:
    """A topic may stand for two subjects if its rows with one child differ from those without."""
    times_on, cells, salt = net.nodes.times_on, main.tocoo(), _salt(random)
    firing = np.clip(cells.data / np.maximum(times_on[cells.row], 1), 1e-9, 0.99)
    luck = np.log(firing * (1 - firing)) + random.gumbel(size=cells.nnz) / 2
    is_drawn = (ranks_within(cells.row, luck) == 0) & is_free[cells.row]
    topics, seeds = cells.row[is_drawn].astype(np.int64), cells.col[is_drawn]
    if not len(topics):
        return
    shares, is_main = sample_shares(times_on[topics], _SAMPLED_ROWS[1]), main > 0

    def judge(met: Meetings) -> _Counts:
        own = topics[met.anchors]
        kept = is_main[own, met.nodes] | (own == met.nodes) if len(own) else np.zeros(0, bool)
        return _Counts(own[kept], met.nodes[kept], met.counts[kept].astype(np.float64))

    def counted(rows: KnownRows) -> sparse.csr_array:
        met = rows.propose(topics, shares, salt, range(net.n_nodes), net.n_nodes, judge)
        return sparse.csr_array((met.counts, met[:2]), main.shape)

    both = (Topic(events=pair, votes=np.ones_like(pair), threshold=2) for pair in np.c_[topics, seeds])
    narrowed = net.rows.derive(rule_of(net, dict(zip(topics.tolist(), both, strict=True))))
    narrowed = replace(net, rows=narrowed, edges=net.edges.where(_NONE)).measured().rows
    wholes, parts, weights = counted(net.rows), counted(narrowed), _weights(net)
    for topic, seed, share in zip(topics.tolist(), seeds.tolist(), shares, strict=True):
        whole, part, claim = _row(wholes, topic), _row(parts, topic), _row(main, topic)
        sizes = np.array([part.get(topic, 0), whole.get(topic, 0) - part.get(topic, 0)])
        if sizes.min() < 1:
            continue
        children = np.array(list(claim))
        counts = np.array([(part.get(c, 0.5), whole.get(c, 1) - part.get(c, 0.5)) for c in claim])
        rates = np.clip(counts / sizes, 0, 1)
        pooled = (rates @ sizes / sizes.sum())[:, None]
        evidence = (special.rel_entr(rates, pooled) + special.rel_entr(1 - rates, 1 - pooled)) @ sizes
        surprise = evidence[children != seed].sum() - len(children) * random.uniform(0.5, 1)
        contrasts, edges = np.rint(_VOTES * (rates[:, 0] - rates[:, 1])).astype(np.int64), _row(weights, topic)
        contrasts[children == seed] = contrasts[children != seed].max(initial=0)
        if surprise <= 0 or contrasts.min() >= 0 or contrasts.max() <= 0:
            continue
        halves = []
        for votes, side in ((contrasts, 0), (-contrasts, 1)):
            own = edges | dict(zip(children.tolist(), [edges[c] * min(2, (r[side] + 0.01) / (p + 0.01)) for c, r, p in zip(children.tolist(), rates, pooled[:, 0])]))
            halves.append(_topic(own, topic, children, votes.clip(0), votes.clip(0) @ rates.mean(axis=1)))
        yield Newborn(surprise / share, net.nodes.layer[topic], halves[0], claim, {topic: halves[1]})


def _births(net: ScoredNetwork, random: np.random.Generator) -> Iterator[Newborn]:
    """A topic may be missing if a node comes with others more than the network expects."""
    nodes, n_nodes = net.nodes, net.n_nodes
    # An event is a node that is on, or one that is on with no cause but its leak.
    is_explained = random.random(n_nodes) * nodes.times_on > nodes.events
    masses = np.where(is_explained, nodes.times_on, np.minimum(nodes.events, nodes.times_on))
    seeds = np.flatnonzero((masses >= 2) & (nodes.layer < nodes.layer[-1]))
    seeds = seeds[np.argsort(-np.log(masses[seeds]) * float(os.environ.get('SM', 1)) - random.gumbel(size=len(seeds)))]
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
    gains = np.bincount(met.anchors, evidence + met.gains * float(os.environ.get('EPS', 0.01)), len(seeds)) / shares
    starts = starts_of(np.bincount(met.anchors, minlength=len(seeds)))
    for at in np.flatnonzero(gains > 0).tolist():
        _, children, weights, own = met.where(np.arange(*starts[at : at + 2]))
        seed, usual = int(seeds[at]), -np.expm1(-weights - nodes.leaks[children]).sum()
        edges = dict(zip(children.tolist(), weights.tolist(), strict=True)) | {seed: 1.0}
        claim = dict(zip(children.tolist(), own.tolist(), strict=True)) | {seed: own.max()}
        yield Newborn(gains[at], nodes.layer[seed] + 1, _topic(edges, events[at], children, np.ones_like(children), usual * (random.random() > float(os.environ.get('HUB', .5)))), claim, {})


def _salt(random: np.random.Generator) -> int:
    return int(random.integers(2**32))
