"""Copies of short texts, which have too few bigrams for a sketch to judge.

Chance repeats a text only if other texts use its words, and often enough. The copies of any other
text have its very words, with perhaps a few more before or after them.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.numba_engine.compiler import inlined, standalone
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.preprocessing.copies.bigrams import (
    Bigrams,
    NgramModel,
    chance_alone,
    count_of,
    least_surprise,
)
from noisyor.preprocessing.copies.words import Words, mix

_MOST_ADDED = 2
_FEWEST_KEPT = _MOST_ADDED + 1  # So "way too expensive" is no copy of "too expensive".
_CORES_OF_A_TEXT = (_MOST_ADDED + 1) * (_MOST_ADDED + 2) // 2
_LONGEST = 2  # In least surprises. From there on, the sketches seldom miss a copy.


class Cores(NamedTuple):
    """What chance would not repeat: a text, or all but its ends. Its shortest comes first."""

    rows: Ints
    hashes: Ints
    is_whole: Bools  # Whether nothing but numbers was cut off.

    @classmethod
    def empty(cls, size: int = 0) -> "Cores":
        return cls(np.empty(size, np.uint32), np.empty(size, np.uint64), np.empty(size, bool))

    @classmethod
    def of(cls, words: Words, bigrams: Bigrams, nats: Floats, model: NgramModel) -> "Cores":
        found = cls.empty(_CORES_OF_A_TEXT * len(words.lengths))
        known = tuple(model.tables[0]), model.n_words, model.n_rows, model.lengths
        threshold = least_surprise(model.n_rows)
        count = _fill(tuple(found), tuple(words), bigrams.starts, nats, known, threshold)
        return cls._make(each[:count].copy() for each in found)


def first_with_the_same_core(parts: Sequence[tuple[int, Cores]], n_rows: int) -> Ints:
    """For each row, by its shortest core that is some text's whole. A part has its first row."""
    n_wholes = sum(int(part.is_whole.sum()) for _, part in parts)
    wholes = np.zeros(n_wholes * 3 // 2 + 1, np.uint64)  # A hash table, in which 0 is free.
    firsts, holders = np.arange(n_rows, dtype=np.uint32), np.full(len(wholes), n_rows, np.uint32)
    for _, part in parts:
        _enter(wholes, part.hashes[part.is_whole])
    for first, part in parts:
        _match(firsts, holders, wholes, first + part.rows, part.hashes)
    return firsts


@inlined
def _slot(table: Any, key: Any) -> int:
    """The key's, or the free one that it would take."""
    slot: Any = np.int64((key >> np.uint64(32)) * np.uint64(len(table)) >> np.uint64(32))
    while table[slot] and table[slot] != key:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return int(slot)


@standalone
def _enter(table: Any, keys: Any) -> None:
    for key in keys:
        table[_slot(table, key)] = key


@standalone
def _match(firsts: Any, holders: Any, wholes: Any, rows: Any, hashes: Any) -> None:
    matched = -1
    for at, row in enumerate(rows):
        if row == matched:
            continue
        slot = _slot(wholes, hashes[at])
        if wholes[slot]:
            holders[slot] = firsts[row] = min(holders[slot], row)
            matched = row


@inlined
def _is_unlikely(words: Any, later_nats: float, known: Any, threshold: float) -> bool:
    shared, n_words, n_rows, lengths = known
    for word in words:
        if not count_of(shared, word):
            return True
    opening = -math.log(chance_alone(count_of(shared, words[0]), n_words, n_rows))
    return bool(opening + later_nats + lengths[min(len(words), len(lengths) - 1)] > threshold)


@standalone
def _fill(found: Any, words: Any, bigrams: Any, nats: Any, known: Any, threshold: float) -> int:
    (rows, keys, is_whole), (starts, hashes, is_number), count = found, words, 0
    longest = _LONGEST * threshold
    for row in range(len(starts) - 1):
        start, end = starts[row], starts[row + 1]
        most = min(_MOST_ADDED, max(end - start - _FEWEST_KEPT, 0)) if end > start else -1
        for n_cut in range(most, -1, -1):
            for before in range(n_cut + 1):
                first, stop = start + before, end - n_cut + before
                later, at = 0.0, bigrams[row] + before
                while at < bigrams[row + 1] - (end - stop) and later <= longest:
                    later, at = later + nats[at], at + 1
                if later <= longest and _is_unlikely(hashes[first:stop], later, known, threshold):
                    key = np.uint64(0)
                    for at in range(first, stop):
                        key = mix(key, hashes[at])
                    is_whole[count] = is_number[start:first].all() and is_number[stop:end].all()
                    rows[count], keys[count], count = row, key, count + 1
    return count
