"""Which texts are copies of an earlier one.

Two texts are copies if chance would hardly give what they share, and what they do not share is
little: less than what they share, and no more than chance could give to each. A text is compared
with the first of a group only, so no chain of small changes joins unrelated texts. Short
texts are matched by their very words first.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from noisyor.errors import require
from noisyor.inference.numba_engine.compiler import inlined, standalone
from noisyor.network.arrays import Bools, Ints
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.copies.bigrams import NgramModel, least_surprise
from noisyor.preprocessing.copies.short import Cores, first_with_the_same_core
from noisyor.preprocessing.copies.sketches import BITS, Sketches
from noisyor.preprocessing.copies.words import Words
from noisyor.preprocessing.text_parts import in_parts
from noisyor.progress import Progress

LONGEST_SAMPLED = 100_000  # Characters of one text.
SAMPLE_SEED = 0  # The groups do not depend on the run's seed.
_SAMPLE_BYTES = 4_000_000
_BYTES_AT_ONCE = 2**19
_MOST_CHOICES = 20
_CANDIDATES = 8  # Of the earlier texts with the same key, the latest so many are tried.


def sample_size(n_rows: int, n_bytes: int) -> int:
    return min(n_rows, _SAMPLE_BYTES * n_rows // max(n_bytes, 1) + 1)


def learn_model(sample: pa.Array, n_rows: int, pool: Pool = SERIAL) -> NgramModel:
    """A blank model groups the sample first, since to it every repeat is a copy."""
    task = partial(_sketch_sample, model=NgramModel.blank(n_rows))
    parts, sketches = zip(*pool.map(task, in_parts(sample, _BYTES_AT_ONCE)), strict=True)
    words, originals = Words.concatenate(parts), originals_of(sketches, len(sample), n_rows)
    has_words, is_listed = words.lengths > 0, np.zeros(len(sample), bool)
    is_listed[has_words] = _are_from_a_list(originals[has_words])
    return NgramModel.of(words, originals, is_listed, n_rows, pool)


def _sketch_sample(texts: pa.Array, model: NgramModel) -> tuple[Words, Sketches]:
    words = Words.of(texts)
    return words, Sketches.of_words(words, model)


def _are_from_a_list(originals: Ints) -> Bools:
    """Where a few texts fill the corpus, each is a choice, and no others could share its words.

    A text that is much rarer than the rest is not on that list.
    """
    _, groups, sizes = np.unique(originals, return_inverse=True, return_counts=True)
    if not 0 < len(sizes) <= _MOST_CHOICES or (usual := np.median(sizes)) < 2:
        return np.zeros(len(originals), bool)
    return np.asarray(2 * sizes[groups] >= usual)


def originals_of(
    parts: Iterable[Sketches], n_sketches: int, n_rows: int, pool: Pool = SERIAL
) -> Ints:
    """The first text of each one's group. Chance has `n_rows` tries at a match."""
    whole, cores, first = Sketches.empty(n_sketches), list[tuple[int, Cores]](), 0
    for part in parts:
        rows = slice(first, first + len(part.surprises))
        whole.surprises[rows], whole.parities[rows] = part.surprises, part.parities
        whole.keys[rows] = part.keys
        # A view would keep the whole of a task's result in Ray's store.
        cores.append((first, Cores._make(map(np.copy, part.cores))))
        first = rows.stop
    originals = first_with_the_same_core(cores, n_sketches)
    cores.clear()
    for band, links in enumerate(pool.map(_links, map(np.ascontiguousarray, whole.keys.T))):
        whole.keys[:, band] = links
    _join(originals, whole.surprises, whole.parities, whole.keys, least_surprise(n_rows))
    return originals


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


def _links(keys: Ints) -> Ints:
    """For each key, the latest earlier row that has it, or else its own row."""
    packed = np.empty((len(keys), 2), "<u4")
    packed[:, 0], packed[:, 1] = np.arange(len(keys), dtype=np.uint32), keys
    packed.view("<u8").sort(axis=0)
    rows, sorted_keys = packed.T
    links, repeats = np.arange(len(keys), dtype=np.uint32), sorted_keys[1:] == sorted_keys[:-1]
    links[rows[1:][repeats]] = rows[:-1][repeats]
    return links


@inlined
def _count_ones(bits: Any) -> Any:
    """Without a branch. LLVM makes one instruction of it where the processor has that."""
    bits -= bits >> np.uint64(1) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    bits = (bits & pairs) + (bits >> np.uint64(2) & pairs)
    bits = bits + (bits >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(bits * np.uint64(0x0101010101010101) >> np.uint64(56))


@inlined
def _are_copies(one: int, other: int, surprises: Any, parities: Any, threshold: float) -> bool:
    n_odd = 0
    for word in range(parities.shape[1]):
        n_odd += _count_ones(parities[one, word] ^ parities[other, word])
    if 2 * n_odd >= BITS:
        return False
    flips = -BITS / 2 * math.log(1 - 2 * n_odd / BITS)
    apart = max(flips, abs(surprises[one] - surprises[other]))
    shared = (surprises[one] + surprises[other] - apart) / 2
    return bool(shared > threshold and apart <= min(shared, 2 * threshold))


@standalone
def _join(originals: Any, surprises: Any, parities: Any, links: Any, threshold: float) -> None:
    for row in range(len(originals)):
        originals[row] = originals[originals[row]]
        for band in range(links.shape[1]):
            at = row
            for _ in range(_CANDIDATES):
                if originals[row] != row or links[at, band] == at:
                    break
                at = links[at, band]
                if _are_copies(row, originals[at], surprises, parities, threshold):
                    originals[row] = originals[at]
