"""A batch's words in reading order, with what lies between them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.inference.numba_engine.compiler import standalone
from noisyor.network.arrays import Bools, Ints, starts_of
from noisyor.preprocessing.standard import korean
from noisyor.preprocessing.standard.scanner import AFTER_APOSTROPHE, NEW_PASSAGE, PUNCTUATION, scan
from noisyor.preprocessing.standard.spelling import Spelling
from noisyor.preprocessing.standard.thai import thai_words_of
from noisyor.preprocessing.standard.turkish import with_dots, with_turkish_case
from noisyor.preprocessing.unicode_words import segmented_words_of, whole_words_of, words_of


class Stream(NamedTuple):
    """Token `i` is `words[codes[i]]`."""

    words: pa.Array
    codes: Ints
    rows: Ints
    gaps: Ints
    spans: Ints | None  # (tokens, 2), in characters. Kept only for marking.

    @classmethod
    def concatenate(cls, parts: Sequence["Stream"], n_rows: Sequence[int]) -> "Stream":
        """Of neighbouring batches, which have so many rows. Spans are left out."""
        encoded = pc.dictionary_encode(pa.concat_arrays([part.words for part in parts]))
        recoded = np.split(
            np.asarray(encoded.indices), np.cumsum([len(part.words) for part in parts])
        )
        firsts = accumulate(n_rows, initial=0)
        return cls(
            encoded.dictionary,
            np.concatenate(
                [codes[part.codes] for part, codes in zip(parts, recoded, strict=False)]
            ),
            np.concatenate([part.rows + first for part, first in zip(parts, firsts, strict=False)]),
            np.concatenate([part.gaps for part in parts]),
            None,
        )

    def where(self, kept: Bools) -> "Stream":
        spans = None if self.spans is None else self.spans[kept]
        return Stream(self.words, self.codes[kept], self.rows[kept], self.gaps[kept], spans)

    def places_in(self, known: pa.Array) -> Ints:
        """Where each of the stream's words is among the `known`, or -1."""
        return np.asarray(pc.index_in(self.words, known).fill_null(-1))

    def with_terms(self, at: Ints, terms: pa.Array, which: Ints) -> "Stream":
        """The tokens `at` become `terms[which]`. The terms must differ."""
        words, found = self.words_with(terms)
        codes = self.codes.copy()
        codes[at] = found[which]
        return self._replace(words=words, codes=codes)

    def words_with(self, terms: pa.Array) -> tuple[pa.Array, Ints]:
        """The words and then the new ones of these different terms, and each term's code."""
        places, found = self.places_in(terms), np.full(len(terms), -1, np.int32)
        found[places[places >= 0]] = np.flatnonzero(places >= 0)
        is_new = found < 0
        found[is_new] = len(self.words) + np.arange(is_new.sum())
        return pa.concat_arrays([self.words, terms.filter(is_new)]), found


def read_stream(
    texts: pa.Array, segment: bool, spelling: Spelling, with_spans: bool = False
) -> Stream:
    if spelling.turkish != "none":
        texts, is_turkish = with_turkish_case(texts, spelling.turkish == "all")
    runs = scan(texts, spelling.ampersands, spelling.contractions)
    encoded = pc.dictionary_encode(runs.texts)
    spans = runs.spans if with_spans else None
    stream = Stream(encoded.dictionary, np.asarray(encoded.indices), runs.rows, runs.gaps, spans)
    if spelling.turkish != "none":
        stream = stream.where((stream.gaps & AFTER_APOSTROPHE == 0) | ~is_turkish[stream.rows])
    segmented = whole_words_of if spelling.whole_letters else segmented_words_of
    words_in = (thai_words_of if spelling.thai else segmented) if segment else words_of
    if spelling.korean:
        stream = _without_blanks(_respelled(stream, partial(_korean_words, words_in)))
    else:
        stream = _respelled(stream, words_in)
    if spelling.dotted:
        dotless = pa.array(spelling.dotted, pa.string())
        places, terms = (
            stream.places_in(dotless)[stream.codes],
            with_dots(dotless).dictionary_encode(),
        )
        at = np.flatnonzero(places >= 0)
        stream = stream.with_terms(at, terms.dictionary, np.asarray(terms.indices)[places[at]])
    return _in_characters(stream, texts)


