"""The local polytope of a noisy-OR posterior, without its tables.

A *bundle* is one entry of a term's table in which the term is on: the set of its parents that are
on. Other entries add nothing to the score, and need no column. Bundles are added as prices call for
them, and the bound counts those that are still missing.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from noisyor.mbest.posterior import LogPosterior
from noisyor.mbest.pricing import best_sets
from noisyor.mbest.program import Program
from noisyor.mbest.search import Abandoned, Deadline, Leaders
from noisyor.network.arrays import Bools, Floats, Ints, concatenated_ranges
from noisyor.network.joint import log_odds

_CLOSE = 0.02  # Nats. Any bound is true; one this near the LP's optimum is near enough.
_FAINT = 0.003  # An edge that adds no more than this is taken to add it always.
_MOST_ROUNDS = 40


def relax(posterior: LogPosterior, guess: Bools, leaders: Leaders) -> tuple[float, Floats]:
    """A bound on every score, and each variable's value at the LP's last optimum.

    Bundles are added until the bound is down to the floor, is plainly not going there, or is tight.
    """
    bundles, floor = _Bundles(posterior, guess, leaders.deadline), leaders.floor
    bound = posterior.ceiling()
    point: Floats = guess.astype(np.float64)
    with suppress(Abandoned):  # The bound so far is still true.
        for _ in range(_MOST_ROUNDS):
            value, point = bundles.solve()
            missing, has_grown = bundles.grow()
            bound = min(bound, value + missing)
            if bound <= floor or not has_grown or bound - value <= max(_CLOSE, value - floor):
                break
    return bound, point


class _Bundles:
    """Columns are the variables, then bundles. Rows are the edges, then the terms."""

    def __init__(self, posterior: LogPosterior, guess: Bools, deadline: Deadline) -> None:
        size, alone = posterior.n_variables, posterior.greatest_gains()
        kept = alone > _FAINT
        faint = np.bincount(posterior.parents[~kept], alone[~kept], size)
        self._posterior = posterior = replace(
            posterior,
            terms=posterior.terms[kept],
            parents=posterior.parents[kept],
            weights=posterior.weights[kept],
        )
        self._alone, self._odds = alone[kept], log_odds(posterior.bases)
        self._constant = posterior.constant + self._odds[size:].sum()
        self._program = Program(deadline, grows=True)
        self._program.add_columns(self._odds[:size] - posterior.costs + faint)
        # Bundles that hold a parent add up to at most the parent, and a term's to at most the term.
        edges = np.arange(len(posterior.terms))
        upper = np.r_[np.zeros(len(edges) + size), np.ones(len(self._odds) - size)]
        columns = np.r_[posterior.parents, np.arange(size)]
        self._program.add_rows(upper - np.inf, upper, np.arange(len(columns)), columns, -1)
        self._add(posterior.terms, edges, edges)
        self._add_around(guess)

    def solve(self) -> tuple[float, Floats]:
        value = self._constant + self._program.maximise()
        if value == -np.inf:  # All off is always feasible.
            raise Abandoned
        return value, self._program.values()[: self._posterior.n_variables].round(6)

    def grow(self) -> tuple[float, bool]:
        """Add each term's best bundle. Return the most that any could gain, and if one was new."""
        posterior, n_edges = self._posterior, len(self._posterior.terms)
        prices = np.maximum(self._program.prices(), 0)
        # A parent adds the most when it is alone, which rules most terms out at once.
        surplus = np.maximum(self._alone - prices[:n_edges], 0)
        hopes = np.bincount(posterior.terms, surplus, len(self._odds))
        terms = np.flatnonzero(hopes > prices[n_edges:])
        firsts, counts = posterior.edge_starts[terms], np.diff(posterior.edge_starts)[terms]
        places = np.arange(counts.max(initial=1))
        edges = np.where(places < counts[:, None], firsts[:, None] + places, -1)
        weights = np.append(posterior.weights * (surplus > 0), 0)[edges]
        enough = self._odds[terms] + prices[n_edges + terms]
        choice = best_sets(posterior.bases[terms], weights, prices[edges] * (weights > 0), enough)
        gains = choice.values > enough + 1e-6
        bundles, places = np.nonzero(choice.sets[gains])
        self._add(terms[gains], bundles, firsts[gains][bundles] + places)
        return float((choice.bounds - enough).sum()), bool(gains.any())

    def _add_around(self, guess: Bools) -> None:
        """Each term's bundle in the guess, with one parent flipped. These steady the prices."""
        posterior = self._posterior
        active = np.flatnonzero(guess[posterior.parents])
        counts = np.bincount(posterior.terms[active], minlength=len(self._odds))
        flipped = np.flatnonzero(counts[posterior.terms] > 0)
        terms = posterior.terms[flipped]
        bundles = np.repeat(np.arange(len(terms)), counts[terms])
        edges = active[concatenated_ranges((counts.cumsum() - counts)[terms], counts[terms])]
        stays, joins = edges != flipped[bundles], ~guess[posterior.parents[flipped]]
        self._add(
            terms, np.r_[bundles[stays], np.flatnonzero(joins)], np.r_[edges[stays], flipped[joins]]
        )

    def _add(self, terms: Ints, bundles: Ints, edges: Ints) -> None:
        """New bundle `b` belongs to `terms[b]`, and bundle `bundles[k]` holds `edges[k]`."""
        posterior = self._posterior
        caused = np.bincount(bundles, posterior.weights[edges], len(terms))
        rewards = log_odds(posterior.bases[terms] + caused) - self._odds[terms]
        columns = np.r_[bundles, np.arange(len(terms))]
        rows = np.r_[edges, len(posterior.terms) + terms]
        self._program.add_columns(rewards, columns, rows, np.inf)  # A bound would take a price.
