"""A bin, or a run of bins, named as the range of values that it holds."""

import re
from collections.abc import Sequence
from decimal import Decimal

import pandas as pd

_DASH = "\N{EN DASH}"
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.5, "quarter": 91.5, "year": 365.25}
_YEARS = range(1500, 2200)
_TIME = re.compile(r"(?<![a-z])(year|quarter|month|week|day|date|time|wave)", re.IGNORECASE)


def is_period(step: str) -> bool:
    return step[-1:].isalpha()


def is_time(column: str, labels: Sequence[str], step: str) -> bool:
    """Only then does a topic rise or fall. Along ratings or prices it does neither."""
    are_years = all(label[:4].isdigit() and int(label[:4]) in _YEARS for label in labels)
    is_year = are_years and not any(label[4:5].isdigit() for label in labels)
    return is_period(step) or is_year or bool(_TIME.search(column))


def width_of(step: str) -> float:
    """In the unit of the groups' positions, which for dates is a year."""
    return _DAYS[step] / _DAYS["year"] if step in _DAYS else float(step.removesuffix(" years"))


def name_range(first: str, last: str, step: str, below: bool = False, above: bool = False) -> str:
    """`first` and `last` are where two bins start. With no `step`, they are plain values.

    Outliers from `below` or `above` may have joined the range.
    """
    if not step:
        return first if first == last else f"{first} to {last}"
    if is_period(step):
        return _name_periods(pd.Timestamp(first), pd.Timestamp(last), step)
    low, stop = Decimal(first), Decimal(last) + Decimal(step)
    is_whole = first.lstrip("-").isdigit()
    if below or above:
        return f"under {_plain(stop)}" if below else f"{_plain(low)} or more"
    if not is_whole:
        return f"{_plain(low)} to under {_plain(stop)}"
    return _joined(_plain(low), _plain(stop - 1), " to " if low < 0 else _DASH)


def _plain(number: Decimal) -> str:
    return f"{number.normalize() + 0:f}"


def _joined(start: str, end: str, joint: str = _DASH) -> str:
    return start if start == end else f"{start}{joint}{end}"


def _name_periods(first: pd.Timestamp, last: pd.Timestamp, step: str) -> str:
    def day(date: pd.Timestamp) -> str:
        return f"{date.day} {month(date)}"

    def month(date: pd.Timestamp) -> str:
        return f"{date.month_name()[:3]} {date.year}"

    if step == "hour":
        other_day = f"{day(last)}, " * (first.date() != last.date())
        return f"{day(first)}, {first.hour:02}:00{_DASH}{other_day}{last.hour:02}:59"
    if step in ("day", "week"):
        last += pd.Timedelta(days=_DAYS[step] - 1)
        if month(first) == month(last):
            return f"{_joined(str(first.day), str(last.day))} {month(last)}"
        return _joined(day(first).removesuffix(f" {last.year}"), day(last))
    if step in ("month", "quarter"):
        last += pd.DateOffset(months=2 * (step == "quarter"))
        start = month(first).removesuffix(f" {last.year}" * (first != last))
        return _joined(start, month(last))
    return _joined(str(first.year), str(last.year + round(width_of(step)) - 1))
