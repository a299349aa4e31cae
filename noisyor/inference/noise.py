"""Logistic noise as a pure function of (key, row, node), so that every engine draws the same.

The functions take NumPy or JAX arrays of uint32, and compile under Numba. Numba widens to 64 bits,
hence the masks.
"""

from typing import Any

import numpy as np

from noisyor.network.arrays import Floats, Ints

_MASK = np.uint32(0xFFFFFFFF)
# Multipliers of Wellons's "lowbias32" integer hash.
_FIRST = np.uint32(0x7FEB352D)
_SECOND = np.uint32(0x846CA68B)
# With 23 bits and a half, a uniform draw is exact in float32 and is never 0 or 1.
UNIFORM_BITS = 23


def scramble(bits: Any) -> Any:
    """A bijection on 32 bits, in which each input bit affects every output bit."""
    bits = ((bits ^ (bits >> np.uint32(16))) * _FIRST) & _MASK
    bits = ((bits ^ (bits >> np.uint32(15))) * _SECOND) & _MASK
    return bits ^ (bits >> np.uint32(16))


def hash_ids(ids: Ints) -> Ints:
    """32 scrambled bits for each row's id or node's number."""
    low, high = ids.astype(np.uint32), (ids.astype(np.int64) >> 32).astype(np.uint32)
    return np.asarray(scramble(low ^ scramble(high + np.uint32(1))))


def logistic_noise(key: Any, row_hashes: Any, node_hashes: Any, xp: Any = np) -> Floats:
    """The difference of two Gumbel draws, for each pair that the hashes broadcast to."""
    bits = scramble(scramble(row_hashes ^ key) + node_hashes)
    uniform = ((bits >> np.uint32(32 - UNIFORM_BITS)) + 0.5) / 2**UNIFORM_BITS
    noise: Floats = xp.log(uniform / (1 - uniform))
    return noise
