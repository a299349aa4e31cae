"""Topics' states from a non-negative factorisation of some rows, and weights that fit them."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats
from noisyor.preprocessing.graph.spectrum import leading_directions, tf_idf
from noisyor.threads import Threads

_SWEEPS = 12  # Of the rotation, and of the factorisation.
_BLOCK, _ROWS_AT_ONCE = 8, 8192  # The first is of factors.
_MOST_COLUMNS = 4000  # The commonest. The rest get their edges from the states that these give.
_LEAST_GAIN, _LEAST_GAIN_A_ROW = 2.0, 0.04  # Of an edge, in nats. The lesser of the two counts.


class Start(NamedTuple):
    weights: sparse.csr_array  # (topics, columns)
    leaks: Floats  # (columns,)

    @property
    def divergences(self) -> Floats:
        """How far each topic's rows are from the others, in nats a row."""
        cells = self.weights.tocoo()
        leaks = self.leaks[cells.col]
        terms = (cells.data + leaks) * np.log1p(cells.data / leaks) - cells.data
        return np.bincount(cells.row, terms, cells.shape[0]).astype(np.float64)


def factor_states(
    rows: sparse.csr_array, count: int, threads: Threads
) -> tuple[sparse.csr_array, Floats]:
    """Where each factor of the tf-idf rows is on, and how much its columns meet beyond chance.

    The strongest comes first.
    """
    weighted = tf_idf(rows[:, np.argsort(-rows.sum(axis=0), kind="stable")[:_MOST_COLUMNS]])
    loadings = _varimax(leading_directions(weighted, count)[1].astype(np.float32)).T
    skews = (loadings * np.square(loadings)).sum(axis=1, keepdims=True)
    loadings = np.ascontiguousarray(np.maximum(loadings * np.sign(skews), 0))
    parts = [weighted[at : at + _ROWS_AT_ONCE] for at in range(0, rows.shape[0], _ROWS_AT_ONCE)]
    pairs = [(part, np.ascontiguousarray((part @ loadings.T).T)) for part in parts]
    for _ in range(_SWEEPS):
        step = partial(_improve_uses, np.ascontiguousarray(loadings.T), loadings @ loadings.T)
        found = zip(*threads.map(step, pairs), strict=True)
        products, targets = (reduce(np.add, each) for each in found)
        _improve(loadings, products, np.ascontiguousarray(targets))
    uses = np.hstack([own for _, own in pairs])
    # Over half of a factor's typical use, where each row counts by its use.
    is_on = 2 * uses * uses.sum(axis=1, keepdims=True) > np.square(uses).sum(axis=1, keepdims=True)
    loadings /= np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-12)
    strengths = _excess_meetings(weighted, loadings)
    order = np.argsort(-strengths, kind="stable")
    return sparse.csr_array(is_on[order].T).astype(np.float64), strengths[order]


def _excess_meetings(rows: sparse.csr_array, loadings: Floats) -> Floats:
    """Each factor's products of two columns in one row, less those of independent columns."""
    totals, lengths, squares = rows.sum(axis=0), rows.sum(axis=1), np.square(loadings)
    found = np.square(rows @ loadings.T).sum(axis=0) - squares @ rows.power(2).sum(axis=0)
    chance = np.square(loadings @ totals) - squares @ np.square(totals)
    pairs = np.maximum(np.square(lengths) - 1, 0).sum()  # A row's squares add up to 1.
    return np.asarray(found - chance * pairs / max(totals.sum() ** 2 - totals @ totals, 1e-12))


def _varimax(directions: Floats) -> Floats:
    """Kaiser's rotation, after which each direction rests on few columns."""
    rotated = directions
    for _ in range(_SWEEPS):
        squares = np.square(rotated)
        left, _, right = np.linalg.svd(directions.T @ (rotated * (squares - squares.mean(axis=0))))
        rotated = directions @ (left @ right)
    return rotated


def _improve_uses(
    by_column: Floats, products: Floats, pair: tuple[sparse.csr_array, Floats]
) -> tuple[Floats, Floats]:
    """Those of some rows. Returns their part of what the loadings' sweep needs."""
    rows, uses = pair
    _improve(uses, products, np.ascontiguousarray((rows @ by_column).T))
    return uses @ uses.T, uses @ rows


def _improve(factor: Floats, products: Floats, targets: Floats) -> None:
    """One sweep of hierarchical alternating least squares, in place."""
    for first in range(0, len(factor), _BLOCK):  # So the whole factor is read once for a block.
        block = slice(first, first + _BLOCK)
        lines, within = factor[block], products[block, block]
        wanted = targets[block] - products[block] @ factor + within @ lines
        for at, line in enumerate(lines):
            step = (wanted[at] - within[at] @ lines) / max(within[at, at], 1e-12)
            np.maximum(line + step, 0, out=line)


def fit_to_states(rows: sparse.csr_array, states: sparse.csr_array, exposures: Floats) -> Start:
    """Each column's excess in a topic's rows, as if the topics never met. The search refines it."""
    cells = (states.T @ rows).tocoo()
    topics, columns, counts = cells.row, cells.col, cells.data
    n_on, exposed = states.sum(axis=0)[topics], (exposures @ states)[topics]
    totals, n_rows = rows.sum(axis=0), rows.shape[0]

    def drive(count: Floats, trials: Floats | int, exposure: Floats) -> Floats:
        return np.asarray(-np.log1p(-count / (trials + 1)) * trials / np.maximum(exposure, 1e-9))

    rates = drive(totals + 0.5, n_rows, exposures.sum())
    inside = drive(counts - 0.5, n_on, exposed)
    ratios, least = inside / rates[columns], min(_LEAST_GAIN, _LEAST_GAIN_A_ROW * n_rows)
    kept = (ratios > 1) & (counts * (np.log(ratios) - 1 + 1 / ratios) > least) & (counts > 1)
    outside = drive(
        totals[columns] - counts + 0.5, n_rows - n_on + 1, exposures.sum() - exposed + 1
    )
    excess = np.maximum(inside - outside, 0)[kept]
    weights = sparse.csr_array((excess, (topics[kept], columns[kept])), cells.shape)
    caused = (exposures @ states) @ weights / exposures.sum()
    return Start(weights, np.maximum(rates - caused, rates / 10))
