"""The words that speak for each topic."""

from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from noisyor.evaluation.hierarchy import outline_levels
from noisyor.network.arrays import Floats, Ints
from noisyor.network.network import Network

_FAINT = 1e-4  # Of a topic's strongest word. Dropping fainter ones keeps upper layers sparse.


class _Ranking(NamedTuple):
    frequencies: Floats
    words: list[Ints]  # All of each topic's, the best first.


# A network never changes, and names, kinds, figures and listings all ask for these.
_REACHES = WeakKeyDictionary[Network, sparse.csr_array]()
_RANKINGS = WeakKeyDictionary[Network, _Ranking]()


def word_reach(network: Network) -> sparse.csr_array:
    """`column_reach` of the words alone."""
    reach = column_reach(network)
    if network.n_landmarks:
        reach.data[reach.indices < network.n_landmarks] = 0
        reach.eliminate_zeros()
    return reach


def column_reach(network: Network) -> sparse.csr_array:
    """(topics, columns): about how likely a topic is to cause each, summed over all paths."""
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
    known = _RANKINGS.get(network)
    if known is None or not np.array_equal(known.frequencies, frequencies):
        known = _RANKINGS[network] = _ranking(network, frequencies)
    return [words[:count].tolist() for words in known.words]


def _ranking(network: Network, frequencies: Floats) -> _Ranking:
    reach = word_reach(network)
    demerit = -reach.data * np.log1p(reach.data / frequencies[reach.indices])
    spans = (slice(*ends) for ends in pairwise(reach.indptr.tolist()))
    words = [reach.indices[span][demerit[span].argsort(kind="stable")] for span in spans]
    return _Ranking(frequencies.copy(), words)
