"""Each topic's best examples, among some documents."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor.evaluation.report.causes import Causes
from noisyor.evaluation.report.marking import mark_words
from noisyor.evaluation.report.word_index import WordIndex
from noisyor.evaluation.top_words import column_reach, top_columns, word_reach
from noisyor.network.arrays import Bools, Floats, Ints, starts_of
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.preprocessing.examples import shortened
from noisyor.preprocessing.meaning.pieces import sentences
from noisyor.preprocessing.tokenizers import TOKEN_END
from noisyor.preprocessing.vocabulary import Vocabulary

_TELLING_WORDS = 40
_EXAMPLES_A_TOPIC = 6  # Its best. As many again may follow, for the words that these lack.
_CANDIDATES_A_TOPIC = 24
_MOST_FOR_WORDS = 2_000_000  # Characters of further examples, which show the searchable words.
_MOST_QUOTED = 2_000_000  # Characters. Every topic has a first example before any has a second.
_WORTH_BY_TIMES = np.array([1, 0.2, 0.1, 0])  # Of another example of a word that has so many.
_ALIKE = 0.5  # Of their words. Corpora repeat themselves, so such an example goes last.
_TYPICAL_LENGTH = 160  # In characters.
_LANDMARK_WORTH = 0.3
_CELLS_AT_ONCE = 16_384
_LENGTH_PRIOR = 20  # In words. Without it, the best examples would all be three words long.


class Sample(NamedTuple):
    documents: Documents
    topics: sparse.csr_array  # (rows, topics): the probabilities of those that are on

    def take(self, rows: Ints) -> "Sample":
        return Sample(self.documents.take(rows), self.topics[rows])

    @classmethod
    def concatenate(cls, parts: Sequence["Sample"]) -> "Sample":
        documents = Documents.concatenate([part.documents for part in parts])
        return cls(documents, sparse.vstack([part.topics for part in parts], "csr"))


def quote_examples(
    network: Network,
    vocabulary: Vocabulary,
    frequencies: Floats,
    sample: Sample,
    texts: list[str],
    is_listed: Bools,
    index: WordIndex,
) -> dict[str, Any]:
    """The documents to show, and each topic's among them. No other document is in the page.

    Only the topics that `is_listed` marks have examples, since a reader finds no others.

    A document's topics come from all of it. Among those in which a topic is on, the best are those
    whose quoted part is richest in its top words.
    """
    ids = sample.documents.ids.tolist()
    shown = vocabulary.encode_words(pa.array(texts, pa.string()))
    words = shown.to_matrix(network.n_visible)
    on = sparse.csr_array(sample.topics.multiply(is_listed[None]))
    on.eliminate_zeros()
    on.sort_indices()
    near = sample.documents.to_matrix(network.n_visible)[:, : network.n_landmarks]
    judged = shown.joined(Documents.from_matrix(near), network.n_visible)
    ranked = _best_rows(merits(network, frequencies, judged, on).tocsc(), words)
    firsts = [texts[rows[0]] if rows else "" for rows in ranked]
    places, causes = _within_budget(ranked, texts), Causes(network)
    ranked = [[row for row in rows if row in places] for rows in ranked]
    for topic, row in _cover_words(list(places), texts, words, on, index):
        ranked[topic].append(row)
        places.setdefault(row, len(places))
    lengths = network.exposure.lengths(sample.documents).tolist()
    found = (causes.of(_indices(words, row), _indices(on, row), lengths[row]) for row in places)
    spellings = defaultdict(list)
    for spelling, column in vocabulary.columns.items():
        spellings[column].append(spelling)
    by_word = [
        {s: topic for word, topic in each.items() for s in spellings[word]} for each in found
    ]
    parts = mark_words([texts[row] for row in places], by_word, vocabulary.reader)
    return {
        "best": [[places[row] for row in rows] for rows in ranked],
        "typical": _typical(network, vocabulary, frequencies, firsts),
        "documents": [
            {
                "row": ids[row],
                "topics": [(topic, round(p, 2)) for topic, p in _entries(on, row)],
                "parts": marked,
                "words": _indices(words, row).tolist(),
            }
            for row, marked in zip(places, parts, strict=True)
        ],
    }


def _typical(
    network: Network, vocabulary: Vocabulary, frequencies: Floats, firsts: list[str]
) -> list[str]:
    """Each topic's first example in a line: all of it, or its sentence with most of the words."""
    texts = [" ".join(text.split()) * (TOKEN_END not in text) for text in firsts]
    choices = [sentences(text) if len(text) > _TYPICAL_LENGTH else [text] for text in texts]
    flat, starts = list(chain(*choices)), starts_of(np.array(list(map(len, choices))))
    cells = sparse.csc_array((np.ones(len(flat)), np.arange(len(flat)), starts)).tocsr()
    rows = vocabulary.encode_words(pa.array(flat, pa.string()))
    worth = merits(network, frequencies, rows, cells).data
    best = (flat[first + worth[first:stop].argmax()] for first, stop in pairwise(starts))
    return [shortened(text, _TYPICAL_LENGTH) for text in best]


def merits(
    network: Network, frequencies: Floats, documents: Documents, cells: sparse.csr_array
) -> sparse.csr_array:
    """`cells` (rows, topics), each times how rich its row is in its topic's top words: under 1."""
    words, telling = documents.to_matrix(network.n_visible), _telling_words(network, frequencies)
    found, rows = cells.astype(np.float64), np.arange(len(documents)).repeat(np.diff(cells.indptr))
    telling.sort_indices()
    for first in range(0, len(rows), _CELLS_AT_ONCE):
        own = slice(first, first + _CELLS_AT_ONCE)
        worth = words[rows[own]].multiply(telling[found.indices[own]]).sum(axis=1)
        found.data[own] *= worth / (documents.lengths[rows[own]] + _LENGTH_PRIOR)
    return found


