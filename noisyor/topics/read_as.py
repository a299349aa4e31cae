"""What the user says of a column whose values leave a doubt, as in `shop=labels`."""

from collections.abc import Iterable, Sequence

from noisyor.errors import require
from noisyor.preprocessing.reading.columns import find_column

DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = ("decimal-point", "decimal-comma")
_KINDS = ("labels", *DATE_ORDERS, *DECIMAL_MARKS)


def parse_read_as(wishes: Iterable[str]) -> list[tuple[str, str]]:
    """Each one's column and kind. With no column, it holds for all."""
    parts = [wish.rpartition("=") for wish in wishes]
    for _, _, kind in parts:
        require(
            kind in _KINDS,
            f"A column cannot be read as {kind[:40]!r}; choose one of {', '.join(_KINDS)}.",
        )
    return [(column, kind) for column, _, kind in parts]


def kinds_by_column(wishes: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    kinds = dict[str, str]()
    for column, kind in sorted(parse_read_as(wishes), key=lambda wish: bool(wish[0])):
        if column:
            at = find_column(names, column, "The list of columns to group by", "--read-as")
        kinds |= dict.fromkeys([names[at]] if column else names, kind)
    return kinds
