"""What the page's search knows: for each word, the topics that have most of its documents."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Ints, starts_of
from noisyor.network.documents import Documents
from noisyor.network.network import Network

_TOPICS_A_WORD = 8
_LEAST_PART = 0.2  # Of the word's uses by the topic that brings it most.
_ROWS_AT_ONCE = 8192


class WordDocuments(NamedTuple):
    alone: Ints  # (words,): the documents that hold each.
    together: sparse.csr_array  # (topics, words): those that also have a topic with an edge to it.

    @classmethod
    def of(cls, network: Network, documents: Documents, on: sparse.csr_array) -> "WordDocuments":
        """`on` is (rows, topics), with an entry where a row has a topic."""
        edges, words = _edges(network) > 0, documents.to_matrix(network.n_visible).astype(np.int64)
        on = on.multiply(np.diff(edges.indptr)[None] > 0).tocsr().astype(np.int64)
        on.eliminate_zeros()
        together = sparse.csr_array(edges.shape, dtype=np.int64)
        for first in range(0, len(documents), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            together += (on[rows].T.tocsr() @ words[rows]).multiply(edges)
        return cls(np.bincount(documents.words, minlength=network.n_visible), together)

    def plus(self, other: "WordDocuments") -> "WordDocuments":
        return WordDocuments(self.alone + other.alone, self.together + other.together)


class WordIndex(NamedTuple):
    """Pairs of a word and a topic, by word, and then with the most documents first."""

    words: Ints
    topics: Ints
    documents: Ints

    @classmethod
    def of(cls, network: Network, counts: WordDocuments, having: Ints) -> "WordIndex":
        """So many documents are `having` each topic.

        A common topic has many documents with any word, so only those that bring it are entered.
        A theme has all its topics' documents, so it is entered only where no topic is.
        """
        edges = _edges(network).tocoo()
        words, topics = edges.col, edges.row
        found = counts.together.sorted_indices()[topics, words] if edges.nnz else words
        brought = np.minimum(found, having[topics] * -np.expm1(-edges.data))
        is_theme = topics >= network.structure.layers[0]
        order = np.lexsort((-edges.data, -brought, is_theme, words))
        firsts = np.searchsorted(words[order], words[order])
        ranks, brought = np.arange(len(order)) - firsts, brought[order]
        is_large = (brought > _LEAST_PART * brought[firsts]) & ~is_theme[order]
        kept = order[(ranks == 0) | (is_large & (ranks < _TOPICS_A_WORD))]
        kept = kept[np.lexsort((-found[kept], words[kept]))]
        return cls(words[kept], topics[kept], found[kept])

    def as_lists(self, n_words: int) -> list[list[tuple[int, int]]]:
        entries = list(zip(self.topics.tolist(), self.documents.tolist(), strict=True))
        starts = starts_of(np.bincount(self.words, minlength=n_words)).tolist()
        return [entries[first:stop] for first, stop in pairwise(starts)]


def _edges(network: Network) -> sparse.csr_array:
    return network.weights[network.n_visible :, : network.n_visible]
