"""Dates as files spell or count them. Each is on its own clock, whatever its zone."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from noisyor.errors import InputError, require
from noisyor.network.arrays import Bools

_ORDERS = {"dmy": "%d %m %y", "mdy": "%m %d %y", "ymd": "%y %m %d"}
_LONGEST = 100  # In characters.
_CLOCK = re.compile(
    r"(?:T|[\s,]+(?:at\s+)?(?=\d\d?:))(\d\d?):?([0-5]\d)(?::?\d\d(?:[.,]\d+)?)?"
    r"(?i:\s*([ap])\.?m\b\.?)?(?:\s*(?:[A-Z]{1,5}\b|[-+]\d\d(?::?\d\d)?\b|\(.*\)|\[.*\]))*"
)
_FILLER = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b")
_YEAR = r"(?:1[5-9]|2[01])\d\d"
_COMPACT = re.compile(rf"({_YEAR})(\d\d)(\d\d)(?:\.0)?")
_MONTH = re.compile(r"((?:19|20)\d\d)\.?(0[1-9]|1[0-2])(?:\.0?)?")
_YEAR_FIRST = re.compile(
    rf"\d{{4}}(?:[-/.年년月월] ?\d\d?){{2}}[.日일]?|{_YEAR}[-/年]\d\d?月?|\d\d?/{_YEAR}"
)
_YEAR_LAST = re.compile(r"\d\d?([-/.]) ?\d\d?\1 ?\d\d(?:\d\d)?")
_NAMED = [
    layout.replace("%b", month)
    for layout in ("%b %d %Y", "%d %b %Y", "%Y %b %d", "%b %Y", "%Y %b", "%d %b %y", "%b %d %y")
    for month in ("%b", "%B")
]
_WITNESSES = 3  # One date that shows the order vouches for so many that do not.
_DATE_NAME = re.compile(r"(?<![a-z])(?:date|datum|fecha|timestamp|created|epoch)", re.IGNORECASE)
# A sheet's days, and Unix time, with the counts that stand for about 1954 or 1990 to 2064.
_COUNTS = [("D", "1899-12-30", 2e4, 6e4), ("s", "unix", 6e8, 3e9), ("ms", "unix", 6e11, 3e12)]

Readings = dict[str, datetime]  # By order. A date whose order is sure has one, under "".


class SpeltDates:
    """Some texts, each with all the dates that it may be."""

    def __init__(self, texts: Iterable[str]) -> None:
        parts = [_day_and_minutes(text) for text in texts]
        self._codes, days = pd.factorize(np.array([day for day, _ in parts], object))
        self._minutes = np.array([minutes for _, minutes in parts], "timedelta64[m]")
        self._readings = {day: _readings(day) for day in days}

    @property
    def is_date(self) -> Bools:
        return np.isin(self._codes, np.flatnonzero(list(map(bool, self._readings.values()))))

    def read(self, order: str | None, name: str) -> pd.Series:
        """NaT where a text is no date, or is none in the given order."""
        layouts = defaultdict[str, dict[str, Readings]](dict)
        for day, readings in self._readings.items():
            if readings:
                mark = _YEAR_LAST.fullmatch(day)
                layouts[mark[1] if mark else ""][day] = readings
        dates = dict[str, datetime]()
        for days in layouts.values():
            dates |= _settled(days, order or "", name)
        for day, date in dates.items():
            require(
                not _has_doubtful_century(day, date),
                f"{name}: {day!r} may be in {date.year - 100} or {date.year}; write years with "
                "four digits.",
            )
        found = np.array(list(map(dates.get, self._readings)), "datetime64[s]")
        return pd.Series(found[self._codes] + self._minutes)


def may_spell_dates(numbers: pd.Series) -> bool:
    """As 20240305 and 202403 do."""
    known = numbers.dropna().astype(float)
    are_months = known.between(1.9e5, 2.1e5) & (known % 100).isin(range(1, 13))
    return bool(1e7 < known.median() < 1e8 or are_months.mean() > 0.5)


def counted_dates(values: pd.Series, column: str) -> pd.Series:
    """Numbers as dates, if the column's name says so and they are of the size of such counts."""
    if values.dtype.kind in "iuf" and _DATE_NAME.search(column):
        numbers = values.astype(float)
        for unit, origin, low, high in _COUNTS:
            if low < numbers.median() < high:
                sane = numbers.where(numbers.between(0, 2 * high))
                return pd.to_datetime(sane, unit=unit, origin=origin).dt.round("s")
    return values


