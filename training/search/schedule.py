"""Which rows each round reads. The corpus is shuffled, so its first rows are a fair sample."""

import math
from typing import NamedTuple

import numpy as np

from noisyor.network.documents import Documents
from noisyor.preprocessing.validation import count_validation_rows
from noisyor.training.ownership import Sharded
from noisyor.training.search.settings import Freedom, SearchSettings
from noisyor.training.search.state import SearchState

_FIRST_WORDS = 300_000  # The first window has from so many to twice as many.
_FIRST_ROUNDS = 3  # In which the start's topics take shape, before the window begins to double.
_FEWEST_LAST_ROUNDS = 2
_STALL = 4  # In tolerances. Each round gains a little over half of what the one before did.
_LAST_ROUND = 0.6  # Of the work of another.


class Schedule(NamedTuple):
    n_held: int  # The validation rows come first.
    ends: tuple[int, ...]  # Of the windows, each twice as wide as the one before.
    patience: int  # Proposals are random, so where rounds are cheap, several must gain little.

    @classmethod
    def of(
        cls, first_shard: Documents, corpus: Sharded, limits: SearchSettings, freedom: Freedom
    ) -> "Schedule":
        n_held = count_validation_rows(len(first_shard), corpus.n_validation)
        # A row costs something even with no words.
        length = 1 + (len(first_shard.words) + len(first_shard.gaps.words)) / len(first_shard)
        n_read = sum(corpus.shard_rows) - n_held
        if limits.sample_words is not None:
            n_read = min(n_read, math.ceil(limits.sample_words / length))
        n_windows = max(1, int(n_read * length // _FIRST_WORDS).bit_length() * freedom.topics)
        ends = tuple(n_held + max(1, n_read >> times) for times in reversed(range(n_windows)))
        patience = min(math.ceil(_FIRST_WORDS / (n_read * length)), max(1, limits.rounds // 6))
        return cls(n_held, ends, patience)

    def plan(self, state: SearchState, limits: SearchSettings) -> tuple[int, bool]:
        """Where the next round's rows end, and whether the topics have settled."""
        n_left, top = limits.rounds - state.n_rounds - 1, len(self.ends) - 1
        level = int(np.searchsorted(self.ends, state.n_rows, "right"))
        level = max(level * (state.n_rounds >= _FIRST_ROUNDS), top + _FEWEST_LAST_ROUNDS - n_left)
        scores = state.scores[max(0, len(state.scores) - state.ends.count(self.ends[-1])) :]
        has_stalled = False
        if len(scores) > self.patience:
            # A round of very many rows is dear, so each of them must gain more.
            least = limits.tolerance * max(_STALL * abs(scores[-1]), self.ends[-1] ** 1.5)
            has_stalled = scores[-1] - scores[-1 - self.patience] <= least
        is_late = n_left <= (limits.rounds > 2)
        return self.ends[min(level, top)], has_stalled or state.is_settled or is_late

    def has_repairs(self, state: SearchState, end: int) -> bool:
        """They gain less than births, so of the rounds that read every row, each third has them."""
        n_before = max(0, state.ends.count(end) - 1)
        return end < self.ends[-1] or end == self.ends[0] or n_before % 3 == 2

    def progress(self, state: SearchState, limits: SearchSettings) -> float:
        """A round costs about what its rows do. How many rounds will read them all is a guess."""
        if state.is_final:
            return 1.0
        (end, settles), top = self.plan(state, limits), self.ends[-1]
        done = sum(state.ends) - sum(set(state.ends))
        ahead = _LAST_ROUND * top + (not state.is_settled) * top
        if not settles:
            ahead += sum(each for each in self.ends if each >= end)
            ahead += top * (self.patience - 1)
        return done / (done + ahead)
