"""CSV and TSV, as people and spreadsheets write them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from typing import Any, NamedTuple

from noisyor.errors import InputError
from noisyor.preprocessing.reading.columns import (
    SAMPLE_ROWS,
    USUAL_NAME,
    find_columns,
    joined,
    normalised,
)
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long
from noisyor.preprocessing.reading.streams import read_lines

_HEAD_LENGTH = 2_000_000  # Characters that are read to work out the layout.
_MOST_TITLE_ROWS = 20
_NUMBER = re.compile(r"\s*[-+]?\d*\.?\d+\s*")


class _Layout(NamedTuple):
    delimiter: str
    quoted: bool
    names: list[str]
    skipped: int  # Titles and the header.
    rows: list[list[str]]  # The first rows of data.


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    layout = _find_layout(file, settings)
    return {
        name: [row[index] for row in layout.rows if index < len(row)]
        for index, name in enumerate(layout.names)
    }


sample_cells = sample


def read(file: SourceFile, settings: DataSettings) -> Iterator[str]:
    return map(joined, read_cells(file, settings, settings.text_columns))


def read_cells(
    file: SourceFile, settings: DataSettings, names: Sequence[str]
) -> Iterator[list[str]]:
    """Which lines count as rows follows from `settings`, whatever `names` are."""
    layout = _find_layout(file, settings)
    if not layout.names:
        return
    last = max(find_columns(layout.names, settings.text_columns, file.path))
    indices, width = find_columns(layout.names, names, file.path), len(layout.names)
    n_blank = 0  # A spreadsheet may end in rows of empty cells, which are no cases of a table.
    reader = _reader(read_lines(file, settings.encoding), layout.delimiter, layout.quoted)
    line = 1
    try:
        for count, row in enumerate(reader):
            if count < layout.skipped:
                pass
            elif width == 1:
                yield [layout.delimiter.join(row)]  # A lone column's commas need no quotes.
            elif settings.table and len(row) > last and not any(map(str.strip, row)):
                n_blank += 1
            elif len(row) > last and not any(cell.strip() for cell in row[width:]):
                if n_blank:
                    yield from [[""] * len(indices)] * n_blank
                    n_blank = 0
                row += [""] * (width - len(row))
                yield [row[index] for index in indices]
            elif any(cell.strip() for cell in row):
                raise InputError(
                    f"{file.path}, line {line}, has {len(row)} cell{'s' * (len(row) > 1)} where "
                    f"the header has {width}; mend the row, "
                    f"and put quotes round text that holds {layout.delimiter!r}."
                )
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise too_long(f"{file.path}, line {line},") from error
        raise InputError(
            f"{file.path}, line {line}, has a stray or unclosed quote; double each quote inside a "
            "quoted cell, or add --set data.quoted=false."
        ) from error


def _reader(lines: Iterable[str], delimiter: str, quoted: bool, strict: bool = True) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_LENGTH))
    return csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )


def _find_layout(file: SourceFile, settings: DataSettings) -> _Layout:
    head, length = [], 0
    with closing(read_lines(file, settings.encoding)) as lines:
        for line in lines:
            head.append(line)
            length += len(line)
            if length > _HEAD_LENGTH:
                break
    wanted = normalised((*settings.text_columns, USUAL_NAME)[0])
    candidates = []
    for delimiter in "\t,;|" if file.format == "tsv" else ",;\t|":
        quoted = _uses_quotes(head, delimiter) if settings.quoted is None else settings.quoted
        rows: list[list[str]] = []
        with suppress(csv.Error):  # `read` will meet it again, and name the line.
            rows.extend(islice(_reader(head, delimiter, quoted, strict=False), SAMPLE_ROWS))
        candidates.append(_with_header(rows, delimiter, quoted, wanted))
    return max(candidates, key=lambda layout: _plausibility(layout, wanted))


def _uses_quotes(head: list[str], delimiter: str) -> bool:
    """Many TSV writers never quote, and then a cell can start with a quotation mark."""
    if delimiter != "\t":
        return True
    try:
        for _ in _reader(head, delimiter, quoted=True):
            pass
    except csv.Error as error:
        cut_short = sum(map(len, head)) > _HEAD_LENGTH
        return cut_short and "end of data" in str(error)
    return True


def _with_header(rows: list[list[str]], delimiter: str, quoted: bool, wanted: str) -> _Layout:
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    top = [index for index in range(len(rows))[:_MOST_TITLE_ROWS] if filled[index]]
    if not top:
        return _Layout(delimiter, quoted, [], 0, [])
    named = [index for index in top if wanted in map(normalised, rows[index])]
    if named and not wanted.isdecimal():  # A number may as well be a row's.
        header = max(named, key=lambda index: filled[index] + (not rows[index][0].strip()))
    else:
        usual = Counter(len(row) for row in rows if row).most_common(1)[0][0]
        # A title fills one cell. So does the header of a pandas index and a single column.
        whole = [i for i in top if len(rows[i]) == usual]
        header = next(
            (i for i in whole if filled[i] > 1 or not rows[i][0].strip()), (whole or top)[0]
        )
        if len(rows[top[0]]) == 1 and 10 * sum(len(row) == usual for row in rows) < 7 * len(rows):
            header = top[0]  # One column, whose commas are part of the text.
    cells = rows[header]
    is_data = any(map(_NUMBER.fullmatch, cells)) and any(len(cell.split()) > 2 for cell in cells)
    if is_data and (wanted.isdecimal() or wanted not in map(normalised, cells)):
        names = [str(number) for number in range(1, len(cells) + 1)]
        return _Layout(delimiter, quoted, names, header, rows[header:])
    return _Layout(delimiter, quoted, cells, header + 1, rows[header + 1 :])


def _plausibility(layout: _Layout, wanted: str) -> tuple[bool, bool, float]:
    widths = [len(row) for row in layout.rows if row]
    regular = sum(width == len(layout.names) for width in widths) / len(widths) if widths else 1.0
    return wanted in map(normalised, layout.names), len(layout.names) > 1, regular
