"""From a value for each row to a few groups: labels, or numbers and dates in bins."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from noisyor.errors import InputError, require
from noisyor.network.arrays import Floats, Ints

MOST_GROUPS = 1000
_MOST_BINS = 25
_MISSING = {"", "na", "n/a", "nan", "nat", "null", "<na>", "#n/a"}
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(?:,\d+)?")
_THOUSANDS = re.compile(r"[-+]?\d{1,3}(?:,\d{3})*(?:\.\d+)?")
_DATE = re.compile(
    r"\d{4}-\d\d\b|\d{1,4}[./-]\d\d?[./-]\d{2,4}\b|(?=.*\d{4}).*\b[A-Za-z]{3,9}\b.*\d"
)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[./-](\d\d?)[./-]\d{2,4}\b")
_MONTH = re.compile(r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b", re.IGNORECASE)


class Groups(NamedTuple):
    codes: Ints  # Each row's group, or -1 if its value is missing.
    labels: list[Any]  # Of bins, where each starts.
    positions: Floats | None  # Where the groups have an order.
    step: str = ""  # What a bin spans.


def group_rows(values: Any, name: str = "by", bins: int | None = None) -> Groups:
    """Values that have an order get at most about `bins` groups."""
    require(bins is None or 1 <= bins <= MOST_GROUPS, f"bins must be from 1 to {MOST_GROUPS:,}.")
    column = as_series(values, name)
    try:
        codes, distinct = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    except TypeError as error:
        raise InputError(f"{name} holds lists or objects; give one value for each row.") from error
    is_category = isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered
    found = pd.Series(
        np.asarray(distinct, object) if isinstance(column.dtype, pd.CategoricalDtype) else distinct
    )
    found, step = (found, None) if is_category else _binned(_typed(found, name), bins or _MOST_BINS)
    keys = found if is_category or step is not None else found.map(_natural, na_action="ignore")
    present = found[keys.notna()]
    order = present if is_category else present[keys.dropna().sort_values(kind="stable").index]
    labels = pd.Index(order.drop_duplicates())
    require(len(labels), f"{name} is empty in every row; choose another.")
    require(
        len(labels) <= MOST_GROUPS,
        f"{name} has {len(labels):,} different values, and the limit is {MOST_GROUPS:,}; group "
        "them.",
    )
    positions = None
    if step is not None:
        positions = (labels - labels[0]) / (
            pd.Timedelta(days=365.25) if labels.dtype.kind == "M" else 1
        )
    recoded = np.r_[labels.get_indexer(found), -1].astype(np.int32)
    return Groups(
        recoded[codes],
        labels.tolist(),
        None if positions is None else np.asarray(positions, float),
        step or "",
    )


def as_series(values: Any, name: str) -> pd.Series:
    require(
        not isinstance(values, str | bytes | dict)
        and hasattr(values, "__iter__")
        and not hasattr(values, "columns"),
        f"{name} must hold one value for each text, such as frame['year'].",
    )
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if not isinstance(values, pd.Series | pd.Index | pd.Categorical | np.ndarray):
        values = list(values)
    require(getattr(values, "ndim", 1) == 1, f"{name} must have one axis.")
    return pd.Series(values).reset_index(drop=True)


def _natural(label: object) -> str:
    """So that "wave 10" follows "wave 9"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(label).casefold())


