"""Which texts are copies of an earlier one.

Two texts are copies if chance would hardly give what they share, and what they do not share is
little: less than what they share, and no more than chance could give to each. A text is compared
with the first of a group only, so no chain of small changes joins unrelated texts.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from noisyor.errors import require
from noisyor.inference.numba_engine.compiler import inlined, standalone
from noisyor.network.arrays import Bools, Ints
from noisyor.preprocessing.copies.bigrams import NgramModel
from noisyor.preprocessing.copies.sketches import BITS, Sketches
from noisyor.progress import Progress

LONGEST_SAMPLED = 100_000  # Characters of one text.
SAMPLE_SEED = 0  # The groups do not depend on the run's seed.
_SAMPLE_BYTES = 4_000_000
_FALSE_RATE = 1e-6  # The chance that the model gives a text of having its like among the others.
_CANDIDATES = 8  # Of the earlier texts with the same key, the latest so many are tried.


def sample_size(n_rows: int, n_bytes: int) -> int:
    return min(n_rows, _SAMPLE_BYTES * n_rows // max(n_bytes, 1) + 1)


def learn_model(sample: pa.Array, n_rows: int) -> NgramModel:
    """From one text of each group that an empty model finds, or copies would look usual."""
    blank = NgramModel.of(sample[:0], n_rows)
    is_first = are_first([Sketches.of(sample, blank)], len(sample), n_rows)
    return NgramModel.of(sample.filter(is_first), n_rows)


def are_first(parts: Iterable[Sketches], n_sketches: int, n_rows: int) -> Bools:
    """Whether each text is a copy of no earlier one."""
    originals = originals_of(parts, n_sketches, n_rows)
    return np.asarray(originals == np.arange(n_sketches, dtype=np.uint32))


def originals_of(parts: Iterable[Sketches], n_sketches: int, n_rows: int) -> Ints:
    """The first text of each one's group. Chance has `n_rows` tries at a match."""
    whole, first = Sketches.empty(n_sketches), 0
    for part in parts:
        for target, source in zip(whole, part, strict=True):
            target[first : first + len(source)] = source
        first += len(part.surprises)
    for keys in whole.keys.T:
        _link(keys)
    originals = np.arange(n_sketches, dtype=np.uint32)
    _join(originals, *whole, least_surprise(n_rows))
    return originals


def least_surprise(n_rows: int) -> float:
    """In nats. Chance may repeat a text that has less."""
    return math.log(n_rows / _FALSE_RATE)


def report(is_first: Bools, needed: int, progress: Progress, has_test: bool = False) -> None:
    """Say how many copies there are, and refuse to go on with fewer than `needed` other texts."""
    n_rows, n_copies = len(is_first), int((~is_first).sum())
    if not n_copies:
        return
    found = (
        f"{n_copies:,} of {n_rows:,} documents {'is a copy' if n_copies == 1 else 'are copies'} of "
        f"an earlier one{' or of a test document' * has_test}"
    )
    require(
        n_rows - n_copies >= needed,
        f"{found}, and at least {needed} others are needed; add documents, or set "
        "text.drop_copies=false.",
    )
    progress.note(f"Copies: {found}. Each text counts once, unless text.drop_copies=false.")


def _link(keys: Ints) -> None:
    """Replace each key by the latest earlier row that has it, or else by its own row."""
    packed = np.empty((len(keys), 2), "<u4")
    packed[:, 0], packed[:, 1] = np.arange(len(keys), dtype=np.uint32), keys
    packed.view("<u8").sort(axis=0)
    rows, sorted_keys = packed.T
    keys[rows[0]] = rows[0]
    keys[rows[1:]] = np.where(sorted_keys[1:] == sorted_keys[:-1], rows[:-1], rows[1:])


@inlined
def _are_copies(one: int, other: int, surprises: Any, parities: Any, threshold: float) -> bool:
    n_odd = 0
    for word in range(parities.shape[1]):
        bits = parities[one, word] ^ parities[other, word]
        while bits:
            bits, n_odd = bits & bits - np.uint64(1), n_odd + 1
    if 2 * n_odd >= BITS:
        return False
    flips = -BITS / 2 * math.log(1 - 2 * n_odd / BITS)
    apart = max(flips, abs(surprises[one] - surprises[other]))
    shared = (surprises[one] + surprises[other] - apart) / 2
    return bool(shared > threshold and apart <= min(shared, 2 * threshold))


@standalone
def _join(originals: Any, surprises: Any, parities: Any, links: Any, threshold: float) -> None:
    for row in range(len(originals)):
        for band in range(links.shape[1]):
            at = row
            for _ in range(_CANDIDATES):
                if originals[row] != row or links[at, band] == at:
                    break
                at = links[at, band]
                if _are_copies(row, originals[at], surprises, parities, threshold):
                    originals[row] = originals[at]
