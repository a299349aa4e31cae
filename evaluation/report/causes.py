"""Which topic caused each word of a document."""

import numpy as np

from noisyor.network.arrays import Ints
from noisyor.network.network import Network


class Causes:
    """A noisy-OR is a race of exponential clocks, whose rates are its weights and its leak.

    So of a word's leak and its parents that are on, the heaviest is likeliest to have fired first.
    """

    def __init__(self, network: Network) -> None:
        first = network.n_visible
        self._weights, self._leaks = network.weights[first:, :first], network.leaks
        self._exposure = network.exposure

    def of(self, words: Ints, topics_on: Ints, length: int | None = None) -> dict[int, int]:
        """Each word's topic. A word that is best put down to its leak has none.

        `length` is the document's number of words, if `words` are only a part of it.
        """
        leaks = self._leaks[words] / self._exposure.dilutions(np.array([length or len(words)]))
        rates = np.vstack([leaks, self._weights[topics_on][:, words].toarray()])
        winners = rates.argmax(axis=0)
        caused = winners > 0
        return dict(
            zip(words[caused].tolist(), topics_on[winners[caused] - 1].tolist(), strict=True)
        )
