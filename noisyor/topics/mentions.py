"""A topic's own words in some rows: the evidence for a share that anyone can count."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats, starts_of
from noisyor.network.documents import Documents
from noisyor.topics.model import TopicModel

FIRST_WORDS = 5
LEAST_WORDS = 2  # Of those, in a row that mentions the topic.
_ROWS_AT_ONCE = 2048  # A common word is among the first of many topics.


def first_words(model: TopicModel, count: int) -> sparse.csr_array:
    """(topics, words), with each topic's best word first."""
    best = model.top_words(count)
    columns = np.array([model.vocabulary_[word] for words in best for word in words], np.int32)
    cells = np.ones(len(columns), np.int8), columns, starts_of(np.array(list(map(len, best))))
    return sparse.csr_array(cells, (len(best), model.network_.n_visible))


class Mentions(NamedTuple):
    cases: sparse.csr_array  # (rows, topics), of bool
    squares: Floats  # (topics,): the sum over rows of the squared number of first words.


@dataclass(frozen=True)
class MentionFinder:
    topics: sparse.csr_array  # (words, topics): those that have the word among their first.

    @classmethod
    def of(cls, model: TopicModel) -> "MentionFinder":
        return cls(first_words(model, FIRST_WORDS).T.tocsr())

    def find(self, rows: Documents) -> Mentions:
        n_words, n_topics = self.topics.shape
        cases, squares = [sparse.csr_array((0, n_topics), dtype=bool)], np.zeros(n_topics)
        for batch in rows.batches(_ROWS_AT_ONCE):
            found = batch.to_matrix(n_words) @ self.topics
            squares += np.bincount(found.indices, found.data**2, n_topics)
            found.data = found.data >= LEAST_WORDS
            found.eliminate_zeros()
            cases.append(found)
        return Mentions(sparse.vstack(cases, "csr"), squares)
