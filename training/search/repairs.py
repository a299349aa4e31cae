"""Guesses at topics that should merge, die or split. A bad guess costs only time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from noisyor.network.arrays import Bools, Floats, Ints, rows_of
from noisyor.training.ownership import decided
from noisyor.training.search.drafts import NOWHERE, Guesses, Moves, Topics, one_each, table
from noisyor.training.search.moves import rule_of
from noisyor.training.search.passes import Meetings, Samples, draw_salt
from noisyor.training.search.ranking import best_within
from noisyor.training.search.score import Nodes, ScoredNetwork

_MAIN_CHILDREN = 16  # That speak for a topic.
_COMPANIONS = 8  # Of a topic's, which may be its heirs.
_SAMPLED_ROWS = 1024  # Of a topic's.
_TWINS = 0.5  # The likeness from which even the floor's topics may merge.
_VOTES = 100  # For a child that tells a split's halves apart without fail.


class _Cells(NamedTuple):
    topics: Ints
    nodes: Ints
    values: Floats


class _Children(NamedTuple):
    topics: Ints
    nodes: Ints
    explained: Floats
    gains: Floats

    def main(self) -> "_Children":
        return rows_of(self, best_within(self.topics, self.gains, _MAIN_CHILDREN))


class Halves(NamedTuple):
    """For some topics: how often they and their main children are on in a sample of their rows."""

    samples: Samples
    seeds: Ints  # One child of each.
    wholes: sparse.csr_array  # (nodes, nodes), like the next
    parts: sparse.csr_array  # In the rows with the seed.


def main_children(net: ScoredNetwork) -> sparse.csr_array:
    """(nodes, nodes): the entries that each topic explains, of the children that gain most."""
    own = _Children(*net.edges[:2], net.explained + 1e-9, net.edge_gains).main()
    return table(*net.group.all_gather(own).main()[:3], net.n_nodes, net.n_nodes)


def find_covers(net: ScoredNetwork, salt: int) -> sparse.csr_array:
    """(nodes, nodes): how much of a topic's rows a few others have, beyond chance."""
    topics, times_on = np.flatnonzero(net.is_topic), net.nodes.times_on

    def judge(met: Meetings) -> _Cells:
        own, chance = topics[met.anchors], times_on[met.nodes] / (net.n_rows + 1)
        covers = ((met.counts - 1) / met.sampled - chance) / (1 - chance) * (own != met.nodes)
        kept = best_within(own, covers, _COMPANIONS) & (covers > 0)
        return _Cells(own[kept], met.nodes[kept], covers[kept])

    samples, above = net.samples(topics, _SAMPLED_ROWS), range(net.n_words, net.n_nodes)
    met = net.rows.gathered(net.judged(samples, salt, above, judge))
    return table(*met, net.n_nodes, net.n_nodes)


def guess_merges_and_deaths(
    nodes: Nodes,
    weights: sparse.csr_array,
    main: sparse.csr_array,
    covers: sparse.csr_array,
    is_safe: Bools,
    random: np.random.Generator,
) -> Guesses:
    """The more a topic shares its rows or its children with others, the likelier it is tried."""
    n_nodes, shared = len(nodes.layer), covers.tocoo()
    covered = -np.expm1(np.bincount(shared.row, np.log1p(-shared.data), n_nodes))
    directions = sparse.diags_array(1 / np.sqrt(main.power(2).sum(axis=1) + 1e-30)) @ main
    pairs = covers.maximum(covers.T).maximum(directions @ directions.T).tocoo()
    is_pair = (pairs.row != pairs.col) & (nodes.layer[pairs.row] == nodes.layer[pairs.col])
    alike = _Cells(pairs.row[is_pair], pairs.col[is_pair], pairs.data[is_pair])
    heirs, (topics, others, likeness) = (
        rows_of(alike, best_within(alike.topics, alike.values, n)) for n in (_COMPANIONS, 1)
    )
    both, draws = np.sort(np.c_[topics, others], axis=1), random.random((4, len(topics)))

    def votes(of_other: int) -> sparse.csr_array:
        return one_each(topics, 1, 2 * n_nodes) + one_each(others, of_other, 2 * n_nodes)

    nothing = Topics.none(len(topics), n_nodes)
    deaths = Moves.in_one_place(topics, nothing, table(*heirs, n_nodes, n_nodes)[topics])
    # It may be on in the other's rows only to pass on children that are the other's own.
    narrowed = Topics.voted(weights[topics], votes(-1))
    narrowings = Moves.in_one_place(topics, narrowed, one_each(others, 1.0, n_nodes))
    parts = nodes.times_on[both] / (nodes.times_on[both].sum(axis=1, keepdims=True) + 1)
    means = one_each(both[:, 0], parts[:, 0], n_nodes) + one_each(both[:, 1], parts[:, 1], n_nodes)
    merges = Moves.in_two_places(both, Topics.voted(means @ weights, votes(1)), nothing)
    is_drawn = np.r_[
        ~is_safe[topics] & (4 * draws[0] < covered[topics] ** 2),
        2 * draws[1] < _at(covers, topics, others) ** 2,
        (2 * draws[2] < likeness**2) & ((likeness > _TWINS) | ~is_safe[both[:, 1]]),
    ]
    order = np.argsort(np.tile(draws[3], 3), kind="stable")
    moves, claims = Moves.stacked([deaths, narrowings, merges]), np.r_[topics, topics, both[:, 1]]
    return Guesses.in_place(moves, main[claims]).where(order[is_drawn[order]])


