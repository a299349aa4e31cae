"""Rows of cells under a header, whether they come from a CSV or from a spreadsheet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from noisyor.errors import InputError
from noisyor.preprocessing.reading.columns import count_words, find_column, find_columns, normalised
from noisyor.preprocessing.reading.headers import Header, find_header
from noisyor.preprocessing.reading.settings import DataSettings

_TOTAL = re.compile(r"(?:grand )?totals?:?|sum|summe|gesamt|totale|totaal|合计|合計|итого")


class Grid(NamedTuple):
    path: str
    settings: DataSettings
    separator: str
    header: Header
    first_rows: list[list[str]]  # Of data.

    @classmethod
    def of(cls, rows: list[list[str]], path: str, settings: DataSettings, separator: str) -> "Grid":
        header = find_header(rows, settings, path, separator)
        return cls(path, settings, separator, header, rows[header.n_skipped :])

    def sample(self) -> dict[str, list[object]]:
        """A column with two names has the one that the settings use."""
        return {
            name: [row[index] for row in self.first_rows if index < len(row)]
            for index, name in enumerate(self._names())
        }

    def _names(self) -> list[str]:
        names, _, others = self.header
        used = {*map(normalised, (*self.settings.text_columns, *self.settings.keep))}
        used -= set(map(normalised, names))
        swapped = {at: other for at, other in enumerate(others) if normalised(other) in used}
        return [swapped.get(at, name) for at, name in enumerate(names)]

    def cells(
        self, rows: Iterable[tuple[int, list[str]]], wanted: Sequence[str], kept: Sequence[str] = ()
    ) -> Iterator[list[str]]:
        """Which lines count as rows follows from the settings, whatever is `wanted`.

        The `kept` columns follow, even those that are wanted too.
        """
        names, settings = self._names(), self.settings
        if not names:
            return
        last = max(find_columns(names, settings.text_columns, self.path))
        indices, width = find_columns(names, wanted, self.path), len(names)
        indices += [find_column(names, name, self.path, None) for name in kept]
        has_footer = settings.skip_footer and width > 1
        n_blank = 0  # A spreadsheet may end in rows of empty cells, which are no cases of a table.
        for count, (line, row) in enumerate(_without_footer(rows) if has_footer else rows):
            if count < self.header.n_skipped:
                pass
            elif width == 1:
                # A lone column's commas need no quotes.
                yield [self.separator.join(row)] * len(indices)
            elif settings.table and len(row) > last and not any(map(str.strip, row)):
                n_blank += 1
            elif len(row) > last and not any(cell.strip() for cell in row[width:]):
                yield from [[""] * len(indices)] * n_blank
                n_blank = 0
                row += [""] * (width - len(row))
                yield [row[index] for index in indices]
            elif any(cell.strip() for cell in row):
                raise InputError(
                    f"{self.path}, line {line}, has {len(row)} cell{'s' * (len(row) > 1)} where "
                    f"the header has {width}; mend the row, and put quotes round text that holds "
                    f"{self.separator!r}, or set data.separator and data.quote."
                )


def _without_footer(rows: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """The last row that has anything may hold totals, or close a Markdown block."""
    waiting: list[tuple[int, list[str]]] = []
    for line, row in rows:
        first = next(filter(None, map(str.strip, row)), "")
        if first:
            yield from waiting
            waiting = []
        is_total = _TOTAL.fullmatch(first.lower()) and sum(map(bool, map(count_words, row))) == 1
        if waiting or is_total or row == ["```"]:
            waiting.append((line, row))
        else:
            yield line, row
