"""A delimited file that holds a binary matrix, with or without titles, a header and rows' names.

Its cells show where it starts, so it needs no header, and spaces may part them.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noisyor.errors import require
from noisyor.preprocessing.cells import EMPTY, state_of
from noisyor.preprocessing.reading.dialects import sniff
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import read_lines

_SAMPLE_ROWS = 100  # Enough to outvote the titles.


class TextMatrix(NamedTuple):
    header: list[str] | None
    columns: list[pa.Array]
    lines: list[int]  # Each row's.
    has_titles: bool


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_text_matrix(file: SourceFile, settings: DataSettings) -> TextMatrix:
    rows = _rows(file, settings)
    require(rows, f"{file.path} is empty.")
    lengths = Counter(len(row.cells) for row in rows[:_SAMPLE_ROWS])
    width = max(lengths, key=lambda length: (lengths[length], length))
    first = _first_of_the_matrix(rows, width)
    require(first < len(rows), f"{file.path} has no row of 0 and 1, true and false, or yes and no.")
    header, body = _header(rows[:first], width), rows[first:]
    for line, row in body:
        require(
            len(row) == width,
            f"{file.path}, line {line}, has {len(row)} cells where most have {width}.",
        )
    columns = list(map(pa.array, zip(*(row.cells for row in body), strict=True)))
    return TextMatrix(header, columns, [row.line for row in body], first > (header is not None))


def _rows(file: SourceFile, settings: DataSettings) -> list[_Row]:
    """Those that hold anything."""
    lines = list(read_lines(file, settings.encoding))
    head = [line for line in lines[:_SAMPLE_ROWS] if not line.isspace()]
    dialect = sniff(head, settings)
    if 2 * sum(dialect.separator in line for line in head) < len(head):
        lines, dialect = list(map(str.strip, lines)), dialect._replace(separator=" ")
    found = dialect.rows(lines, file.path)
    rows = (_Row(line, [cell.strip() for cell in row]) for line, row in found)
    return [row for row in rows if any(row.cells)]


def _first_of_the_matrix(rows: list[_Row], width: int) -> int:
    sample = [row.cells for row in rows[:_SAMPLE_ROWS] if len(row.cells) == width]
    is_binary = np.array([[state_of(cell) < EMPTY for cell in row] for row in sample])
    columns = np.flatnonzero(2 * is_binary.sum(axis=0) >= is_binary.sum(axis=0).max())
    for index, (_, row) in enumerate(rows):
        filled = [cell for cell in row if cell]
        if not index and _is_numbering(row):
            continue
        judged = [row[column] for column in columns] if len(row) == width else filled
        if 2 * sum(state_of(cell) < EMPTY for cell in judged) > len(judged):
            return index
    return len(rows)


def _is_numbering(row: list[str]) -> bool:
    """pandas numbers the columns that have no name, and leaves a cell above the index."""
    numbers = list(map(str, range(len(row))))
    return len(row) > 2 and row in (numbers, ["", *numbers[:-1]])


def _header(above: list[_Row], width: int) -> list[str] | None:
    # R leaves out the cell above the rows' names.
    whole = [[""] * (width - len(row)) + row for _, row in above if 0 <= width - len(row) <= 1]
    fullest = max(whole, key=lambda row: sum(map(bool, row)), default=[])
    return fullest if sum(map(bool, fullest)) > 1 else None