def count_halves(
    net: ScoredNetwork, main: sparse.csr_array, is_free: Bools, random: np.random.Generator
) -> Halves:
    """A topic may stand for two subjects if its rows with one child differ from those without."""
    n_nodes, salt, own = net.n_nodes, draw_salt(random), np.random.default_rng(draw_salt(random))
    topics, seeds = decided(net.group, _draw_children, net.nodes.times_on, main, is_free, own)
    samples, is_wanted = net.samples(topics, _SAMPLED_ROWS), main + sparse.eye_array(n_nodes)

    def judge(met: Meetings) -> _Cells:
        kept = _at(is_wanted, topics[met.anchors], met.nodes) > 0
        return _Cells(topics[met.anchors[kept]], met.nodes[kept], met.counts[kept].astype(float))

    def counted(each: ScoredNetwork) -> sparse.csr_array:
        met = net.rows.gathered(each.judged(samples, salt, range(n_nodes), judge))
        return table(*met, n_nodes, n_nodes)

    with_seed = Topics.within(
        main[topics], topics, one_each(seeds, 1, 2 * n_nodes), np.ones(len(topics))
    )
    rows, no_edges = net.rows.derive(rule_of(net, topics, with_seed)), net.edges.where(topics[:0])
    narrowed = replace(net, rows=rows, edges=no_edges).measured()
    return Halves(samples, seeds, counted(net), counted(narrowed))


def _draw_children(
    times_on: Floats, main: sparse.csr_array, is_free: Bools, random: np.random.Generator
) -> tuple[Ints, Ints]:
    """For each topic, one that is on in about half of its rows."""
    cells = main.tocoo()
    firing = np.clip(cells.data / np.maximum(times_on[cells.row], 1), 1e-9, 0.99)
    doubts = np.log(firing * (1 - firing)) + random.gumbel(size=cells.nnz) / 2
    is_drawn = best_within(cells.row, doubts, 1) & is_free[cells.row]
    return cells.row[is_drawn].astype(np.int64), cells.col[is_drawn].astype(np.int64)


def guess_splits(
    nodes: Nodes,
    weights: sparse.csr_array,
    main: sparse.csr_array,
    halves: Halves,
    random: np.random.Generator,
) -> Guesses:
    """The most promising comes first."""
    topics, n_nodes = halves.samples.events, len(nodes.layer)
    count, (lines, children) = len(topics), main[topics].tocoo().coords

    def counts(own: Ints, others: Ints) -> Floats:
        """(2, cells): with the seed, and without. A cell of under two rows is not counted."""
        with_seed = np.maximum(_at(halves.parts, own, others), 0.5)
        return np.array([with_seed, np.maximum(_at(halves.wholes, own, others), 1) - with_seed])

    def by_topic(values: Floats | Bools) -> Floats:
        return np.bincount(lines, values, count).astype(np.float64)

    sizes, is_other = counts(topics, topics), children != halves.seeds[lines]
    n_rows = np.maximum(sizes, 1)[:, lines]
    rates = np.clip(counts(topics[lines], children) / n_rows, 0, 1)
    pooled = (rates * n_rows).sum(axis=0) / n_rows.sum(axis=0)
    evidence = special.rel_entr(rates, pooled) + special.rel_entr(1 - rates, 1 - pooled)
    gains = by_topic(np.where(is_other, (evidence * n_rows).sum(axis=0), 0))
    gains -= np.bincount(lines, minlength=count) * random.uniform(0.5, 1, count)
    contrasts, highest = (
        np.rint(_VOTES * (rates[0] - rates[1])).astype(np.int64),
        np.zeros(count, int),
    )
    np.maximum.at(highest, lines, contrasts * is_other)
    contrasts = np.where(is_other, contrasts, highest[lines])

    def half(side: int, votes: Ints) -> Topics:
        lifts = ((rates[side] + 0.01) / (pooled + 0.01)).clip(0, 2)
        own = weights[topics]
        own += own * table(lines, children, lifts - 1, count, n_nodes)
        least = by_topic(votes * rates.mean(axis=0))
        return Topics.within(own, topics, table(lines, children, votes, count, 2 * n_nodes), least)

    places = np.c_[np.full(count, NOWHERE), topics]
    moves = Moves.in_two_places(places, half(0, contrasts.clip(0)), half(1, (-contrasts).clip(0)))
    is_split = (
        (sizes.min(axis=0) >= 1) & (gains > 0) & (highest > 0) & (by_topic(contrasts < 0) > 0)
    )
    guesses = Guesses(moves, main[topics], gains / halves.samples.shares, nodes.layer[topics])
    order = np.argsort(-guesses.gains, kind="stable")
    return guesses.where(order[is_split[order]])


def _at(cells: sparse.csr_array, lines: Ints, columns: Ints) -> Floats:
    return np.asarray(cells[lines, columns]) if len(lines) else np.zeros(0)
