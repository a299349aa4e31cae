"""From a value for each row to a few groups: labels, or numbers and dates in bins."""

import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from noisyor.errors import InputError, require
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.topics.bins import binned_dates, binned_numbers, far_dates, outliers_of
from noisyor.topics.inputs import refuse_lazy
from noisyor.topics.read_as import DATE_ORDERS, DECIMAL_MARKS
from noisyor.topics.spelt_dates import SpeltDates, counted_dates, may_spell_dates
from noisyor.topics.spelt_numbers import SpeltNumbers
from noisyor.topics.spelt_periods import with_first_days

MOST_GROUPS = 1000
_MOST_BINS = 25
_MISSING = {"", "na", "n/a", "nan", "nat", "null", "<na>", "#n/a"}
_MISSING |= {"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}  # A sheet's errors.
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # Full-width ASCII.
_FEW = 0.1  # Of the rows. Fewer that are no numbers or dates are strays, and no groups.
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")


class TooManyGroups(InputError):
    """A column has more than `MOST_GROUPS` labels."""


class Groups(NamedTuple):
    codes: Ints  # Each row's group, or -1 if it is left out.
    labels: list[Any]  # Of bins, where each starts.
    positions: Floats | None  # Where the groups have an order.
    step: str = ""  # What a bin spans.
    n_blank: int = 0  # The rows with no value.
    warnings: tuple[str, ...] = ()  # They count the rows that have one, and are left out.
    open_ends: tuple[bool, bool] = (False, False)  # Whether far numbers joined those bins.


class Coded(NamedTuple):
    """A long column with few values. Row `r` has `values[codes[r]]`."""

    values: pd.Series
    codes: Ints


def check_bins(bins: int | None) -> None:
    require(bins is None or 1 <= bins <= MOST_GROUPS, f"bins must be from 1 to {MOST_GROUPS:,}.")


def group_rows(
    values: Any, name: str = "by", bins: int | None = None, read_as: str | None = None
) -> Groups:
    """Values that have an order get at most about `bins` groups. `read_as` settles a doubt."""
    check_bins(bins)
    column = as_series(values.values if isinstance(values, Coded) else values, name)
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    is_ranked = is_category and column.dtype.ordered
    try:
        codes, distinct = pd.factorize(column, sort=is_ranked)
    except TypeError as error:
        raise InputError(f"{name} holds lists or objects; give one value for each row.") from error
    codes = codes[values.codes] if isinstance(values, Coded) else codes
    given = pd.Series(np.asarray(distinct, object) if is_category else distinct)
    counts = np.bincount(codes[codes >= 0], minlength=len(given))
    found, step, warnings, open_ends = given, None, tuple[str, ...](), (False, False)
    if not is_ranked and len(given):
        found, has_order = _typed(given, counts, name, read_as, is_category)
        if has_order:
            found = found if read_as in DECIMAL_MARKS else counted_dates(found, str(column.name))
            starts, step, warnings = _binned(found, given, counts, name, bins or _MOST_BINS)
            found, open_ends = starts, outliers_of(found, starts, step)
    present = found.dropna().drop_duplicates()
    if not is_ranked:
        is_text = pd.api.types.infer_dtype(present) == "string"
        present = present.sort_values(kind="stable", key=_natural if is_text else None)
    labels = pd.Index(present)
    require(len(labels), f"{name} is empty in every row; choose another.")
    if len(labels) > MOST_GROUPS:
        raise TooManyGroups(
            f"{name} has {len(labels):,} different values, and the limit is {MOST_GROUPS:,}; group "
            "them."
        )
    positions = None
    if step is not None:
        unit = pd.Timedelta(days=365.25).as_unit("s") if labels.dtype.kind == "M" else 1
        positions = np.asarray((labels - labels[0]) / unit, float)
    is_blank = np.r_[found.isna() & _is_missing(given), True]
    recoded = np.r_[labels.get_indexer(found), -1].astype(np.int32)
    n_blank = int(is_blank[codes].sum())
    facts = step or "", n_blank, warnings, open_ends
    return Groups(recoded[codes], labels.tolist(), positions, *facts)


def is_scale(values: pd.Series, read_as: str | None) -> bool:
    """Whether these different values are numbers or dates, however doubtful, and not labels."""
    try:
        return _typed(values, np.ones(len(values), np.int64), "", read_as, False)[1]
    except InputError:
        return True


def as_series(values: Any, name: str) -> pd.Series:
    refuse_lazy(values, name)
    require(
        not isinstance(values, str | bytes | dict)
        and hasattr(values, "__iter__")
        and not hasattr(values, "columns"),
        f"{name} must hold one value for each text, such as frame['year'].",
    )
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if not isinstance(values, pd.Series | pd.Index | pd.Categorical | np.ndarray):
        return pd.Series(list(values), dtype=object)  # A None would make floats of long ids.
    require(values.ndim == 1, f"{name} must have one axis.")
    return pd.Series(values).reset_index(drop=True)


def _natural(labels: pd.Series) -> pd.Series:
    """So that "wave 10" follows "wave 9"."""
    return labels.map(lambda label: re.sub(r"\d+", lambda n: n[0].zfill(20), label.casefold()))


def _is_missing(values: pd.Series) -> Bools:
    if not pd.api.types.is_string_dtype(values.dtype):
        return np.zeros(len(values), bool)
    return np.array([str(value).strip().lower() in _MISSING for value in values], bool)


def _typed(
    values: pd.Series, counts: Ints, name: str, read_as: str | None, is_category: bool
) -> tuple[pd.Series, bool]:
    """Numbers and dates as such, even where a file spelt them, and whether they are no labels."""
    values = values.infer_objects()
    kind = pd.api.types.infer_dtype(values)
    if kind == "period":
        values = values.dt.to_timestamp()
    if kind in ("decimal", "mixed-integer-float"):
        values = values.astype(float)
    if values.dtype.kind == "M":
        return pd.Series(pd.DatetimeIndex(values).tz_localize(None)), read_as != "labels"
    if values.dtype.kind in "iuf":
        values = values.mask(values.isin([np.inf, -np.inf]))
        if read_as == "labels" or is_category or not may_spell_dates(values):
            return values, read_as != "labels" and not is_category
    elif kind in ("boolean", "interval", "timedelta", "timedelta64"):
        return values, False
    texts = pd.Series([_tidy(value) for value in values], dtype=object)
    if read_as != "labels":
        is_filled = ~_is_missing(texts)
        narrow = texts[is_filled].map(lambda text: text.translate(_NARROW))
        scale = _as_scale(narrow, counts[is_filled], name, read_as, is_category)
        if scale is not None:
            return scale.set_axis(texts.index[is_filled]).reindex(texts.index), True
    return _in_commonest_spelling(texts, counts), False


def _tidy(value: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(value)).replace("\u200b", "").split())


