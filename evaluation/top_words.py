"""The words that speak for each topic."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from noisyor.evaluation.hierarchy import outline_levels
from noisyor.network.arrays import Floats
from noisyor.network.network import Network

_FAINT = 1e-4  # Of a topic's strongest word. Dropping fainter ones keeps upper layers sparse.
_REACHES = WeakKeyDictionary[Network, sparse.csr_array]()  # Names, kinds and listings all ask.


def word_reach(network: Network) -> sparse.csr_array:
    """(topics, words): about how likely a topic is to cause a word, summed over all paths."""
    if network not in _REACHES:
        _REACHES[network] = _reach(network).sorted_indices()
    return _REACHES[network].copy()


def _reach(network: Network) -> sparse.csr_array:
    """A theme of an outline has the words that its topics' documents share. Format 2 did not store
    those, and there a theme has at least the mean of its children's.
    """
    structure = network.structure
    firing = network.weights
    firing.data = -np.expm1(-firing.data)
    reach = sparse.eye_array(structure.n_nodes, structure.n_visible, format="csr")
    for height in range(1, structure.heights.max() + 1):
        level = sparse.diags_array(structure.heights == height, dtype=np.float64) @ firing @ reach
        reach = reach + _without_faint(level.minimum(1))
    reach = reach[structure.n_visible :]
    if (shared := network.theme_words) is not None:
        return sparse.diags_array(np.diff(shared.indptr) == 0, dtype=np.float64) @ reach + shared
    # By the root of their shares, lest the commonest child speak for all.
    voices = np.sqrt(network.approximate_marginals()[structure.n_visible :])
    for children in outline_levels(network):
        themes = np.asarray(network.outline)[children]
        parts = voices[children] / np.bincount(themes, voices[children])[themes]
        mixing = sparse.csr_array((parts, (themes, children)), 2 * (structure.n_hidden,))
        reach = reach.maximum(_without_faint(mixing @ reach))
    return reach


def _without_faint(reach: sparse.csr_array) -> sparse.csr_array:
    strongest = np.repeat(reach.max(axis=1).toarray().ravel(), np.diff(reach.indptr))
    reach.data[reach.data < _FAINT * strongest] = 0
    reach.eliminate_zeros()
    return reach


def top_columns(network: Network, frequencies: Floats, count: int) -> list[list[int]]:
    """Each topic's best words, by `P log(1 + P / frequency)` with `P` from `word_reach`.

    Ranking by `P` alone would put the same common words at the head of many topics.
    """
    reach = word_reach(network)
    merit = reach.data * np.log1p(reach.data / frequencies[reach.indices])
    return [
        reach.indices[first + np.argsort(-merit[first:stop], kind="stable")[:count]].tolist()
        for first, stop in zip(reach.indptr[:-1], reach.indptr[1:], strict=True)
    ]
