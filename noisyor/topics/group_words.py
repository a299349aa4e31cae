"""Within a topic, the words that one group prefers, and those that rise over ordered groups.

In the rows that have a topic, a word is judged by its part among that topic's words. So neither a
group's share of the topic nor the length of its texts makes a word stand out.
"""

from collections import defaultdict
from functools import cached_property

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats, Ints, concatenated_ranges
from noisyor.topics.differences import is_sure
from noisyor.topics.mentions import first_words
from noisyor.topics.model import TopicModel
from noisyor.topics.shares import Witnesses, membership, ratio

TOPIC_WORDS = 30
_FEWEST_USES = 5  # Below it, a z score is far from normal.
_TAGS_AT_ONCE = 2**15
WordsByTopic = dict[int, list[int]]  # The words' columns, with the surest first.


class GroupWords:
    """It counts witnesses, so that copies add nothing. A place is one word of one topic."""

    def __init__(self, model: TopicModel, n_groups: int) -> None:
        words = first_words(model, TOPIC_WORDS)
        self._starts, self._columns = words.indptr, words.indices
        self._topics = np.arange(words.shape[0]).repeat(np.diff(words.indptr))
        self._counts = sparse.csr_array((n_groups, words.nnz))

    def add(self, present: sparse.csr_array, on: sparse.csr_array, witnesses: Witnesses) -> None:
        """`present` is (rows, words), and `on` is (rows, topics)."""
        gather = witnesses.groups @ sparse.diags_array(1 / witnesses.sizes) @ witnesses.rows
        tagged, sizes = np.arange(on.shape[0]).repeat(np.diff(on.indptr)), np.diff(self._starts)
        added, shape = sparse.csr_array(self._counts.shape), (on.shape[0], len(self._columns))
        for first in range(0, on.nnz, _TAGS_AT_ONCE):
            topics, rows = (each[first : first + _TAGS_AT_ONCE] for each in (on.indices, tagged))
            places = concatenated_ranges(self._starts[topics], sizes[topics])
            if len(rows := rows.repeat(sizes[topics])):
                is_used = present[rows, self._columns[places]] > 0
                cells = np.ones(is_used.sum()), (rows[is_used], places[is_used])
                added += gather @ sparse.csr_array(cells, shape)
        self._counts += added

    def preferred(self, group: int, other: int | None = None) -> WordsByTopic:
        """By one group, against another or against all the rest."""
        own = self._counts[[group]].toarray()[0]
        rest = self._totals - own if other is None else self._counts[[other]].toarray()[0]
        return self._rising(sparse.csr_array(np.array([own, rest])), np.array([1.0, 0.0]))

    def rising(self, positions: Floats) -> WordsByTopic:
        """The words whose part of their topic grows with the groups' positions."""
        return self._rising(self._counts, positions - positions.mean())

    @cached_property
    def _totals(self) -> Floats:
        return np.asarray(self._counts.sum(axis=0))

    @cached_property
    def _gather(self) -> sparse.csr_array:
        return membership(self._topics, len(self._starts) - 1)

    def _rising(self, counts: sparse.csr_array, scores: Floats) -> WordsByTopic:
        uses, sums, squares = (scores**power @ counts for power in range(3))
        total, moment, second = ((self._gather @ a)[self._topics] for a in (uses, sums, squares))
        parts, mean = ratio(uses, total), ratio(moment, total)
        spread = ratio(total * second - moment**2, total - 1).clip(min=0)
        z = ratio(sums - mean * uses, np.sqrt(spread * parts * (1 - parts)))
        cells = counts.tocoo()
        is_upper = scores[cells.row] > mean[cells.col]
        z[np.bincount(cells.col, cells.data * is_upper, len(z)) < _FEWEST_USES] = 0
        # A word with too few uses was never tried, and makes no other less sure.
        tried, found = np.flatnonzero(uses >= _FEWEST_USES), defaultdict[int, list[int]](list)
        chosen: Ints = tried[is_sure(z[tried])]
        for place in chosen[np.argsort(-z[chosen], kind="stable")].tolist():
            found[int(self._topics[place])].append(int(self._columns[place]))
        return dict(found)
