"""The date and time before a chat's message, in each phone's way of writing them."""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

_LEFT_TO_RIGHT, _RIGHT_TO_LEFT = "\u200e", "\u200f"
DIRECTION_MARKS = dict.fromkeys([0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x206A)])
_DAY = r"(\d{1,4})\u200f?([-/.]) ?(\d\d?)\u200f?[-/.] ?(\d{1,4})(?:\.| ?г\.| BE)?"
# Of the day, as in "p. m." or "in the evening".
_HALF = r"[^\W\d](?:[^\W\d]|[.\s\u0900-\u0dff]){0,19}?"
_CLOCK = rf"(?:({_HALF})\s?)?(\d\d?)[:.](\d\d)([:.]\d\d)?(?:\s?({_HALF}))?"
_BETWEEN = r"(?:[,\u060c]?\s|[,\u060c])"
_STAMP = re.compile(
    rf"([\u200e\u200f]?)(\[?)[\u200f\ufeff]?{_DAY}{_BETWEEN}{_CLOCK}(\]\s|\s[-\u2013]\s|:\s)"
)
_CLOCK_FIRST = re.compile(rf"([\u200e\u200f]?\[)({_CLOCK}){_BETWEEN}(?P<day>{_DAY})(?=\]\s)")
_MORNING = re.compile(r"am|vorm|morgens|inthemorning|ص|上午|凌晨|清晨|早上|午前|오전|öö|sa|πμ|pg")
_AFTERNOON = re.compile(
    r"pm|nachm|nachmittags|abends|inthe(?:afternoon|evening)|م|下午|中午|傍晚|晚上|午後|오후|ös|ch|μμ|ptg"
)
_ORDERS = ("dmy", "mdy", "ymd")
_FIRST_YEAR = 2009  # WhatsApp's.
_BUDDHIST_ERA = 543
_LONGER = 10  # An order that spreads a chat over so many times as long is not the phone's.

Fields = tuple[str, str, str]


class Stamp(NamedTuple):
    layout: tuple[str, str]  # One file has one.
    fields: Fields
    clock: str  # Of 24 hours. It is empty if the half of the day is not known.
    rest: str  # Of the line.
    mark: str  # What iOS puts before its own words.
    is_marked: bool  # Whether the line starts with that, as it does for an attachment.

    def spelt(self, order: str | None) -> str:
        """With no order, it stays as doubtful as it was, for whoever groups by it to settle."""
        day = order and _date(self.fields, order)
        written = self.layout[0].join(str(int(each)).zfill(len(each)) for each in self.fields)
        return f"{day or written} {self.clock}".strip()


def read_stamp(line: str) -> Stamp | None:
    if line.startswith(("[", _LEFT_TO_RIGHT, _RIGHT_TO_LEFT)) and (
        turned := _CLOCK_FIRST.match(line)
    ):
        line = f"{turned[1]}{turned['day']} {turned[2]}{line[turned.end() :]}"
    if not (found := _STAMP.match(line)):
        return None
    lead, bracket, first, separator, second, third, *clock, ending = found.groups("")
    if bool(bracket) != ending.startswith("]"):
        return None
    is_ios = bool(bracket or clock[3])
    mark = lead or (_RIGHT_TO_LEFT if _RIGHT_TO_LEFT in found[0] else _LEFT_TO_RIGHT)
    return Stamp(
        (separator, bracket),
        (first, second, third),
        _clock(*clock),
        line[found.end() :],
        mark * is_ios,
        bool(lead),
    )


def _clock(before: str, hours: str, minutes: str, seconds: str, after: str) -> str:
    hour, half = int(hours), re.sub(r"[.\s]", "", before + after).lower()
    if _MORNING.fullmatch(half) or _AFTERNOON.fullmatch(half):
        hour = hour % 12 + 12 * bool(_AFTERNOON.fullmatch(half))
    elif half and hour <= 12:
        return ""
    parts = (hour, int(minutes), int(seconds[1:] or 0))
    return "{:02}:{:02}:{:02}".format(*parts) if hour < 24 and max(parts) < 60 else ""


@lru_cache(64)
def _date(fields: Fields, order: str) -> date | None:
    day, month, year = (int(fields[order.index(part)]) for part in "dmy")
    n_digits = len(fields[order.index("y")])
    year += 2000 if n_digits == 2 else -_BUDDHIST_ERA * (year > 2000 + _BUDDHIST_ERA)
    try:
        return date(year, month, day) if _FIRST_YEAR <= year <= date.today().year + 1 else None
    except ValueError:
        return None


def order_of_dates(stamps: Iterable[Stamp]) -> str | None:
    """The one under which all are dates or, of several, under which the chat runs on in time."""
    days: dict[str, list[date]] = {order: [] for order in _ORDERS}
    seen = set[Fields]()
    for stamp in stamps:
        if stamp.fields not in seen:
            seen.add(stamp.fields)
            read = {order: _date(stamp.fields, order) for order in days}
            days = {order: days[order] for order, day in read.items() if day}
            for order in days:
                days[order] += filter(None, [read[order]])
            if len(days) <= 1:
                break
    # The sum of the steps from day to day grows with every leap, and with every step back.
    ways = {
        order: sum(abs((later - day).days) for day, later in pairwise(dates))
        for order, dates in days.items()
    }
    shortest = min(ways.values(), default=0)
    likely = [order for order in days if len(seen) < 3 or ways[order] <= _LONGER * shortest]
    return likely[0] if likely and all(days[each] == days[likely[0]] for each in likely) else None
