"""Words that stand side by side so often, and so seldom apart, that they are one term."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from noisyor.network.arrays import Floats, Ints
from noisyor.pool import Pool
from noisyor.preprocessing.standard.binding import binding
from noisyor.preprocessing.standard.scanner import PUNCTUATION
from noisyor.preprocessing.standard.stream import Stream
from noisyor.preprocessing.unicode_words import is_unspaced

Pair = tuple[str, str]
ROUNDS = 2  # The second makes "new york" and "times" one.
_MOST_WORDS, _MOST_UNSPACED_CHARACTERS = 3, 6
_LEAST_NPMI = 0.42
_LEAST_BINDING = 0.7  # For each word of a phrase, and for the two of a collocation in all.


class Words(Protocol):
    stem: Callable[[str], str]

    def stems_of(
        self, words: pa.Array, is_usable: Callable[[str], bool], pool: Pool
    ) -> pa.Array: ...

    def is_listed(self, word: str) -> bool: ...

    def may_join(self, word: str) -> bool: ...

    def keeps(self, word: str) -> bool: ...


def spelt(pair: Pair) -> str:
    return ("" if is_unspaced(pair[0][-1]) and is_unspaced(pair[1]) else " ").join(pair)


class Phrases(NamedTuple):
    """The strongest first, which wins a word that two phrases share."""

    words: pa.Array
    pairs: Ints  # (2, phrases), by place in `words`
    terms: pa.Array

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Phrases":
        parts = pc.dictionary_encode(
            pa.array([word for pair in pairs for word in pair], pa.string())
        )
        terms = pa.array(list(map(spelt, pairs)), pa.string())
        return cls(parts.dictionary, np.asarray(parts.indices).reshape(-1, 2).T, terms)

    def join(self, stream: Stream) -> Stream:
        """One round."""
        n_words = len(stream.words)
        places = stream.places_in(self.words)
        here = np.full(len(self.words) + 1, -1)
        here[places] = np.arange(n_words)
        lefts, rights = here[self.pairs]
        present = np.flatnonzero((lefts >= 0) & (rights >= 0))
        sides = np.zeros(n_words, np.uint8)
        sides[lefts[present]] |= 1
        sides[rights[present]] |= 2
        roles = sides.take(stream.codes)
        at = np.flatnonzero(roles[:-1] & (roles[1:] >> 1) & ~stream.gaps[1:] & PUNCTUATION)
        keys = stream.codes[at].astype(np.int64) * n_words + stream.codes[at + 1]
        known = pa.array(lefts[present] * n_words + rights[present])
        ranks = np.asarray(pc.index_in(keys, known).fill_null(-1))
        at, ranks = at[ranks >= 0], ranks[ranks >= 0]
        if not len(at):
            return stream
        overlaps, is_beaten = np.diff(at) == 1, np.zeros(len(at), bool)
        is_beaten[1:] = overlaps & (ranks[:-1] <= ranks[1:])
        is_beaten[:-1] |= overlaps & (ranks[1:] < ranks[:-1])
        at, ranks = at[~is_beaten], ranks[~is_beaten]
        terms, is_kept = pc.dictionary_encode(self.terms.take(present)), np.ones(len(roles), bool)
        is_kept[at + 1] = False
        if stream.spans is not None:
            stream.spans[at, 1] = stream.spans[at + 1, 1]
        return stream.with_terms(at, terms.dictionary, np.asarray(terms.indices)[ranks]).where(
            is_kept
        )


class Found(NamedTuple):
    phrases: list[Pair]
    collocations: list[Pair]  # Less tightly bound, so they stay two words.


class _Stems:
    """The stems of words that may be part of a phrase, kept from one round to the next."""

    def __init__(self, words: Words, pool: Pool) -> None:
        self.words, self.pool = words, pool
        self._spellings = self._stems = pa.array([], pa.string())

    def of(self, spellings: pa.Array) -> pa.Array:
        new = spellings.filter(pc.invert(pc.is_in(spellings, self._spellings)))
        stems = self.words.stems_of(new, self.words.may_join, self.pool)
        self._spellings = pa.concat_arrays([self._spellings, new])
        self._stems = pa.concat_arrays([self._stems, stems])
        return self._stems.take(pc.index_in(spellings, self._spellings))


def find_phrases(stream: Stream, words: Words, fewest: int, pool: Pool) -> tuple[Found, Stream]:
    """Those in `fewest` documents or more, and the stream with them joined.

    They are judged by their stems, and listed as spelt.
    """
    phrases: dict[Pair, None] = {}
    collocations, n_judged, known = list[Pair](), 0, _Stems(words, pool)
    for _ in range(ROUNDS):
        found = _find_pairs(stream, known, fewest, n_judged)
        phrases |= dict.fromkeys(found.phrases)
        collocations += found.collocations
        if not found.phrases:
            break
        stream, n_judged = Phrases.of(list(phrases)).join(stream), len(stream.words)
    return Found(list(phrases), collocations), stream


def _find_pairs(stream: Stream, known: _Stems, fewest: int, n_judged: int) -> Found:
    """Pairs of the stream's first `n_judged` words are passed over."""
    spellings, words, pool = stream.words.to_pylist(), known.words, known.pool
    stems = _common_stems(stream, known, fewest)
    ids, n_stems = stems[stream.codes], int(stems.max(initial=0)) + 1
    is_pair = (ids[:-1] >= 0) & (ids[1:] >= 0) & (stream.gaps[1:] & PUNCTUATION == 0)
    is_pair &= np.maximum(stream.codes[:-1], stream.codes[1:]) >= n_judged
    at, which, pairs, npmi = _associated(np.flatnonzero(is_pair), stream, ids, n_stems, fewest)
    if not len(at):
        return Found([], [])
    holding = _incidence(ids[ids >= 0], stream.rows[ids >= 0], n_stems, stream)
    joined = _incidence(which, stream.rows[at], len(pairs), stream)
    kappas = binding(holding, joined, pairs, pool).round(9)
    # A word that the vocabulary would not keep, such as one Han character, has nothing to lose.
    is_kept = np.zeros(n_stems, bool)
    paired = np.flatnonzero(np.isin(stems, pairs)).tolist()
    is_kept[stems[[code for code in paired if words.keeps(spellings[code])]]] = True
    is_phrase = np.where(is_kept[pairs], kappas, 1).min(axis=1) >= _LEAST_BINDING
    is_named = (kappas.sum(axis=1) >= _LEAST_BINDING) & is_kept[pairs].all(axis=1) & ~is_phrase

    keys = stream.codes[at].astype(np.int64) * len(spellings) + stream.codes[at + 1]
    keys, firsts, times = np.unique(keys, return_index=True, return_counts=True)
    spelt_pairs = [
        (spellings[a], spellings[b]) for a, b in zip(*divmod(keys, len(spellings)), strict=True)
    ]
    homes = which[firsts]
    ranked = sorted(zip(-npmi[homes].round(9), spelt_pairs, homes, strict=True))
    commonest = {
        home: pair for _, pair, home in sorted(zip(times, spelt_pairs, homes, strict=True))
    }
    return Found(
        [pair for _, pair, home in ranked if is_phrase[home] and _is_short(spelt(pair))],
        sorted(pair for home, pair in commonest.items() if is_named[home]),
    )


