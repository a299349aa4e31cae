"""Guesses at topics that should merge, die or split. A bad guess costs only time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from noisyor.network.arrays import Bools, Floats, Ints, ranks_within
from noisyor.training.search.births import Newborn
from noisyor.training.search.moves import Move, Topic, rule_of
from noisyor.training.search.passes import KnownRows, Meetings, draw_salt, sample_shares
from noisyor.training.search.score import ScoredNetwork

_MAIN_CHILDREN = 16  # That speak for a topic.
_COMPANIONS = 8  # Of a topic's, which may be its heirs.
_SAMPLED_ROWS = 1024  # Of a topic's.
_TWINS = 0.5  # The likeness from which even the floor's topics may merge.
_VOTES = 100  # For a child that tells a split's halves apart without fail.


class _Cells(NamedTuple):
    topics: Ints
    nodes: Ints
    values: Floats


def main_children(net: ScoredNetwork) -> sparse.csr_array:
    """(nodes, nodes): the entries that each topic explains, of the children that gain most."""
    kept = ranks_within(net.edges.parents, net.edge_gains) < _MAIN_CHILDREN
    cells = (net.edges.parents[kept], net.edges.children[kept])
    return sparse.csr_array((net.explained[kept] + 1e-9, cells), 2 * (net.n_nodes,))


def guess_merges_and_deaths(
    net: ScoredNetwork, main: sparse.csr_array, is_safe: Bools, random: np.random.Generator
) -> Iterator[tuple[Move, dict[int, float]]]:
    """The more a topic shares its rows or its children with others, the likelier it is tried."""
    topics, times_on, layer = np.flatnonzero(net.is_topic), net.nodes.times_on, net.nodes.layer

    def judge(met: Meetings) -> _Cells:
        """How much of a topic's rows another has, beyond chance."""
        own, chance = topics[met.anchors], times_on[met.nodes] / (net.n_rows + 1)
        covers = ((met.counts - 1) / met.sampled - chance) / (1 - chance) * (own != met.nodes)
        kept = (ranks_within(own, covers) < _COMPANIONS) & (covers > 0)
        return _Cells(own[kept], met.nodes[kept], covers[kept])

    shares, above = sample_shares(times_on[topics], _SAMPLED_ROWS), range(net.n_words, net.n_nodes)
    met = net.rows.propose(topics, shares, draw_salt(random), above, net.n_nodes, judge)
    covers = sparse.csr_array((met.values, met[:2]), main.shape)
    covered = -np.expm1(np.bincount(met.topics, np.log1p(-met.values), net.n_nodes))
    directions = sparse.diags_array(1 / np.sqrt(main.power(2).sum(axis=1) + 1e-30)) @ main
    pairs = covers.maximum(covers.T).maximum(directions @ directions.T).tocoo()
    kept = (pairs.row != pairs.col) & (layer[pairs.row] == layer[pairs.col])
    alike = sparse.csr_array((pairs.data[kept], (pairs.row[kept], pairs.col[kept])), main.shape)
    weights = _weights(net)
    for node in random.permutation(topics).tolist():
        others = _row(alike, node)
        heirs = sorted(others, key=others.__getitem__, reverse=True)[:_COMPANIONS]
        if not heirs:
            continue
        if not is_safe[node] and 4 * random.random() < covered[node] ** 2:
            yield Move({node: Topic()}, heirs), _row(main, node)
        if 2 * random.random() < covers[node, heirs[0]] ** 2:
            # It may be on in those rows only to pass on children that are the other's own.
            own, apart = weights[[node]], np.array([node, heirs[0]])
            topic = Topic(own.indices, own.data, apart, np.array([1, -1]))
            yield Move({node: topic}, heirs[:1]), _row(main, node)
        both, likeness = np.sort([node, heirs[0]]), others[heirs[0]]
        if 2 * random.random() < likeness**2 and (likeness > _TWINS or not is_safe[both[1]]):
            mean = (
                sparse.csr_array(times_on[None, both] / (times_on[both].sum() + 1)) @ weights[both]
            )
            merged = Topic(mean.indices, mean.data, both, np.ones_like(both))
            yield Move({int(both[0]): merged, int(both[1]): Topic()}), _row(main, both[1])


