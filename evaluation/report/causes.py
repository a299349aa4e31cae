"""Which topic caused each word of a document."""

from functools import cache

import numpy as np

from noisyor.network.arrays import Ints
from noisyor.network.network import Network


class Causes:
    """A noisy-OR is a race of exponential clocks, whose rates are its weights and its leak.

    So of a word's leak and its parents that are on, the heaviest is likeliest to have fired first.
    """

    def __init__(self, network: Network) -> None:
        first = self._n_words = network.n_visible
        edges = network.weights[first:, :first].sorted_indices().tocoo()
        # The last key is above all others, so that every search ends on one.
        self._keys = np.r_[edges.row.astype(np.int64) * first + edges.col, np.iinfo(np.int64).max]
        self._weights, self._leaks = np.r_[edges.data, 0], network.leaks
        self._dilution = cache(lambda length: network.exposure.dilutions(np.array(length)))

    def of(self, words: Ints, topics_on: Ints, length: int | None = None) -> dict[int, int]:
        """Each word's topic. A word that is best put down to its leak has none.

        `length` is the document's number of words, if `words` are only a part of it.
        """
        keys = topics_on[:, None].astype(np.int64) * self._n_words + words
        edges = self._keys.searchsorted(keys)
        leaks = self._leaks[words] / self._dilution(length or len(words))
        weights = self._weights[edges] * (self._keys[edges] == keys)
        winners = np.concatenate([leaks[None], weights]).argmax(axis=0)
        caused = winners > 0
        return dict(
            zip(words[caused].tolist(), topics_on[winners[caused] - 1].tolist(), strict=True)
        )