def _korean_words(words_in: Callable[[str], tuple[str, ...]], run: str) -> tuple[str, ...]:
    """A blank stands for a run that has only grammar."""
    return tuple(part for word in words_in(run) for part in korean.content_of(word)) or ("",)


def _without_blanks(stream: Stream) -> Stream:
    """No phrase spans a blank, and a passage that began with one begins with the next word."""
    is_kept = np.asarray(pc.binary_length(stream.words))[stream.codes] > 0
    n_passages = np.cumsum(stream.gaps & NEW_PASSAGE != 0)[is_kept]
    is_after_blank = np.diff(np.flatnonzero(is_kept), prepend=-1) > 1
    kept = stream.where(is_kept)
    kept.gaps[is_after_blank] |= PUNCTUATION
    kept.gaps[np.diff(n_passages, prepend=0) > 0] |= NEW_PASSAGE
    return kept


def _in_characters(stream: Stream, texts: pa.Array) -> Stream:
    """The scanner's spans count bytes."""
    if stream.spans is None:
        return stream
    spans, starts = stream.spans.copy(), np.searchsorted(stream.rows, np.arange(len(texts) + 1))
    for text, first, stop in zip(texts.to_pylist(), starts, starts[1:], strict=False):
        if not text.isascii():
            is_first_byte = np.frombuffer(text.encode(), np.uint8) & 0xC0 != 0x80
            spans[first:stop] = np.r_[0, np.cumsum(is_first_byte)][spans[first:stop]]
    return stream._replace(spans=spans)


def _respelled(stream: Stream, words_in: Callable[[str], tuple[str, ...]]) -> Stream:
    """A run beyond ASCII needs normalising, and may hold several words."""
    is_ascii = pc.string_is_ascii(stream.words).to_numpy(zero_copy_only=False)
    if is_ascii.all():
        return stream
    runs = stream.words.filter(~is_ascii).to_pylist()
    lists = list(map(words_in, runs))
    inner = pa.array([word for words in lists for word in words], pa.string()).dictionary_encode()
    words, found = stream.words_with(inner.dictionary)
    sizes, firsts = np.ones(len(is_ascii), np.int32), np.arange(len(is_ascii), dtype=np.int32)
    sizes[~is_ascii] = list(map(len, lists))
    firsts[~is_ascii] = len(is_ascii) + starts_of(sizes[~is_ascii])[:-1]
    recoded = np.r_[np.arange(len(is_ascii), dtype=np.int32), found[np.asarray(inner.indices)]]
    if (sizes == 1).all():
        return stream._replace(words=words, codes=recoded[firsts].take(stream.codes))
    homes, entries = _expanded(np.require(stream.codes, np.int32, ["C", "W"]), sizes, firsts)
    spans = None if stream.spans is None else stream.spans[homes]
    if spans is not None:
        shares = [span for run, own in zip(runs, lists, strict=True) for span in _within(run, own)]
        trims = np.r_[np.zeros((len(is_ascii), 2), np.int32), np.reshape(shares, (-1, 2))]
        spans = spans + trims[entries].astype(np.int32)
    gaps = stream.gaps.take(homes) * (np.diff(homes, prepend=-1) != 0)
    return Stream(words, recoded.take(entries), stream.rows.take(homes), gaps, spans)


@standalone
def _expanded(codes: Any, sizes: Any, firsts: Any) -> tuple[Any, Any]:
    """For each word of each run, the run's token and the word's entry."""
    count = 0
    for code in codes:
        count += sizes[code]
    homes, entries, count = np.empty(count, np.int64), np.empty(count, np.int64), 0
    for home, code in enumerate(codes):
        for place in range(sizes[code]):
            homes[count], entries[count] = home, firsts[code] + place
            count += 1
    return homes, entries


def _within(run: str, words: tuple[str, ...]) -> list[tuple[int, int]]:
    """Each word's distance in bytes from the run's two ends. A respelled word gets all of it."""
    content, after, trims = run.encode(), 0, []
    for word in map(str.encode, words):
        first = content.find(word, after)
        trims.append((0, 0) if first < 0 else (first, first + len(word) - len(content)))
        after = max(after, first + 1)
    return trims
