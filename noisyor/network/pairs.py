"""How often pairs of words share a document."""

import numpy as np

from noisyor.network.arrays import Ints, concatenated_ranges, starts_of
from noisyor.network.documents import Documents

_ROWS_AT_ONCE, _PAIRS_AT_ONCE = 4096, 16_384


def count_pairs(documents: Documents, n_words: int, pairs: Ints) -> Ints:
    """`pairs` is (pairs, 2). A word paired with itself gives its own count."""
    is_asked, together = np.zeros(n_words, bool), np.zeros(len(pairs), np.int64)
    is_asked[pairs] = True
    counts = np.bincount(documents.words, minlength=n_words)
    rarer, other = np.where(counts[pairs[:, 0]] <= counts[pairs[:, 1]], pairs.T, pairs.T[::-1])
    for batch in documents.batches(_ROWS_AT_ONCE):
        # A word has a bit for each document, in blocks of 64. So a pair costs no more than there
        # are blocks, or than its rarer word has documents.
        is_kept, width = is_asked[batch.words], -(-len(batch) // 64)
        words, rows = batch.words[is_kept], np.arange(len(batch)).repeat(batch.lengths)[is_kept]
        is_here = np.bincount(words, minlength=n_words) > 0
        lines = starts_of(is_here)
        bits = np.zeros(lines[-1] * width, np.uint64)
        np.add.at(bits, lines[words] * width + (rows >> 6), 1 << (rows & 63).astype(np.uint64))
        filled = np.flatnonzero(bits != 0)
        sizes = np.bincount(filled // width, minlength=lines[-1])
        firsts, possible = starts_of(sizes), np.flatnonzero(is_here[rarer] & is_here[other])
        for at in range(0, len(possible), _PAIRS_AT_ONCE):
            chosen = possible[at : at + _PAIRS_AT_ONCE]
            own, theirs = lines[rarer[chosen]], lines[other[chosen]]
            blocks = filled[concatenated_ranges(firsts[own], sizes[own])]
            both = bits[blocks] & bits[blocks + ((theirs - own) * width).repeat(sizes[own])]
            together[chosen] += np.add.reduceat(
                np.bitwise_count(both), starts_of(sizes[own])[:-1], dtype=np.int64
            )
    return together
