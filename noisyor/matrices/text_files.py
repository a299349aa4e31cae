"""A binary matrix in a text file, with or without titles, a header and the rows' names."""

from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import fs

from noisyor.errors import InputError, require
from noisyor.matrices.labels import Labelled, are_names
from noisyor.preprocessing import cells
from noisyor.preprocessing.reading.dialects import sniff
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import read_lines
from noisyor.progress import Progress

_SAMPLE_ROWS = 100  # Enough to outvote the titles.
_FOR_GAPS = " For cells that are empty or missing, use `noisyor run --unobserved`."
_FOR_NAMES = " A column of the rows' names must differ in every row."


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_text_matrix(path: Path, encoding: str, progress: Progress) -> Labelled:
    """The cells are a table if the columns have names, and otherwise an array."""
    rows = _rows(path, encoding)
    require(rows, f"{path} is empty.")
    lengths = Counter(len(row.cells) for row in rows[:_SAMPLE_ROWS])
    width = max(lengths, key=lambda length: (lengths[length], length))
    first = _first_of_the_matrix(rows, width)
    require(first < len(rows), f"{path} has no row of 0 and 1, true and false, or yes and no.")
    header, body = _header(rows[:first], width), rows[first:]
    if first > (header is not None):
        progress.note(f"The matrix starts on line {body[0].line}; titles above it are left out.")
    for row in body:
        require(
            len(row.cells) == width,
            f"{path}, line {row.line}, has {len(row.cells)} cells where most have {width}.",
        )
    names = header or [str(number) for number in range(1, width + 1)]
    kept, labels = {}, {}
    for index, column in enumerate(zip(*(row.cells for row in body), strict=True)):
        states = np.fromiter(map(_state, column), np.int8, len(column))
        if are_names(column):
            labels[(header and header[index]) or f"column_{index + 1}"] = column
        elif (states < cells.EMPTY).all():
            kept[index] = states > 0
        elif any(column):
            bad = int(np.argmax(states >= cells.EMPTY))
            is_text = states == cells.UNREADABLE
            advice = _FOR_NAMES if is_text.all() else "" if is_text[bad] else _FOR_GAPS
            raise InputError(
                f"{path}, line {body[bad].line}, has {column[bad][:40]!r} in column "
                f"{names[index]!r}; each cell must be 0 or 1, true or false, or yes or no.{advice}"
            )
        elif index < width - 1:  # Else the lines end in a separator.
            progress.note(f"Leaving out column {names[index]!r}, which is empty.")
    require(kept, f"{path} has no column of 0 and 1.")
    if header is None:
        return Labelled(np.stack(list(kept.values()), axis=1), labels)
    return Labelled(pa.table(list(kept.values()), [names[index] for index in kept]), labels)


def _rows(path: Path, encoding: str) -> list[_Row]:
    """Those that hold anything."""
    file = SourceFile(fs.LocalFileSystem(), str(path.absolute()), path.stat().st_size, "csv")
    lines = list(read_lines(file, DataSettings(encoding=encoding).encoding))  # Checks the name.
    head = [line for line in lines[:_SAMPLE_ROWS] if not line.isspace()]
    dialect = sniff(head, DataSettings())
    if 2 * sum(dialect.separator in line for line in head) < len(head):
        lines, dialect = list(map(str.strip, lines)), dialect._replace(separator=" ")
    found = dialect.rows(lines, str(path))
    rows = (_Row(line, [cell.strip() for cell in row]) for line, row in found)
    return [row for row in rows if any(row.cells)]


@lru_cache(1024)
def _state(cell: str) -> int:
    """NumPy writes a 1 as 1.000000000000000000e+00."""
    try:
        return cells.state_of(f"{float(cell):g}")
    except ValueError:
        return cells.state_of(cell)


def _first_of_the_matrix(rows: list[_Row], width: int) -> int:
    sample = [row.cells for row in rows[:_SAMPLE_ROWS] if len(row.cells) == width]
    is_binary = np.array([[_state(cell) < cells.EMPTY for cell in row] for row in sample])
    columns = np.flatnonzero(2 * is_binary.sum(axis=0) >= is_binary.sum(axis=0).max())
    for index, (_, row) in enumerate(rows):
        filled = [cell for cell in row if cell]
        if not index and _is_numbering(row):
            continue
        judged = [row[column] for column in columns] if len(row) == width else filled
        if 2 * sum(_state(cell) < cells.EMPTY for cell in judged) > len(judged):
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
