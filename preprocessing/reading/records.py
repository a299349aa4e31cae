"""Any columns of a table file, whatever they hold."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa

from noisyor.errors import require
from noisyor.preprocessing.reading import delimited, json_lines, parquet
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import DataSettings

READERS = {"csv": delimited, "tsv": delimited, "jsonl": json_lines, "parquet": parquet}
_AS_JSON = {b"spelling": b"json"}
_CELLS_AT_ONCE, _MOST_ROWS_AT_ONCE = 2**21, 4096


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    """The first rows, by column."""
    require(
        file.format in READERS,
        f"{file.path} has no columns; use a CSV, TSV, JSON Lines or Parquet file.",
    )
    found: dict[str, list[object]] = READERS[file.format].sample_cells(file, settings)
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
    while batch := list(islice(rows, n_rows)):
        yield pa.Table.from_arrays(list(map(pa.array, zip(*batch, strict=True))), schema=schema)


def values_of(table: pa.Table, index: int) -> list[object]:
    values: list[object] = table.column(index).to_pylist()
    return [json.loads(str(v)) for v in values] if is_json(table.field(index)) else values


def is_json(field: pa.Field) -> bool:
    return bool(field.metadata == _AS_JSON)
