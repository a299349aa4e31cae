"""Partitioning for enumerating solutions (PES), over any solver of the second-best problem."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from noisyor.mbest.model import GraphicalModel
from noisyor.mbest.polytope import Optimum, Polytope
from noisyor.mbest.search import TOLERANCE, Abandoned, Leaders, Task
from noisyor.mbest.trees import SpanningTrees
from noisyor.mbest.triplets import SQUARE, missing_regions
from noisyor.network.arrays import Bools, Ints

_MOST_CUTS = 20  # In a row, before branching.
_VIOLATION = 1e-3


class Subspace(NamedTuple):
    allowed: Bools  # (states,)
    best: Ints | None = None  # If that is known, what is wanted is the second best.


# Takes a subspace whose best is known, and a bound on the rest of it.
SecondBest = Callable[["Partition", Subspace, float], list[Task]]


class Partition:
    """The tasks that find a model's assignments above the leaders' floor."""

    def __init__(
        self,
        model: GraphicalModel,
        second_best: SecondBest,
        leaders: Leaders,
        expand: Callable[[Ints], Ints],
    ) -> None:
        self.model, self.polytope = model, Polytope(model, leaders.deadline)
        self.trees = SpanningTrees(self.polytope.regions)
        self.n_branchings = 0
        self._second_best, self._leaders, self._expand = second_best, leaders, expand

    def task(self, subspace: Subspace, bound: float) -> Task:
        if subspace.best is None:
            return Task(bound, lambda: self.settle(subspace, self.relax(subspace)))
        return Task(bound, partial(self._second_best, self, subspace, bound))

    def offer(self, assignment: Ints) -> None:
        self._leaders.offer(self._expand(assignment))

    def relax(self, subspace: Subspace) -> Optimum | None:
        return self.polytope.maximise(subspace.allowed, self._leaders.floor + TOLERANCE)

    def settle(self, subspace: Subspace, optimum: Optimum | None) -> list[Task]:
        """Go on from a subspace's LP optimum."""
        if optimum is None:
            return []
        found = optimum.rounded
        self.offer(found)  # A rounded one may raise the floor, and proves nothing.
        if optimum.bound <= self._leaders.floor + TOLERANCE:
            return []
        if not optimum.is_integral:
            # Longer cycles slow every later LP by more than the branching that they save.
            parts = [subspace] if self.tighten(optimum, SQUARE) else self._branch(subspace, optimum)
            return [self.task(part, optimum.bound) for part in parts]
        if subspace.best is None:
            return [self.task(subspace._replace(best=found), optimum.bound)]
        if np.array_equal(found, subspace.best):  # Only a failure of the LP's arithmetic does this.
            raise Abandoned
        variable = int(np.argmax(found != subspace.best))
        holding, rest = self.split(subspace, variable, found[variable])
        return [self.task(part, optimum.bound) for part in (holding._replace(best=found), rest)]

    def split(self, subspace: Subspace, variable: int, state: int) -> tuple[Subspace, Subspace]:
        """Where the variable has this state, and where it has another."""
        states, best = self.model.states_of(variable), subspace.best
        holding, rest = subspace.allowed.copy(), subspace.allowed.copy()
        holding[states] = False
        holding[states.start + state], rest[states.start + state] = True, False
        if best is not None and best[variable] == state:
            return Subspace(holding, best), Subspace(rest)
        return Subspace(holding), Subspace(rest, best)

    def tighten(self, optimum: Optimum, longest_cycle: int) -> bool:
        """Add regions that rule a fractional point out, if any can be found."""
        scopes = missing_regions(self.polytope.regions, optimum, longest_cycle)
        self.polytope.add_regions(scopes)
        return bool(scopes)

    def _branch(self, subspace: Subspace, optimum: Optimum) -> tuple[Subspace, Subspace]:
        self.n_branchings += 1
        beliefs = optimum.point[: len(subspace.allowed)]
        is_split = np.bincount(self.model.owners, beliefs > 0)[self.model.owners] > 1
        state = np.where(is_split, beliefs * (1 - beliefs) + beliefs * 1e-6, -1).argmax()
        variable = self.model.owners[state]
        return self.split(subspace, variable, state - self.model.starts[variable])


def stripes(partition: Partition, subspace: Subspace, bound: float) -> list[Task]:
    """One LP, from which spanning-tree inequalities cut the best assignment away."""
    best = subspace.best
    assert best is not None
    polytope = partition.polytope
    polytope.add_cut(partition.trees.most_violated(np.zeros(polytope.program.n_columns), best))
    optimum = partition.relax(subspace)
    for _ in range(_MOST_CUTS):
        if optimum is None or optimum.is_integral:
            break
        cut = partition.trees.most_violated(optimum.point, best)
        if optimum.point[cut].sum() > 1 - _VIOLATION:
            break
        polytope.add_cut(cut)
        optimum = partition.relax(subspace)
    return partition.settle(subspace, optimum)


def nilsson(partition: Partition, subspace: Subspace, bound: float) -> list[Task]:
    """One MAP for each variable: it differs from the best, and those before it agree."""
    assert subspace.best is not None
    choices = np.bincount(partition.model.owners, subspace.allowed)
    for variable in np.flatnonzero(choices > 1)[:1].tolist():
        agreeing, differing = partition.split(subspace, variable, subspace.best[variable])
        return [partition.task(differing, bound), partition.task(agreeing, bound)]
    return []
