"""Forty bytes for each text, and some more for a short one, from which its copies are found."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from noisyor.inference.numba_engine.compiler import standalone
from noisyor.network.arrays import Floats, Ints
from noisyor.preprocessing.copies.bigrams import Bigrams, NgramModel
from noisyor.preprocessing.copies.short import Cores
from noisyor.preprocessing.copies.words import Words, mix

BITS = 128
_BANDS, _HASHES_IN_A_BAND = 4, 2
_SLOTS = 2**12  # For counting a bigram's occurrences in one text.


class Sketches(NamedTuple):
    """Each bigram weighs as much as it surprises, so a template or a usual prefix hardly counts."""

    surprises: Floats  # (rows,), in nats
    # (rows, BITS / 64). A bigram flips a bit for each nat, so those that two texts share cancel:
    # the odd sketch of Mitzenmacher, Pagh and Pham.
    parities: Ints
    keys: Ints  # (rows, 1 + bands): a hash of the whole, and then bands of a weighted MinHash
    cores: Cores

    @classmethod
    def empty(cls, n_rows: int) -> "Sketches":
        return cls(
            np.zeros(n_rows, np.float32),
            np.zeros((n_rows, BITS // 64), np.uint64),
            np.zeros((n_rows, 1 + _BANDS), np.uint32),
            Cores.empty(),
        )

    @classmethod
    def of(cls, texts: pa.Array, model: NgramModel) -> "Sketches":
        return cls.of_words(Words.of(texts), model)

    @classmethod
    def of_words(cls, words: Words, model: NgramModel) -> "Sketches":
        found, bigrams = cls.empty(len(words.lengths)), Bigrams.of(words)
        nats = model.surprises(bigrams)
        _fill(found.surprises, found.parities, found.keys, *bigrams, nats)
        return found._replace(cores=Cores.of(words, bigrams, nats, model))


@standalone
def _fill(surprises: Any, parities: Any, keys: Any, starts: Any, hashes: Any, nats: Any) -> None:
    met, times = np.zeros(_SLOTS, np.uint64), np.zeros(_SLOTS, np.int64)
    least = np.zeros(_BANDS * _HASHES_IN_A_BAND)
    winners = np.zeros(len(least), np.uint64)
    for row in range(len(surprises)):
        whole, total = np.uint64(0), 0.0
        for at in range(starts[row], starts[row + 1]):
            bigram, weight = hashes[at, 2], nats[at]
            # A second occurrence is another feature, or it would cancel the first.
            slot, stamp = bigram % np.uint64(_SLOTS), bigram + np.uint64(row)
            times[slot], met[slot] = times[slot] + 1 if met[slot] == stamp else 0, stamp
            feature = mix(bigram, times[slot])
            whole, total = mix(whole, bigram), total + weight
            for flip in range(int(weight + feature / 2.0**64)):
                bit = mix(feature, len(least) + flip) % np.uint64(BITS)
                parities[row, bit // np.uint64(64)] ^= np.uint64(1) << bit % np.uint64(64)
            for index in range(len(least)):
                rank = mix(feature, index) / weight
                if at == starts[row] or rank < least[index]:
                    least[index], winners[index] = rank, feature
        surprises[row], keys[row, 0] = total, whole
        for index in range(len(least) if total else 0):
            band = 1 + index // _HASHES_IN_A_BAND
            keys[row, band] = mix(keys[row, band], winners[index])
