"""A layered network whose edges can change, with rows in which every node is known."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.training import priors
from noisyor.training.search import kernels

_WEIGHT_LIMITS, _LEAK_LIMITS = (1e-6, 50.0), (1e-6, 5.0)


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
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


class Draft:
    """Frozen edges and leaks stay as they are. Tied weights are not supported."""

    def __init__(
        self,
        network: Network,
        words: sparse.csr_array,
        states: sparse.csr_array,
        gaps: sparse.csr_array | None = None,
    ) -> None:
        structure = network.structure
        self.n_words, self.n_nodes, self.layers = (
            words.shape[1],
            structure.n_nodes,
            structure.layers,
        )
        self.layer_starts = np.cumsum([0, self.n_words, *self.layers])
        self.layer = np.repeat(np.arange(len(self.layers) + 1), np.diff(self.layer_starts))
        weights, self.leaks = structure.expand(network.parameters)
        self.edges = Edges(structure.parents, structure.children, weights, np.zeros(len(weights)))
        self._frozen_keys = self._keys(self.edges)[structure.frozen[structure.ties[: len(weights)]]]
        self._frozen_leaks = structure.frozen[structure.ties[len(weights) :]]
        self._words = words.astype(bool)
        self._gaps = gaps = sparse.csr_array(words.shape, dtype=np.int32) if gaps is None else gaps
        self._times_observed = words.shape[0] - np.bincount(gaps.indices, minlength=self.n_nodes)
        self.strictness = strictness = priors.strictness(words.shape[0])
        self._discount, self._silent = (
            strictness * priors.EDGE_DISCOUNT,
            strictness * priors.SILENT_ROWS,
        )
        self.set_states(states)

    def _keys(self, edges: Edges) -> Ints:
        return np.asarray(edges.children.astype(np.int64) * self.n_nodes + edges.parents)

    @property
    def is_frozen(self) -> Bools:
        return np.isin(self._keys(self.edges), self._frozen_keys)

    def set_states(self, states: sparse.sparray) -> None:
        self.states = sparse.csr_array(states.astype(bool))
        self.states.eliminate_zeros()
        on = sparse.hstack([self._words, self.states], format="csr").sorted_indices()
        self.on = on
        self._entries = on.indptr.astype(np.int64), on.indices.astype(np.int32, copy=False)
        self.times_on = np.bincount(on.indices, minlength=self.n_nodes)

    def _chances(self) -> Ints:
        """For each edge, the rows in which its parent is on and its child is recorded."""
        parents, children = self.edges[:2]
        chances: Ints = self.times_on[parents]
        if self._gaps.nnz and (to_words := children < self.n_words).any():
            unrecorded = (self.states.T.astype(np.int32) @ self._gaps).tocsr().sorted_indices()
            chances[to_words] -= unrecorded[parents[to_words] - self.n_words, children[to_words]]
        return chances

    def add(self, new: Edges) -> None:
        joined = Edges._make(map(np.concatenate, zip(self.edges, new, strict=True)))
        self.edges = joined.where(np.argsort(self._keys(joined)))

    def fit(self, iterations: int) -> None:
        """EM on the weights, given the states. Sets `drives`, by entry, and the edges' gains."""
        parents, children, weights, _ = self.edges
        edge_starts, frozen = np.searchsorted(children, np.arange(self.n_nodes + 1)), self.is_frozen
        active = kernels.active_edges(*self._entries, edge_starts, parents.astype(np.int32))
        nodes, chances = self._entries[1], self._chances()
        for _ in range(iterations):
            by_edge, by_leak, _, _ = kernels.share_out(nodes, *active, weights, self.leaks, False)
            fitted = (by_edge - self._discount) / (chances + self._silent)
            weights = np.where(frozen, weights, np.clip(fitted, *_WEIGHT_LIMITS))
            fitted = (by_leak + priors.LEAK_BONUS) / np.maximum(self._times_observed, 1)
            self.leaks = np.where(self._frozen_leaks, self.leaks, np.clip(fitted, *_LEAK_LIMITS))
        _, _, self.drives, worth = kernels.share_out(nodes, *active, weights, self.leaks, True)
        self.edges = Edges(parents, children, weights, worth - chances * weights)

    def missing_edges(
        self,
        rows_of: sparse.csc_array,
        children_of: sparse.csr_array,
        reach: tuple[Ints, Ints],
        least: float,
    ) -> Edges:
        """From each column of `rows_of`, as a parent. Call it after `fit`."""
        found = kernels.missing_edges(
            (*self._entries, np.log(-np.expm1(-self.drives))),
            (self._gaps.indptr.astype(np.int64), self._gaps.indices.astype(np.int32)),
            (rows_of.indptr.astype(np.int64), rows_of.indices.astype(np.int32)),
            (children_of.indptr.astype(np.int64), children_of.indices.astype(np.int32)),
            reach,
            self.n_nodes,
            (self._discount, self._silent, least),
        )
        return Edges(found[:, 0].astype(np.int32), found[:, 1].astype(np.int32), *found[:, 2:].T)

    def log_likelihoods(self) -> Floats:
        """Each node's part of the rows' log joint. Call it after `fit`."""
        edges, log_odds = self.edges, self.drives + np.log(-np.expm1(-self.drives))
        pressure = np.bincount(edges.children, edges.weights * self._chances(), self.n_nodes)
        earned = np.bincount(self.on.indices, log_odds, self.n_nodes)
        return np.asarray(earned - pressure - self._times_observed * self.leaks)

    def clear(self, topics: Bools) -> None:
        """Take away the edges and the rows of the topics marked among the nodes."""
        edges = self.edges
        self.edges = edges.where(~topics[edges.parents] & ~topics[edges.children])
        self.set_states(self.states @ sparse.diags_array(~topics[self.n_words :], dtype=float))

    def by_topic(self, values: Floats) -> sparse.csr_array:
        """A value for each edge, as (topics, nodes)."""
        ends = (self.edges.parents - self.n_words, self.edges.children)
        return sparse.csr_array((values, ends), shape=(sum(self.layers), self.n_nodes))

    def network(self) -> Network:
        frozen, (parents, children, weights, _) = self.is_frozen, self.edges
        fixed = np.r_[frozen, self._frozen_leaks]
        structure = Structure.build(self.n_words, self.layers, parents, children, frozen=fixed)
        return Network(structure, np.r_[weights, self.leaks])
