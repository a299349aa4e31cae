"""Pairs of neighbouring words, and a model of how surprising each word is."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from noisyor.inference.numba_engine.compiler import inlined, standalone
from noisyor.network.arrays import Bools, Floats, Ints, starts_of
from noisyor.pool import Pool
from noisyor.preprocessing import stop_words
from noisyor.preprocessing.copies.words import Words, mix

_DISCOUNT = 2  # A text is in its own sample, perhaps with a variant, and must not explain itself.
_PRIOR = 10  # So many different texts make a wording half usual.
_FALSE_RATE = 1e-6  # The chance that the model gives a text of having its like among the others.


class Bigrams(NamedTuple):
    starts: Ints  # Each text's first bigram, and then the end.
    # (bigrams, 5): the second word, the first, both, the bigram before, and all three words
    hashes: Ints

    @classmethod
    def of(cls, words: Words) -> "Bigrams":
        starts = np.r_[0, np.cumsum(np.maximum(words.lengths - 1, 0))]
        hashes = np.empty((starts[-1], 5), np.uint64)
        _fill_bigrams(hashes, words.starts, words.hashes)
        return cls(starts, hashes)


@standalone
def _fill_bigrams(hashes: Any, starts: Any, words: Any) -> None:
    count = 0
    for row in range(len(starts) - 1):
        before = np.uint64(0)
        for at in range(starts[row] + 1, starts[row + 1]):
            both = mix(words[at - 1], words[at])
            hashes[count, 0], hashes[count, 1], hashes[count, 2] = words[at], words[at - 1], both
            hashes[count, 3], hashes[count, 4] = before, mix(before, both)
            before, count = both, count + 1


class _Counts(NamedTuple):
    """A hash table."""

    starts: Ints  # Each bucket's first entry, and then the end.
    hashes: Ints
    counts: Ints

    @classmethod
    def of(cls, distinct: Ints, counts: Ints) -> "_Counts":
        size = 2 ** len(distinct).bit_length()
        buckets = (distinct % size).astype(np.int64)
        order = np.argsort(buckets)
        return cls(starts_of(np.bincount(buckets, minlength=size)), distinct[order], counts[order])

    @classmethod
    def discounted(cls, hashes: Ints) -> "_Counts":
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls.of(distinct[counts > _DISCOUNT], counts[counts > _DISCOUNT] - _DISCOUNT)


@inlined
def count_of(table: Any, key: Any) -> int:
    starts, hashes, counts = table
    bucket = np.int64(key & np.uint64(len(starts) - 2))
    for at in range(starts[bucket], starts[bucket + 1]):
        if hashes[at] == key:
            return int(counts[at])
    return 0


class NgramModel(NamedTuple):
    """It knows that the words of a theme or a form go together, so it expects them to recur."""

    # For each column of `Bigrams.hashes`. The first lacks every word that is one text's own.
    tables: tuple[_Counts, ...]
    n_words: int
    n_rows: int  # Of the corpus, which shows no word to be rarer than once in so many.
    lengths: Floats  # The surprise at each number of words. The last stands for all greater ones.

    @classmethod
    def blank(cls, n_rows: int) -> "NgramModel":
        return cls((_Counts.discounted(np.zeros(0, np.uint64)),) * 5, 0, n_rows, np.zeros(1))

    @classmethod
    def of(
        cls, sample: Words, originals: Ints, is_listed: Bools, n_rows: int, pool: Pool
    ) -> "NgramModel":
        """From the first text of each of the sample's groups, or copies would look usual."""
        firsts = sample.of_texts(originals == np.arange(len(originals)))
        ngrams = pool.map(_Counts.discounted, map(np.copy, Bigrams.of(firsts).hashes.T[1:]))
        lengths = np.log((len(originals) + 1) / (np.r_[np.bincount(sample.lengths), 0] + 1))
        words = _shared_words(sample, originals, is_listed)
        return cls((words, *ngrams), len(firsts.hashes), n_rows, lengths)

    def surprises(self, bigrams: Bigrams) -> Floats:
        """Of each second word, in nats, by the highest of its chances after 0, 1 and 2 words."""
        nats, tables = np.empty(len(bigrams.hashes)), tuple(map(tuple, self.tables))
        _fill_surprises(nats, bigrams.hashes, tables, self.n_words, self.n_rows)
        return nats


def _shared_words(sample: Words, originals: Ints, is_listed: Bools) -> _Counts:
    """Those that two groups hold, less one occurrence, with a fixed list's and the stop words."""
    encoded = pa.array(sample.hashes).dictionary_encode()
    distinct, codes = np.asarray(encoded.dictionary), np.asarray(encoded.indices)
    groups = originals.repeat(sample.lengths)
    a_holder = np.zeros(len(distinct), originals.dtype)
    a_holder[codes] = groups
    is_shared = np.bincount(codes[groups != a_holder[codes]], minlength=len(distinct)) > 0
    is_shared[codes[is_listed.repeat(sample.lengths)]] = True
    is_first = (originals == np.arange(len(originals))).repeat(sample.lengths)
    counts = np.maximum(np.bincount(codes[is_first], minlength=len(distinct)) - 1, 1)[is_shared]
    stopped = np.setdiff1d(Words.of(pa.array(stop_words.ENGLISH)).hashes, distinct[is_shared])
    return _Counts.of(
        np.r_[distinct[is_shared], stopped], np.r_[counts, np.ones(len(stopped), int)]
    )


@inlined
def chance_alone(count: int, n_words: int, n_rows: int) -> float:
    return max(count / (n_words + _PRIOR), 1 / (n_rows + 1))


@standalone
def _fill_surprises(nats: Any, hashes: Any, tables: Any, n_words: int, n_rows: int) -> None:
    for at in range(len(nats)):
        chance = chance_alone(count_of(tables[0], hashes[at, 0]), n_words, n_rows)
        for context, whole in ((1, 2), (3, 4)):
            count = count_of(tables[whole], hashes[at, whole])
            if not count:
                break
            chance = max(chance, count / (count_of(tables[context], hashes[at, context]) + _PRIOR))
        nats[at] = -math.log(chance)


def least_surprise(n_rows: int) -> float:
    """In nats. Chance may repeat a text that has less."""
    return math.log(n_rows / _FALSE_RATE)
