"""How often pairs of words share a document."""

import numpy as np

from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents

_ROWS_AT_ONCE, _PAIRS_AT_ONCE = 4096, 8192  # Two blocks of bits, of 4 MB each.


def count_pairs(documents: Documents, n_words: int, pairs: Ints) -> Ints:
    """`pairs` is (pairs, 2). A word paired with itself gives its own count."""
    words, places = np.unique(pairs.ravel(), return_inverse=True)
    places, place_of = places.reshape(-1, 2), np.full(n_words, -1)
    place_of[words] = np.arange(len(words))
    together = np.zeros(len(pairs), np.int64)
    for batch in documents.batches(_ROWS_AT_ONCE):
        columns = place_of[batch.words]
        rows = np.arange(len(batch), dtype=np.uint64).repeat(batch.lengths)[columns >= 0]
        # With a bit for each document, a common word costs no more than a rare one.
        bits = np.zeros((len(words), -(-len(batch) // 64)), np.uint64)
        cells = columns[columns >= 0] * bits.shape[1] + (rows // 64).astype(np.int64)
        np.add.at(bits.ravel(), cells, 1 << rows % 64)
        for first in range(0, len(pairs), _PAIRS_AT_ONCE):
            block = slice(first, first + _PAIRS_AT_ONCE)
            both = bits[places[block, 0]] & bits[places[block, 1]]
            together[block] += np.bitwise_count(both).sum(axis=1, dtype=np.int64)
    return together
