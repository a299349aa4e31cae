"""Months, quarters, halves and weeks, as reports and spreadsheets name them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta

from noisyor.errors import require

_MONTHS = "january february march april may june july august september october november december"
_NUMBERS = {name[:n]: at for at, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_YEAR, _GAP = r"(?P<year>\d\d(?:\d\d)?)", r"[-/., ]{0,2}['\u2019]?"
_PART = r"(?:(?P<unit>[qhw])(?P<count>\d\d??)|(?P<first>[1-4])q|(?P<month>[a-z]{3,9}))"
_LAYOUTS = [re.compile(f"{_PART}{_GAP}{_YEAR}"), re.compile(f"{_YEAR}{_GAP}{_PART}")]
_MONTHS_IN = {"q": 3, "h": 6}
_FIRST_OF_LAST_CENTURY = 69  # As POSIX reads two digits.
_LEAP_YEAR = 2000
_SPARSEST = 6  # A series of months has at least one in so many.
_MOST = 0.75  # Beside days, a quarter is no date of the same kind.


def with_first_days(texts: Sequence[str], is_sure: bool, name: str) -> list[str]:
    """If most that have digits name a period, each of those becomes its first day.

    `is_sure` says that they are dates, although `Jan-24` might also be a day with no year.
    """
    dated = [text for text in texts if any(map(str.isdigit, text))]
    parts = {text: found for text in dated if (found := _parts(text))}
    starts = {text: start for text, found in parts.items() if (start := _start(found))}
    if len(starts) < _MOST * len(dated):
        return list(texts)
    short = {text: start for text, start in starts.items() if len(parts[text]["year"]) == 2}
    doubtful = {start for text, start in short.items() if parts[text]["month"]}
    if not is_sure and _are_days(doubtful) and len(starts) == len(short):
        return list(texts)
    for text, start in short.items():
        require(
            start <= date.today() + timedelta(5 * 366),  # Plans look a few years ahead.
            f"{name}: {text!r} may be in {start.year - 100} or {start.year}; write years with "
            "four digits.",
        )
    return [str(starts.get(text, text)) for text in texts]


def _parts(text: str) -> re.Match[str] | None:
    lowered = text[:40].lower()
    return next(filter(None, (layout.fullmatch(lowered) for layout in _LAYOUTS)), None)


def _start(parts: re.Match[str]) -> date | None:
    year, count = int(parts["year"]), int(parts["count"] or parts["first"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= _FIRST_OF_LAST_CENTURY else 2000
    unit = parts["unit"] or "q"
    is_code = unit != "q" and not parts["month"] and len(parts["year"]) == 2  # Such as H1-12.
    if is_code or not 1500 <= year < 2200 or re.fullmatch(r"[a-z]\d{3,4}", parts[0]):
        return None
    with suppress(ValueError, KeyError):
        if parts["month"]:
            return date(year, _NUMBERS[parts["month"]], 1)
        if unit == "w":
            return date.fromisocalendar(year, count, 1)
        return date(year, (count - 1) * _MONTHS_IN[unit] + 1, 1)
    return None


def _are_days(starts: set[date]) -> bool:
    """Whether they lie closer as days of one year than as months, or are too few for months."""
    try:
        days = [date(_LEAP_YEAR, start.month, start.year % 100) for start in starts]
    except ValueError:
        return False
    months = [12 * start.year + start.month for start in starts]
    span = max(months, default=0) - min(months, default=0)
    return len(days) > 1 and min((max(days) - min(days)).days, _SPARSEST * len(days)) < span
