"""Which rows each round reads. The corpus is shuffled, so its first rows are a fair sample."""

import math
from typing import NamedTuple

import numpy as np

from noisyor.preprocessing.validation import count_validation_rows
from noisyor.training.ownership import OwnedShards
from noisyor.training.search.settings import Freedom, SearchSettings
from noisyor.training.search.state import SearchState

_FEWEST_FIRST_ROWS = 6000
_MOST_FIRST_ROUNDS = 4  # In which the start's topics take shape, before the rows begin to double.
_FEWEST_LAST_ROUNDS = 2
# Proposals are random, so where rounds are cheap the search waits through several that gain little.
_PATIENT_WORDS, _MOST_PATIENCE = 500_000, 5


class Schedule(NamedTuple):
    n_held: int  # The validation rows come first.
    ends: tuple[int, ...]  # Of the windows, each twice as wide as the one before.
    patience: int

    @classmethod
    def of(cls, shards: OwnedShards, settings: SearchSettings, freedom: Freedom) -> "Schedule":
        n_held = count_validation_rows(shards.shard_rows[0])
        n_read, first = shards.n_rows - n_held, shards.corpus.read(0)
        # A row costs something even with no words.
        length = 1 + (len(first.words) + len(first.gaps.words)) / len(first)
        if settings.sample_words is not None:
            n_read = min(n_read, math.ceil(settings.sample_words / length))
        n_halvings = max(1, (n_read // _FEWEST_FIRST_ROWS).bit_length() * freedom.topics)
        ends = tuple(n_held + (n_read >> times) for times in reversed(range(n_halvings)))
        return cls(n_held, ends, int(np.clip(_PATIENT_WORDS // (n_read * length), 1, _MOST_PATIENCE)))

    def plan(self, state: SearchState, limits: SearchSettings) -> tuple[int, bool]:
        """Where the next round's rows end, and whether the topics have settled."""
        n_left, last = limits.rounds - state.n_rounds - 1, self.ends[-1]
        level = int(np.searchsorted(self.ends, state.n_rows, "right")) - 1
        level = 0 if state.n_rounds < _MOST_FIRST_ROUNDS else level + 1
        level = max(level, len(self.ends) - 1 - max(0, n_left - _FEWEST_LAST_ROUNDS))
        scores = state.scores[len(state.scores) - state.ends.count(last) :]
        has_stalled = len(scores) > self.patience and (
            scores[-1] - scores[-1 - self.patience] <= limits.tolerance * abs(scores[-1])
        )
        return self.ends[min(level, len(self.ends) - 1)], has_stalled or n_left <= 0
