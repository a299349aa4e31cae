"""Writing a stream of tables as CSV, JSON Lines or Parquet, to a file that appears only whole."""

import csv
import json
import math
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from noisyor import storage
from noisyor.errors import InputError, require
from noisyor.paths import AnyPath
from noisyor.preprocessing.reading import records
from noisyor.topics.names import as_cell

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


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


def _as_cell(value: object) -> str:
    text = _as_text(value) or ""
    return text if _NUMBER.fullmatch(text) else as_cell(text)


def _rows(table: pa.Table) -> Iterator[tuple[object, ...]]:
    return zip(*(records.values_of(table, i) for i in range(table.num_columns)), strict=True)


def _write_csv(path: Path, tables: Iterable[pa.Table]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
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


def _without_json(table: pa.Table) -> pa.Table:
    """A JSON field has no one type, so it is stored as text."""
    for index, field in enumerate(table.schema):
        if records.is_json(field):
            table = table.set_column(index, field.name, records.texts_of(table, index))
    return table


def _write_parquet(path: Path, tables: Iterable[pa.Table]) -> None:
    plain = map(_without_json, tables)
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
}


def check_target(target: AnyPath, overwrite: bool) -> None:
    require(
        Path(target.name).suffix.lower() in _WRITERS and not target.is_dir(),
        f"--out must name a file that ends in .csv, .jsonl or .parquet, not {target}.",
    )
    require(overwrite or not target.exists(), f"{target} exists; add --overwrite to replace it.")


def write_tables(target: AnyPath, tables: Iterable[pa.Table]) -> None:
    """There must be at least one table, if only an empty one."""
    near = target.parent if isinstance(target, Path) else None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".noisyor-", dir=near)
    except OSError as error:
        raise InputError(
            f"{target} cannot be written ({error.strerror}); choose another --out."
        ) from error
    with scratch:
        partial = Path(scratch.name) / target.name
        _WRITERS[partial.suffix.lower()](partial, tables)
        if isinstance(target, Path):
            storage.sync(partial)
            partial.replace(target)
        else:
            with (
                partial.open("rb") as source,
                target.filesystem.open_output_stream(str(target.key)) as sink,
            ):
                shutil.copyfileobj(source, sink)
