"""Any columns of a table file, whatever they hold."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import pyarrow as pa

from noisyor.errors import require
from noisyor.network.documents import Documents
from noisyor.preprocessing.reading import arrow, delimited, json_records, parquet, sheets, tagged
from noisyor.preprocessing.reading.columns import require_one_each
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import DataSettings

READERS = {
    "csv": delimited,
    "tsv": delimited,
    "sheet": sheets,
    "jsonl": json_records,
    "parquet": parquet,
    "arrow": arrow,
    "tagged": tagged,
}
COLUMNAR_FORMATS = ("parquet", "arrow")  # Their readers give arrays, and the others rows of text.
_AS_JSON = {b"spelling": b"json"}
_CELLS_AT_ONCE, _MOST_ROWS_AT_ONCE = 2**21, 4096
LENGTH_AT_ONCE = 4_000_000
Item = TypeVar("Item")


class Records(NamedTuple):
    """Some of an input's rows, before any is cut into passages."""

    texts: pa.Array
    columns: pa.Table  # Those that are kept.
    cells: Documents | None = None  # A binary table's rows, of which `texts` lists the names.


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
    if file.format in COLUMNAR_FORMATS:
        yield from READERS[file.format].read_columns(file, names, n_rows)
        return
    rows = READERS[file.format].read_cells(file, settings, names)
    for batch in batched(rows, lambda row: sum(map(len, row)), n_rows):
        require_one_each(batch[0], names, file.path)
        yield as_table(zip(*batch, strict=True), names, file.format)


def as_table(columns: Iterable[Sequence[str]], names: Sequence[str], kind: str) -> pa.Table:
    """Of the cells that a reader of that format gave."""
    spelling = _AS_JSON if kind == "jsonl" else None
    schema = pa.schema([pa.field(name, pa.string(), metadata=spelling) for name in names])
    return pa.Table.from_arrays([pa.array(each, pa.string()) for each in columns], schema=schema)


def batched(
    items: Iterable[Item], length_of: Callable[[Item], int], most_items: int
) -> Iterator[list[Item]]:
    """In batches of bounded size."""
    batch, length = [], 0
    for item in items:
        batch.append(item)
        length += length_of(item)
        if length >= LENGTH_AT_ONCE or len(batch) >= most_items:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch


def merged(batches: Iterable[Records], most_rows: int) -> Iterator[Records]:
    """Small batches as one, as far as their columns are of the same types."""
    waiting, n_rows, length = list[Records](), 0, 0
    for batch in batches:
        if waiting and (
            n_rows + len(batch.texts) > most_rows
            or length >= LENGTH_AT_ONCE
            or not batch.columns.schema.equals(waiting[0].columns.schema, check_metadata=True)
        ):
            yield _concatenated(waiting)
            waiting, n_rows, length = [], 0, 0
        waiting.append(batch)
        n_rows += len(batch.texts)
        length += batch.texts.nbytes + batch.columns.nbytes
    if waiting:
        yield _concatenated(waiting)


def _concatenated(batches: list[Records]) -> Records:
    texts, columns, cells = zip(*batches, strict=True)
    table = None if cells[0] is None else Documents.concatenate(cells)
    return Records(pa.concat_arrays(texts), pa.concat_tables(columns).combine_chunks(), table)


def texts_of(table: pa.Table, index: int) -> pa.Array:
    """A column as text. Lists and objects are spelt as JSON, and a missing value is null."""
    column, field = table.column(index).combine_chunks(), table.field(index)
    if pa.types.is_string(field.type) and not is_json(field):
        return column
    if pa.types.is_integer(field.type) or pa.types.is_date32(field.type):  # Spelt as in Python.
        return column.cast(pa.string())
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
