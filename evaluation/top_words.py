"""The words that speak for each topic."""

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats
from noisyor.network.network import Network

_FAINT = 1e-4  # Of a topic's strongest word. Dropping fainter ones keeps upper layers sparse.


def word_reach(network: Network) -> sparse.csr_array:
    """(topics, words): about how likely a topic is to cause a word, summed over all paths."""
    structure = network.structure
    firing = network.weights
    firing.data = -np.expm1(-firing.data)
    reach = sparse.eye_array(structure.n_nodes, structure.n_visible, format="csr")
    for height in range(1, structure.heights.max() + 1):
        level = sparse.diags_array(structure.heights == height, dtype=np.float64) @ firing @ reach
        level.data = np.minimum(level.data, 1)
        strongest = np.repeat(level.max(axis=1).toarray().ravel(), np.diff(level.indptr))
        level.data[level.data < _FAINT * strongest] = 0
        level.eliminate_zeros()
        reach = reach + level
    return reach[structure.n_visible :]


def top_columns(network: Network, frequencies: Floats, count: int) -> list[list[int]]:
    """Each topic's best words, by `P log(1 + P / frequency)` with `P` from `word_reach`.

    Ranking by `P` alone would put the same common words at the head of many topics.
    """
    reach = word_reach(network)
    reach.sort_indices()
    merit = reach.data * np.log1p(reach.data / frequencies[reach.indices])
    return [
        reach.indices[first + np.argsort(-merit[first:stop], kind="stable")[:count]].tolist()
        for first, stop in zip(reach.indptr[:-1], reach.indptr[1:], strict=True)
    ]
