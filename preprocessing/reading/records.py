"""Any columns of a table file, whatever they hold."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import pyarrow as pa

from noisyor.errors import require
from noisyor.preprocessing.reading import delimited, json_records, parquet, sheets, tagged
from noisyor.preprocessing.reading.columns import require_one_each
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import DataSettings

READERS = {
    "csv": delimited,
    "tsv": delimited,
    "sheet": sheets,
    "jsonl": json_records,
    "parquet": parquet,
    "tagged": tagged,
}
_AS_JSON = {b"spelling": b"json"}
_CELLS_AT_ONCE, _MOST_ROWS_AT_ONCE = 2**21, 4096
_LENGTH_AT_ONCE = 4_000_000
Item = TypeVar("Item")


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    """The first rows, by column."""
    require(
        file.format in READERS,
        f"{file.path} has no columns; use a CSV, spreadsheet, JSON or Parquet file.",
    )
    found: dict[str, list[object]] = READERS[file.format].sample(file, settings)
    return found


def read_columns(
    file: SourceFile, settings: DataSettings, names: Sequence[str]
) -> Iterator[pa.Table]:
    """The rows that the file's reader gives for `settings`. JSON's values come spelt as JSON."""
    n_rows = min(_MOST_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(names) + 1)
    if file.format == "parquet":
        yield from parquet.read_columns(file, names, n_rows)
        return
    rows = READERS[file.format].read_cells(file, settings, names)
    spelling = _AS_JSON if file.format == "jsonl" else None
    schema = pa.schema([pa.field(name, pa.string(), metadata=spelling) for name in names])
    for batch in batched(rows, lambda row: sum(map(len, row)), n_rows):
        require_one_each(batch[0], names, file.path)
        yield pa.Table.from_arrays(list(map(pa.array, zip(*batch, strict=True))), schema=schema)


def batched(
    items: Iterable[Item], length_of: Callable[[Item], int], most_items: int
) -> Iterator[list[Item]]:
    """In batches of bounded size."""
    batch, length = [], 0
    for item in items:
        batch.append(item)
        length += length_of(item)
        if length >= _LENGTH_AT_ONCE or len(batch) >= most_items:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def texts_of(table: pa.Table, index: int) -> pa.Array:
    """A column as text. Lists and objects are spelt as JSON, and a missing value is null."""
    column, field = table.column(index).combine_chunks(), table.field(index)
    if pa.types.is_string(field.type) and not is_json(field):
        return column
    return pa.array(map(_as_text, values_of(table, index)), pa.string())


def _as_text(value: object) -> str | None:
    if value is None or value != value:
        return None
    is_nested = isinstance(value, list | dict)
    text = json.dumps(value, ensure_ascii=False, default=str) if is_nested else str(value)
    return text.encode(errors="replace").decode()


def values_of(table: pa.Table, index: int) -> list[object]:
    values: list[object] = table.column(index).to_pylist()
    return [json.loads(str(v)) for v in values] if is_json(table.field(index)) else values


def is_json(field: pa.Field) -> bool:
    return bool(field.metadata == _AS_JSON)


def without_json(table: pa.Table) -> pa.Table:
    """A JSON field has no one type, so it becomes text."""
    for index, field in enumerate(table.schema):
        if is_json(field):
            table = table.set_column(index, field.name, texts_of(table, index))
    return table
