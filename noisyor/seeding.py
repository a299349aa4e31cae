"""Independent random streams from one seed."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """What a stream is for. Stored runs depend on these numbers."""

    SPLIT = 1
    GRAPH = 2
    SHARD_ORDER = 3
    ROW_ORDER = 4
    NOISE = 5
    SEARCH = 7
    REPLAY = 8
    PILOT = 9


def generator(seed: int, stream: Stream, *counters: int) -> np.random.Generator:
    """The generator for one purpose, and for one epoch or shard of it."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *counters)))
