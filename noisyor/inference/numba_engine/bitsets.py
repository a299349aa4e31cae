"""Sets of nodes as bits. Taking the lowest first visits children before their parents.

The bits are in *blocks* of 64. The array's end holds a summary, last entry first, with a bit for
each block that may have any. So a walk costs what the set holds, and one step for 4,096 nodes.
"""

from typing import Any

import numpy as np

from noisyor.inference.numba_engine.compiler import inlined, leading_zeros, trailing_zeros
from noisyor.network.arrays import Ints


@inlined
def size_for(n_nodes: int) -> int:
    return 65 * (n_nodes // 4096 + 1)


@inlined
def _summary(bits: Ints, group: Any) -> Any:
    return np.uint64(len(bits) - 1 - np.int64(group))


@inlined
def add_if(bits: Ints, node: Any, is_wanted: Any) -> None:
    """Without a branch that the processor would mispredict."""
    bits[np.uint32(node) >> np.uint32(6)] |= np.int64(is_wanted) << (node & 63)
    bits[_summary(bits, node >> 12)] |= np.int64(is_wanted) << (node >> 6 & 63)


@inlined
def add(bits: Ints, node: Any) -> None:
    add_if(bits, node, True)


@inlined
def lowest_block(bits: Ints, least: int) -> int:
    """The first that has a bit, or -1. Those below `least` must have none."""
    for group in range(least >> 6, len(bits) // 65):
        at = _summary(bits, group)
        while bits[at]:
            block = 64 * group + trailing_zeros(bits[at])
            if bits[np.uint64(block)]:
                return int(block)
            bits[at] &= bits[at] - 1
    return -1


@inlined
def highest_block(bits: Ints, most: int) -> int:
    """The last that has a bit, or -1. Those above `most` must have none."""
    for group in range(min(most >> 6, len(bits) // 65 - 1), -1, -1):
        at = _summary(bits, group)
        while bits[at]:
            offset = 63 - leading_zeros(bits[at])
            if bits[np.uint64(64 * group + offset)]:
                return int(64 * group + offset)
            bits[at] ^= 1 << offset
    return -1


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
