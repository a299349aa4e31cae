"""The words that training met and left out, as a Bloom filter of one hash. It spells none."""

import base64
import zlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from noisyor.network.arrays import Bools, Ints

_BITS = 2**20  # Of unseen words, one in six passes for seen when the filter is at its fullest.
_MOST_WORDS = 200_000


def _places(words: Iterable[str]) -> Ints:
    return np.fromiter((zlib.crc32(word.encode()) % _BITS for word in words), np.int64)


def unpacked(seen: str) -> Bools:
    """Raises ValueError if it is no filter."""
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(seen), _BITS // 8 + 1)
    except zlib.error as error:
        raise ValueError("its filter of words cannot be read") from error
    if len(content) != _BITS // 8:
        raise ValueError("its filter of words has the wrong size")
    return np.unpackbits(np.frombuffer(content, np.uint8)).astype(bool)


def packed(bits: Bools) -> str:
    """As text for a manifest."""
    return base64.b64encode(zlib.compress(np.packbits(bits).tobytes())).decode()


def bits_of(words: Iterable[str], earlier: str = "") -> Bools:
    bits = unpacked(earlier) if earlier else np.zeros(_BITS, bool)
    bits[_places(words)] = True
    return bits


def filter_of(counts: pa.Table, earlier: str = "") -> str:
    """Of the commonest words."""
    if len(counts) > _MOST_WORDS:
        counts = counts.sort_by([("documents", "descending"), ("word", "descending")])
    return packed(bits_of(counts["word"][:_MOST_WORDS].to_pylist(), earlier))


def were_seen(bits: Bools, words: Iterable[str]) -> Bools:
    return np.asarray(bits[_places(words)])
