"""Topics across groups: their shares and mentions, counted in one pass, and what differs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Bools, Floats, Ints, concatenated_ranges
from noisyor.topics.differences import Contrast, Differences, judge
from noisyor.topics.group_words import GroupWords
from noisyor.topics.mentions import MentionFinder, Mentions
from noisyor.topics.model import TopicModel
from noisyor.topics.shares import Estimate, Sums, Witnesses, add_to, as_normal, membership, ratio
from noisyor.topics.tagged_rows import TaggedRows, whole_witnesses

_LENGTH_STEP = 0.05  # Rows whose lengths are within about 5% count as equally long.
N_LENGTHS = 256


class Grouped(Protocol):
    @property
    def codes(self) -> Ints:
        """The group of each row of the input, or -1."""

    @property
    def labels(self) -> Sequence[object]: ...

    @property
    def positions(self) -> Sequence[float] | Floats | None: ...


def lengths_of(model: TopicModel, batch: TaggedRows) -> Ints:
    """A table's rows are all equally long: a row with more findings is not a wordier one."""
    return np.ones(len(batch.rows), np.int64) if model.is_table else batch.rows.lengths


def length_classes(lengths: Ints) -> Ints:
    return np.minimum(np.log1p(lengths) / _LENGTH_STEP, N_LENGTHS - 1).astype(np.int64)


class Counted(NamedTuple):
    """The rows that have each topic, or those that mention it."""

    cases: Floats  # (groups, topics)
    estimate: Estimate
    by_length: sparse.csr_array  # (groups * lengths, topics)


class _Sides(NamedTuple):
    """Each line of `scores` gives the chosen groups a number, and asks what rises with it."""

    groups: Ints
    scores: sparse.csr_array | Floats  # (contrasts, those groups)
    upper: sparse.csr_array | Floats  # The same, with 1 for the groups on the high side.


@dataclass(frozen=True)
class Comparison:
    tags: Counted
    mentions: Counted
    sizes: Floats  # (groups, lengths), in rows
    positions: Floats | None
    first_words: Floats  # (groups, topics): how often a topic's first words occur.
    all_words: Floats  # (groups,)
    burstiness: Floats  # (topics,): the variance of the first of those, over Poisson's.
    words: GroupWords | None

    @property
    def n_rows(self) -> Ints:
        return np.asarray(self.sizes.sum(axis=1), np.int64)

    def against_rest(self) -> Differences:
        """(groups, topics): each group against all the other rows that have a group."""
        each = sparse.eye_array(len(self.sizes), format="csr")
        return self._differences(_Sides(np.arange(len(self.sizes)), each, each))

    def between(self, first: int, second: int) -> Differences:
        """(topics,): one group against another."""
        scores = np.array([[1.0, 0.0]])  # Dense, since a report asks for a thousand pairs.
        return self._differences(_Sides(np.array([first, second]), scores, scores)).of_group(0)

    @property
    def is_upper(self) -> Bools:
        """Of ordered groups, those above the rows' mean position."""
        assert self.positions is not None
        return upper_groups(self.positions, self.n_rows)

    def trend(self) -> Differences:
        """(topics,): what rises with the groups' order. The two sides are those of `is_upper`."""
        rows = (sparse.csr_array([each], dtype=float) for each in (self.positions, self.is_upper))
        return self._differences(_Sides(np.arange(len(self.sizes)), *rows)).of_group(0)

    def _differences(self, sides: _Sides) -> Differences:
        sizes = self.sizes[sides.groups]
        tags, _ = _contrast(self.tags, sizes, sides)
        mentions, inflation = _contrast(self.mentions, sizes, sides)
        found, words = self.first_words[sides.groups], self.all_words[sides.groups, None]
        gap, spread = _against_expectation(
            found, found.sum(axis=0)[None], words, sides.scores, False
        )
        z_per_word = ratio(gap, np.sqrt(spread * self.burstiness * inflation))
        return judge(tags, mentions, z_per_word)


def upper_groups(positions: Floats, n_rows: Ints) -> Bools:
    return np.asarray(positions > (positions * n_rows).sum() / max(n_rows.sum(), 1))


def _contrast(counted: Counted, sizes: Floats, sides: _Sides) -> tuple[Contrast, Floats]:
    """Also gives the design effect, by which Rao and Scott correct a test of independent rows."""
    groups, scores, upper = sides
    cases, n = counted.cases[groups], sizes.sum(axis=1, keepdims=True)
    mean = ratio(scores @ n, n.sum())

    def by_squared_score(values: Floats) -> Floats:
        sums = (scores * scores) @ values - 2 * mean * (scores @ values)
        return np.asarray(np.maximum(sums + mean**2 * values.sum(axis=0), 0))

    noise = by_squared_score(n**2 * counted.estimate.variances[groups])
    z = ratio(scores @ cases - mean * cases.sum(axis=0), np.sqrt(noise))
    inflation = ratio(by_squared_score(n * counted.estimate.inflation[groups]), by_squared_score(n))
    lengths = np.flatnonzero(sizes.any(axis=0))
    by_length = _summed(counted.by_length, groups, lengths)
    gap, spread = _against_expectation(cases, by_length, sizes[:, lengths], scores, True)
    own = ratio(upper @ cases, upper @ n)
    others = ratio(cases.sum(axis=0) - upper @ cases, n.sum() - upper @ n)
    # A variance between a few long documents is itself unsure. This is Satterthwaite's freedom.
    own_freedom = counted.estimate.freedom[groups].T
    parts = (
        (scores @ np.eye(len(groups)) - mean) ** 2 * n.T**2 / np.minimum(own_freedom + 1, n.T + 1)
    )
    doubt = (parts**2 / own_freedom).sum(axis=1, keepdims=True)
    freedom = parts.sum(axis=1, keepdims=True) ** 2 / np.maximum(doubt, 1e-200)
    both = z, ratio(gap, np.sqrt(spread * inflation))
    return Contrast(own, others, *(as_normal(each, freedom) for each in both)), inflation