def _common_stems(stream: Stream, known: _Stems, fewest: int) -> Ints:
    """Each spelling's stem by number, or -1 if it is too rare or may not be part of a phrase."""
    counts = np.bincount(stream.codes, minlength=len(stream.words))
    stems = known.of(stream.words.filter(counts > 1))
    ids = np.zeros(len(counts), np.int64)
    ids[counts > 1] = np.asarray(pc.dictionary_encode(stems).indices.fill_null(-1)) + 1
    is_common = np.bincount(ids, counts, minlength=1) >= fewest
    is_common[0] = False
    return np.where(is_common[ids], np.cumsum(is_common)[ids] - 1, -1)


def _associated(
    at: Ints, stream: Stream, ids: Ints, n_stems: int, fewest: int
) -> tuple[Ints, Ints, Ints, Floats]:
    """Those of the places whose pair is far above chance, each one's pair, the pairs and NPMI."""
    keys, which, times = np.unique(
        ids[at] * n_stems + ids[at + 1], return_inverse=True, return_counts=True
    )
    pairs = np.column_stack(divmod(keys, n_stems))
    chance = np.bincount(ids[ids >= 0])[pairs].prod(axis=1) / max(len(ids), 1)
    npmi = np.log(times / chance) / np.log(len(ids) / times)
    is_chosen = (npmi >= _LEAST_NPMI) & (times >= fewest) & (pairs[:, 0] != pairs[:, 1])
    at, which = at[is_chosen[which]], which[is_chosen[which]]
    is_chosen &= _incidence(which, stream.rows[at], len(pairs), stream).sum(axis=1) >= fewest
    at, which = at[is_chosen[which]], which[is_chosen[which]]
    return at, np.cumsum(is_chosen)[which] - 1, pairs[is_chosen], npmi[is_chosen]


def _incidence(items: Ints, rows: Ints, n_items: int, stream: Stream) -> sparse.csr_array:
    shape = (n_items, int(stream.rows.max(initial=0)) + 1)
    return sparse.csr_array((np.ones(len(items), bool), (items, rows)), shape)


def _is_short(phrase: str) -> bool:
    if is_unspaced(phrase) and ord(phrase[0]) > 0x2E80:  # Thai spells with letters.
        return len(phrase) <= _MOST_UNSPACED_CHARACTERS
    return phrase.count(" ") < _MOST_WORDS
