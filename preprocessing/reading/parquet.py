"""A column of strings in a Parquet file."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from noisyor.errors import InputError
from noisyor.network.arrays import Ints
from noisyor.preprocessing.reading.columns import (
    SAMPLE_ROWS,
    find_column,
    find_columns,
    joined,
    require_one_each,
)
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.remembered import remembered
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long
from noisyor.preprocessing.reading.streams import compression_of, open_bytes, open_raw

_ROWS_AT_ONCE, _BYTES_AT_ONCE = 1024, 4 * 2**20
_LARGE_CHUNK = 2**18
_TEXT_TYPES = (
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.null(),
)


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    """Text comes cut short."""
    with open_raw(file) as raw:
        is_packed = compression_of(raw)
    return remembered(file, None, lambda: _sample(file)) if is_packed else _sample(file)


def _sample(file: SourceFile) -> dict[str, list[object]]:
    with _open(file) as table:
        schema = table.schema_arrow
        columns: dict[str, list[object]] = {name: [[]] for name in schema.names}
        names = [field.name for field in schema if not pa.types.is_nested(field.type)]
        columns |= {name: [] for name in names}
        n_rows, n_read = min(_rows_at_once(table, names, file), SAMPLE_ROWS), 0
        for batch in table.iter_batches(n_rows, columns=names) if names else ():
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                if _holds_text(column.type):
                    starts = (cell[:800] for cell in _cells(column))
                    columns[name] += (start.decode(errors="replace") for start in starts)
                else:
                    columns[name] += column.to_pylist()
            if (n_read := n_read + len(batch)) >= SAMPLE_ROWS:
                break
        return columns


def read_columns(file: SourceFile, names: Sequence[str], n_rows: int) -> Iterator[pa.Table]:
    with _open(file) as table:
        stored = table.schema_arrow.names
        chosen = [stored[index] for index in find_columns(stored, names, file.path)]
        require_one_each(chosen, names, file.path)
        for columns in _batches(table, file, chosen, n_rows):
            yield pa.Table.from_arrays(columns, list(names))


def read_texts(
    file: SourceFile, settings: DataSettings, n_rows: int
) -> Iterator[tuple[pa.Array, pa.Table]]:
    """With their kept columns. They stay in Arrow's arrays, unless several must be joined."""
    with _open(file) as table:
        schema = table.schema_arrow
        indices = find_columns(schema.names, settings.text_columns, file.path)
        for field in map(schema.field, indices):
            if not _holds_text(field.type):
                raise InputError(
                    f"{file.path}, row 1, has {field.type} and not text in {field.name!r}; "
                    "store strings there, or choose another column with --text-column."
                )
        kept = [find_column(schema.names, name, file.path, "--keep") for name in settings.keep]
        names = [schema.names[index] for index in (*indices, *kept)]
        before = range(0 if file.span is None else file.span.start)
        row = sum(table.metadata.row_group(index).num_rows for index in before)
        for columns in _batches(table, file, names, min(n_rows, _ROWS_AT_ONCE)):
            parts = [_decoded(each, file, row, settings) for each in columns[: len(indices)]]
            texts = parts[0]
            if len(parts) > 1:
                rows = zip(*(part.to_pylist() for part in parts), strict=True)
                texts = pa.array(map(joined, rows), pa.string())
            yield texts, pa.Table.from_arrays(columns[len(indices) :], list(settings.keep))
            row += len(texts)