def _day_and_minutes(text: str) -> tuple[str, int]:
    if len(text) > _LONGEST:
        return "", 0
    minutes = 0
    if (clock := _CLOCK.search(text)) and (hour := int(clock[1])) < 24:
        hour = hour % 12 + 12 * (clock[3] in "pP") if clock[3] else hour
        text, minutes = text[: clock.start()] + text[clock.end() :], 60 * hour + int(clock[2])
    return _FILLER.sub("", text.lower()).strip(), minutes


def _readings(day: str) -> Readings:
    fields = re.findall(r"\d+|[a-z]+", day.replace("september", "sep").replace("sept", "sep"))
    if compact := _COMPACT.fullmatch(day):
        return _parsed(compact.groups(), [("", "%Y %m %d")])
    if month := _MONTH.fullmatch(day):
        return _parsed(month.groups(), [("", "%Y %m")])
    if _YEAR_FIRST.fullmatch(day):
        return _parsed(fields, [("", layout) for layout in ("%Y %m %d", "%Y %m", "%m %Y")])
    if _YEAR_LAST.fullmatch(day):
        if len(fields[2]) == 4:
            return _parsed(fields, [("dmy", "%d %m %Y"), ("mdy", "%m %d %Y")])
        return _parsed(fields, _ORDERS.items())
    if len(fields) <= 3 and sum(map(str.isalpha, fields)) == 1 and any(map(str.isdigit, fields)):
        return _parsed(fields, [("", layout) for layout in _NAMED])
    return {}


def _parsed(fields: Sequence[str], layouts: Iterable[tuple[str, str]]) -> Readings:
    found = Readings()
    for order, layout in layouts:
        if order not in found and layout.count("%") == len(fields):
            with suppress(ValueError):
                found[order] = datetime.strptime(" ".join(fields), layout)
    return found


def _has_doubtful_century(day: str, date: datetime) -> bool:
    """POSIX reads 68 as 2068, where a reader would look to the past."""
    return date > datetime.now() + timedelta(366) and not re.search(r"\d{4}", day)


def _settled(days: dict[str, Readings], order: str, name: str) -> dict[str, datetime]:
    """Of days that are written alike, so that those which have one reading show the others'."""
    met = [each for each in ("", *_ORDERS) if any(each in readings for readings in days.values())]
    if order in met:
        return {day: readings[order] for day, readings in days.items() if order in readings}
    fitting = [each for each in met if all(each in readings for readings in days.values())]
    likely = [
        each
        for each in fitting
        if not any(_has_doubtful_century(day, readings[each]) for day, readings in days.items())
    ]
    orders = likely or fitting or met
    if len(orders) == 1:
        orders += [each for each in met if _is_rival(each, orders[0], days.values())]
    dates = {}
    for day, readings in days.items():
        left = {each: readings[each] for each in orders if each in readings}
        dates[day], *others = set(left.values())
        if others:
            raise InputError(
                f"{name}: dates such as {day!r} do not tell the day from the month or the year; "
                "write the year first and in full, or give the command --read-as "
                + " or ".join(f"{each} for {date:%Y-%m-%d}" for each, date in left.items())
                + "."
            )
    return dates


def _is_rival(rival: str, order: str, days: Collection[Readings]) -> bool:
    """Whether a few odd dates are all that speaks for an order, which scatters the rest."""
    both = [readings for readings in days if rival in readings]
    months, rivals = (
        {(readings[each].year, readings[each].month) for readings in both}
        for each in (order, rival)
    )
    return 0 < _WITNESSES * (len(days) - len(both)) < len(both) and len(months) > 2 * len(rivals)
