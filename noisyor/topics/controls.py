"""The columns that a comparison holds equal, as the terms of a regression."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats, Ints
from noisyor.topics.grouping import group_rows

_BINS = 500  # Numbers and dates are placed to within one of these.
_MOST_LEVELS = 12  # So many ordered values have a term each, and more get a smooth curve.
_KNOTS = 8


class Control(NamedTuple):
    name: str
    codes: Ints  # Each row's level, or -1 if it has none.
    terms: sparse.csr_array  # (levels, terms)
    is_smooth: bool
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: Any, name: str, read_as: str | None = None) -> "Control":
        groups = group_rows(values, f"The column {name}", _BINS, read_as)
        n_levels = len(groups.labels)
        if groups.positions is None or n_levels <= _MOST_LEVELS:
            terms = sparse.eye_array(n_levels, format="csr")
            return cls(name, groups.codes, terms, False, groups.warnings)
        sizes = np.bincount(groups.codes[groups.codes >= 0], minlength=n_levels)
        return cls(name, groups.codes, spline(groups.positions, sizes), True, groups.warnings)


def spline(positions: Floats, sizes: Floats | Ints) -> sparse.csr_array:
    """(positions, terms): cubic B-splines, with knots that share the rows out evenly."""
    from sklearn.preprocessing import SplineTransformer  # It is slow to load.

    filled = positions[sizes > 0]
    shares = np.linspace(0, 1, _KNOTS)
    knots = np.unique(np.quantile(filled, shares, weights=sizes[sizes > 0], method="inverted_cdf"))
    if len(knots) < 2:
        return sparse.csr_array((len(positions), 0))
    return sparse.csr_array(
        SplineTransformer(knots=knots[:, None]).fit_transform(positions[:, None])
    )
