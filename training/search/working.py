"""The network that a round of the search edits, with rows in which every node is known."""

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.inference.statistics import Credits, Rule, Weights
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.training import priors
from noisyor.training.search.passes import KnownRows

_KEY_STEP = 2**31
_WEIGHT_LIMITS = (1e-6, 50.0)  # Adam's floor and ceiling.
_LEAK_LIMITS = (1e-6, 5.0)  # At 5 a node is all but always on.


class Edges(NamedTuple):
    parents: Ints
    children: Ints
    weights: Floats
    gains: Floats  # In nats, over all the rows.

    def where(self, kept: Bools | Ints) -> "Edges":
        return Edges._make(column[kept] for column in self)


def ranks_within(groups: Ints, scores: Floats) -> Ints:
    """0 for the best of each group, 1 for the next."""
    order, ranks = np.lexsort((-scores, groups)), np.empty(len(groups), np.int64)
    firsts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    ranks[order] = np.arange(len(order)) - np.repeat(firsts, np.diff(firsts, append=len(order)))
    return ranks


class WorkingNetwork:
    """Frozen edges and leaks stay as they are. Tied weights are not supported.

    The sums and the edges' gains are those of the last `fit`, before its last M step.
    """

    sums: Credits
    log_likelihoods: Floats  # Each node's part of the rows' log joint.

    def __init__(
        self, network: Network, rows: KnownRows, n_rows: int, discount: float = priors.EDGE_DISCOUNT
    ) -> None:
        structure = network.structure
        self.rows, self.n_rows, self.exposure = rows, n_rows, network.exposure
        self.n_words, self.outline = structure.n_visible, network.outline
        self._lay_out(structure.layers)
        weights, self.leaks = structure.expand(network.parameters)
        self.edges = Edges(structure.parents, structure.children, weights, np.zeros(len(weights)))
        self._frozen_keys = self.keys(self.edges)[structure.frozen[structure.ties[: len(weights)]]]
        self._frozen_leaks = structure.frozen[structure.ties[len(weights) :]]
        self.strictness = priors.strictness(n_rows)
        self.discount = self.strictness * discount
        self.silent_rows = self.strictness * priors.SILENT_ROWS

    def _lay_out(self, layers: tuple[int, ...]) -> None:
        self.layers, self.n_nodes = layers, self.n_words + sum(layers)
        self.layer_starts = np.cumsum([0, self.n_words, *layers])
        self.layer = np.repeat(np.arange(len(layers) + 1), np.diff(self.layer_starts))

    def extend(self, layers: tuple[int, ...]) -> None:
        """Add empty topics after the last, to make these widths. The sums need another `fit`."""
        n_new = sum(layers) - sum(self.layers)
        self._lay_out(layers)
        self.leaks = np.r_[self.leaks, np.full(n_new, _LEAK_LIMITS[0])]
        self._frozen_leaks = np.r_[self._frozen_leaks, np.zeros(n_new, bool)]

    def keys(self, edges: Edges) -> Ints:
        """The network's own edges are sorted by these."""
        return np.asarray(edges.children.astype(np.int64) * _KEY_STEP + edges.parents)

    @property
    def is_frozen(self) -> Bools:
        return np.isin(self.keys(self.edges), self._frozen_keys)

    @property
    def pinned(self) -> Bools:
        """The nodes that have a frozen edge to a child."""
        return np.bincount(self._frozen_keys % _KEY_STEP, minlength=self.n_nodes) > 0

    @property
    def has_children(self) -> Bools:
        return np.bincount(self.edges.parents, minlength=self.n_nodes) > 0

    @property
    def times_on(self) -> Floats:
        return np.asarray(self.sums.times_on[:-1], np.float64)

    def add(self, new: Edges) -> None:
        joined = Edges._make(map(np.concatenate, zip(self.edges, new, strict=True)))
        self.edges = joined.where(np.argsort(self.keys(joined), kind="stable"))

    def fit(self, iterations: int = 1, scored: bool = True) -> None:
        """EM on the weights, given the states. If `scored`, the last E step finds the gains too."""
        parents, children = self.edges[:2]
        starts = np.searchsorted(children, np.arange(self.n_nodes + 1)).astype(np.uint32)
        shape = (self.n_words, starts, parents.astype(np.uint32))
        for iteration in range(1, iterations + 1):
            weights, is_scored = self.edges.weights, scored and iteration == iterations
            self.sums, self.rows = self.rows.credit(Weights(*shape, weights, self.leaks), is_scored)
            if iteration == 1:
                self._fixed = self.is_frozen, self._chances(), self._leak_chances()
            if is_scored:
                _, chances, leak_chances = self._fixed
                self._leaks_due = leak_chances * self.leaks
                self.edges = self.edges._replace(gains=self.sums.worth - chances * weights)
                pressure = np.bincount(children, chances * weights, self.n_nodes)
                self.log_likelihoods = self.sums.log_odds - pressure - leak_chances * self.leaks
            self.maximise()

    def maximise(self) -> None:
        """EM's M step, from the sums of the last `fit`."""
        (frozen, chances, leak_chances), edges = self._fixed, self.edges
        fitted = (self.sums.by_edge - self.discount) / (chances + self.silent_rows)
        weights = np.where(frozen, edges.weights, np.clip(fitted, *_WEIGHT_LIMITS))
        self.edges = edges._replace(weights=weights)
        # What the discount takes from a word's edges goes to its leak, as in Kneser and Ney's.
        taken = np.minimum(self.sums.by_edge, self.discount) * (edges.children < self.n_words)
        bonus = priors.LEAK_BONUS + np.bincount(edges.children, taken, self.n_nodes)
        self._set_leaks((self.sums.by_leak + bonus) / np.maximum(leak_chances, 1))

    def log_joint_of(self, rows: KnownRows, n_rows: int) -> float:
        """The mean but for the levels of exposure, of other rows with the same topics."""
        other = copy(self)
        other.rows = rows
        other.fit()
        return float(other.log_likelihoods.sum() / n_rows)

    def keep_edges(self, kept: Bools) -> None:
        """The leaks take over what the others explained in the last `fit`."""
        freed = np.bincount(self.edges.children[~kept], self._explained()[~kept], self.n_nodes)
        self._set_leaks(self.leaks + freed / np.maximum(self._leak_chances(), 1))
        self.edges = self.edges.where(kept)

    def _explained(self) -> Floats:
        """The entries that each edge brings on. A strong one spends several events on each."""
        parents, children, weights, _ = self.edges
        exposures = self.sums.exposure_on[parents] / np.maximum(self.sums.times_on[parents], 1)
        weights = np.maximum(
            weights * np.where(children < self.n_words, exposures, 1), _WEIGHT_LIMITS[0]
        )
        return np.asarray(self.sums.by_edge * -np.expm1(-weights) / weights)

    def _set_leaks(self, leaks: Floats) -> None:
        self.leaks = np.where(self._frozen_leaks, self.leaks, np.clip(leaks, *_LEAK_LIMITS))

    def _chances(self) -> Floats:
        """For each edge, the exposure of the rows with its parent on and its child recorded."""
        sums, (parents, children, _, _) = self.sums, self.edges
        found = np.where(children < self.n_words, sums.exposure_on[parents], sums.times_on[parents])
        return np.asarray(found - sums.missed_by_edge if self.rows.has_gaps else found)

    def _leak_chances(self) -> Floats:
        found = np.where(self.layer == 0, self.sums.exposure_on[-1], self.sums.times_on[-1])
        return np.asarray(found - self.sums.missed_by_leak if self.rows.has_gaps else found)

    def topic_gains(self, edge_price: float = 0.0) -> Floats:
        """By node: about what the log joint would lose if leaks had to do its work."""
        edges, explained = self.edges, self._explained()
        by_leak = self.sums.by_leak[edges.children] + priors.LEAK_BONUS
        regained = (explained + by_leak) * np.log1p(explained / by_leak) - explained
        # The edges were scored against leaks that hold the discounts, and lag behind a young topic.
        lag = np.log(np.maximum(self._leaks_due[edges.children], 1e-9) / by_leak)
        regained -= explained * lag * (edges.children < self.n_words)
        gains = np.bincount(
            edges.parents,
            np.maximum(edges.gains - regained - self.strictness * edge_price, 0),
            self.n_nodes,
        )
        return np.asarray(gains + self.log_likelihoods)

    def reassign(self, heirs: Ints, births: Rule | None = None) -> None:
        """Pass each topic's rows to its heir. A topic whose heir is -1 loses its edges too."""
        n_topics, kept = len(heirs), np.flatnonzero(heirs >= 0)
        cells = (np.ones(len(kept), np.int32), (self.n_words + kept, heirs[kept]))
        rule = Rule(
            sparse.csr_array(cells, (2 * self.n_nodes, n_topics)), np.ones(n_topics, np.int32)
        )
        if births is not None:
            rule = Rule(rule.votes + births.votes, np.maximum(births.thresholds, 1))
        self.rows = self.rows.derive(rule)
        is_lost = np.r_[np.zeros(self.n_words, bool), heirs < 0]
        self.keep_edges(~is_lost[self.edges.parents] & ~is_lost[self.edges.children])

    def clear(self, nodes: Bools, births: Rule | None = None) -> None:
        """Take away the edges and the rows of the topics that are marked among the nodes."""
        topics = nodes[self.n_words :]
        self.reassign(np.where(topics, -1, np.arange(len(topics))), births)

    def by_topic(self, values: Floats) -> sparse.csr_array:
        """A value for each edge, as (topics, nodes)."""
        ends = (self.edges.parents - self.n_words, self.edges.children)
        return sparse.csr_array((values, ends), shape=(sum(self.layers), self.n_nodes))

    def network(self, only_used: bool = False) -> Network:
        """If `only_used`, without the topics that have no children. One always stays."""
        (parents, children, weights, _), outline = self.edges, self.outline
        kept = self.has_children | (self.layer == 0) | (not only_used)
        kept[children] = True
        if outline is not None:
            kept[self.n_words + np.r_[np.flatnonzero(outline >= 0), outline[outline >= 0]]] = True
        kept[self.n_words] |= not kept[self.layer == 1].any()
        numbers = np.cumsum(kept) - 1
        if outline is not None:
            renamed = np.where(outline < 0, -1, numbers[self.n_words + outline] - self.n_words)
            outline = renamed[kept[self.n_words :]]
        layers = [width for width in np.bincount(self.layer[kept])[1:].tolist() if width]
        fixed = np.r_[self.is_frozen, self._frozen_leaks[kept]]
        ends = numbers[parents], numbers[children]
        structure = Structure.build(self.n_words, layers, *ends, frozen=fixed)
        return Network(structure, np.r_[weights, self.leaks[kept]], self.exposure, outline)