def _typed(values: pd.Series, name: str) -> pd.Series:
    """Numbers and dates as such, even where a file spelt them. Codes such as 007 stay labels."""
    values = values.infer_objects()
    kind = pd.api.types.infer_dtype(values)
    if kind in ("date", "datetime", "period"):
        values = values.dt.to_timestamp() if kind == "period" else pd.to_datetime(values, utc=True)
    if kind == "decimal":
        return values.astype(float)
    if values.dtype.kind == "M":
        return values.dt.tz_localize(None)
    if kind != "string":
        return values.mask(values.isin([np.inf, -np.inf]))
    spelt = values.astype(object).str.strip()
    labels, filled = spelt.mask(spelt == ""), spelt[~spelt.str.lower().isin(_MISSING)]
    if not len(filled):
        return labels
    if all(map(_NUMBER.fullmatch, filled)):
        return pd.to_numeric(filled).reindex(values.index).replace([np.inf, -np.inf], np.nan)
    readings = [
        filled.str.replace(",", mark)
        for mark, pattern in [(".", _DECIMAL_COMMA), ("", _THOUSANDS)]
        if all(map(pattern.fullmatch, filled)) and any("," in each for each in filled)
    ]
    require(
        len(readings) < 2,
        f"In {name}, a comma may mark decimals or thousands; write plain numbers.",
    )
    if readings:
        return pd.to_numeric(readings[0]).reindex(values.index)
    if all(
        _DATE.match(each) and (each[:1].isdigit() or _MONTH.search(each)) for each in filled[:1000]
    ):
        return _dates(filled, name).reindex(values.index)
    return labels


def _dates(spelt: pd.Series, name: str) -> pd.Series:
    pairs = [(int(m[1]), int(m[2])) for m in map(_DAY_AND_MONTH.match, spelt) if m]
    day_first, month_first = (any(pair[side] > 12 for pair in pairs) for side in (0, 1))
    if day_first == month_first and any(a != b for a, b in pairs):
        raise InputError(
            f"In {name}, dates such as {spelt.iloc[0][:40]!r} do not tell the day from the month; "
            "write them as 2024-03-05."
        )
    # A row's own clock says on which day it was.
    local = spelt.str.replace(r"(?<=:\d\d)(\.\d+)? ?(?:Z|UTC|GMT|[-+]\d\d:?\d\d)\b", "", regex=True)
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(local, "coerce", day_first, format="mixed" if pairs else "ISO8601")
        dates = dates.fillna(pd.to_datetime(local[dates.isna()], "coerce", format="mixed"))
    for bad in spelt[dates.isna()].iloc[:1]:
        raise InputError(f"{name} holds dates, and {bad[:40]!r}, which is none; mend it.")
    return dates


def _binned(values: pd.Series, most: int) -> tuple[pd.Series, str | None]:
    """Each value's bin, and what a bin spans. That is None for labels."""
    if values.dtype.kind == "M":
        return _binned_dates(values, most)
    if values.dtype.kind not in "iuf":
        return values, None
    is_whole = bool((values.dropna() % 1 == 0).all() and values.abs().max() < 2**53)
    step = 0.0
    if values.nunique() > most:
        low, high = values.quantile([0.01, 0.99])
        if values.max() - values.min() < 2 * (high - low):
            low, high = values.min(), values.max()
        step = _round_step((high - low) / most, is_whole)
        values = (np.floor(values.clip(low, high) / step + 1e-9) * step).map(
            lambda v: float(f"{v:.12g}")
        )
    return values.astype("Int64") if is_whole else values, f"{step:g}" if step else ""


def _round_step(least: float, is_whole: bool) -> float:
    power = 10.0 ** np.floor(np.log10(max(least, 1e-300)))
    return max(
        next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least), is_whole
    )


def _binned_dates(dates: pd.Series, most: int) -> tuple[pd.Series, str]:
    days = (dates.max() - dates.min()) / pd.Timedelta(days=1)
    periods = [
        ("h", "hour", 1 / 24),
        ("D", "day", 1),
        ("W", "week", 7),
        ("M", "month", 30.5),
        ("Q", "quarter", 91.5),
    ]
    has_times = bool((dates.dropna() != dates.dropna().dt.normalize()).any())
    for code, name, length in periods[not has_times :]:
        if days / length <= most:
            return dates.dt.to_period(code).dt.start_time, name
    step = int(_round_step(days / 365.25 / most, True))
    starts = (dates.dt.year // step * step).dropna().astype(int).astype(str).str.zfill(4)
    return pd.to_datetime(starts, format="%Y").reindex(
        dates.index
    ), f"{step} years" if step > 1 else "year"


def label_of(value: Any) -> str:
    """As a reader would write it."""
    if np.ndim(value) == 0 and pd.isna(value):
        return ""
    text = str(value).encode(errors="replace").decode()
    return text.removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else text
