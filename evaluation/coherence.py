"""Whether a topic's top words occur together, and whether topics differ."""

from collections.abc import Sequence
from itertools import chain, combinations

import numpy as np

from noisyor.errors import require
from noisyor.network.arrays import Floats, Ints
from noisyor.network.pairs import count_pairs
from noisyor.preprocessing.shards import Split

TOP_WORDS = 10


def coherence(top_columns: Sequence[Sequence[int]], split: Split) -> list[float | None]:
    """A topic's one coherence: `npmi`, without its price of -1 for words that never meet.

    Most pairs of a rare topic's words would never meet by chance either. So such a pair counts as
    meeting half a time, or as often as chance would have it, if that is less. A topic with fewer
    than two words has no coherence.
    """
    scores = npmi(top_columns, split, unmet=0.5).round(4).tolist()
    return [s if len(words) > 1 else None for s, words in zip(scores, top_columns, strict=True)]


def npmi(top_columns: Sequence[Sequence[int]], split: Split, unmet: float = 0) -> Floats:
    """Each topic's mean, over the pairs of its words, of `log(p_ij / (p_i p_j)) / -log(p_ij)`.

    The probabilities are shares of the split's documents. As in published comparisons, a pair that
    never occurs together scores -1, unless `unmet` is given. A pair that is in every document
    scores 1. A topic with fewer than two distinct words scores -1.
    """
    topics = [sorted(set(columns)) for columns in top_columns]
    flat = chain.from_iterable(chain.from_iterable(combinations(topic, 2) for topic in topics))
    listed = np.fromiter(flat, np.int64).reshape(-1, 2)
    if not listed.size:
        return np.full(len(topics), -1.0)
    for word in listed[(listed < 0) | (listed >= split.n_words)][:1]:
        require(False, f"The column {word} is out of range: it must be 0 to {split.n_words - 1}.")
    alone, together = np.zeros(split.n_words, np.int64), np.zeros(len(listed), np.int64)
    for shard in split:
        alone += np.bincount(shard.words, minlength=split.n_words)
        together += count_pairs(shard, split.n_words, listed)
    chance = alone[listed].prod(axis=1) / split.n_rows
    counts = np.where(together > 0, together, np.minimum(chance, unmet))
    scores = _pair_scores(alone[listed], counts, split.n_rows) * ((counts > 0) | (unmet == 0))
    n_pairs = np.array([len(topic) * (len(topic) - 1) // 2 for topic in topics])
    sums = np.bincount(np.repeat(np.arange(len(topics)), n_pairs), scores, len(topics))
    return np.where(n_pairs > 0, sums / np.maximum(n_pairs, 1), -1.0)


def diversity(top_columns: Sequence[Sequence[int]]) -> float:
    """The share of distinct words among all those listed, or 0 if there are none."""
    listed = [column for columns in top_columns for column in columns]
    return len(set(listed)) / max(len(listed), 1)


def _pair_scores(alone: Ints, together: Floats, n_rows: int) -> Floats:
    scores = np.where(together > 0, 1.0, -1.0)
    defined = (together > 0) & (together < n_rows)
    log_both = np.log(together[defined] / n_rows)
    scores[defined] = np.log(alone[defined] / n_rows).sum(axis=1) / log_both - 1
    return scores
