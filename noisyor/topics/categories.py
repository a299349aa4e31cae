"""A codebook's topics in a trained model."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from noisyor.evaluation.hierarchy import NO_HOME
from noisyor.network.network import Network
from noisyor.network.structure import Structure

_NEVER = 1e-6  # A leak.


def with_absent(network: Network, absent: Sequence[int]) -> Network:
    """With a topic of no edges at each of these ids, for the categories that the corpus lacks."""
    if not absent:
        return network
    structure, first = network.structure, network.n_visible
    n_topics = structure.n_hidden + len(absent)
    ids = np.delete(np.arange(n_topics), absent)
    nodes, leaks = np.r_[np.arange(first), first + ids], np.full(first + n_topics, _NEVER)
    weights, leaks[nodes] = structure.expand(network.parameters)
    is_frozen = np.r_[structure.frozen[structure.ties[: len(weights)]], np.zeros(len(leaks), bool)]
    layers = structure.layers[0] + len(absent), *structure.layers[1:]
    ends = nodes[structure.parents], nodes[structure.children]
    outline = shared = None
    if network.outline is not None:
        outline = np.full(n_topics, NO_HOME)
        outline[ids] = np.r_[ids, NO_HOME][network.outline]
    if network.theme_words is not None:
        cells = network.theme_words.tocoo()
        shared = sparse.csr_array((cells.data, (ids[cells.row], cells.col)), (n_topics, first))
    wider = Structure.build(first, layers, *ends, frozen=is_frozen)
    rest = network.exposure, outline, shared, network.least_odds
    return Network(wider, np.r_[weights, leaks], *rest)
