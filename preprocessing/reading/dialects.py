"""How a delimited file parts and quotes its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from noisyor.errors import InputError
from noisyor.preprocessing.reading.columns import SAMPLE_ROWS, USUAL_NAME, normalised
from noisyor.preprocessing.reading.formats import is_web_of_science
from noisyor.preprocessing.reading.headers import MOST_TITLE_ROWS, shape_of
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long

HEAD_LENGTH = 2_000_000  # Characters that are read to work out the layout.
_LONGEST_ROW = MAX_DOCUMENT_LENGTH + 2**20


class Dialect(NamedTuple):
    separator: str
    quote: str | None

    def reader(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_LENGTH))
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.quote != " ",
            strict=strict,
        )

    def first_rows(self, head: list[str]) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # `rows` will meet it again, and name the line.
            rows.extend(islice(self.reader(head, strict=False), SAMPLE_ROWS))
        return rows

    def rows(self, lines: Iterable[str], path: str) -> Iterator[tuple[int, list[str]]]:
        """Each with the line on which it starts."""
        first, last, length = 1, 0, 0

        def counted() -> Iterator[str]:
            nonlocal last, length
            for line in lines:
                last, length = last + 1, length + len(line)
                if length > _LONGEST_ROW:
                    raise too_long(f"{path}, line {first},")
                yield line

        try:
            for row in self.reader(counted()):
                yield first, row
                first, length = last + 1, 0
        except csv.Error as error:
            if "field limit" in str(error):
                raise too_long(f"{path}, line {first},") from error
            raise InputError(
                f"{path}, line {first}, has a stray or unclosed quote; double each quote inside a "
                "quoted cell, or add --set data.quoted=false."
            ) from error


def sniff(head: list[str], settings: DataSettings, separators: str = ",;\t|") -> Dialect:
    """The one under which the text's column is named, or else the rows are most alike in width."""
    wanted = normalised((*settings.text_columns, USUAL_NAME)[0])

    def plausibility(dialect: Dialect) -> tuple[bool, bool, float]:
        rows = [row for row in dialect.first_rows(head) if any(map(str.strip, row))]
        width, count = max(Counter(map(len, rows)).items(), key=lambda e: e[::-1], default=(1, 0))
        top = (cell for row in rows[:MOST_TITLE_ROWS] for cell in row)
        is_named = not wanted.isdecimal() and wanted in map(normalised, top)
        return is_named, width > 1, count / max(len(rows), 1)

    dialects = (
        Dialect(each, _quote(head, each, settings)) for each in settings.separator or separators
    )
    return max(dialects, key=plausibility)


def _quote(head: list[str], separator: str, settings: DataSettings) -> str | None:
    """Many TSV writers never quote, and then a cell can start with a quotation mark."""
    quote = settings.quote or '"'
    if settings.quoted is not None or settings.quote or separator != "\t":
        return None if settings.quoted is False or quote == separator else quote
    if head and is_web_of_science(head[0]):
        return None
    try:
        for _ in Dialect(separator, quote).reader(head):
            pass
    except csv.Error as error:
        is_cut_short = sum(map(len, head)) > HEAD_LENGTH and "end of data" in str(error)
        return quote if is_cut_short else None
    return quote


class StrayQuotes:
    """Two stray quotes make one cell of the rows between them, whose lines still look like rows."""

    def __init__(self, rows: list[list[str]], width: int, separator: str) -> None:
        whole = [row for row in rows if len(row) == width and "\n" not in "".join(row)]
        self._width, self._separator = width, separator
        self._shapes = [Counter(shape_of(row[side]) for row in whole) for side in (0, -1)]

    def are_in(self, row: list[str]) -> bool:
        if self._width < 2 or not any("\n" in cell or "\r" in cell for cell in row):
            return False
        lines = re.split(r"\r\n?|\n", self._separator.join(row))
        parts = [line.split(self._separator) for line in lines if line]
        if len(parts) < 2 or any(len(cells) < self._width for cells in parts):
            return False
        if self._separator == "\t" and self._width > 2:
            return all(len(cells) == self._width for cells in parts)
        return any(
            all(cells[side].strip() and shapes[shape_of(cells[side])] > 1 for cells in parts)
            for side, shapes in zip((0, -1), self._shapes, strict=True)
        )
