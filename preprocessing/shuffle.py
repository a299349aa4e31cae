"""A seeded shuffle that any piece can evaluate for its own rows, without a table of all rows."""

import numpy as np

from noisyor.inference.noise import scramble
from noisyor.network.arrays import Ints
from noisyor.seeding import Stream, generator

_ROUNDS = 6


def shuffled_positions(rows: Ints, n_rows: int, seed: int) -> Ints:
    """Where each of `rows` lands in a permutation of `range(n_rows)`.

    A Feistel network permutes the next power of four, and is applied again to whatever lands
    out of range.
    """
    half = max(2, ((n_rows - 1).bit_length() + 1) // 2)
    mask = np.uint32(2**half - 1)
    keys = generator(seed, Stream.SPLIT).integers(2**32, size=_ROUNDS, dtype=np.uint32)
    positions, pending = rows.astype(np.int64), np.arange(len(rows))
    while pending.size:
        left = (positions[pending] >> half).astype(np.uint32)
        right = positions[pending].astype(np.uint32) & mask
        for key in keys:
            left, right = right, left ^ (scramble(right ^ key) & mask)
        positions[pending] = left.astype(np.int64) << half | right
        pending = pending[positions[pending] >= n_rows]
    return positions
