"""The local-polytope LP, with the regions and the cuts that have been added to it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from noisyor.mbest.model import Factor, GraphicalModel, Scope, absorbed
from noisyor.mbest.program import Program
from noisyor.mbest.regions import Regions
from noisyor.mbest.search import Deadline
from noisyor.network.arrays import Bools, Floats, Ints

_ROUNDING = 1e-9
_SLACK_CUTS = 30  # How many may pile up before those that do not bind are dropped.


class Optimum(NamedTuple):
    bound: float
    point: Floats  # (columns,)
    rounded: Ints  # (variables,)
    is_integral: bool


class Polytope:
    def __init__(self, model: GraphicalModel, deadline: Deadline) -> None:
        self.model, self.regions, self.program = model, Regions(model), Program(deadline)
        self.n_cuts = 0
        self._cut_rows: Ints = np.zeros(0, int)
        self._cuts_kept = 0
        self._possible = model.unary > -np.inf
        self._allowed = np.ones_like(self._possible)
        self.program.add_columns(np.where(self._possible, model.unary, 0))
        ones = np.ones(len(model.sizes))
        self.program.add_rows(ones, ones, model.owners, np.arange(len(model.owners)), 1)
        self._factors = absorbed(model.factors)
        self._add(self._factors)

    def add_regions(self, scopes: Iterable[Scope]) -> None:
        """Tighten the polytope with regions that add nothing to the score."""
        new = [scope for scope in dict.fromkeys(scopes) if scope not in self.regions.numbers]
        self._add([Factor(scope, np.zeros(self.model.sizes[list(scope)])) for scope in new])

    def add_cut(self, columns: Ints) -> None:
        """Demand that these columns add up to at least 1."""
        self._cut_rows = np.append(self._cut_rows, self.program.n_rows)
        self.program.add_rows(np.ones(1), np.full(1, np.inf), np.zeros_like(columns), columns, 1)
        self.n_cuts += 1

    def maximise(self, allowed: Bools, floor: float) -> Optimum | None:
        """The best point that uses only the allowed states, unless it is below the floor."""
        allowed = allowed & self._possible
        changed = np.flatnonzero(allowed != self._allowed)
        self.program.set_bounds(changed, np.zeros(len(changed)), allowed[changed].astype(float))
        self._allowed = allowed
        bound = self.model.constant + self.program.maximise(floor - self.model.constant)
        if bound <= floor:
            return None
        point = self.program.values()
        point[point < _ROUNDING] = 0
        self._drop_slack_cuts()
        beliefs = point[: len(allowed)]
        is_integral = bool(np.count_nonzero(beliefs) == len(self.model.sizes))
        return Optimum(bound, point, self.model.likeliest(beliefs), is_integral)

    def narrowed(self, slack: float) -> GraphicalModel:
        """The model without the entries that cost more than `slack` against the last optimum."""
        regions, n_states = self.regions, len(self.model.unary)
        losses = self.program.losses()
        own = np.append(losses[:n_states], 0)
        losses[n_states:] += own[regions.column_states[:, n_states:]].sum(axis=0)
        barred = np.append(np.where(losses > slack, -np.inf, 0), -np.inf)
        factors = [
            Factor(scope, table + barred[regions.grids[regions.numbers[scope]]])
            for scope, table in self._factors
        ]
        model = GraphicalModel(self.model.sizes, factors, self.model.constant)
        model.unary += self.model.unary + barred[:n_states]
        return model

    def _drop_slack_cuts(self) -> None:
        if len(self._cut_rows) > self._cuts_kept + _SLACK_CUTS:
            is_slack = self.program.row_values()[self._cut_rows] > 1 + 1e-6
            self.program.delete_rows(self._cut_rows[is_slack])
            self._cut_rows = (self._cut_rows - np.cumsum(is_slack))[~is_slack]
            self._cuts_kept = len(self._cut_rows)

    def _add(self, factors: Sequence[Factor]) -> None:
        if not factors:
            return
        regions = self.regions
        self.program.add_columns(regions.add(factors))
        nested = [(scope, inner) for scope, _ in factors for inner in regions.within(scope)]
        nested += [(big, s) for s, _ in factors if len(s) == 2 for big in regions.around(s)]
        rows, columns, signs, n_rows = [], [], [], 0
        for outer, inner in dict.fromkeys(nested):
            # One row for each entry of the inner region: the outer one's entries add up to it.
            large, small = (regions.grids[regions.numbers[scope]] for scope in (outer, inner))
            shape = [size if v in inner else 1 for v, size in zip(outer, large.shape, strict=True)]
            numbers = np.arange(n_rows, n_rows + small.size)
            rows += [(numbers.reshape(shape) + np.zeros_like(large)).ravel(), numbers]
            columns += [large.ravel(), small.ravel()]
            signs += [1, -1]
            n_rows += small.size
        values = np.repeat(signs, [len(part) for part in rows])
        places, zeros = np.concatenate(columns), np.zeros(n_rows)
        exists = places >= 0
        self.program.add_rows(
            zeros, zeros, np.concatenate(rows)[exists], places[exists], values[exists]
        )
