"""Numbers and dates in bins of a round width. Each function takes a column's distinct values."""

import numpy as np
import pandas as pd

from noisyor.network.arrays import Bools, Ints

_PERIODS = [
    ("h", "hour", 1 / 24),
    ("D", "day", 1),
    ("W", "week", 7),
    ("M", "month", 30.5),
    ("Q", "quarter", 91.5),
]
_DAY, _YEAR = np.timedelta64(1, "D"), 365.25
_TAIL = 0.1  # At either end, the most of the rows that may be far from the rest.
_RARE = 0.01  # So many rows are strays, however many dates they have.
_PLACEHOLDERS = 2  # So many days are, such as 1900-01-01 and 1970-01-01.


def binned_numbers(values: pd.Series, most: int) -> tuple[pd.Series, str]:
    """Where each one's bin starts, and what a bin spans. Far outliers join the end bins."""
    is_whole = bool((values.dropna() % 1 == 0).all() and values.abs().max() < 2**53)
    step = 0.0
    if values.nunique() > most:
        ranked = np.unique(values.dropna().to_numpy(float))
        n_far = -(-len(ranked) // 100) * (len(ranked) > 3)
        low, high = ranked[n_far], ranked[-1 - n_far]
        if ranked[-1] - ranked[0] < 2 * (high - low):
            low, high = ranked[0], ranked[-1]
        step = _round_step((high - low) / most, is_whole)
        starts = np.floor(values.astype(float).clip(low, high) / step + 1e-9) * step
        values = starts.map({each: float(f"{each:.12g}") for each in starts.dropna().unique()})
    return values.astype("Int64") if is_whole else values, f"{step:g}" if step else ""


def outliers_of(values: pd.Series, starts: pd.Series, step: str) -> tuple[bool, bool]:
    """Whether any number lies below the bin that it joined, and whether any lies above."""
    if not step or values.dtype.kind == "M":
        return False, False
    places = (values.astype(float) - starts.astype(float)) / float(step)
    return bool(places.min() < -1e-6), bool(places.max() >= 1)


def _round_step(least: float, is_whole: bool) -> float:
    power = 10.0 ** np.floor(np.log10(max(least, 1e-300)))
    return max(
        next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least), is_whole
    )


def binned_dates(dates: pd.Series, most: int) -> tuple[pd.Series, str]:
    """Where each one's bin starts, and what a bin spans."""
    days = (dates.max() - dates.min()) / _DAY
    has_times = bool((dates.dropna() != dates.dropna().dt.normalize()).any())
    for code, name, length in _PERIODS[0 if has_times else _finest(dates.dropna()) :]:
        if days / length <= most:
            return dates.dt.to_period(code).dt.start_time, name
    step = int(_round_step(days / _YEAR / most, True))
    years = (dates.dt.year // step * step).clip(lower=1).dropna().to_numpy(np.int64)
    starts = pd.Series((years - 1970).astype("datetime64[Y]"), dates.dropna().index)
    return starts.reindex(dates.index), f"{step} years" if step > 1 else "year"


def _finest(days: pd.Series) -> int:
    """The longest period that all begin, by its place. Shorter bins would be mostly empty."""
    if (days.dt.day != 1).any():
        return 2 if (days.dt.day_of_week == 0).all() else 1
    return 3 + bool((days.dt.month % 3 == 1).all()) + bool((days.dt.month == 1).all())


def far_dates(dates: pd.Series, counts: Ints) -> Bools:
    """Placeholders and slips: a few, beyond a gap that is longer than a year and than the rest."""
    days = np.floor((dates.to_numpy("datetime64[s]") - np.datetime64(0, "s")) / _DAY)
    rows = pd.Series(counts).groupby(days).sum()
    ranked, shares = rows.index.to_numpy(), rows.to_numpy() / rows.sum()
    first, last = np.searchsorted(shares.cumsum(), [_TAIL, 1 - _TAIL])
    while True:
        reach = max(ranked[last] - ranked[first], _YEAR + 1)
        wider = np.searchsorted(ranked, [ranked[first] - reach - 0.5, ranked[last] + reach + 0.5])
        if tuple(wider) == (first, last + 1):
            break
        first, last = wider[0], wider[1] - 1
    is_far = np.zeros(len(days), bool)
    for tail, beyond in [
        (shares[:first], days < ranked[first]),
        (shares[last + 1 :], days > ranked[last]),
    ]:
        is_far |= beyond & (len(tail) <= _PLACEHOLDERS or tail.sum() <= _RARE)
    return is_far
