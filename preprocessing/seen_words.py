"""The words that training met and left out, as a Bloom filter of one hash. It spells none."""

import base64
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from noisyor.inference.numba_engine.compiler import standalone
from noisyor.network.arrays import Bools, Ints

_BITS = 2**20  # Of unseen words, one in six passes for seen when the filter is at its fullest.
_MOST_WORDS = 200_000
_ALL = 2**32 - 1
_CRC_TABLE = np.array([zlib.crc32(bytes([byte]), _ALL) ^ _ALL for byte in range(256)])


def places_of(words: Iterable[str]) -> Ints:
    """Each one's bit, by its CRC-32."""
    texts = words if isinstance(words, pa.Array) else pa.array(list(words), pa.string())
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset).copy()
    return np.asarray(_crcs(np.frombuffer(data or b"", np.uint8).copy(), ends, _CRC_TABLE) % _BITS)


@standalone
def _crcs(content: Any, ends: Any, table: Any) -> Any:
    """As `zlib.crc32` of each text, which would hold the interpreter for a million calls."""
    found = np.empty(len(ends) - 1, np.int64)
    for row in range(len(found)):
        state = _ALL
        for at in range(ends[row], ends[row + 1]):
            state = table[(state ^ content[at]) & 255] ^ state >> 8
        found[row] = state ^ _ALL
    return found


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
    bits[places_of(words)] = True
    return bits


def filter_of(counts: pa.Table, earlier: str = "") -> str:
    """Of the commonest words."""
    if len(counts) > _MOST_WORDS:
        counts = counts.sort_by([("documents", "descending"), ("word", "descending")])
    return packed(bits_of(counts["word"][:_MOST_WORDS].combine_chunks(), earlier))


def were_seen(bits: Bools, words: Iterable[str]) -> Bools:
    return np.asarray(bits[places_of(words)])