def _telling_words(network: Network, frequencies: Floats) -> sparse.csr_array:
    """(topics, words): each topic's top words, worth less and less."""
    columns = top_columns(network, frequencies, _TELLING_WORDS)
    worth = [1 / (place + 10) for best in columns for place in range(len(best))]
    flat = np.array([column for best in columns for column in best], np.int64)
    starts = starts_of(np.array(list(map(len, columns))))
    words = sparse.csr_array((worth, flat, starts), shape=(len(columns), network.n_visible))
    near = column_reach(network) - word_reach(network)  # A landmark counts by its chance.
    return sparse.csr_array(words + _LANDMARK_WORTH * near)


def _indices(matrix: sparse.csr_array, row: int) -> Ints:
    return np.asarray(matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]])


def _entries(matrix: Any, line: int) -> list[tuple[int, Any]]:
    """Of a CSR matrix's row, or of a CSC matrix's column."""
    span = slice(*matrix.indptr[line : line + 2])
    return list(zip(matrix.indices[span].tolist(), matrix.data[span].tolist(), strict=True))


def _best_rows(merit: sparse.csc_array, words: sparse.csr_array) -> list[list[int]]:
    merit.eliminate_zeros()
    ranked = []
    for topic in range(merit.shape[1]):
        candidates: dict[frozenset[int], int] = {}
        for row, _ in sorted(_entries(merit, topic), key=lambda e: -e[1])[:_CANDIDATES_A_TOPIC]:
            candidates.setdefault(frozenset(_indices(words, row).tolist()), row)
        fresh: list[frozenset[int]] = []
        for held in candidates:
            is_new = all(len(held & other) <= _ALIKE * len(held | other) for other in fresh)
            if is_new and len(fresh) < _EXAMPLES_A_TOPIC:
                fresh.append(held)
        best = list(dict.fromkeys([*fresh, *candidates]))[:_EXAMPLES_A_TOPIC]
        ranked.append([candidates[held] for held in best])
    return ranked


def _within_budget(ranked: list[list[int]], texts: list[str]) -> dict[int, int]:
    """Each quoted row's place among the quoted."""
    places: dict[int, int] = {}
    length = 0
    for rank, rows in enumerate(zip_longest(*ranked)):
        for row in rows:
            if row is not None and row not in places and (not rank or length < _MOST_QUOTED):
                places[row] = len(places)
                length += len(texts[row])
    return places


def _cover_words(
    quoted: list[int],
    texts: list[str],
    words: sparse.csr_array,
    topics: sparse.csr_array,
    index: WordIndex,
) -> Iterator[tuple[int, int]]:
    """Further (topic, row), so that the topics that a search finds can show its word."""
    n_topics, n_entries = topics.shape[1], len(index.words)
    rows, homes = (each.astype(np.int64) for each in topics.nonzero())
    if not len(rows):
        return
    places = np.arange(1, n_entries + 1), (index.topics, index.words)
    entries = sparse.csr_array(places, (n_topics, words.shape[1]))
    parts = (slice(at, at + _CELLS_AT_ONCE) for at in range(0, len(rows), _CELLS_AT_ONCE))
    found = sparse.vstack([entries[homes[at]].multiply(words[rows[at]] > 0) for at in parts], "csr")
    cells = np.ones(found.nnz), found.data - 1, found.indptr
    shows = sparse.csr_array(cells, (len(rows), n_entries))  # The entries that each pair shows.
    # A word's first topic matters most, and so does a word that is in many of a topic's documents.
    most = np.ones(n_topics)
    np.maximum.at(most, index.topics, index.documents)
    firsts = np.maximum(index.documents[np.searchsorted(index.words, index.words)], 1)
    strengths = index.documents / firsts * np.sqrt(index.documents / most[index.topics])
    worth, times = strengths.copy(), np.zeros(n_entries, np.int64)
    is_quoted, room = np.isin(np.arange(len(texts)), quoted), np.full(n_topics, _EXAMPLES_A_TOPIC)

    def show(row: int) -> None:
        own = shows.indices[slice(*shows.indptr[np.searchsorted(rows, [row, row + 1])])]
        is_quoted[row] = True
        times[own] += 1
        worth[own] = strengths[own] * _WORTH_BY_TIMES.take(times[own], mode="clip")

    for row in quoted:
        show(row)
    costs, spent = np.array(list(map(len, texts)))[rows] + 200, 0
    # A pair's gain only falls, so one that is still the best when recounted is the best.
    waiting = [(-gain, pair) for pair, gain in enumerate((shows @ worth / costs).tolist()) if gain]
    heapq.heapify(waiting)
    while waiting and spent < _MOST_FOR_WORDS:
        _, pair = heapq.heappop(waiting)
        row, topic = int(rows[pair]), int(homes[pair])
        if is_quoted[row] or not room[topic]:
            continue
        gain = float(worth[_indices(shows, pair)].sum() / costs[pair])
        if waiting and 0 < gain < -waiting[0][0]:
            heapq.heappush(waiting, (-gain, pair))
        elif gain:
            room[topic], spent = room[topic] - 1, spent + costs[pair]
            show(row)
            yield topic, row
