"""The M best assignments of a graphical model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from noisyor.mbest.dead_ends import live_states
from noisyor.mbest.model import GraphicalModel, Scope
from noisyor.mbest.partition import Partition, SecondBest, Subspace, stripes
from noisyor.mbest.polytope import Polytope
from noisyor.mbest.search import (
    DEFAULT_SECONDS,
    TOLERANCE,
    Abandoned,
    Deadline,
    Leaders,
    Ranking,
    Task,
    search,
)
from noisyor.mbest.triplets import missing_regions
from noisyor.network.arrays import Bools, Ints

MAX_COEFFICIENTS = 20_000_000  # In an LP, which takes about 100 bytes for each.
_SMALL_LP = 1000  # Columns. Narrowing one of these would cost more than it saves.
_LONGEST_CYCLE = 12


def best_assignments(
    model: GraphicalModel,
    m: int,
    second_best: SecondBest = stripes,
    time_limit: float = DEFAULT_SECONDS,
) -> Ranking:
    leaders = Leaders(model, m, Deadline(time_limit))
    return search(Problem(model, second_best, leaders).task(), leaders)


def needed_triplets(model: GraphicalModel, time_limit: float = DEFAULT_SECONDS) -> list[Scope]:
    """The triplets that tighten the MAP's LP after pruning. A model that has any is *hard*."""
    deadline = Deadline(time_limit)
    kept = live_states(model, deadline)
    counts = np.bincount(model.owners, kept)
    if not (counts.all() and (counts > 1).any()):
        return []
    core, names = model.restricted(kept), np.flatnonzero(counts > 1).tolist()
    polytope, everything, added = Polytope(core, deadline), np.ones(len(core.unary), bool), []
    with suppress(Abandoned):
        while (optimum := polytope.maximise(everything, -np.inf)) and (
            scopes := missing_regions(polytope.regions, optimum, _LONGEST_CYCLE)
        ):
            polytope.add_regions(scopes)
            added += scopes
    return [tuple(names[v] for v in scope) for scope in added if len(scope) == 3]


@dataclass(frozen=True)
class Problem:
    """A model that stands for part of the leaders' landscape, with the same scores."""

    model: GraphicalModel
    second_best: SecondBest
    leaders: Leaders
    expand: Callable[[Ints], Ints] = np.asarray  # An assignment, as the leaders hold it.

    def task(self) -> Task:
        return Task(self.model.ceiling(), self._prune)

    def _prune(self) -> list[Task]:
        kept = live_states(self.model, self.leaders.deadline)
        if not np.bincount(self.model.owners, kept).all():
            return []
        core = self.model.restricted(kept)
        problem = replace(self, model=core, expand=partial(self._expand_core, kept))
        if not (self.leaders.entries and len(core.sizes)):  # The first LP may outlast the limit.
            self.leaders.offer(problem.expand(core.likeliest(core.unary)))
        return [Task(core.ceiling(), problem._start)] if len(core.sizes) else []

    def _expand_core(self, kept: Bools, assignment: Ints) -> Ints:
        return self.expand(self.model.expand(kept, assignment))

    def _start(self) -> list[Task]:
        if sum(table.size * len(scope) for scope, table in self.model.factors) > MAX_COEFFICIENTS:
            raise Abandoned
        return self._root(Partition(self.model, self.second_best, self.leaders, self.expand))

    def _root(self, partition: Partition) -> list[Task]:
        """Solve the MAP's LP. Start again if that rules most of the model out."""
        whole = Subspace(np.ones(len(self.model.unary), bool))
        optimum = partition.relax(whole)
        if optimum is None:
            return []
        partition.offer(optimum.rounded)
        if len(optimum.point) > _SMALL_LP:
            narrowed = partition.polytope.narrowed(optimum.bound - self.leaders.floor + TOLERANCE)
            if 2 * narrowed.count_possible() < self.model.count_possible():
                return [Task(optimum.bound, replace(self, model=narrowed)._prune)]
        if not optimum.is_integral and partition.tighten(optimum, _LONGEST_CYCLE):
            return [Task(optimum.bound, partial(self._root, partition))]
        return partition.settle(whole, optimum)
