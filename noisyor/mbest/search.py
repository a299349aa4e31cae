"""Best-first search over bounded tasks, and the merge that makes pruning exact.

A solver may drop any assignment that has a strictly better neighbour, one variable away. The
leaders take those back: whenever an assignment joins the best M, its neighbours are tried too.
Every dropped assignment lies below one that was kept, by such steps, so none that matters is lost.
"""

import heapq
import time
from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from numbers import Integral, Real
from typing import NamedTuple, Protocol

import numpy as np

from noisyor.errors import require
from noisyor.network.arrays import Floats, Ints

MAX_M = 10_000
DEFAULT_SECONDS = 60.0
TOLERANCE = 1e-6  # Scores this close are tied, as far as a certificate goes.
MARGIN = 1e-9  # What "strictly better" takes, so that rounding never breaks a tie.


class Landscape(Protocol):
    def score(self, assignment: Ints) -> float: ...

    def gains(self, assignment: Ints) -> Floats:
        """What each move of one variable adds to the score."""

    def moved(self, assignment: Ints, move: int) -> Ints: ...


class Solution(NamedTuple):
    log_score: float
    assignment: Ints
    certified: bool  # No assignment that is missing from the list scores more.
    gap: float  # How much more a missing one might score.


class Ranking(NamedTuple):
    solutions: list[Solution]
    bound: float  # No assignment that is missing from the list scores more.

    @property
    def is_exhausted(self) -> bool:
        return bool(self.bound == -np.inf)

    @property
    def is_impossible(self) -> bool:
        return self.is_exhausted and not self.solutions


class Task(NamedTuple):
    """Part of the search. Running it offers what it finds, and returns what is left to do."""

    bound: float
    run: Callable[[], Sequence["Task"]]


class Abandoned(Exception):
    """A task cannot be finished, so its bound stands."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        check_seconds(seconds)
        self._end = time.monotonic() + seconds

    def remaining(self) -> float:
        return self._end - time.monotonic()

    def check(self) -> None:
        if self.remaining() <= 0:
            raise Abandoned


def check_seconds(seconds: float) -> None:
    require(
        isinstance(seconds, Real) and seconds > 0,
        f"The time limit must be a positive number of seconds, not {seconds!r}.",
    )


def check_count(m: int) -> None:
    require(
        isinstance(m, Integral) and 1 <= m <= MAX_M,
        f"m must be a whole number from 1 to {MAX_M:,}, not {m!r}.",
    )


class Leaders:
    """The best M assignments that are known, none of which has a neighbour that should be here."""

    def __init__(self, landscape: Landscape, m: int, deadline: Deadline) -> None:
        check_count(m)
        self.deadline = deadline
        self.entries: list[tuple[float, Ints]] = []  # Best first.
        self.untried = -np.inf  # The best neighbour that there was no time for.
        self._landscape, self._m = landscape, m
        self._keys: set[bytes] = set()

    @property
    def floor(self) -> float:
        """What an assignment must beat to matter."""
        return self.entries[-1][0] if len(self.entries) == self._m else -np.inf

    def offer(self, assignment: Ints) -> None:
        order = count()
        frontier: list[tuple[float, int, Ints, Iterator[tuple[float, Ints]]]]
        frontier = [(-np.inf, next(order), assignment, iter(()))]
        while frontier and -frontier[0][0] > self.floor + MARGIN:
            is_late = len(self.entries) == self._m and self.deadline.remaining() <= 0
            if is_late and frontier[0][2] is not assignment:
                self.untried = max(self.untried, -frontier[0][0])
                return
            _, _, candidate, siblings = heapq.heappop(frontier)
            score = self._admit(candidate)
            sources = [siblings] if score is None else [siblings, self._around(candidate, score)]
            for source in sources:
                if following := next(source, None):
                    heapq.heappush(frontier, (-following[0], next(order), following[1], source))

    def _admit(self, assignment: Ints) -> float | None:
        assignment = assignment.astype(np.int32)
        if assignment.tobytes() in self._keys:
            return None
        score = self._landscape.score(assignment)
        if score <= self.floor + MARGIN:
            return None
        insort(self.entries, (score, assignment), key=lambda entry: -entry[0])
        self._keys.add(assignment.tobytes())
        if len(self.entries) > self._m:
            self._keys.remove(self.entries.pop()[1].tobytes())
        return score

    def _around(self, assignment: Ints, score: float) -> Iterator[tuple[float, Ints]]:
        """Neighbours, best first. Few are ever asked for, so only a few are held at a time."""
        first, stop = 0, 32
        while True:
            moves, gains = self._moves(assignment, self.floor - score, slice(first, stop))
            for move, gain in zip(moves, gains, strict=True):
                yield score + gain, self._landscape.moved(assignment, move)
            if first + len(moves) < stop:
                return
            first, stop = stop, 4 * stop

    def _moves(self, assignment: Ints, least: float, ranks: slice) -> tuple[list[int], list[float]]:
        gains = self._landscape.gains(assignment)
        moves = np.flatnonzero(gains > least)
        moves = moves[np.argsort(-gains[moves], kind="stable")[ranks]]
        return moves.tolist(), gains[moves].tolist()


def search(root: Task, leaders: Leaders) -> Ranking:
    """Run tasks, highest bound first, until none can beat the floor or the time is up."""
    order = count()
    queue = [(-root.bound, next(order), root)]
    abandoned = -np.inf
    diving = True  # Depth first until something is found, so that a time limit has an answer.
    while queue:
        if diving and leaders.entries:
            diving = False
            heapq.heapify(queue)
        task = (queue.pop() if diving else heapq.heappop(queue))[2]
        if task.bound <= leaders.floor + TOLERANCE:
            continue
        try:
            if task is not root:
                leaders.deadline.check()
            children = task.run()
        except Abandoned:
            abandoned = max(abandoned, task.bound)
            continue
        for child in reversed(children):
            bound = min(child.bound, task.bound)
            entry = (-bound, -next(order), Task(bound, child.run))
            queue.append(entry) if diving else heapq.heappush(queue, entry)
    return ranked(leaders.entries, max(abandoned, leaders.untried, leaders.floor))


def ranked(entries: Sequence[tuple[float, Ints]], bound: float) -> Ranking:
    gaps = [float(bound - score) if bound > score + TOLERANCE else 0.0 for score, _ in entries]
    solutions = [Solution(*entry, gap == 0, gap) for entry, gap in zip(entries, gaps, strict=True)]
    return Ranking(solutions, bound)