def guess_splits(
    net: ScoredNetwork, main: sparse.csr_array, is_free: Bools, random: np.random.Generator
) -> Iterator[Newborn]:
    """A topic may stand for two subjects if its rows with one child differ from those without."""
    times_on, cells, salt = net.nodes.times_on, main.tocoo(), draw_salt(random)
    firing = np.clip(cells.data / np.maximum(times_on[cells.row], 1), 1e-9, 0.99)
    doubts = np.log(firing * (1 - firing)) + random.gumbel(size=cells.nnz) / 2
    is_drawn = (ranks_within(cells.row, doubts) == 0) & is_free[cells.row]
    pairs = np.c_[cells.row, cells.col][is_drawn].astype(np.int64)
    if not len(pairs):
        return
    topics, shares = pairs[:, 0], sample_shares(times_on[pairs[:, 0]], _SAMPLED_ROWS)
    is_wanted = (main + sparse.eye_array(net.n_nodes)).tocsr() > 0

    def judge(met: Meetings) -> _Cells:
        own = topics[met.anchors]
        kept = is_wanted[own, met.nodes] if len(own) else np.zeros(0, bool)
        return _Cells(own[kept], met.nodes[kept], met.counts[kept].astype(np.float64))

    def counted(rows: KnownRows) -> sparse.csr_array:
        met = rows.propose(topics, shares, salt, range(net.n_nodes), net.n_nodes, judge)
        return sparse.csr_array((met.values, met[:2]), main.shape)

    with_seed = {
        int(pair[0]): Topic.within(pair[0], pair[1:], np.ones(1, int), 1) for pair in pairs
    }
    narrowed = replace(
        net, rows=net.rows.derive(rule_of(net, with_seed)), edges=net.edges.where(pairs[:0, 0])
    )
    wholes, parts, weights = counted(net.rows), counted(narrowed.measured().rows), _weights(net)
    for (topic, seed), share in zip(pairs.tolist(), shares, strict=True):
        whole, part, claim = _row(wholes, topic), _row(parts, topic), _row(main, topic)
        # A cell of under two rows is not counted.
        counts = np.array([(part.get(c, 0.5), whole.get(c, 1)) for c in (topic, *claim)])
        counts[:, 1] -= counts[:, 0]
        if counts[0].min() < 1:
            continue
        children, rates = np.array(list(claim)), np.clip(counts[1:] / counts[0], 0, 1)
        pooled, is_other = (rates @ counts[0] / counts[0].sum())[:, None], children != seed
        evidence = special.rel_entr(rates, pooled) + special.rel_entr(1 - rates, 1 - pooled)
        gain = (evidence @ counts[0])[is_other].sum() - len(children) * random.uniform(0.5, 1)
        contrasts = np.rint(_VOTES * (rates[:, 0] - rates[:, 1])).astype(np.int64)
        contrasts[~is_other] = contrasts[is_other].max(initial=0)
        if gain > 0 and contrasts.min() < 0 < contrasts.max():
            own, halves = weights[[topic]], []
            for side, votes in enumerate((contrasts.clip(0), (-contrasts).clip(0))):
                lifts = np.ones(own.nnz)
                lifts[np.searchsorted(own.indices, children)] = (rates[:, side] + 0.01) / (
                    pooled[:, 0] + 0.01
                )
                half = Topic.within(topic, children, votes, votes @ rates.mean(axis=1))
                halves.append(
                    half._replace(children=own.indices, weights=own.data * lifts.clip(0, 2))
                )
            yield Newborn(
                gain / share, net.nodes.layer[topic], halves[0], claim, {topic: halves[1]}
            )


def _row(table: sparse.csr_array, node: int) -> dict[int, float]:
    cells = slice(*table.indptr[node : node + 2])
    return dict(zip(table.indices[cells].tolist(), table.data[cells].tolist(), strict=True))


def _weights(net: ScoredNetwork) -> sparse.csr_array:
    return sparse.csr_array((net.edges.weights, net.edges[:2]), 2 * (net.n_nodes,))
