"""Texts as hashed pairs of neighbouring words, and a model of how surprising each pair is."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.inference.numba_engine.compiler import inlined, standalone
from noisyor.network.arrays import Floats, Ints, starts_of

_LINKS = r"https?://[!-~]*|www\.[!-~]*|@\w+"
_DISCOUNT = 2  # A text is in its own sample, perhaps with a variant, and must not explain itself.
_PRIOR = 10  # So many different texts make a wording half usual.
_GOLDEN, _FIRST, _SECOND = (  # Of SplitMix64.
    np.uint64(0x9E3779B97F4A7C15),
    np.uint64(0xBF58476D1CE4E5B9),
    np.uint64(0x94D049BB133111EB),
)


@inlined
def mix(state: Any, value: Any) -> Any:
    """A hash of 64 bits, of a hash and a number."""
    bits = (np.uint64(state) + _GOLDEN) * _SECOND ^ np.uint64(value)
    bits = (bits ^ bits >> np.uint64(30)) * _FIRST
    bits = (bits ^ bits >> np.uint64(27)) * _SECOND
    return bits ^ bits >> np.uint64(31)


class Bigrams(NamedTuple):
    """Case, punctuation, links and mentions make no difference."""

    starts: Ints  # Each text's first bigram, and then the end.
    # (bigrams, 5): the first word, the second, both, the bigram before, and all three words
    hashes: Ints

    @classmethod
    def of(cls, texts: pa.Array) -> "Bigrams":
        plain = pc.replace_substring_regex(pc.utf8_lower(texts), _LINKS, " ")
        _, offsets, data = plain.buffers()
        ends = np.frombuffer(offsets, np.int32, len(plain) + 1).copy()
        content = np.frombuffer(data or b"", np.uint8).copy()
        starts = np.zeros(len(ends), np.int64)
        hashes = np.empty((len(content) // 2 + 1, 5), np.uint64)
        _fill_bigrams(starts, hashes, content, ends)
        return cls(starts, hashes[: starts[-1]])


@standalone
def _fill_bigrams(starts: Any, hashes: Any, content: Any, ends: Any) -> None:
    count, nothing = 0, np.uint64(0)
    for row in range(len(ends) - 1):
        at, end, previous, word = np.int64(ends[row]), ends[row + 1], nothing, nothing
        is_open = False
        while at <= end:
            byte = content[at] if at < end else 32
            size = 1 if byte < 0x80 else 2 if byte < 0xE0 else 3 if byte < 0xF0 else 4
            # By UTF-8's first byte, C2 and E2 are signs. Thai and the scripts from E3 on may have
            # no spaces, so each of their characters is a word.
            is_letter = 97 <= byte <= 122 or 48 <= byte <= 57 or (byte > 0xC2 and byte != 0xE2)
            is_alone = byte > 0xE2 or (byte == 0xE0 and content[at + 1] >= 0xB8)
            if word and (is_alone or not (is_letter and is_open)):
                if previous:
                    hashes[count, 0], hashes[count, 1] = previous, word
                    before = hashes[count - 1, 2] if count > starts[row] else nothing
                    hashes[count, 2], hashes[count, 3] = mix(previous, word), before
                    hashes[count, 4], count = mix(before, hashes[count, 2]), count + 1
                previous, word = word, nothing
            for step in range(size if is_letter else 0):
                word = mix(word, content[at + step])
            at, is_open = at + size, not is_alone
        starts[row + 1] = count


class _Counts(NamedTuple):
    """A hash table of the n-grams that outlast the discount."""

    starts: Ints  # Each bucket's first entry, and then the end.
    hashes: Ints
    counts: Ints

    @classmethod
    def of(cls, hashes: Ints) -> "_Counts":
        distinct, counts = np.unique(hashes, return_counts=True)
        distinct, counts = distinct[counts > _DISCOUNT], counts[counts > _DISCOUNT] - _DISCOUNT
        size = 2 ** len(distinct).bit_length()
        buckets = (distinct % size).astype(np.int64)
        order = np.argsort(buckets)
        return cls(starts_of(np.bincount(buckets, minlength=size)), distinct[order], counts[order])


@inlined
def _count(table: Any, key: Any) -> int:
    starts, hashes, counts = table
    bucket = np.int64(key & np.uint64(len(starts) - 2))
    for at in range(starts[bucket], starts[bucket + 1]):
        if hashes[at] == key:
            return int(counts[at])
    return 0


class NgramModel(NamedTuple):
    """It knows that the words of a theme or a form go together, so it expects them to recur."""

    tables: tuple[_Counts, ...]  # For each column of `Bigrams.hashes`.
    n_bigrams: int
    n_rows: int  # Of the corpus, which shows no word to be rarer than once in so many.

    @classmethod
    def of(cls, sample: pa.Array, n_rows: int) -> "NgramModel":
        hashes = Bigrams.of(sample).hashes
        return cls(tuple(map(_Counts.of, hashes.T)), len(hashes), n_rows)

    def surprises(self, bigrams: Bigrams) -> Floats:
        """Of each second word, in nats, by the highest of its chances after 0, 1 and 2 words."""
        nats, tables = np.empty(len(bigrams.hashes)), tuple(map(tuple, self.tables))
        _fill_surprises(nats, bigrams.hashes, tables, self.n_bigrams, self.n_rows)
        return nats


@standalone
def _fill_surprises(nats: Any, hashes: Any, tables: Any, n_bigrams: int, n_rows: int) -> None:
    for at in range(len(nats)):
        chance = max(_count(tables[1], hashes[at, 1]) / (n_bigrams + _PRIOR), 1 / (n_rows + 1))
        for context, whole in ((0, 2), (3, 4)):
            count = _count(tables[whole], hashes[at, whole])
            if not count:
                break
            chance = max(chance, count / (_count(tables[context], hashes[at, context]) + _PRIOR))
        nats[at] = -math.log(chance)
