"""Which rows each round reads. The corpus is shuffled, so its first rows are a fair sample."""

import math
from typing import NamedTuple

import numpy as np

from noisyor.training.ownership import OwnedShards
from noisyor.training.search.settings import SearchSettings

_VALIDATION_SHARE = 0.05
_VALIDATION_ROWS = range(50, 2049)  # Fewer say too little, and more cost too much.
_FEWEST_FIRST_ROWS = 6000
_ROWS_FOR_A_MEAN_LENGTH = 1024


def count_validation_rows(first_shard_rows: int) -> int:
    """They open the first shard. A tiny corpus has none, and is judged on its training rows."""
    n_held = min(int(_VALIDATION_SHARE * first_shard_rows), _VALIDATION_ROWS[-1])
    return n_held * (n_held in _VALIDATION_ROWS)


class Schedule(NamedTuple):
    n_held: int
    ends: tuple[int, ...]  # Of the rows that are read, doubling up to the last.

    @classmethod
    def of(cls, shards: OwnedShards, settings: SearchSettings, doubles: bool) -> "Schedule":
        n_held = count_validation_rows(shards.shard_rows[0])
        sizes = [shards.n_rows - n_held]
        if settings.sample_words is not None:
            count = min(_ROWS_FOR_A_MEAN_LENGTH, shards.shard_rows[0])
            first = shards.corpus.read(0, np.arange(count))
            # A row costs something even with no words.
            length = 1 + (len(first.words) + len(first.gaps.words)) / count
            sizes = [min(sizes[0], math.ceil(settings.sample_words / length))]
        while doubles and n_held and sizes[-1] >= 2 * _FEWEST_FIRST_ROWS:
            sizes.append(sizes[-1] // 2)
        return cls(n_held, tuple(n_held + size for size in reversed(sizes)))
