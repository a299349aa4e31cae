"""Words that only their capitals tell from another word: WHO and who, AIDS and aids."""

from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from noisyor.inference.numba_engine.compiler import inlined, standalone
from noisyor.network.arrays import Bools, Ints
from noisyor.preprocessing.standard.english import NO_INITIALS
from noisyor.preprocessing.standard.phrases import Words
from noisyor.preprocessing.standard.scanner import CAPITALS, NEW_PASSAGE, PUNCTUATION, SMALL_LETTERS
from noisyor.preprocessing.standard.stream import Stream

_SHOUT = 3  # So many words in capitals on end are shouting. Stored models depend on it.
_FEWEST_DOCUMENTS = 3
# Parts of a word's uses that are in capitals. Stress alone seldom reaches a twentieth. A plural
# needs more, since "css" is the same word as "CSS".
_LEAST_SHARE, _OFTEN, _NEARLY_ALWAYS = 0.005, 0.1, 0.9
_NATS_A_USE = 1.0
_NEIGHBOURS = 500  # The commonest words are told apart as neighbours, and the rest are one kind.
_PRIOR_USES = 20  # So many uses with the corpus's usual neighbours are added to each word's own.


def with_capitals(stream: Stream, words: tuple[str, ...]) -> Stream:
    """Each of the words goes into upper case where it is written so amid ordinary text."""
    if not words:
        return stream
    places = stream.places_in(pa.array(words, pa.string()))
    at = _in_capitals(stream, places >= 0)
    terms = pa.array([word.upper() for word in words], pa.string())
    return stream.with_terms(at, terms, places[stream.codes[at]]) if len(at) else stream


def _in_capitals(stream: Stream, is_wanted: Bools) -> Ints:
    """The wanted words' tokens that are in capitals, where the text around them is not."""
    at = np.flatnonzero(stream.gaps & CAPITALS != 0)
    at = at[is_wanted[stream.codes[at]]]
    return np.asarray(at[_are_amid_text(at, np.require(stream.gaps, np.uint8, ["C", "W"]))])


@standalone
def _are_amid_text(places: Any, gaps: Any) -> Any:
    """False in a shout, and in a passage of several words that has no small letters."""
    found, stop, is_ordinary = np.empty(len(places), np.bool_), 0, False
    for index, at in enumerate(places):
        if at >= stop:
            first, stop = at, at + 1
            while first > 0 and not gaps[first] & NEW_PASSAGE:
                first -= 1
            while stop < len(gaps) and not gaps[stop] & NEW_PASSAGE:
                stop += 1
            n_small = n_capitals = 0
            for each in gaps[first:stop]:
                n_small += each & SMALL_LETTERS != 0
                n_capitals += each & CAPITALS != 0
            is_ordinary = n_small > 0 or n_capitals == 1
        found[index] = is_ordinary and not _is_shouted(gaps, at)
    return found


@inlined
def _is_shouted(gaps: Any, at: int) -> bool:
    first, stop = at, at + 1
    while stop - first < _SHOUT and first > 0 and _goes_on(gaps, first, first - 1):
        first -= 1
    while stop - first < _SHOUT and stop < len(gaps) and _goes_on(gaps, stop, stop):
        stop += 1
    return stop - first >= _SHOUT


@inlined
def _goes_on(gaps: Any, gap: int, token: int) -> bool:
    return bool(gaps[token] & CAPITALS) and not gaps[gap] & (PUNCTUATION | NEW_PASSAGE)


