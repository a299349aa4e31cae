"""Within a topic, the words that one group prefers, and those that rise over ordered groups.

Of the rows that have a topic, a word is judged by its part among that topic's words. So neither a
group's share of the topic nor the length of its texts makes a word stand out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats, Ints, concatenated_ranges
from noisyor.topics.differences import LEAST_Z
from noisyor.topics.mentions import first_words
from noisyor.topics.model import TopicModel
from noisyor.topics.shares import Witnesses, add_to

TOPIC_WORDS = 30
_FEWEST_USES = 5  # Below it, a z score is far from normal.
_TAGS_AT_ONCE = 2**15


class Preference(NamedTuple):
    word: int  # Its column.
    z: float


@dataclass(frozen=True)
class WordCounts:
    words: sparse.csr_array  # (topics, words). Each of its entries is a place in `counts`.
    counts: Floats  # (groups, places), in witnesses, so that copies add nothing.

    @classmethod
    def empty(cls, model: TopicModel, n_groups: int) -> "WordCounts":
        words = first_words(model, TOPIC_WORDS)
        return cls(words, np.zeros((n_groups, words.nnz)))

    def add(self, present: sparse.csr_array, on: sparse.csr_array, witnesses: Witnesses) -> None:
        """`present` is (rows, words), and `on` is (rows, topics)."""
        gather = witnesses.groups @ sparse.diags_array(1 / witnesses.sizes) @ witnesses.rows
        tagged, sizes = (
            np.arange(on.shape[0]).repeat(np.diff(on.indptr)),
            np.diff(self.words.indptr),
        )
        for first in range(0, on.nnz, _TAGS_AT_ONCE):
            topics, rows = (each[first : first + _TAGS_AT_ONCE] for each in (on.indices, tagged))
            places = concatenated_ranges(self.words.indptr[topics], sizes[topics])
            if len(rows := rows.repeat(sizes[topics])):
                is_used = present[rows, self.words.indices[places]] > 0
                cells = np.ones(is_used.sum()), (rows[is_used], places[is_used])
                add_to(self.counts, gather @ sparse.csr_array(cells, (on.shape[0], self.words.nnz)))

    def rising(self, topic: int, scores: Floats, groups: Ints | None = None) -> list[Preference]:
        """The words whose part surely grows with the score of these groups, the surest first."""
        span = slice(*self.words.indptr[topic : topic + 2])
        counts = self.counts[slice(None) if groups is None else groups, span]
        by_group, by_word, total = counts.sum(axis=1), counts.sum(axis=0), counts.sum()
        if total <= 1:
            return []
        centred, parts = scores - (scores * by_group).sum() / total, by_word / total
        variances = (centred**2 * by_group).sum() * parts * (1 - parts) * total / (total - 1)
        z = (centred[:, None] * counts).sum(axis=0) / np.sqrt(np.maximum(variances, 1e-12))
        is_sure = (z >= LEAST_Z) & (counts[centred > 0].sum(axis=0) >= _FEWEST_USES)
        columns = self.words.indices[span]
        order = np.argsort(-z, kind="stable")
        return [Preference(int(columns[at]), float(z[at])) for at in order[is_sure[order]]]

    def preferred(self, topic: int, group: int, other: int | None = None) -> list[Preference]:
        """By one group, against another or against all the rest."""
        if other is None:
            return self.rising(topic, 1.0 * (np.arange(len(self.counts)) == group))
        return self.rising(topic, np.array([1.0, 0.0]), np.array([group, other]))
