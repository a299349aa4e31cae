"""Least squares for thousands of outcomes at once, from rows that come a batch at a time.

It gives the estimates and the clustered errors that statsmodels' OLS gives for each outcome. That
would need every row in memory, and a fit of its own for every topic.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from noisyor.network.arrays import Bools, Floats
from noisyor.topics.shares import add_to

_NEGLIGIBLE = 1e-10  # An eigenvalue, as a part of the greatest.
_SLACK = 1e-5


class Solved(NamedTuple):
    coefficients: Floats  # (terms, outcomes)
    inverse: Floats  # (terms, terms). A pseudo-inverse, since terms may repeat each other.
    gram: Floats
    rank: int

    def can_estimate(self, contrasts: Floats) -> Bools:
        """Whether the rows decide each line of (contrasts, terms)."""
        return np.asarray(
            np.abs(contrasts @ self.inverse @ self.gram - contrasts).max(axis=1) < _SLACK
        )

    def leverage(self, contrasts: Floats) -> Floats:
        """(contrasts, 1): their variances, if rows were independent and of variance 1."""
        return np.asarray((contrasts @ self.inverse * contrasts).sum(axis=1, keepdims=True))


class NormalEquations:
    def __init__(self, n_terms: int, n_outcomes: int) -> None:
        self.gram, self.moments = np.zeros((n_terms, n_terms)), np.zeros((n_terms, n_outcomes))

    def add(self, gram: sparse.csr_array, moments: sparse.csr_array) -> None:
        add_to(self.gram, gram)
        add_to(self.moments, moments)

    def solve(self, n_terms: int) -> Solved:
        """With only the first terms."""
        gram = self.gram[:n_terms, :n_terms]
        scales = np.sqrt(np.maximum(gram.diagonal(), 1))
        scales = np.outer(scales, scales)
        inverse, rank = linalg.pinvh(gram / scales, rtol=_NEGLIGIBLE, return_rank=True)
        return Solved(inverse / scales @ self.moments[:n_terms], inverse / scales, gram, rank)


class Sandwich:
    """Liang and Zeger's variances of some contrasts.

    A contrast is a weighted sum of the outcomes, and its variance is the sum over clusters of the
    squared weighted residuals. Residuals are dense, so that square is expanded into sparse terms.
    """

    def __init__(self, solved: Solved, contrasts: Floats) -> None:
        self._solved, self._weights = solved, contrasts @ solved.inverse
        self._sums = np.zeros((len(contrasts), solved.coefficients.shape[1]))
        self._grams = [sparse.csr_array(solved.gram.shape) for _ in contrasts]
        self._n_rows = self.n_clusters = 0
        self.leverage = np.zeros((len(contrasts), 1))  # If a cluster's rows always agreed.
        self._reach = np.zeros((2, len(contrasts), 1))

    def add(
        self, design: sparse.csr_array, outcomes: sparse.csr_array, clusters: sparse.csr_array
    ) -> None:
        """`clusters` is (clusters, rows). No cluster may have rows in another batch."""
        self._n_rows += clusters.shape[1]
        self.n_clusters += clusters.shape[0]
        for at, weights in enumerate(self._weights):
            cells = (design @ weights)[clusters.indices], clusters.indices, clusters.indptr
            gather = sparse.csr_array(cells, clusters.shape)
            seen, terms = gather @ outcomes, (gather @ design).T.tocsr()
            crossed, size = (terms @ seen).tocoo(), outcomes.shape[1]
            fitted = crossed.data * self._solved.coefficients[crossed.coords]
            self._sums[at] += np.bincount(seen.indices, seen.data**2, size)
            self._sums[at] -= 2 * np.bincount(crossed.col, fitted, size)
            self._grams[at] += terms @ terms.T
            self.leverage[at] += (gather.sum(axis=1) ** 2).sum()
            squares = abs(gather).sum(axis=1) ** 2
            self._reach[:, at, 0] += squares.sum(), (squares**2).sum()

    @property
    def freedom(self) -> Floats:
        """(contrasts, 1), from the effective number of clusters that each rests on."""
        return np.asarray(self._reach[0] ** 2 / np.maximum(self._reach[1], 1e-300) - 2)

    def variances(self) -> Floats:
        """(contrasts, outcomes), with the usual correction for a small sample."""
        coefficients, n, count = self._solved.coefficients, self._n_rows, self.n_clusters
        fitted = [(gram @ coefficients * coefficients).sum(axis=0) for gram in self._grams]
        correction = count / max(count - 1, 1) * (n - 1) / max(n - self._solved.rank, 1)
        return np.asarray(correction * (self._sums + fitted).clip(min=0))