def find_capitals(stream: Stream, words: Words, signs: set[str]) -> tuple[str, ...]:
    """The words that would be lost without their capitals, the commonest first.

    Those are stop words, and initials that would pass for another word's plural. Each is a word if
    it is often in capitals, or if it then has other neighbours: "the US" is not where "us" stands,
    while "SO bad" is only stress. A negation, one of the `signs`, is always stress.
    """
    n_words = len(stream.words)
    at = _in_capitals(stream, np.ones(n_words, bool))
    n_capitals = np.bincount(stream.codes[at], minlength=n_words)
    n_small = np.bincount(stream.codes[stream.gaps & SMALL_LETTERS != 0], minlength=n_words)
    shares = n_capitals / np.maximum(n_capitals + n_small, 1)
    pairs = np.unique(stream.rows[at].astype(np.int64) * n_words + stream.codes[at])
    n_documents = np.bincount(pairs % max(n_words, 1), minlength=n_words)
    common = np.flatnonzero((n_documents >= _FEWEST_DOCUMENTS) & (shares >= _LEAST_SHARE))
    usable = {
        word: code
        for word, code in zip(stream.words.take(common).to_pylist(), common.tolist(), strict=True)
        if word[-1] == "s" or not words.keeps(word)
        if word.isalpha() and word.upper().lower() == word and words.keeps(word.upper())
        if word not in NO_INITIALS and word not in signs
    }
    enough = {word: _OFTEN for word in usable if not words.keeps(word)}
    plurals = [word for word, code in usable.items() if word[-1] == "s" and shares[code] >= _OFTEN]
    singulars = stream.places_in(pa.array([word[:-1] for word in plurals], pa.string()))
    is_ordinary = (singulars >= 0) & (shares < _OFTEN) & (n_small >= _FEWEST_DOCUMENTS)
    for word in (plurals[place] for place in singulars[is_ordinary]):
        if words.stem(word) == words.stem(word[:-1]):
            enough.setdefault(word, _NEARLY_ALWAYS)
    codes = np.array([usable[word] for word in enough], np.int64)
    is_found = (shares[codes] >= list(enough.values())) | _has_other_neighbours(stream, codes, at)
    found = compress(enough, is_found)
    return tuple(sorted(found, key=lambda word: (-n_capitals[usable[word]], word)))


def _has_other_neighbours(stream: Stream, codes: Ints, in_capitals: Ints) -> Bools:
    """Whether each word's neighbours in capitals are far less likely beside it than anywhere."""
    counts = np.bincount(stream.codes, minlength=len(stream.words))
    commonest = np.argsort(-counts, kind="stable")[:_NEIGHBOURS]
    kinds, slots = np.full(len(counts), _NEIGHBOURS), np.full(len(counts), len(codes))
    kinds[commonest], slots[codes] = np.arange(len(commonest)), np.arange(len(codes))
    gaps, tokens = (np.require(each, None, ["C", "W"]) for each in (stream.gaps, stream.codes))
    small, capital = np.zeros((2, len(codes) + 1, 2, _NEIGHBOURS + 2))
    _count_neighbours(small, capital, tokens, gaps, kinds, slots, in_capitals)
    usual = small.sum(axis=0) + capital.sum(axis=0) + 1e-9
    usual /= usual.sum(axis=1, keepdims=True)
    own = (small + _PRIOR_USES * usual) / (small.sum(axis=2, keepdims=True) + _PRIOR_USES)
    evidence = (capital * np.log(own / usual)).sum(axis=(1, 2)).round(6)
    uses = capital[:, 0].sum(axis=1)
    return np.asarray((uses >= _FEWEST_DOCUMENTS) & (evidence <= -_NATS_A_USE * uses))[:-1]


@standalone
def _count_neighbours(
    small: Any, capital: Any, codes: Any, gaps: Any, kinds: Any, slots: Any, in_capitals: Any
) -> None:
    """Into (words, before and after, kinds). The last kind is punctuation."""
    for at in range(len(codes)):
        if gaps[at] & SMALL_LETTERS:
            _add_neighbours(small[slots[codes[at]]], at, codes, gaps, kinds)
    for at in in_capitals:
        # Beside another word in capitals it may be part of a title.
        is_last = at + 1 == len(codes)
        if not (at and _goes_on(gaps, at, at - 1)) and (
            is_last or not _goes_on(gaps, at + 1, at + 1)
        ):
            _add_neighbours(capital[slots[codes[at]]], at, codes, gaps, kinds)


@inlined
def _add_neighbours(counts: Any, at: int, codes: Any, gaps: Any, kinds: Any) -> None:
    has_next = at + 1 < len(codes) and not gaps[at + 1] & PUNCTUATION
    counts[0, kinds[codes[at - 1]] if at and not gaps[at] & PUNCTUATION else -1] += 1
    counts[1, kinds[codes[at + 1]] if has_next else -1] += 1
