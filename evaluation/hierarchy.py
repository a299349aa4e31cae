"""The edges between topics, and the forest that is drawn through them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats, Ints
from noisyor.network.network import Network

# Training leaves many faint edges. Drawing a topic beneath one would show a link that is not there.
LEAST_LINK = 0.05
NO_HOME = -1


class Hierarchy(NamedTuple):
    """In topic numbers. The edges go by child, and the strongest first."""

    layers: Ints  # (topics,), from 1
    parents: Ints  # (edges,)
    children: Ints
    weights: Floats
    probabilities: Floats  # That the parent, when it is on, switches the child on.
    homes: Ints  # (topics,), the outline's theme, or else the strongest parent from `LEAST_LINK` up


def hierarchy_of(network: Network) -> Hierarchy:
    structure, first = network.structure, network.n_visible
    weights = structure.expand(network.parameters)[0]
    edges = np.flatnonzero((structure.parents >= first) & (structure.children >= first))
    edges = edges[np.lexsort((-weights[edges], structure.children[edges]))]
    parents, children = structure.parents[edges] - first, structure.children[edges] - first
    probabilities = -np.expm1(-weights[edges])
    chosen = (np.diff(children, prepend=-1) != 0) & (probabilities >= LEAST_LINK)
    homes = np.full(structure.n_hidden, NO_HOME)
    homes[children[chosen]] = parents[chosen]
    if network.outline is not None:
        homes = network.outline
    layers = np.repeat(np.arange(1, len(structure.layers) + 1), structure.layers)
    return Hierarchy(layers, parents, children, weights[edges], probabilities, homes)


def outline_levels(network: Network) -> list[Ints]:
    """The topics that sit under a theme, layer by layer from the words."""
    if network.outline is None:
        return []
    layers = np.split(np.arange(len(network.outline)), np.cumsum(network.structure.layers)[:-1])
    return [under for each in layers if len(under := each[network.outline[each] != NO_HOME])]


def with_themes(network: Network, probabilities: sparse.csr_array) -> sparse.csr_array:
    """(rows, topics). A document is about a theme at least as surely as about any of its topics."""
    for children in outline_levels(network):
        homes, cells = np.asarray(network.outline)[children], probabilities[:, children].tocoo()
        order = np.argsort(cells.data, kind="stable")[::-1]
        rows, themes = cells.row[order].astype(np.int64), homes[cells.col[order]]
        _, best = np.unique(rows * probabilities.shape[1] + themes, return_index=True)
        raised = (cells.data[order[best]], (rows[best], themes[best]))
        probabilities = probabilities.maximum(sparse.csr_array(raised, probabilities.shape))
    return probabilities
