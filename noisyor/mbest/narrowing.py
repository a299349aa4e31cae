"""Cutting a posterior down to cores whose tables are small enough for STRIPES.

Prune; bound what is left with the LP that needs no tables; branch on a topic; and go round again.
"""

from dataclasses import dataclass, replace

import numpy as np

from noisyor.mbest.bundles import relax
from noisyor.mbest.partition import stripes
from noisyor.mbest.posterior import LogPosterior
from noisyor.mbest.search import TOLERANCE, Leaders, Task
from noisyor.mbest.solve import Problem
from noisyor.network.arrays import Bools, Floats, Ints

SMALL_TABLES = 2000  # Entries in all.
_WORTH_PRUNING = 0.1  # Nats by which a bound must fall.


@dataclass(frozen=True, eq=False)
class Core:
    """The states that agree with `fixed`, except on the `free` topics, which `posterior` scores."""

    posterior: LogPosterior
    free: Ints
    fixed: Ints
    leaders: Leaders

    def start(self) -> list[Task]:
        self._offer(np.zeros(len(self.free), bool))
        return self._narrow(np.inf, None)

    def _task(self, bound: float, guide: Floats | None = None) -> Task:
        """`guide` is an LP optimum, over all topics, that still lies in this core."""
        return Task(bound, lambda: self._pruned(bound - self.leaders.floor)._narrow(bound, guide))

    def _narrow(self, bound: float, guide: Floats | None) -> list[Task]:
        if self.posterior.table_entries() <= SMALL_TABLES or not len(self.free):
            return [Problem(self.posterior.tabulated(), stripes, self.leaders, self._expand).task()]
        if guide is None or not guide[self.free].any():
            relaxed, guide = self._pruned(0.0)._relax()
            if relaxed < bound - _WORTH_PRUNING:
                return [self._task(relaxed, guide)]
            bound = min(bound, relaxed)
        return self._branch(bound, guide)

    def _relax(self) -> tuple[float, Floats]:
        """A bound on the best state, and a point near it."""
        bound = self.posterior.ceiling()
        point: Floats = np.zeros(0)
        if len(self.free):
            best_known = self.leaders.entries[0][1][self.free] > 0
            bound, point = relax(self.posterior, best_known, self.leaders)
        self._offer(point > 0.5)
        guide = self.fixed.astype(np.float64)
        guide[self.free] = point
        return bound, guide

    def _branch(self, bound: float, guide: Floats) -> list[Task]:
        """On a topic that is in doubt, or else one that is on: that leaves its rivals no words."""
        point = guide[self.free]
        degrees = np.bincount(self.posterior.parents, minlength=len(point)) + 1
        variable = ((point * (1 - point) + 0.01 * point + 1e-6) * degrees).argmax()
        chosen = np.arange(len(point)) == variable
        return [
            self._given(chosen, ~chosen)._task(bound, guide if point[variable] == 1 else None),
            self._given(np.zeros_like(chosen), ~chosen)._task(bound),
        ]

    def _pruned(self, slack: float) -> "Core":
        """Without what has a better neighbour, or is more than `slack` below this core's best."""
        core = self
        while True:
            on, off = core.posterior.forced()
            if not (on | off).any():
                off = core.posterior.least_losses() > slack + TOLERANCE
            if not (on | off).any():
                return core
            core = core._given(on, ~(on | off))

    def _given(self, on: Bools, free: Bools) -> "Core":
        posterior = self.posterior.given(on, free)
        return replace(self, posterior=posterior, free=self.free[free], fixed=self._expand(on))

    def _expand(self, assignment: Ints | Bools) -> Ints:
        state = self.fixed.copy()
        state[self.free] = assignment
        return state

    def _offer(self, assignment: Bools) -> None:
        self.leaders.offer(self._expand(assignment))
