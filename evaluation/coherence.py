"""Whether a topic's top words occur together, and whether topics differ."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from noisyor.errors import require
from noisyor.network.arrays import Floats, Ints
from noisyor.preprocessing.shards import Split

_ROWS_AT_ONCE, _PAIRS_AT_ONCE = 4096, 8192  # Two blocks of bits, of 4 MB each.


def npmi(top_columns: Sequence[Sequence[int]], split: Split) -> Floats:
    """Each topic's mean, over the pairs of its words, of `log(p_ij / (p_i p_j)) / -log(p_ij)`.

    The probabilities are shares of the split's documents, unsmoothed. A pair that never occurs
    together scores -1, even if one of its words never occurs at all. A pair that is in every
    document scores 1. A topic with fewer than two distinct words scores -1.
    """
    topics = [sorted(set(columns)) for columns in top_columns]
    listed = np.array([pair for topic in topics for pair in combinations(topic, 2)], np.int64)
    if not listed.size:
        return np.full(len(topics), -1.0)
    words, pairs = np.unique(listed.ravel(), return_inverse=True)
    for word in words[(words < 0) | (words >= split.n_words)][:1]:
        require(False, f"The column {word} is out of range: it must be 0 to {split.n_words - 1}.")
    pairs = pairs.reshape(-1, 2)
    alone, together = _count(words, pairs, split)
    scores = _pair_scores(alone[pairs], together, split.n_rows)
    n_pairs = np.array([len(topic) * (len(topic) - 1) // 2 for topic in topics])
    sums = np.bincount(np.repeat(np.arange(len(topics)), n_pairs), scores, len(topics))
    return np.where(n_pairs > 0, sums / np.maximum(n_pairs, 1), -1.0)


def diversity(top_columns: Sequence[Sequence[int]]) -> float:
    """The share of distinct words among all those listed, or 0 if there are none."""
    listed = [column for columns in top_columns for column in columns]
    return len(set(listed)) / max(len(listed), 1)


def _count(words: Ints, pairs: Ints, split: Split) -> tuple[Ints, Ints]:
    """How many documents hold each of `words`, and each pair of positions in `words`."""
    alone, together = np.zeros(len(words), np.int64), np.zeros(len(pairs), np.int64)
    for shard in split:
        for batch in shard.batches(_ROWS_AT_ONCE):
            rows, columns = batch.to_matrix(split.n_words)[:, words].tocoo().coords
            alone += np.bincount(columns, minlength=len(words))
            # With a bit for each document, a common word costs no more than a rare one.
            bits = np.zeros((len(words), -(-len(batch) // 64)), np.uint64)
            np.bitwise_or.at(bits, (columns, rows // 64), 1 << (rows % 64).astype(np.uint64))
            for first in range(0, len(pairs), _PAIRS_AT_ONCE):
                block = slice(first, first + _PAIRS_AT_ONCE)
                both = bits[pairs[block, 0]] & bits[pairs[block, 1]]
                together[block] += np.bitwise_count(both).sum(axis=1, dtype=np.int64)
    return alone, together


def _pair_scores(alone: Ints, together: Ints, n_rows: int) -> Floats:
    scores = np.where(together > 0, 1.0, -1.0)
    defined = (together > 0) & (together < n_rows)
    log_both = np.log(together[defined] / n_rows)
    scores[defined] = np.log(alone[defined] / n_rows).sum(axis=1) / log_both - 1
    return scores
