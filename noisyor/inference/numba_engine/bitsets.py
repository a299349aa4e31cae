"""Sets of nodes as bits. Taking the lowest first visits children before their parents."""

from typing import Any

import numpy as np

from noisyor.inference.numba_engine.compiler import inlined, leading_zeros, trailing_zeros
from noisyor.network.arrays import Ints


@inlined
def add(bits: Ints, node: int) -> None:
    bits[node >> 6] |= 1 << (node & 63)


@inlined
def pop_lowest(bits: Ints, block: int) -> Any:
    pending = bits[block]
    bits[block] = pending & (pending - 1)
    return np.uint32(block * 64 + trailing_zeros(pending))


@inlined
def pop_highest(bits: Ints, block: int) -> Any:
    offset = 63 - leading_zeros(bits[block])
    bits[block] ^= 1 << offset
    return np.uint32(block * 64 + offset)
