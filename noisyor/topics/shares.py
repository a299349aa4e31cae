"""The share of each group's rows that have a topic: a plain count, with an interval.

The variance is between witnesses, which are documents with their passages and their copies.
Wilson's interval is taken at the sample size that this variance implies.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from noisyor.network.arrays import Bools, Floats, Ints


def membership(codes: Ints, n_groups: int) -> sparse.csr_array:
    """(groups, members). A member whose code is -1 is in no group."""
    members = np.flatnonzero(codes >= 0)
    cells = np.ones(len(members)), (codes[members], members)
    return sparse.csr_array(cells, (n_groups, len(codes)))


def ratio(top: Floats, bottom: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    shape = np.broadcast_shapes(np.shape(top), np.shape(bottom))
    return np.asarray(np.divide(top, bottom, out=np.zeros(shape), where=bottom > 1e-12))


def add_to(table: Floats, cells: sparse.csr_array) -> None:
    """At the cost of the cells, however large the table is."""
    table[cells.tocoo().coords] += cells.data


class Witnesses(NamedTuple):
    """Those of a batch of rows. One that has rows in two groups counts as one in each."""

    rows: sparse.csr_array  # (witnesses, rows)
    groups: sparse.csr_array  # (groups, witnesses)
    sizes: Floats  # (witnesses,)

    @classmethod
    def of(cls, witnesses: Ints, groups: Ints, n_groups: int) -> "Witnesses":
        is_grouped, codes = groups >= 0, np.full(len(groups), -1)
        keys = witnesses[is_grouped].astype(np.int64) * n_groups + groups[is_grouped]
        keys, codes[is_grouped] = np.unique(keys, return_inverse=True)
        rows = membership(codes, len(keys))
        return cls(rows, membership(keys % n_groups, n_groups), rows.sum(axis=1))


class Estimate(NamedTuple):
    """(groups, topics) each, but for the last."""

    shares: Floats
    lows: Floats
    highs: Floats
    variances: Floats  # At the interval's middle, so that a share of 0 has one.
    inflation: Floats  # Of the variance, by passages and copies. It is Kish's design effect.
    freedom: Floats  # (groups, 1): of those variances. It is infinite for independent rows.


class Sums:
    """For each group and topic, over witnesses, of their cases `y` and their rows `n`."""

    def __init__(self, n_groups: int, n_topics: int) -> None:
        self.y, self.yy, self.yn = np.zeros((3, n_groups, n_topics))
        self.n, self.nn, self.count = np.zeros((3, n_groups))

    def add(self, cases: sparse.csr_array, witnesses: Witnesses) -> None:
        """`cases` is (rows, topics). No witness may have rows in another batch."""
        found, gather, sizes = witnesses.rows @ cases, witnesses.groups, witnesses.sizes
        add_to(self.y, gather @ found)
        add_to(self.yy, gather @ found.power(2))
        add_to(self.yn, gather @ sparse.diags_array(sizes) @ found)
        self.n += gather @ sizes
        self.nn += gather @ sizes**2
        self.count += gather.sum(axis=1)

    def estimate(self, confidence: float) -> Estimate:
        n, nn, count = (np.maximum(each, 1)[:, None] for each in (self.n, self.nn, self.count))
        shares = self.y / n
        scatter = np.maximum(self.yy - 2 * shares * self.yn + shares**2 * nn, 0)
        variances = scatter / n**2 * count / np.maximum(count - 1, 1)
        is_telling = (shares * (1 - shares) * n >= 0.5) & (variances > 0) & (count > 1)
        sizes = np.minimum(shares * (1 - shares) / np.maximum(variances, 1e-300), n)
        sizes = np.where(is_telling, sizes, _usual_sizes(sizes, is_telling, n, nn))
        freedom = np.where(count < n, np.maximum(count - 1, 2), np.inf)
        z = special.stdtrit(freedom, 0.5 + confidence / 2)
        lows, highs, middles = wilson(shares, shares * (1 - shares) / sizes, sizes, z)
        return Estimate(shares, lows, highs, middles * (1 - middles) / sizes, n / sizes, freedom)


def wilson(
    shares: Floats, variances: Floats, sizes: Floats, z: Floats
) -> tuple[Floats, Floats, Floats]:
    """The intervals' two ends and their middles. `sizes` count independent rows."""
    middles = (shares + z**2 / (2 * sizes)) / (1 + z**2 / sizes)
    halves = z * np.sqrt(variances + (z / (2 * sizes)) ** 2) / (1 + z**2 / sizes)
    shares = shares.clip(0, 1)
    return (middles - halves).clip(0, shares), (middles + halves).clip(shares, 1), middles


def as_normal(t: Floats, freedom: Floats) -> Floats:
    """The z score that is as rare as Student's `t`, by Wallace's approximation."""
    freedom = freedom.clip(1e-9, 1e12)
    size = np.sqrt(freedom * np.log1p(t**2 / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)
    return np.asarray(np.sign(t) * size)


def _usual_sizes(sizes: Floats, is_telling: Bools, n: Floats, nn: Floats) -> Floats:
    """Where a group has no case, its passages are taken to agree as they do in the others."""
    company = nn / n - 1  # The other passages in a passage's document.
    inflation = (is_telling * (n / np.maximum(sizes, 1e-9) - 1)).sum(axis=0)
    agreement = (inflation + 1) / ((is_telling * company).sum(axis=0) + 1)
    return np.asarray(n / (1 + company * np.minimum(agreement, 1)))
