"""A seeded shuffle that any piece can evaluate for its own rows, without a table of all rows."""

from typing import Any

import numpy as np

from noisyor.inference import noise
from noisyor.inference.numba_engine.compiler import inlined, standalone
from noisyor.network.arrays import Ints
from noisyor.seeding import Stream, generator

_ROUNDS = 6
_scramble = inlined(noise.scramble)


def shuffled_positions(rows: Ints, n_rows: int, seed: int) -> Ints:
    """Where each of `rows` lands in a permutation of `range(n_rows)`.

    A Feistel network permutes the next power of four, and is applied again to whatever lands
    out of range.
    """
    half = max(2, ((n_rows - 1).bit_length() + 1) // 2)
    keys = generator(seed, Stream.SPLIT).integers(2**32, size=_ROUNDS, dtype=np.uint32)
    positions = rows.astype(np.int64)
    _permute(positions, n_rows, half, keys)
    return positions


@standalone
def _permute(positions: Any, n_rows: int, half: int, keys: Any) -> None:
    mask, pending = (1 << half) - 1, np.arange(len(positions))
    while len(pending):
        count = 0
        for at in pending:
            left, right = positions[at] >> half, positions[at] & mask
            for key in keys:
                left, right = right, left ^ (np.int64(_scramble(np.uint32(right ^ key))) & mask)
            positions[at], pending[count] = left << half | right, at
            count += positions[at] >= n_rows
        pending = pending[:count]