def _in_commonest_spelling(texts: pd.Series, counts: Ints) -> pd.Series:
    ranked = (
        pd.Series(counts)
        .groupby(texts, sort=False)
        .sum()
        .sort_values(kind="stable", key=np.negative)
    )
    spellings = {_key(text): text or None for text in reversed(ranked.index)}
    return pd.Series([spellings[_key(text)] for text in texts], dtype=object)


def _key(label: str) -> str:
    return label.translate(_NARROW).casefold().removesuffix(".") or label


def _as_scale(
    texts: pd.Series, counts: Ints, name: str, read_as: str | None, is_category: bool
) -> pd.Series | None:
    """The texts as dates or numbers, with none for a stray such as "unknown". None for labels."""
    has_digits = np.array([any(map(str.isdigit, text)) for text in texts], bool)

    def is_most(chosen: Bools) -> bool:
        return bool(2 * chosen.sum() > len(chosen) or 2 * counts @ chosen > counts.sum())

    def is_few(chosen: Bools) -> bool:
        return bool(counts @ chosen <= max(_FEW * counts.sum(), 1))

    if not is_most(has_digits) or all(map(_is_season, texts[has_digits])):
        return None
    dates = SpeltDates(with_first_days(list(texts), read_as in DATE_ORDERS, name))
    odd, may_be_dates = has_digits & ~dates.is_date, is_most(dates.is_date)
    if (may_be_dates and is_few(odd)) or (read_as in DATE_ORDERS and dates.is_date.any()):
        return dates.read(read_as, name)
    numbers = SpeltNumbers(texts)
    is_number = numbers.is_number
    if not is_most(is_number):
        for text in texts[odd][:1] if may_be_dates else ():
            raise InputError(
                f"{name} holds dates, and values such as {text[:40]!r} that are none; mend them, "
                "or give the command --read-as labels."
            )
        return None
    if read_as in DECIMAL_MARKS:
        return numbers.read(read_as, name)
    # Among a few numbers, "5+" is one more group. Among many, no labels would be of use.
    is_plain = is_few(~is_number) and not (has_digits & ~is_number).any()
    if is_category or not (is_plain or is_number.sum() > _MOST_BINS):
        return None
    if len(texts) <= MOST_GROUPS and (
        not is_few(has_digits & ~is_number) or numbers.are_labels(name)
    ):
        return None
    return numbers.read(None, name).replace([np.inf, -np.inf], np.nan)


def _is_season(text: str) -> bool:
    """Such as 2011-12, which might be a month."""
    years = _SEASON.fullmatch(text)
    return years is not None and (int(years[1]) + 1) % 100 == int(years[2])


def _binned(
    values: pd.Series, given: pd.Series, counts: Ints, name: str, most: int
) -> tuple[pd.Series, str, tuple[str, ...]]:
    """Each value's bin, what a bin spans, and a warning for each kind of row that is left out."""
    are_dates, is_read = values.dtype.kind == "M", values.notna().to_numpy()
    require(is_read.any(), f"{name} is empty in every row; choose another.")
    left_out = {f"no {'date' if are_dates else 'number'}": ~is_read & ~_is_missing(given)}
    if are_dates:
        is_far = left_out["far from all the other dates"] = far_dates(values, counts)
        values = values.mask(is_far)
    warnings = tuple(
        f"{name}: left out {counts @ chosen:,} of {counts.sum():,} rows, where the value, such as "
        f"{label_of(given[chosen].iloc[0])[:40]!r}, is {why}."
        for why, chosen in left_out.items()
        if chosen.any()
    )
    return *(binned_dates if are_dates else binned_numbers)(values, most), warnings


def label_of(value: Any) -> str:
    """As a reader would write it."""
    if np.ndim(value) == 0 and pd.isna(value):
        return ""
    text = str(value).encode(errors="replace").decode()
    return text.removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else text
