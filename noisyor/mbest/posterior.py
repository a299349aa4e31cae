"""A network's log joint with one row, as a function of the nodes that are not known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisyor.mbest.model import Factor, GraphicalModel
from noisyor.mbest.search import MARGIN
from noisyor.network.arrays import Bools, Floats, Ints, starts_of
from noisyor.network.documents import Documents
from noisyor.network.joint import log_odds
from noisyor.network.network import Network

_PASSES = 5


@dataclass(frozen=True, eq=False)
class LogPosterior:
    """`constant - costs @ state + the sum of log_odds(drive) over the terms that are on`.

    The first terms are the variables' own, and are on when those are. The rest are always on. A
    term's drive is its base plus the weights of its parents that are on.
    """

    constant: float
    costs: Floats  # (variables,)
    bases: Floats  # (terms,)
    terms: Ints  # (edges,), sorted
    parents: Ints  # (edges,), variables
    weights: Floats  # (edges,)

    @classmethod
    def of(cls, network: Network, row: Documents) -> "LogPosterior":
        """The one place where a network and a row become a model. Its variables are the topics."""
        structure, nodes = network.structure, np.arange(network.structure.n_nodes)
        weights, leaks = structure.expand(network.parameters)
        is_word, exposed = nodes < structure.n_visible, network.exposure.applied(row)
        weights = weights * np.where(is_word[structure.children], exposed.edge_scales[0], 1)
        leaks = leaks * np.where(is_word, exposed.scales[0], 1)
        # A leaf that was not observed drops out, with its leak and its edges.
        counts = ~np.isin(nodes, row.gaps.words)
        costs = np.zeros(len(nodes))
        np.add.at(costs, structure.parents, weights * counts[structure.children])
        constant = float(network.exposure.log_priors(row)[0] - leaks[counts].sum())
        joint = cls(constant, costs, leaks, structure.children, structure.parents, weights)
        return joint.given(np.isin(nodes, row.words), nodes >= structure.n_visible)

    @property
    def n_variables(self) -> int:
        return len(self.costs)

    @cached_property
    def edge_starts(self) -> Ints:
        return starts_of(np.bincount(self.terms, minlength=len(self.bases)))

    def given(self, on: Bools, free: Bools) -> "LogPosterior":
        """A function of the free variables. The others are on where `on` says, and else off."""
        on = on & ~free
        bases, is_certain = self.drives(on), self.terms_on(on)
        is_live = free[self.parents]
        varies = np.bincount(self.terms[is_live], minlength=len(bases)) > 0
        settled = log_odds(bases[is_certain & ~varies]).sum() - self.costs[on].sum()
        kept = np.r_[np.flatnonzero(free), np.flatnonzero(is_certain & varies)]
        renamed = np.full(len(bases), -1)
        renamed[kept] = np.arange(len(kept))
        edges = np.flatnonzero(is_live & (renamed[self.terms] >= 0) & (self.weights > 0))
        edges = edges[np.argsort(renamed[self.terms[edges]], kind="stable")]
        return LogPosterior(
            self.constant + float(settled),
            self.costs[free],
            bases[kept],
            renamed[self.terms[edges]],
            renamed[self.parents[edges]],
            self.weights[edges],
        )

    def terms_on(self, state: Ints | Bools) -> Bools:
        return np.concatenate([state > 0, np.ones(len(self.bases) - len(state), bool)])

    def drives(self, state: Ints | Bools) -> Floats:
        caused = np.bincount(self.terms, self.weights * state[self.parents], len(self.bases))
        return self.bases + caused

    def score(self, assignment: Ints) -> float:
        odds = log_odds(self.drives(assignment)[self.terms_on(assignment)])
        return float(self.constant - self.costs @ assignment + odds.sum())

    def gains(self, assignment: Ints) -> Floats:
        """What flipping each variable alone adds to the score."""
        drives, signs = self.drives(assignment), 1 - 2 * assignment
        edges = np.flatnonzero(self.terms_on(assignment)[self.terms])
        parents, before = self.parents[edges], drives[self.terms[edges]]
        after = np.where(
            signs[parents] > 0, before + self.weights[edges], self._without(edges, assignment)
        )
        children = np.bincount(parents, log_odds(after) - log_odds(before), len(signs))
        return np.asarray(signs * (log_odds(drives[: len(signs)]) - self.costs) + children)

    def moved(self, assignment: Ints, move: int) -> Ints:
        neighbour = assignment.copy()
        neighbour[move] = 1 - neighbour[move]
        return neighbour

    def _without(self, edges: Ints, state: Ints | Bools) -> Floats:
        """Each edge's term's drive less that edge. `edges` holds all the edges of its terms.

        A weight can dwarf the rest by more than a float's precision, so the largest is kept apart.
        """
        terms, caused = self.terms[edges], self.weights[edges] * state[self.parents[edges]]
        totals = np.bincount(terms, caused, len(self.bases))[terms]
        is_most = caused > 0.75 * totals
        rest = np.bincount(terms, caused * ~is_most, len(self.bases))[terms]
        return np.asarray(self.bases[terms] + np.where(is_most, rest, totals - caused))

    def greatest_gains(self) -> Floats:
        """The most that each edge can add. Log odds are concave, so that is when it is alone."""
        return log_odds(self.bases[self.terms] + self.weights) - log_odds(self.bases)[self.terms]

    def forced(self) -> tuple[Bools, Bools]:
        """The flip bound: the variables that always gain by being on, and those that lose."""
        size, everything = self.n_variables, np.ones(self.n_variables, bool)
        least, most = log_odds(self.bases), log_odds(self.drives(everything))
        edges = np.arange(self.edge_starts[size], len(self.terms))
        at_worst = most[self.terms[edges]] - log_odds(self._without(edges, everything))
        upper = most[:size] - self.costs + np.bincount(self.parents, self.greatest_gains(), size)
        lower = least[:size] - self.costs + np.bincount(self.parents[edges], at_worst, size)
        return lower > MARGIN, upper < -MARGIN

    def least_losses(self) -> Floats:
        """How far a state with each variable on must fall below the best state.

        Switch the variable off, with whichever descendants are then better off. A free child costs
        most at the drive where it is indifferent: above that, the edge matters less to it, and
        below, it leaves. Every pass gives a true bound, and one for each layer gives the best.
        """
        size = self.n_variables
        most = log_odds(self.drives(np.ones(size, bool))[:size])
        supports = self.greatest_gains()
        own = slice(self.edge_starts[size])
        children, weights = self.terms[own], self.weights[own]
        for _ in range(_PASSES):
            worth = np.bincount(self.parents, supports, size) - self.costs
            drives = np.maximum(self.bases[:size], np.logaddexp(0, -worth))
            staying = log_odds(drives[children] + weights) - log_odds(drives)[children]
            supports[own] = np.minimum(staying, np.maximum(most + worth, 0)[children])
        return np.asarray(-most - worth)

    def ceiling(self) -> float:
        """A bound on every score: each term at its own best."""
        most = log_odds(self.drives(np.ones(self.n_variables, bool)))
        own, others = most[: self.n_variables] - self.costs, most[self.n_variables :]
        return float(self.constant + np.maximum(own, 0).sum() + others.sum())

    def table_entries(self) -> float:
        """The size of `tabulated()`."""
        arities = np.diff(self.edge_starts) + (np.arange(len(self.bases)) < self.n_variables)
        return float(np.exp2(np.minimum(arities, 100)).sum())

    def tabulated(self) -> GraphicalModel:
        factors = []
        for term, base in enumerate(self.bases):
            edges = slice(self.edge_starts[term], self.edge_starts[term + 1])
            scope, drives = tuple(self.parents[edges].tolist()), np.array(base)
            for weight in self.weights[edges]:
                drives = np.add.outer(drives, [0, weight])
            table = log_odds(drives)
            if term < self.n_variables:
                scope = (term, *scope)
                table = np.stack([np.zeros_like(table), table - self.costs[term]])
            factors.append(Factor(scope, table))
        return GraphicalModel(np.full(self.n_variables, 2), factors, self.constant)
