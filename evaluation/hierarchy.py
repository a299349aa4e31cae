"""The edges between topics, and the forest that is drawn through them."""

from typing import NamedTuple

import numpy as np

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
    homes: Ints  # (topics,), the strongest parent if that reaches `LEAST_LINK`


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
    layers = np.repeat(np.arange(1, len(structure.layers) + 1), structure.layers)
    return Hierarchy(layers, parents, children, weights[edges], probabilities, homes)
