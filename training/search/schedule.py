"""Which rows each round reads. The corpus is shuffled, so any run of it is a fair sample."""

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
    cuts: tuple[int, ...]  # The other rows, in a power of two of equal stretches.

    @classmethod
    def of(cls, shards: OwnedShards, settings: SearchSettings, doubles: bool) -> "Schedule":
        n_held = count_validation_rows(shards.shard_rows[0])
        n_read, n_stretches = shards.n_rows - n_held, 1
        if settings.sample_words is not None:
            count = min(_ROWS_FOR_A_MEAN_LENGTH, shards.shard_rows[0])
            first = shards.corpus.read(0, np.arange(count))
            # A row costs something even with no words.
            length = 1 + (len(first.words) + len(first.gaps.words)) / count
            n_read = min(n_read, math.ceil(settings.sample_words / length))
        while doubles and n_held and n_read >= 2 * n_stretches * _FEWEST_FIRST_ROWS:
            n_stretches *= 2
        cuts = (n_held + n_read * index // n_stretches for index in range(n_stretches + 1))
        return cls(n_held, tuple(cuts))

    @property
    def ends(self) -> tuple[int, ...]:
        """Of each level's first window. A level reads twice the rows of the one before."""
        return tuple(self.cuts[2**level] for level in range((len(self.cuts) - 1).bit_length()))

    def window(self, end: int, n_rounds: int) -> range:
        """Rounds take turns: the rows that chose an edge would only confirm it."""
        width = self.cuts.index(end)
        first = n_rounds * width % (len(self.cuts) - 1)
        return range(self.cuts[first], self.cuts[first + width])