def _batches(
    table: pq.ParquetFile, file: SourceFile, names: Sequence[str], n_rows: int
) -> Iterator[list[pa.Array]]:
    """A dictionary may repeat a long cell more often than memory allows, so it is undone last."""
    n_rows, distinct = min(n_rows, _rows_at_once(table, names, file)), list(dict.fromkeys(names))
    for batch in table.iter_batches(n_rows, file.span, distinct, use_threads=False):
        columns = batch.select(list(names)).columns
        parts = np.cumsum(sum(map(_cell_bytes, columns), np.zeros(len(batch), int)))
        cuts = np.flatnonzero(np.diff(parts // _BYTES_AT_ONCE, prepend=-1)).tolist()
        for first, stop in pairwise([*cuts, len(batch)]):
            yield [_plain(column[first:stop]) for column in columns]


def _decoded(
    column: pa.Array, file: SourceFile, rows_before: int, settings: DataSettings
) -> pa.Array:
    is_bytes = column.type in (pa.binary(), pa.large_binary())
    encoding = settings.encoding if is_bytes else "utf-8"
    cells = column.cast(pa.large_binary()).fill_null(b"")
    for row in np.flatnonzero(_cell_bytes(cells) > MAX_DOCUMENT_LENGTH)[:1]:
        raise too_long(f"{file.path}, row {rows_before + row + 1},")
    if encoding == "utf-8":
        with suppress(pa.ArrowInvalid):  # Arrow does not say which row is at fault.
            return cells.cast(pa.string())
    texts = list[str]()
    try:
        for cell in cells.to_pylist():
            texts.append(cell.decode(encoding))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{file.path}, row {rows_before + len(texts) + 1}, is not valid {encoding}; mend it, "
            "or for a column of bytes give its encoding, such as --encoding cp1252."
        ) from error
    return pa.array(texts, pa.string())


def _cells(column: pa.Array) -> Iterator[bytes]:
    """One at a time, since a dictionary may repeat a long cell more often than memory allows."""
    if not pa.types.is_dictionary(column.type):
        cells: list[bytes] = column.cast(pa.large_binary()).fill_null(b"").to_pylist()
        return iter(cells)
    entries = column.dictionary.cast(pa.large_binary()) if len(column.dictionary) else None
    indices = column.indices.to_pylist()
    return (b"" if at is None or entries is None else entries[at].as_py() or b"" for at in indices)


def _cell_bytes(column: pa.Array) -> Ints:
    """Only text counts."""
    if not _holds_text(column.type):
        return np.zeros(len(column), np.int64)
    if pa.types.is_dictionary(column.type):
        entries: Ints = np.r_[_cell_bytes(column.dictionary), 0]
        return entries[np.asarray(column.indices.cast(pa.int64()).fill_null(-1), np.int64)]
    if column.type in (pa.string_view(), pa.null()):
        column = column.cast(pa.large_binary())
    return np.asarray(pc.binary_length(column).fill_null(0), np.int64)


def _plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _rows_at_once(table: pq.ParquetFile, names: Sequence[str], file: SourceFile) -> int:
    """By the row group whose cells are longest."""
    longest = 1
    for index in range(table.num_row_groups) if file.span is None else file.span:
        group = table.metadata.row_group(index)
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema in names:
                longest = max(longest, chunk.total_uncompressed_size // max(group.num_rows, 1))
    if longest > 2 * MAX_DOCUMENT_LENGTH:
        raise too_long(f"A cell of {file.path}")
    return max(1, _BYTES_AT_ONCE // longest)


def _holds_text(kind: pa.DataType) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in _TEXT_TYPES


@contextmanager
def _open(file: SourceFile) -> Iterator[pq.ParquetFile]:
    with open_raw(file) as raw:
        if not compression_of(raw):
            yield _parquet(raw)
        else:  # Parquet is read from its end, so a packed file must be unpacked first.
            with open_bytes(file) as stream, tempfile.TemporaryFile() as unpacked:
                shutil.copyfileobj(stream, unpacked)
                yield _parquet(unpacked)


def _parquet(source: object) -> pq.ParquetFile:
    """Cells that are stored once for many rows stay so, where they could be long."""
    metadata = pq.read_metadata(source)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    shared = {chunk.path_in_schema for chunk in chunks if _may_repeat(chunk)}
    return pq.ParquetFile(
        source, metadata=metadata, read_dictionary=shared, buffer_size=2**20, pre_buffer=False
    )


def _may_repeat(chunk: pq.ColumnChunkMetaData) -> bool:
    """Ordinary text is mostly outside its dictionary, and is read three times as fast without."""
    if chunk.physical_type != "BYTE_ARRAY" or not chunk.has_dictionary_page:
        return False
    stored, size = chunk.total_compressed_size, chunk.total_uncompressed_size
    in_dictionary = chunk.data_page_offset - chunk.dictionary_page_offset
    return bool(size > _LARGE_CHUNK and (2 * in_dictionary > stored or size > 5 * stored))
