"""A discrete graphical model, in logs."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from noisyor.network.arrays import Bools, Floats, Ints, concatenated_ranges, starts_of

Scope = tuple[int, ...]


class Factor(NamedTuple):
    scope: Scope
    table: Floats  # An axis for each variable of the scope. What is impossible is -inf.


class _Lookup(NamedTuple):
    """Every table end to end. A *slot* is one variable's place in one factor."""

    entries: Floats
    factor_starts: Ints
    slot_starts: Ints  # (factors,)
    slot_variable: Ints
    slot_factor: Ints
    slot_stride: Ints
    option_slot: Ints  # An *option* is one state in one slot.
    option_state: Ints
    option_offset: Ints


class GraphicalModel:
    """An assignment's score is the sum of one entry from each factor.

    The states of all variables are numbered in one run: variable `v` has `starts[v]` onward.
    `factors` have sorted, distinct scopes of two or more variables that have a choice. Everything
    smaller is folded into `unary` and `constant`.
    """

    def __init__(self, sizes: ArrayLike, factors: Iterable[Factor], constant: float = 0.0) -> None:
        self.sizes: Ints = np.asarray(sizes, np.int64)
        self.starts = starts_of(self.sizes)
        self.owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.unary: Floats = np.zeros(len(self.owners))
        self.constant = constant
        tables: dict[Scope, Floats] = {}
        for scope, table in map(_canonical, factors):
            if not scope:
                self.constant += float(table)
            elif len(scope) == 1:
                self.unary[self.states_of(scope[0])] += table
            else:
                tables[scope] = tables[scope] + table if scope in tables else table
        self.factors = [Factor(*item) for item in tables.items()]

    def states_of(self, variable: int) -> slice:
        return slice(self.starts[variable], self.starts[variable + 1])

    def observed(self, evidence: Mapping[int, int]) -> "GraphicalModel":
        """The same model, with every other state of each observed variable made impossible."""
        clamps = [
            Factor((variable,), np.where(np.arange(self.sizes[variable]) == state, 0, -np.inf))
            for variable, state in evidence.items()
        ]
        model = GraphicalModel(self.sizes, [*self.factors, *clamps], self.constant)
        model.unary += self.unary
        return model

    def restricted(self, kept: Bools) -> "GraphicalModel":
        """The model over the kept states, less the variables that are left with only one."""
        counts = np.bincount(self.owners[kept], minlength=len(self.sizes))
        renamed = (np.cumsum(counts > 1) - 1).tolist()
        states = [np.flatnonzero(kept[self.states_of(v)]) for v in range(len(counts))]
        factors = []
        for scope, table in self.factors:
            for axis, variable in enumerate(scope):
                table = table.take(states[variable], axis)
            factors.append(Factor(tuple(renamed[v] for v in scope), table))
        is_open = counts[self.owners] > 1
        settled = self.constant + float(self.unary[kept & ~is_open].sum())
        model = GraphicalModel(counts[counts > 1], factors, settled)
        model.unary += self.unary[kept & is_open]
        return model

    def expand(self, kept: Bools, assignment: Ints) -> Ints:
        """An assignment of `restricted(kept)`, as one of this model."""
        counts = np.bincount(self.owners[kept], minlength=len(self.sizes))
        chosen = starts_of(counts)[:-1]
        chosen[counts > 1] += assignment
        return np.flatnonzero(kept)[chosen] - self.starts[:-1]

    def likeliest(self, beliefs: Floats) -> Ints:
        """Each variable's state of highest belief."""
        return np.lexsort((-beliefs, self.owners))[self.starts[:-1]] - self.starts[:-1]

    def count_possible(self) -> int:
        """The states and the entries that are not ruled out."""
        tables = (self.unary, *(table for _, table in self.factors))
        return sum(int(np.count_nonzero(table > -np.inf)) for table in tables)

    def ceiling(self) -> float:
        """A bound on every score: each table at its own best."""
        unary = np.maximum.reduceat(self.unary, self.starts[:-1]).sum()
        return float(self.constant + unary + sum(table.max() for _, table in self.factors))

    def score(self, assignment: Ints) -> float:
        joint = self._lookup.entries[self._entries_of(assignment)].sum()
        return float(self.constant + self.unary[self.starts[:-1] + assignment].sum() + joint)

    def gains(self, assignment: Ints) -> Floats:
        """For each state, what a possible assignment gains when its variable alone moves there."""
        lookup = self._lookup
        firsts = self._entries_of(assignment)[lookup.slot_factor]
        firsts -= lookup.slot_stride * assignment[lookup.slot_variable]
        entries = lookup.entries[firsts[lookup.option_slot] + lookup.option_offset]
        local = self.unary + np.bincount(lookup.option_state, entries, len(self.unary))
        current = self.starts[:-1] + assignment
        gains = local - local[current][self.owners]
        gains[current] = -np.inf
        return np.asarray(gains)

    def moved(self, assignment: Ints, move: int) -> Ints:
        variable, neighbour = self.owners[move], assignment.copy()
        neighbour[variable] = move - self.starts[variable]
        return neighbour

    def _entries_of(self, assignment: Ints) -> Ints:
        lookup = self._lookup
        offsets = lookup.slot_stride * assignment[lookup.slot_variable]
        return np.asarray(lookup.factor_starts + np.add.reduceat(offsets, lookup.slot_starts))

    @cached_property
    def _lookup(self) -> _Lookup:
        scopes, tables = [f.scope for f in self.factors], [f.table for f in self.factors]
        arities = np.array([len(scope) for scope in scopes], int)
        variables = np.array([v for scope in scopes for v in scope], int)
        strides = np.array([step // t.itemsize for t in tables for step in t.strides], int)
        sizes = self.sizes[variables]
        slots = np.repeat(np.arange(len(variables)), sizes)
        states = concatenated_ranges(np.zeros_like(sizes), sizes)
        return _Lookup(
            entries=np.concatenate([np.zeros(0), *(table.ravel() for table in tables)]),
            factor_starts=starts_of(np.array([table.size for table in tables], int))[:-1],
            slot_starts=starts_of(arities)[:-1],
            slot_variable=variables,
            slot_factor=np.repeat(np.arange(len(scopes)), arities),
            slot_stride=strides,
            option_slot=slots,
            option_state=self.starts[variables][slots] + states,
            option_offset=strides[slots] * states,
        )


def _canonical(factor: Factor) -> Factor:
    scope = [v for v, size in zip(factor.scope, factor.table.shape, strict=True) if size > 1]
    axes = sorted(range(len(scope)), key=scope.__getitem__)
    table = np.asarray(factor.table.squeeze().transpose(axes), np.float64, order="C")
    return Factor(tuple(sorted(scope)), table)


def absorbed(factors: Iterable[Factor]) -> list[Factor]:
    """Add each factor into one that holds its whole scope, which is both smaller and tighter."""
    tables: dict[Scope, Floats] = {}
    hosts: dict[int, list[Scope]] = {}
    for scope, table in sorted(factors, key=lambda factor: -len(factor.scope)):
        host = next((other for other in hosts.get(scope[0], ()) if set(scope) <= set(other)), None)
        if host:
            spread = tuple(slice(None) if variable in scope else None for variable in host)
            tables[host] = tables[host] + table[spread]
            continue
        tables[scope] = table
        for variable in scope if len(scope) > 2 else ():
            hosts.setdefault(variable, []).append(scope)
    return [Factor(*item) for item in tables.items()]