def _summed(by_length: sparse.csr_array, groups: Ints, lengths: Ints) -> Floats:
    """(those lengths, topics), over those groups."""
    lines, n_topics = (groups[:, None] * N_LENGTHS + lengths).ravel(), by_length.shape[1]
    counts = by_length.indptr[lines + 1] - by_length.indptr[lines]
    cells = concatenated_ranges(by_length.indptr[lines], counts)
    strata = np.tile(np.arange(len(lengths)), len(groups)).repeat(counts)
    places, size = strata * n_topics + by_length.indices[cells], len(lengths) * n_topics
    sums = np.bincount(places, by_length.data[cells], size)
    return np.asarray(sums, np.float64).reshape(len(lengths), n_topics)


def _against_expectation(
    cases: Floats,
    by_stratum: Floats,
    sizes: Floats,
    scores: sparse.csr_array | Floats,
    is_binary: bool,
) -> tuple[Floats, Floats]:
    """The numerator and the variance of Mantel's test. `sizes` is (groups, strata)."""
    totals, sums = sizes.sum(axis=0), scores @ sizes
    rates = ratio(np.ones(1), totals)[:, None] * by_stratum
    spread = ratio(totals * ((scores * scores) @ sizes) - sums**2, totals - 1).clip(min=0)
    variances = rates - rates**2 if is_binary else rates
    # Not by BLAS, which rounds differently on each number of threads.
    expected, noise = (
        np.einsum("cs,st->ct", *each) for each in ((sums, rates), (spread, variances))
    )
    return scores @ cases - expected, noise.clip(min=0)


class _Tally:
    def __init__(self, n_groups: int, n_topics: int) -> None:
        self.sums = Sums(n_groups, n_topics)
        self.by_length = sparse.csr_array((n_groups * N_LENGTHS, n_topics))

    def add(self, cases: sparse.csr_array, witnesses: Witnesses, cells: sparse.csr_array) -> None:
        self.sums.add(cases, witnesses)
        self.by_length += cells @ cases

    def counted(self, confidence: float) -> Counted:
        return Counted(self.sums.y, self.sums.estimate(confidence), self.by_length)


class _Counter:
    """All the sums for one column."""

    def __init__(self, model: TopicModel, column: Grouped, with_words: bool) -> None:
        self._model, self._column = model, column
        shape = len(column.labels), model.network_.structure.n_hidden
        self._tags, self._mentions = _Tally(*shape), _Tally(*shape)
        self._sizes, self._all_words = np.zeros((shape[0], N_LENGTHS)), np.zeros(shape[0])
        self._first_words = np.zeros(shape)
        self._words = GroupWords(model, shape[0]) if with_words else None

    def add(
        self, batch: TaggedRows, witnesses: Ints, found: Mentions, finder: MentionFinder
    ) -> None:
        # The groups that an earlier release stored for a sample end in a row of no group.
        groups = self._column.codes.take(batch.rows.ids, mode="clip").astype(np.int64)
        n_groups, lengths = len(self._sizes), lengths_of(self._model, batch)
        own, gather = Witnesses.of(witnesses, groups, n_groups), membership(groups, n_groups)
        lines = np.where(groups < 0, -1, groups * N_LENGTHS + length_classes(lengths))
        cells = membership(lines, self._sizes.size)
        self._tags.add(batch.on, own, cells)
        self._mentions.add(found.cases, own, cells)
        self._sizes += cells.sum(axis=1).reshape(self._sizes.shape)
        self._all_words += gather @ lengths
        words = batch.rows.to_matrix(finder.topics.shape[0])
        add_to(self._first_words, gather @ words @ finder.topics)
        if self._words is not None:
            self._words.add(words, batch.on, own)

    def comparison(self, burstiness: Floats, confidence: float) -> Comparison:
        positions = self._column.positions
        return Comparison(
            self._tags.counted(confidence),
            self._mentions.counted(confidence),
            self._sizes,
            None if positions is None else np.array(positions, float),
            self._first_words,
            self._all_words,
            burstiness,
            self._words,
        )


def compare_groups(
    model: TopicModel,
    batches: Iterable[TaggedRows],
    witnesses: Ints,
    columns: Sequence[Grouped],
    confidence: float = 0.95,
    with_words: bool = False,
) -> list[Comparison]:
    """One for each column. The batches are read once, and their rows may come in any order.

    `witnesses` has the document of each row of the input or, for a copy, that of its original.
    """
    finder = MentionFinder.of(model)
    counters = [_Counter(model, column, with_words) for column in columns]
    (n_words, n_topics), n_rows = finder.topics.shape, 0
    squares, counts = np.zeros(n_topics), np.zeros(n_words)
    for batch in whole_witnesses(batches, witnesses):
        found, own = finder.find(batch.rows), witnesses.take(batch.rows.ids, mode="clip")
        squares += found.squares
        counts += np.bincount(batch.rows.words, minlength=n_words)
        n_rows += len(batch.rows)
        for counter in counters:
            counter.add(batch, own, found, finder)
    sums = counts @ finder.topics
    burstiness = ratio(squares - sums**2 / max(n_rows, 1), sums)
    return [counter.comparison(burstiness, confidence) for counter in counters]
