"""The search's one score, of a network and of rows in which every node's state is known.

    score = the rows' log joint + the weights' log prior - a price for each edge and each topic

It is a sum with one term for each node, which depends only on that node's leak and parents.
So each rank keeps only the edges into its own nodes, and all ranks have every node's figures.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from noisyor.inference.statistics import Weights
from noisyor.network.arrays import Bools, Floats, Ints, rows_of
from noisyor.network.documents import Documents
from noisyor.network.exposure import Exposure
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.training.ownership import OwnedNodes
from noisyor.training.priors import LEAK_BONUS, SILENT_ROWS, edge_discount, smallness
from noisyor.training.process_group import ProcessGroup
from noisyor.training.search.passes import KnownRows, Meetings, Samples, Verdict
from noisyor.training.search.settings import Freedom, SearchSettings

_TEXT_EDGE_PRICE, _TABLE_EDGE_PRICE = 1.0, 1.5  # In nats.
_GRAIN = 2.0**-16  # Of sums over the ranks. One of up to 1e11 nats is exact.
_LEAST, _MOST_WEIGHT, _MOST_LEAK = 1e-6, 50.0, 5.0  # The first two are Adam's floor and ceiling.


class Prices(NamedTuple):
    edge: float  # In nats, like the next.
    topic: float
    discount: float  # The strength of the weights' prior, in events.
    length: float = 0.0  # What a topic also pays if its rows are of the mean length.

    @classmethod
    def of(
        cls, sample: Documents, n_rows: int, n_words: int, limits: SearchSettings, freedom: Freedom
    ) -> "Prices":
        """Chance offers a topic at any row and word, so the price grows with their numbers.

        In text a topic also pays a nat for each word of a mean row, times the exposure of its
        own edges, since longer rows agree more by chance. A table's edges have no discount, and a
        higher price in its place. A handful of rows has few nats to give, so there the topics that
        the user asks for cost less.
        """
        chances, is_text = float(np.log(n_rows * n_words)), freedom.is_text
        edge = _TEXT_EDGE_PRICE if is_text else _TABLE_EDGE_PRICE
        topic, length = (chances, float(sample.lengths.mean())) if is_text else (chances / 2, 0)
        scale = 1.0 if freedom.widths else smallness(n_rows)
        discount = edge_discount(limits.discount, is_text)
        return cls(*(scale * price for price in (edge, topic, discount, length)))


class Edges(NamedTuple):
    """Sorted by child, and then by parent. The last three columns are sums over the rows."""

    parents: Ints
    children: Ints
    weights: Floats
    is_frozen: Bools
    events: Floats  # How often it brings its child on.
    chances: Floats  # The exposure of the rows with its parent on and its child recorded.
    worth: Floats  # What the log odds of its child would lose without it.

    @classmethod
    def new(cls, parents: Ints, children: Ints, weights: Floats) -> "Edges":
        ends = parents.astype(np.int64), children.astype(np.int64)
        return cls(*ends, weights, np.zeros(len(weights), bool), *np.zeros((3, len(weights))))

    @property
    def keys(self) -> Ints:
        return np.asarray(self.children << 32 | self.parents)

    def where(self, kept: Bools | Ints) -> "Edges":
        return rows_of(self, kept)

    def joined(self, other: "Edges") -> "Edges":
        both = Edges._make(map(np.concatenate, zip(self, other, strict=True)))
        return both.where(np.argsort(both.keys, kind="stable"))


class _Links(NamedTuple):
    parents: Ints
    children: Ints
    weights: Floats
    is_frozen: Bools


class Nodes(NamedTuple):
    """The words, and then the topics layer by layer. The last five columns are sums."""

    layer: Ints
    leaks: Floats
    is_frozen: Bools
    events: Floats  # How often its leak brings it on.
    chances: Floats
    log_odds: Floats
    times_on: Floats
    exposure_on: Floats


@dataclass(frozen=True, eq=False)
class ScoredNetwork:
    """A topic with no children and no rows is a free place. Tied weights are not supported.

    The sums, and so the score and the gains, hold only for a result of `measured` or `fitted`.
    Most methods and properties talk to the other ranks, so all must use them in the same order.
    """

    rows: KnownRows
    owner: OwnedNodes
    n_rows: int
    prices: Prices
    edges: Edges
    nodes: Nodes
    exposure: Exposure
    outline: Ints | None
    theme_words: sparse.csr_array | None

    @classmethod
    def of(cls, network: Network, rows: KnownRows, n_rows: int, prices: Prices) -> Self:
        structure, sizes = network.structure, (network.n_visible, *network.structure.layers)
        weights, leaks = structure.expand(network.parameters)
        is_frozen = np.split(structure.frozen[structure.ties], [len(weights)])
        edges = Edges.new(structure.parents, structure.children, weights)
        edges, layer = edges._replace(is_frozen=is_frozen[0]), np.arange(len(sizes)).repeat(sizes)
        owner = OwnedNodes(structure.edge_starts, rows.group)
        nodes = Nodes(layer, leaks, is_frozen[1], *np.zeros((5, len(leaks))))
        edges, rest = (
            edges.where(owner.owns(edges.children)),
            (network.outline, network.theme_words),
        )
        return cls(rows, owner, n_rows, prices, edges, nodes, network.exposure, *rest)

    @property
    def group(self) -> ProcessGroup:
        return self.rows.group

    @property
    def n_words(self) -> int:
        return self.rows.n_words

    @property
    def n_nodes(self) -> int:
        return len(self.nodes.layer)

    def summed(self, keys: Ints, values: Floats | Bools, length: int) -> Floats:
        """All the ranks' values, by key. They are rounded so that their order does not matter."""
        own = np.bincount(keys, np.rint(values / _GRAIN), length).astype(np.int64)
        return np.asarray(self.group.all_reduce(own) * _GRAIN)

    def by_parent(self, values: Floats | Bools) -> Floats:
        n_words, n_topics = self.n_words, self.n_nodes - self.n_words
        return np.pad(self.summed(self.edges.parents - n_words, values, n_topics), (n_words, 0))

    def by_child(self, values: Floats | Bools) -> Floats:
        """For this rank's nodes. The others get 0."""
        return np.bincount(self.edges.children, values, self.n_nodes).astype(np.float64)

    @cached_property
    def has_children(self) -> Bools:
        own = np.bincount(self.edges.parents, minlength=self.n_nodes) > 0
        return np.asarray(self.group.all_reduce(own))

    def samples(self, topics: Ints, most: int) -> Samples:
        return Samples(topics, self.nodes.times_on[topics], most)

    def judged(
        self, samples: Samples, salt: int, nodes: range, judge: Callable[[Meetings], Verdict]
    ) -> Verdict:
        row_length = float(self.nodes.times_on[nodes.start : nodes.stop].sum()) / self.n_rows
        return self.rows.judged(samples, row_length + 1, salt, nodes, self.n_nodes, judge)

    @cached_property
    def is_topic(self) -> Bools:
        """By node: whether it is a topic in use."""
        return np.asarray((self.nodes.layer > 0) & (self.has_children | (self.nodes.times_on > 0)))

    def edge_costs(self, children: Ints, weights: Floats) -> Floats:
        """The price, and the prior, by which an edge's first few events count only as leaks."""
        discounted = self.prices.discount * np.log1p(weights / self.nodes.leaks[children])
        return np.asarray(self.prices.edge + discounted + SILENT_ROWS * weights)

    @cached_property
    def _charges(self) -> Floats:
        """What each edge takes from the score, where its child is off too."""
        edges = self.edges
        costs = self.edge_costs(edges.children, edges.weights) * ~edges.is_frozen
        return np.asarray(edges.chances * edges.weights + costs)

    @cached_property
    def scores(self) -> Floats:
        """Each node's term."""
        nodes, is_word = self.nodes, self.nodes.layer == 0
        lengths = self.prices.length * nodes.exposure_on / np.maximum(nodes.times_on, 1)
        own = np.where(is_word, LEAK_BONUS * np.log(nodes.leaks), -self.prices.topic - lengths)
        terms = nodes.log_odds - nodes.chances * nodes.leaks + own
        scores: Floats = terms * (is_word | self.is_topic) - self.by_child(self._charges)
        return self.owner.joined(scores)

    @property
    def score(self) -> float:
        return float(np.rint(self.scores / _GRAIN).astype(np.int64).sum() * _GRAIN)

    @cached_property
    def explained(self) -> Floats:
        """The entries that each edge brings on. A strong one spends several events on each."""
        edges = self.edges
        scales = edges.chances / np.maximum(self.nodes.times_on[edges.parents], 1)
        drives = np.maximum(edges.weights * scales, _LEAST)
        return np.asarray(edges.events * -np.expm1(-drives) / drives)

    @cached_property
    def edge_gains(self) -> Floats:
        """About what the score would lose if each edge's work were left to its child's leak."""
        edges, nodes, explained = self.edges, self.nodes, self.explained
        # Its worth for an entry shows how far it outweighs the other causes in its own rows.
        ratios = np.exp(np.clip(edges.worth / (explained + _LEAST), 1.001, _MOST_WEIGHT)) - np.e
        others = np.maximum(edges.weights / ratios, nodes.leaks[edges.children])
        leaked = others * nodes.chances[edges.children] + _LEAST
        regained = (explained + leaked) * np.log1p(explained / leaked) - explained
        # That is for counts. A node is on once at most, or a topic of one common word would gain.
        of_leak = nodes.leaks[edges.children] / others
        regained += of_leak * explained**2 / (2 * nodes.chances[edges.children] + _LEAST)
        return np.asarray(edges.worth - self._charges - regained)

    @cached_property
    def topic_gains(self) -> Floats:
        """The same for each topic, by node."""
        return np.asarray(self.by_parent(self.edge_gains) + self.scores)

    def whole_weights(self) -> Weights:
        """With every rank's edges."""
        wiring = self.owner.wiring(self.edges.parents, self.edges.children, self.n_nodes)
        weights = self.group.join_ranges(self.edges.weights, len(wiring[1]))
        return Weights(self.n_words, *wiring, weights, self.nodes.leaks, self.exposure.power)

    def measured(self, is_scored: bool = True) -> Self:
        """EM's E step, which is one pass over the rows. The M step needs no scores."""
        edges, nodes = self.edges, self.nodes
        sums, rows = self.rows.credit(self.whole_weights(), is_scored, self.owner.firsts)
        on_edge = (sums.exposure_on[edges.parents], sums.times_on[edges.parents])
        chances = np.where(edges.children < self.n_words, *on_edge)
        leak_chances = np.where(nodes.layer == 0, sums.exposure_on[-1], sums.times_on[-1])
        if rows.has_gaps:
            chances, leak_chances = (
                chances - sums.missed_by_edge,
                leak_chances - sums.missed_by_leak,
            )
        edges = edges._replace(events=sums.by_edge, chances=chances)
        nodes = nodes._replace(events=sums.by_leak, chances=leak_chances)
        nodes = nodes._replace(times_on=sums.times_on[:-1], exposure_on=sums.exposure_on[:-1])
        if is_scored:
            edges, nodes = edges._replace(worth=sums.worth), nodes._replace(log_odds=sums.log_odds)
        return replace(self, rows=rows, edges=edges, nodes=nodes)

    def maximised(self) -> Self:
        """EM's M step. It bounds the prior by its tangent, and so never lowers the score."""
        edges, nodes = self.edges, self.nodes
        weights, leaks, discounts = (
            edges.weights,
            nodes.leaks,
            self.prices.discount * ~edges.is_frozen,
        )
        leaked = nodes.events + self.by_child(discounts) + LEAK_BONUS * (nodes.layer == 0)
        for _ in range(2):  # A second tangent costs far less than a pass.
            slopes = discounts / (weights + leaks[edges.children])
            fitted = edges.events / (edges.chances + SILENT_ROWS + slopes)
            weights = np.where(edges.is_frozen, weights, fitted.clip(_LEAST, _MOST_WEIGHT))
            fitted = leaked / np.maximum(nodes.chances + self.by_child(slopes), _LEAST)
            leaks = np.where(nodes.is_frozen, leaks, fitted.clip(_LEAST, _MOST_LEAK))
        edges, nodes = (
            edges._replace(weights=weights),
            nodes._replace(leaks=self.owner.joined(leaks)),
        )
        return replace(self, edges=edges, nodes=nodes)

    def fitted(self, n_steps: int = 1) -> Self:
        net = self
        for _ in range(n_steps):
            net = net.measured(is_scored=False).maximised()
        return net.measured()

    def without(self, is_lost: Bools) -> Self:
        """The leaks take over what these edges explained."""
        nodes, freed = self.nodes, self.owner.joined(self.by_child(self.explained * is_lost))
        leaks = nodes.leaks + ~nodes.is_frozen * freed / np.maximum(nodes.chances, 1)
        nodes = nodes._replace(leaks=leaks, events=nodes.events + freed)
        return replace(self, edges=self.edges.where(~is_lost), nodes=nodes)

    def mixed(self, other: Self, is_theirs: Bools) -> Self:
        """With the other's leak, parents and sums for the marked nodes."""
        ours = self.edges.where(~is_theirs[self.edges.children])
        edges = ours.joined(other.edges.where(is_theirs[other.edges.children]))
        pairs = zip(other.nodes, self.nodes, strict=True)
        nodes = Nodes._make(np.where(is_theirs, *pair) for pair in pairs)
        return replace(other, edges=edges, nodes=nodes)

    def widened(self, layers: Ints) -> Self:
        """With a free place after the last topic for each entry of `layers`."""
        nodes = Nodes._make(np.r_[each, np.zeros(len(layers), each.dtype)] for each in self.nodes)
        nodes.layer[self.n_nodes :], nodes.leaks[self.n_nodes :] = layers, _LEAST
        return replace(self, nodes=nodes)

    def network(self, only_used: bool = False) -> Network:
        """If `only_used`, without the topics that have no children. One always stays."""
        edges, nodes = self.group.all_gather(_Links(*self.edges[:4])), self.nodes
        outline, n_words = self.outline, self.n_words
        kept = self.has_children | (nodes.layer == 0) | (not only_used)
        kept[edges.children] = True
        if outline is not None:
            kept[n_words + np.r_[np.flatnonzero(outline >= 0), outline[outline >= 0]]] = True
        kept[n_words] |= not kept[nodes.layer == 1].any()
        numbers = np.cumsum(kept) - 1
        if outline is not None:
            outline = np.where(outline < 0, -1, numbers[n_words + outline] - n_words)[
                kept[n_words:]
            ]
        shared = None if self.theme_words is None else self.theme_words[kept[n_words:]]
        layers = [width for width in np.bincount(nodes.layer[kept])[1:].tolist() if width]
        ends = numbers[edges.parents], numbers[edges.children]
        frozen = np.r_[edges.is_frozen, nodes.is_frozen[kept]]
        structure = Structure.build(n_words, layers, *ends, frozen=frozen)
        return Network(
            structure, np.r_[edges.weights, nodes.leaks[kept]], self.exposure, outline, shared
        )
