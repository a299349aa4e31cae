"""Which rows each round reads. The corpus is shuffled, so any run of it is a fair sample."""

import math
from typing import NamedTuple

import numpy as np

from noisyor.preprocessing.validation import count_validation_rows
from noisyor.training.ownership import OwnedShards
from noisyor.training.search.settings import Freedom, SearchSettings

_FEWEST_FIRST_ROWS = 6000
_WIDE_FIRST_ROWS = (12_000, 48_000)
_ROWS_FOR_A_MEAN_LENGTH = 1024
# A split or a birth may take rounds to pay. Where they are cheap, the search waits for that.
_FEW_WORDS, _PATIENCE = 500_000, 5
# In tolerances. Each round gains about half of what the one before did, unless topics are added.
_STALL = 2.0
_STALL_WHILE_GROWING = 1.0
_MANY_WORDS = 5_000_000  # From here, a round on all rows must gain twice as much to be repeated.


class Schedule(NamedTuple):
    n_held: int
    cuts: tuple[int, ...]  # The other rows, in a power of two of equal stretches.
    patience: int = 1  # How many rounds must gain nothing.
    stall: float = _STALL
    last_stall: float = _STALL  # For the rounds that read all the rows.

    @classmethod
    def of(cls, shards: OwnedShards, settings: SearchSettings, freedom: Freedom) -> "Schedule":
        n_held = count_validation_rows(shards.shard_rows[0])
        n_read, n_stretches = shards.n_rows - n_held, 1
        first = shards.corpus.read(0, np.arange(min(_ROWS_FOR_A_MEAN_LENGTH, shards.shard_rows[0])))
        # A row costs something even with no words.
        length = 1 + (len(first.words) + len(first.gaps.words)) / len(first)
        if settings.sample_words is not None:
            n_read = min(n_read, math.ceil(settings.sample_words / length))
        # A corpus that chooses its number of topics starts with many, each of which needs rows.
        fewest = np.clip(n_read // 4, *_WIDE_FIRST_ROWS) if freedom.widths else _FEWEST_FIRST_ROWS
        while freedom.topics and n_held and n_read >= 2 * n_stretches * fewest:
            n_stretches *= 2
        cuts = (n_held + n_read * index // n_stretches for index in range(n_stretches + 1))
        patience = _PATIENCE if n_read * length < _FEW_WORDS else 1
        stall = _STALL_WHILE_GROWING if freedom.widths else _STALL
        is_dear = n_read * length > _MANY_WORDS and not freedom.widths
        return cls(n_held, tuple(cuts), patience, stall, stall * (2 if is_dear else 1))

    @property
    def ends(self) -> tuple[int, ...]:
        """Of each level's first window. A level reads twice the rows of the one before."""
        return tuple(self.cuts[2**level] for level in range((len(self.cuts) - 1).bit_length()))

    def window(self, end: int, n_rounds: int) -> range:
        """Rounds take turns: the rows that chose an edge would only confirm it."""
        width = self.cuts.index(end)
        first = n_rounds * width % (len(self.cuts) - 1)
        return range(self.cuts[first], self.cuts[first + width])
