"""The edges between topics, and the forest that is drawn through them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats, Ints, starts_of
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
    if network.outline is None:
        return probabilities
    return with_ancestors(network.outline, probabilities)


def with_ancestors(homes: Ints, values: sparse.csr_array) -> sparse.csr_array:
    """(rows, topics). Each topic gets the greatest of its own value and those beneath it."""
    inner, shape = np.flatnonzero(homes != NO_HOME), (len(homes), len(homes))
    up = sparse.csr_array((np.ones(len(inner), bool), (inner, homes[inner])), shape)
    lineage = step = sparse.eye_array(len(homes), dtype=bool, format="csr")
    while (step := step @ up).nnz:
        lineage = lineage + step
    lines = lineage[values.indices]  # One for each of the values.
    cells = values.data.repeat(np.diff(lines.indptr)), lines.indices, lines.indptr[values.indptr]
    repeated = sparse.csr_array(cells, values.shape)
    repeated.sort_indices()
    is_first = np.r_[np.diff(repeated.indices, prepend=-1) != 0, True]
    is_first[repeated.indptr] = True
    firsts = np.flatnonzero(is_first[:-1])
    greatest = np.maximum.reduceat(repeated.data, firsts)
    starts = starts_of(is_first)[repeated.indptr].astype(repeated.indptr.dtype)
    return sparse.csr_array((greatest, repeated.indices[firsts], starts), values.shape)
