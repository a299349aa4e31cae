"""Words that stand side by side so often that they are one term."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.preprocessing.standard.scanner import PUNCTUATION
from noisyor.preprocessing.standard.stream import Stream
from noisyor.preprocessing.unicode_words import is_unspaced

Pair = tuple[str, str]
ROUNDS = 2  # The second makes "new york" and "times" one.
_MOST_WORDS, _MOST_UNSPACED_CHARACTERS = 3, 6
_LEAST_NPMI = 0.42
# Of the documents that have both words. Those of one subject meet too, but at any distance.
_LEAST_ADJACENT = 0.3
_LEAST_BIAS = 4  # Toward one order of the two.
_MOST_COVERED = 0.5  # Of the words. With more in phrases, the texts are lists in a fixed order.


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
        places = np.asarray(pc.index_in(stream.words, self.words).fill_null(-1))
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
        encoded = pc.dictionary_encode(pa.concat_arrays([stream.words, self.terms.take(present)]))
        codes, is_kept = stream.codes.copy(), np.ones(len(stream.codes), bool)
        codes[at], is_kept[at + 1] = np.asarray(encoded.indices)[n_words + ranks], False
        if stream.spans is not None:
            stream.spans[at, 1] = stream.spans[at + 1, 1]
        return stream._replace(words=encoded.dictionary, codes=codes).where(is_kept)


def find_phrases(
    stream: Stream, may_join: Callable[[str], bool], stem: Callable[[str], str], fewest: int
) -> list[Pair]:
    """Those in `fewest` documents or more. They are judged by their stems, and listed as spelt."""
    found: dict[Pair, None] = {}
    for _ in range(ROUNDS):
        pairs = _find_pairs(stream, may_join, stem, fewest)
        if not pairs:
            break
        found |= dict.fromkeys(pairs)
        stream = Phrases.of(list(found)).join(stream)
    return list(found)


def _find_pairs(
    stream: Stream, may_join: Callable[[str], bool], stem: Callable[[str], str], fewest: int
) -> list[Pair]:
    words = stream.words.to_pylist()
    is_used = np.bincount(stream.codes, minlength=len(words)) > 1
    stems = [
        stem(w) if used and may_join(w) else None for w, used in zip(words, is_used, strict=True)
    ]
    encoded = pc.dictionary_encode(pa.array(stems, pa.string()))
    ids, n_stems = np.asarray(encoded.indices.fill_null(-1))[stream.codes], len(encoded.dictionary)
    is_word = ids >= 0
    counts = np.bincount(ids[is_word], minlength=n_stems)
    is_common = is_word & (np.r_[counts, 0][ids] >= fewest)
    at = np.flatnonzero(is_common[:-1] & is_common[1:] & (stream.gaps[1:] & PUNCTUATION == 0))
    if not len(at):
        return []
    adjacent = sparse.csr_array((np.ones(len(at)), (ids[at], ids[at + 1])), (n_stems, n_stems))
    cells = adjacent.tocoo()
    lefts, rights, times = (each[cells.data >= fewest] for each in (*cells.coords, cells.data))
    if not len(times):
        return []
    chance = counts[lefts] / len(ids) * counts[rights]
    npmi = np.log(times / chance) / -np.log(times / len(ids))
    is_bound = (npmi >= _LEAST_NPMI) & (times >= _LEAST_BIAS * adjacent[rights, lefts])
    lefts, rights, npmi = lefts[is_bound], rights[is_bound], npmi[is_bound]
    keys = ids[at].astype(np.int64) * n_stems + ids[at + 1]
    wanted = pa.array(lefts.astype(np.int64) * n_stems + rights)
    which = np.asarray(pc.index_in(keys, wanted).fill_null(-1))
    at, which = at[which >= 0], which[which >= 0]
    together = _incidence(which, stream.rows[at], len(npmi), stream).sum(axis=1)
    holding = _incidence(ids[is_word], stream.rows[is_word], n_stems, stream)
    both = holding[lefts].multiply(holding[rights]).sum(axis=1)
    is_phrase = (together >= fewest) & (together >= _LEAST_ADJACENT * both)
    at, which = at[is_phrase[which]], which[is_phrase[which]]
    if _are_lists(at, is_word):
        return []
    return _ranked(stream, words, at, npmi[which])


def _incidence(items: Ints, rows: Ints, n_items: int, stream: Stream) -> sparse.csr_array:
    shape = (n_items, int(stream.rows[-1]) + 1)
    return sparse.csr_array((np.ones(len(items), bool), (items, rows)), shape)


def _are_lists(at: Ints, is_word: Bools) -> bool:
    return bool(len(np.union1d(at, at + 1)) > _MOST_COVERED * is_word.sum())


def _ranked(stream: Stream, words: list[str], at: Ints, scores: Floats) -> list[Pair]:
    keys = stream.codes[at].astype(np.int64) * len(words) + stream.codes[at + 1]
    keys, firsts = np.unique(keys, return_index=True)
    pairs = [(words[key // len(words)], words[key % len(words)]) for key in keys.tolist()]
    ranked = sorted(zip((-scores[firsts]).round(9).tolist(), pairs, strict=True))
    return [pair for _, pair in ranked if _is_short(spelt(pair))]


def _is_short(phrase: str) -> bool:
    if is_unspaced(phrase) and ord(phrase[0]) > 0x2E80:  # Thai spells with letters.
        return len(phrase) <= _MOST_UNSPACED_CHARACTERS
    return phrase.count(" ") < _MOST_WORDS
