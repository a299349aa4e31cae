"""Which rows of a new input an earlier model learned from, so that none of them tests it.

A run's shards keep a filter of the texts that were not held out. The model has none, since it is
passed on to others.
"""

import math
from typing import NamedTuple

from noisyor.network.arrays import Bools

TAUGHT_FIELD = "taught_texts"  # Of the shards' manifest.
_LEAST_Z = 3.0


class Taught(NamedTuple):
    rows: Bools  # With a few that the filter mistakes for taught ones.
    mistaken: float  # The share of the new rows that it so mistakes.

    @property
    def is_beyond_chance(self) -> bool:
        expected = len(self.rows) * self.mistaken
        return bool(self.rows.sum() > expected + _LEAST_Z * math.sqrt(expected) + 1)

    def count_new(self) -> int:
        return min(len(self.rows), round(int((~self.rows).sum()) / (1 - self.mistaken)))
