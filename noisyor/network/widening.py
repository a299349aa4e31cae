"""A network with more nodes, which have no edges."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Ints
from noisyor.network.network import Network
from noisyor.network.structure import Structure

_NEVER = 1e-6  # A leak.


def with_idle_topics(network: Network, topics: Ints) -> Network:
    """They get these ids, in the first layer, and are never on."""
    return _with_nodes(network, 0, topics, _NEVER) if len(topics) else network


def with_more_landmarks(network: Network, count: int, leak: float) -> Network:
    return _with_nodes(network, count, np.zeros(0, np.int64), leak) if count else network


def _with_nodes(network: Network, n_landmarks: int, topics: Ints, leak: float) -> Network:
    structure, first = network.structure, network.n_visible + n_landmarks
    n_topics = structure.n_hidden + len(topics)
    columns = np.delete(np.arange(first), network.n_landmarks + np.arange(n_landmarks))
    ids = np.delete(np.arange(n_topics), topics)
    nodes, leaks = np.r_[columns, first + ids], np.full(first + n_topics, leak)
    weights, leaks[nodes] = structure.expand(network.parameters)
    is_frozen = np.r_[structure.frozen[structure.ties[: len(weights)]], np.zeros(len(leaks), bool)]
    layers = structure.layers[0] + len(topics), *structure.layers[1:]
    ends = nodes[structure.parents], nodes[structure.children]
    outline = shared = None
    if network.outline is not None:
        outline = np.full(n_topics, -1)
        outline[ids] = np.r_[ids, -1][network.outline]
    if network.theme_words is not None:
        cells = network.theme_words.tocoo()
        places = ids[cells.row], columns[cells.col]
        shared = sparse.csr_array((cells.data, places), (n_topics, first))
    wider = Structure.build(first, layers, *ends, frozen=is_frozen)
    exposure = replace(network.exposure, n_landmarks=network.n_landmarks + n_landmarks)
    return Network(wider, np.r_[weights, leaks], exposure, outline, shared, network.least_odds)
