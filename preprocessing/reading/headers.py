"""Which of a grid's first rows names its columns, and where its data starts."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading.columns import (
    USUAL_NAME,
    count_words,
    is_text_name,
    listed,
    normalised,
)
from noisyor.preprocessing.reading.settings import DataSettings

MOST_TITLE_ROWS = 20
_JUDGED_COLUMNS = 200
_MOST_WORDS_IN_A_NAME = 4
_QUALTRICS = re.compile(r"""\{["']ImportId""")
Row = list[str]


class Header(NamedTuple):
    names: list[str]
    n_skipped: int  # Rows above the data.
    other_names: Sequence[str] = ()  # A survey's questions.


def shape_of(cell: str) -> str:
    """Numbers, dates and ids differ only in their digits."""
    return re.sub(r"[-+]?\d+(?:[.,]\d+)*", "0", cell.strip()[:80])


def find_header(rows: list[Row], settings: DataSettings, path: str, separator: str) -> Header:
    top = [index for index, row in enumerate(rows[:MOST_TITLE_ROWS]) if _n_filled(row)]
    if not top:
        return Header([], 0)
    width = Counter(len(row) for row in rows if row).most_common(1)[0][0]
    if settings.header == 0:
        return _numbered(width, 0)
    if settings.header:
        require(
            any(map(_n_filled, rows[settings.header - 1 : settings.header])),
            f"Row {settings.header} of {path} is empty; set data.header to the header's row.",
        )
        return Header(rows[settings.header - 1], settings.header)
    for index in top[2:]:
        if all(_QUALTRICS.match(cell) for cell in rows[index] if cell):
            return Header(rows[index - 2], index + 1, rows[index - 1])
    kinds = _Kinds(rows, width)
    wanted = normalised((*settings.text_columns, USUAL_NAME)[0])
    named = [i for i in top if wanted in map(normalised, rows[i]) and not wanted.isdecimal()]
    if named:
        at = max(named, key=lambda i: _n_filled(rows[i]) + (not rows[i][0].strip()))
        return kinds.with_second_header(at)
    is_ragged = 10 * sum(len(row) == width for row in rows) < 7 * sum(map(bool, rows))
    is_lone = len(rows[top[0]]) == 1 and (is_ragged or is_text_name(rows[top[0]][0]))
    if width == 1 or is_lone:  # Its separators are part of the text.
        return _above_one_column([separator.join(row) for row in rows], top, settings, path)
    return kinds.header(top, settings, path)


def _n_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _numbered(width: int, n_skipped: int) -> Header:
    return Header([str(number) for number in range(1, width + 1)], n_skipped)


def _is_asked(cell: str) -> bool:
    return cell.rstrip().endswith(("?", ":", "\uff1f"))


def _doubt(row: Row, index: int, settings: DataSettings, path: str) -> Header:
    """A column that is named by its number settles it."""
    if any(map(str.isdecimal, settings.text_columns)):
        return _numbered(len(row), index)
    raise InputError(
        f"Row {index + 1} of {path} ({listed(row)}) may be a header, a title or a document; add "
        "--set data.header=N with the header's row, or data.header=0 if there is none."
    )


def _above_one_column(cells: Row, top: list[int], settings: DataSettings, path: str) -> Header:
    lengths = [count_words(cell) for cell in cells[top[0] + 1 :] if cell.strip()] or [0]
    usual, is_short_rare = median(lengths), 20 * sum(n <= 2 for n in lengths[1:]) <= len(lengths)
    for index in top[:4]:
        if is_text_name(cells[index]) and (index == top[0] or len(cells[index].split()) == 1):
            return Header([cells[index]], index + 1)
    first, length = top[0], count_words(cells[top[0]])
    for index in top[1:3] if length > 2 else ():
        is_name = count_words(cells[index]) <= 2 or _is_asked(cells[index])
        is_alone = is_short_rare and sum(map(_is_asked, cells)) <= 1 and usual >= 4
        if is_name and is_alone and not _is_asked(cells[first]):
            if not cells[first + 1].strip():  # A title is set apart.
                return Header([cells[index]], index + 1)
            return _doubt([cells[first]], first, settings, path)
    is_question = _is_asked(cells[first]) and 4 * sum(map(_is_asked, cells)) <= len(cells) + 3
    if length <= 2 or is_question or length <= min(_MOST_WORDS_IN_A_NAME, usual / 2):
        return Header([cells[first]], first + 1)
    return _doubt([cells[first]], first, settings, path)


class _Kinds:
    """What the columns hold further down, against which a row at the top is judged."""

    def __init__(self, rows: list[Row], width: int) -> None:
        self._rows, self._width = rows, width
        below = rows[min(len(rows) // 2, MOST_TITLE_ROWS) :]
        # Where files were joined, their header comes again.
        self._body = [row for row in below if len(row) == width and row != rows[0]]
        self._shapes: dict[int, set[str]] = {}  # Of the columns of numbers, dates and ids.
        self._labels: dict[int, Counter[str]] = {}
        for column in range(min(width, _JUDGED_COLUMNS)):
            cells = [row[column].strip() for row in self._body if row[column].strip()]
            shapes = Counter(map(shape_of, cells))
            usual = {shape for shape, count in shapes.items() if "0" in shape and count > 1}
            if cells and 10 * sum(shapes[shape] for shape in usual) >= 8 * len(cells):
                self._shapes[column] = usual
            elif 0 < 3 * len(set(cells)) <= len(cells):
                self._labels[column] = Counter(cells)

    def _misfits(self, row: Row) -> int:
        return sum(
            bool(row[column].strip()) and shape_of(row[column]) not in shapes
            for column, shapes in self._shapes.items()
        )

    def _is_data(self, row: Row) -> bool:
        if len(row) != self._width or _is_numbering(row):
            return False
        n_fits = sum(shape_of(row[column]) in shapes for column, shapes in self._shapes.items())
        n_fits += sum(seen[row[column].strip()] > 1 for column, seen in self._labels.items())
        return n_fits > self._misfits(row)

    def header(self, top: list[int], settings: DataSettings, path: str) -> Header:
        rows = self._rows
        first_data = next((index for index in top if self._is_data(rows[index])), None)
        above = [index for index in top if first_data is None or index < first_data]
        whole = [i for i in above if len(rows[i]) == self._width]
        # A title fills one cell. So does the header of a pandas index and a single column.
        candidates = [i for i in whole if _n_filled(rows[i]) > 1 or not rows[i][0].strip()]
        candidates += [i for i in above if i not in whole and _n_filled(rows[i]) > 1]
        candidates += [i for i in whole[:4] if is_text_name(rows[i][0]) and i not in candidates]
        if first_data is not None and not candidates:
            return _numbered(self._width, first_data)
        if first_data is not None:
            return self.with_second_header(max(candidates, key=lambda i: self._merit(rows[i])))
        at = (candidates or whole or top)[0]
        called = [i for i in candidates[:3] if any(map(is_text_name, rows[i]))]
        if called:
            return Header(rows[called[0]], called[0] + 1)
        if any(count_words(c) > _MOST_WORDS_IN_A_NAME and not _is_asked(c) for c in rows[at]):
            return _doubt(rows[at], at, settings, path)
        return Header(rows[at], at + 1)

    def _merit(self, row: Row) -> int:
        n_dates = sum(bool(cell.strip()) and not count_words(cell) for cell in row)
        n_misfits = self._misfits(row) if len(row) == self._width else 0
        return n_misfits + any(map(is_text_name, row)) + _n_filled(row) - 2 * n_dates

    def with_second_header(self, at: int) -> Header:
        """Surveys put each column's question below its code."""
        row = self._rows[at]
        for other in (at + 1, at - 1):
            second = self._rows[other] if 0 <= other < len(self._rows) else []
            if len(second) == len(row) == self._width == _n_filled(second) and len(self._body) >= 5:
                is_wordy = all(count_words(second[column]) for column in self._shapes)
                if is_wordy and self._misfits(second) == len(self._shapes) >= 2:
                    return Header(row, max(at, other) + 1, second)
        return Header(row, at + 1)


def _is_numbering(row: Row) -> bool:
    """Years, or the numbers that pandas gives to columns without a name."""
    numbers = [int(cell) for cell in row if cell.isascii() and cell.isdecimal() and len(cell) < 5]
    is_run = bool(numbers) and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    has_prose = any(count_words(cell) > 2 for cell in row)
    return is_run and not has_prose and (len(numbers) > 2 or not any(map(count_words, row)))
