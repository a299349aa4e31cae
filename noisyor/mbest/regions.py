"""The columns of the local polytope: one for each possible joint state of each region."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from noisyor.mbest.model import Factor, GraphicalModel, Scope
from noisyor.network.arrays import Bools, Floats, Ints


class Regions:
    """Region `v` is variable `v` alone, and column `s` is state `s`. Larger regions follow.

    A *link* is a pair of variables within one region. Several links may share a pair.
    """

    def __init__(self, model: GraphicalModel) -> None:
        self.model = model
        n_variables, n_states = len(model.sizes), len(model.unary)
        self.numbers: dict[Scope, int] = {(v,): v for v in range(n_variables)}
        # For each region, the column of each entry of its table, or -1 where that is impossible.
        self.grids: list[Ints] = np.split(np.arange(n_states), model.starts[1:-1])
        self.holding: list[list[Scope]] = [[] for _ in range(n_variables)]
        self.scopes: Ints = np.arange(n_variables)[None]  # (places, regions), padded with -1
        self.column_region: Ints = model.owners
        self.column_states: Ints = np.arange(n_states)[None]  # (places, columns), padded with -1
        self.first_link: Ints = np.zeros(n_variables, int)
        self.link_pair: Ints = np.zeros(0, int)
        self.pairs: Ints = np.zeros((0, 2), int)
        self._pair_numbers: dict[tuple[int, int], int] = {}

    def add(self, factors: Sequence[Factor]) -> Floats:
        """Give each factor a region, and return the rewards of the new columns."""
        depth = max(len(self.column_states), *(len(scope) for scope, _ in factors))
        n_columns, n_links = len(self.column_region), len(self.link_pair)
        rewards, first_links, link_pairs = [], [], list[int]()
        blocks, owners = [_padded(self.column_states, depth)], [self.column_region]
        for scope, table in factors:
            possible = np.nonzero(table > -np.inf)
            count = len(possible[0])
            grid = np.full(table.shape, -1)
            grid[possible] = np.arange(n_columns, n_columns + count)
            n_columns += count
            rewards.append(table[possible])
            blocks.append(_padded(possible + self.model.starts[list(scope), None], depth))
            owners.append(np.full(count, len(self.grids)))
            self.numbers[scope] = len(self.grids)
            self.grids.append(grid)
            first_links.append(n_links + len(link_pairs))
            for place, variable in enumerate(scope):
                self.holding[variable].append(scope)
                for other in scope[:place]:
                    number = len(self._pair_numbers)
                    link_pairs.append(self._pair_numbers.setdefault((other, variable), number))
        self.column_states, self.column_region = np.hstack(blocks), np.concatenate(owners)
        scopes = [scope + (-1,) * (depth - len(scope)) for scope, _ in factors]
        self.scopes = np.hstack([_padded(self.scopes, depth), np.transpose(scopes)])
        self.first_link = np.r_[self.first_link, first_links]
        self.link_pair = np.r_[self.link_pair, link_pairs]
        self.pairs = np.array(list(self._pair_numbers))
        return np.concatenate(rewards)

    def around(self, scope: Scope) -> list[Scope]:
        """The regions that hold all of `scope`, and more."""
        return [other for other in self.holding[scope[0]] if set(scope) < set(other)]

    def within(self, scope: Scope) -> list[Scope]:
        """The regions to agree with: the pairs inside `scope`, and the variables outside those."""
        pairs: list[Scope] = [p for p in combinations(scope, 2) if p != scope and p in self.numbers]
        paired = {variable for pair in pairs for variable in pair}
        return pairs + [(variable,) for variable in scope if variable not in paired]

    def departures(self, assignment: Ints) -> Bools:
        """Whether each state differs from the assignment's. The last, the padding, does not."""
        differs = np.ones(len(self.model.unary) + 1, bool)
        differs[self.model.starts[:-1] + assignment] = differs[-1] = False
        return differs

    def chances_to_differ(self, point: Floats, assignment: Ints) -> tuple[Floats, Floats]:
        """How likely each variable is to differ from the assignment, and both ends of each link."""
        support = np.flatnonzero(point > 0)
        differs = self.departures(assignment)[self.column_states[:, support]]
        later, earlier = np.nonzero(np.tri(len(differs), k=-1, dtype=bool))
        links, columns = np.nonzero(differs[later] & differs[earlier])
        links = links + self.first_link[self.column_region[support[columns]]]
        both = np.bincount(links, point[support[columns]], len(self.link_pair))
        return 1 - point[self.model.starts[:-1] + assignment], np.asarray(both, np.float64)

    def largest_by_pair(self, by_link: Floats) -> Floats:
        largest = np.full(len(self.pairs), -np.inf)
        np.maximum.at(largest, self.link_pair, by_link)
        return largest


def _padded(states: Ints, depth: int) -> Ints:
    if len(states) == depth:
        return states
    return np.vstack([states, np.full((depth - len(states), states.shape[1]), -1)])
