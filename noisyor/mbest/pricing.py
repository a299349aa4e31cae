"""For many terms at once, the set of parents that is worth most at given prices.

This is a knapsack problem. It is solved by branch and bound, with one level for each size of set.
"""

from typing import NamedTuple

import numpy as np

from noisyor.network.arrays import Bools, Floats
from noisyor.network.joint import log_odds

_WIDEST = 100_000  # Sets in a level times parents. Past it, the least hopeful keep their bounds.


class Choice(NamedTuple):
    sets: Bools  # (terms, parents)
    values: Floats  # Of those sets.
    bounds: Floats  # On any set's value, and at least `enough`.


def best_sets(bases: Floats, weights: Floats, prices: Floats, enough: Floats) -> Choice:
    """Maximise `log_odds(base + weights @ set) - prices @ set` in each row, if above `enough`."""
    order = np.argsort(-weights / (prices + 1e-12), axis=1, kind="stable")
    width = np.count_nonzero(weights, axis=1).max(initial=1)
    unsorted, order = np.zeros(weights.shape, bool), order[:, :width]
    weights, prices = (np.take_along_axis(array, order, 1) for array in (weights, prices))
    n_terms = len(bases)
    terms, places = np.arange(n_terms), np.arange(width)

    # The best run of the cheapest parents is the set to beat, and the place to take a tangent.
    runs = bases[:, None] + weights.cumsum(axis=1)
    run_values = log_odds(runs) - prices.cumsum(axis=1)
    ends = run_values.argmax(axis=1)
    sets, values, pivots = places <= ends[:, None], run_values[terms, ends], runs[terms, ends]
    slopes = -1 / np.expm1(-pivots)
    linear = np.maximum(slopes[:, None] * weights - prices, 0)
    tangents = linear[:, ::-1].cumsum(axis=1)[:, ::-1] - linear + log_odds(pivots)[:, None]

    bounds = enough.copy()
    drives, paid, lasts = bases, np.zeros(n_terms), np.full(n_terms, -1)
    chosen = np.zeros((n_terms, width), bool)
    while len(terms):
        raised, odds = drives[:, None] + weights[terms], log_odds(drives)[:, None]
        gains = np.maximum(log_odds(raised) - odds - prices[terms], 0) * (places > lasts[:, None])
        by_gains = odds - paid[:, None] + gains[:, ::-1].cumsum(axis=1)[:, ::-1]
        rise = slopes[terms, None] * (raised - pivots[terms, None])
        by_tangent = tangents[terms] + rise - paid[:, None] - prices[terms]
        hopes = np.minimum(by_gains, by_tangent) - np.maximum(values, enough)[terms, None]
        rows, lasts = np.nonzero((gains > 0) & (hopes > 0))
        if len(rows) * width > _WIDEST:
            ranking = np.argsort(-hopes[rows, lasts])
            kept, dropped = np.split(ranking, [_WIDEST // width + 1])
            left = np.minimum(by_gains, by_tangent)[rows[dropped], lasts[dropped]]
            np.maximum.at(bounds, terms[rows[dropped]], left)
            rows, lasts = rows[kept], lasts[kept]
        terms, drives, chosen = terms[rows], raised[rows, lasts], chosen[rows]
        paid = paid[rows] + prices[terms, lasts]
        chosen[np.arange(len(rows)), lasts] = True
        reached = log_odds(drives) - paid
        np.maximum.at(values, terms, reached)
        is_best = reached == values[terms]
        sets[terms[is_best]] = chosen[is_best]
    np.put_along_axis(unsorted, order, sets & (weights > 0), 1)
    return Choice(unsorted, values, np.maximum(bounds, values))
