"""Spanning-tree inequalities, which exclude one assignment from the local polytope.

Order the variables, and give each a region that holds it. Every other assignment has a first
variable that differs, so the chances of "this variable differs, and its region's earlier ones do
not" add up to at least 1. Those chances are sums of columns.

With pairs for regions and a spanning forest for the order, the marginalisation rows turn this into
Fromer and Globerson's inequality (5). With larger regions it is their junction-tree form (7).
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from noisyor.mbest.regions import Regions
from noisyor.network.arrays import Floats, Ints

_TIE = 1e-7


class SpanningTrees:
    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        # Pairs that have moved together are likely to do so again, so they win ties.
        self._history: Floats = np.zeros(0)

    def most_violated(self, point: Floats, excluded: Ints) -> Ints:
        """The columns of an inequality. With pairs alone, no other is further from being met."""
        regions = self._regions
        together = regions.largest_by_pair(regions.chances_to_differ(point, excluded)[1])
        self._history = together + np.pad(self._history, (0, len(together) - len(self._history)))
        weights = together + 1e-3 * self._history / (1 + self._history)
        order = _forest_order(len(excluded), regions.pairs, weights)
        return self._covering(point, excluded, order)

    def _covering(self, point: Floats, excluded: Ints, order: Ints) -> Ints:
        regions, last = self._regions, len(order)
        ranks = np.append(np.argsort(order), last)
        state_ranks = np.append(ranks[regions.model.owners], last)
        column_ranks = np.where(regions.departures(excluded), state_ranks, last)
        column_ranks = column_ranks[regions.column_states]
        columns = np.flatnonzero(column_ranks.min(axis=0) < last)
        # An event is a place in a region: its variable is the first there to differ.
        places = column_ranks[:, columns].argmin(axis=0)
        events = places * regions.scopes.shape[1] + regions.column_region[columns]
        chances = np.bincount(events, point[columns], regions.scopes.size)
        n_earlier = ranks[regions.scopes].argsort(axis=0).argsort(axis=0).ravel()
        variables = regions.scopes.ravel()
        by_chance = np.lexsort((chances - _TIE * n_earlier, variables))
        chosen = np.zeros(len(variables), bool)
        chosen[by_chance[np.diff(variables[by_chance], prepend=-1) > 0]] = True
        return np.asarray(columns[chosen[events]])


def _forest_order(n_variables: int, pairs: Ints, weights: Floats) -> Ints:
    """The variables of a maximum spanning forest, parents first. Weights are below 2."""
    # A root that is dear to reach joins the components. SciPy takes a cost of 0 for no edge.
    root, everyone = n_variables, np.arange(n_variables)
    tails, heads = np.r_[pairs[:, 0], everyone], np.r_[pairs[:, 1], np.full(n_variables, root)]
    costs = np.r_[2 - weights, np.full(n_variables, 3)]
    graph = sparse.csr_array((costs, (tails, heads)), shape=(root + 1, root + 1))
    forest = csgraph.minimum_spanning_tree(graph, overwrite=True)
    return np.asarray(csgraph.breadth_first_order(forest, root, False, False)[1:])
