"""Writing tables as CSV, JSON Lines, Parquet or a workbook, to a file that appears only whole."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from noisyor import paths
from noisyor.cli.sheets import TopicColumns
from noisyor.errors import InputError, require
from noisyor.paths import AnyPath, as_path
from noisyor.preprocessing.reading import records
from noisyor.staging import staged
from noisyor.topics.names import as_cell

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_MOST_SHEET_ROWS = 1_048_576
_MOST_SHEET_COLUMNS = 16_384
_LONGEST_SHEET_CELL = 32_767
_WIDE_COLUMNS = {"name", "names", "main_name", "words", "text"}
_WIDE_COLUMNS |= {"preferred_words", "rising_words", "falling_words"}
_SHARES = {"share", "main_share", "low", "high", "others", "mentions", "other_mentions"}
_SHARES |= {"unadjusted", "effect", "effect_low", "effect_high"}
_PERCENT = "[>=0.01]0.0%;0.000%"  # A rare topic's share is not 0.0%.


def _finite(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


_strictly = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode


def _as_json(value: object) -> str:
    try:
        return _strictly(value)
    except ValueError:  # JSON has no NaN.
        return _strictly(_finite(value))


def _as_text(value: object) -> str | None:
    if isinstance(value, list | dict):
        return _as_json(value)
    return None if value is None else str(value).encode(errors="replace").decode()


def _as_phrase(value: object) -> str | None:
    """For a sheet, where nobody could filter on JSON."""
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_as_phrase(each) or ''}" for key, each in value.items())
    if isinstance(value, list):
        return "; ".join(_as_phrase(each) or "" for each in value)
    return _as_text(value)


def _as_cell(value: object) -> str:
    text = _as_text(value) or ""
    return text if _NUMBER.fullmatch(text) else as_cell(text)


def _rows(table: pa.Table) -> Iterator[tuple[object, ...]]:
    return zip(*(records.values_of(table, i) for i in range(table.num_columns)), strict=True)


def _write_csv(path: Path, tables: Iterable[pa.Table], encoding: str = "utf-8") -> None:
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        for number, table in enumerate(tables):
            if not number:
                writer.writerow(map(_as_cell, table.column_names))
            writer.writerows(map(_as_cell, row) for row in _rows(table))


def _write_json_lines(path: Path, tables: Iterable[pa.Table]) -> None:
    with path.open("w", encoding="utf-8", errors="replace") as file:
        for table in tables:
            names = table.column_names
            file.writelines(_as_json(dict(zip(names, r, strict=True))) + "\n" for r in _rows(table))


class _Archive(io.BytesIO):
    """XlsxWriter drops its zip file unclosed after a failure, and that then writes its end here."""

    def close(self) -> None:
        pass


def _write_workbook(
    path: Path, tables: Iterable[pa.Table], topics: TopicColumns | None = None
) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "tmpdir": path.parent, "remove_timezone": True}
    archive = _Archive()
    book = xlsxwriter.Workbook(archive, options | {"default_date_format": "yyyy-mm-dd"})
    sheet = book.add_worksheet()
    try:
        _fill_sheet(book, sheet, tables, topics)
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    except xlsxwriter.exceptions.FileSizeError as error:
        raise InputError("A sheet holds at most 2 GB; write .csv or .parquet.") from error
    finally:
        with suppress(OSError):
            sheet.row_data_fh.close()
    path.write_bytes(archive.getbuffer())


def _fill_sheet(
    book: Any, sheet: Any, tables: Iterable[pa.Table], topics: TopicColumns | None
) -> None:
    percent, clock = (book.add_format({"num_format": f}) for f in (_PERCENT, "yyyy-mm-dd hh:mm"))
    bold, line = book.add_format({"bold": True, "text_wrap": True, "valign": "top"}), 0
    for given in tables:
        table = given.drop_columns("probabilities") if topics else given
        names = table.column_names + (topics.headers if topics else [])
        require(
            (line or 1) + len(table) <= _MOST_SHEET_ROWS and len(names) <= _MOST_SHEET_COLUMNS,
            f"A sheet holds {_MOST_SHEET_ROWS:,} rows and {_MOST_SHEET_COLUMNS:,} columns; "
            "write .csv or .parquet.",
        )
        if not line:
            for column, name in enumerate(names):
                style = percent if name in _SHARES and not topics else None
                sheet.set_column(column, column, 40 if name in _WIDE_COLUMNS else 16, style)
                sheet.write_string(0, column, name, bold)
            sheet.freeze_panes(1, 0)
            line = 1
        tags = topics.cells(given) if topics else repeat([])
        for row, cells in zip(_rows(table), tags, strict=False):
            for column, value in enumerate(map(_finite, row)):
                _write_cell(sheet, line, column, value, clock)
            for place, probability in cells:
                sheet.write_number(line, table.num_columns + place, probability)
            line += 1
    sheet.autofilter(0, 0, line - 1, len(names) - 1)


def _write_cell(sheet: Any, line: int, column: int, value: object, clock: Any) -> None:
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
        sheet.write(line, column, value)
    elif isinstance(value, date) and value.year >= 1900:  # Excel has no earlier ones.
        has_time = isinstance(value, datetime) and value.time() != time()
        sheet.write_datetime(line, column, value, clock if has_time else None)
    elif text := _as_phrase(value):
        require(
            len(text) <= _LONGEST_SHEET_CELL,
            f"Row {line} has a cell of over {_LONGEST_SHEET_CELL:,} characters, which no sheet "
            "holds; write .csv or .parquet.",
        )
        sheet.write_string(line, column, text)


def _write_parquet(path: Path, tables: Iterable[pa.Table]) -> None:
    plain = map(records.without_json, tables)
    first = next(plain)
    with pq.ParquetWriter(path, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in plain:
            try:
                writer.write_table(table.cast(first.schema))
            except pa.ArrowException as error:
                raise InputError(
                    f"A kept column changes its type between files ({error}); write .jsonl or .csv."
                ) from error


_WRITERS: dict[str, Callable[[Path, Iterable[pa.Table]], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
# Without the byte order mark, Excel reads UTF-8 as something else.
_FOR_PEOPLE = _WRITERS | {".csv": partial(_write_csv, encoding="utf-8-sig")}


def table_target(out: str, overwrite: bool) -> AnyPath:
    target = as_path(out)
    require(
        Path(target.name).suffix.lower() in _WRITERS and not target.is_dir(),
        f"--out must name a file that ends in .csv, .xlsx, .jsonl or .parquet, not {target}.",
    )
    require(
        overwrite or not paths.is_taken(target), f"{target} exists; add --overwrite to replace it."
    )
    return target


def write_tables(
    target: AnyPath, tables: Iterable[pa.Table], topics: TopicColumns | None = None
) -> None:
    """There must be at least one table, if only an empty one."""
    with staged(target) as path:
        writers = _WRITERS | {".xlsx": partial(_write_workbook, topics=topics)}
        writers[path.suffix.lower()](path, tables)


def write_frame(target: AnyPath, frame: "pd.DataFrame") -> None:
    """A small table, which somebody will open."""
    with staged(target) as path:
        figures = frame.select_dtypes("floating").columns
        # A share keeps its digits, so that it gives its count back.
        rounded = frame.round(dict.fromkeys(figures.difference(["group", *_SHARES]), 4))
        table = pa.Table.from_pandas(rounded, preserve_index=False)
        _FOR_PEOPLE[path.suffix.lower()](path, [table])
