"""A column of strings in a Parquet file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from noisyor.preprocessing.reading import arrays
from noisyor.preprocessing.reading.columns import SAMPLE_ROWS, find_columns, require_one_each
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.remembered import remembered
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long
from noisyor.preprocessing.reading.streams import is_packed, open_seekable

_ROWS_AT_ONCE, _BYTES_AT_ONCE = 1024, 4 * 2**20
_LARGE_CHUNK = 2**18
_BYTES_OF_AN_ITEM = 8  # Of a list, in memory. In the file, a long run of one takes next to none.


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    return remembered(file, None, lambda: _sample(file)) if is_packed(file) else _sample(file)


def _sample(file: SourceFile) -> dict[str, list[object]]:
    with _open(file) as table:
        names = arrays.sampled_names(table.schema_arrow)
        n_rows = min(_rows_at_once(table, names, file), SAMPLE_ROWS)
        batches = table.iter_batches(n_rows, columns=names) if names else ()
        return arrays.sample(table.schema_arrow, batches)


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
    """With their kept columns."""
    with _open(file) as table:
        schema = table.schema_arrow
        names = [schema.names[at] for at in arrays.places_to_read(schema, settings, file.path)]
        before = range(0 if file.span is None else file.span.start)
        row = sum(table.metadata.row_group(index).num_rows for index in before)
        batches = _batches(table, file, names, min(n_rows, _ROWS_AT_ONCE))
        yield from arrays.texts_and_kept(batches, settings, file.path, row)


def _batches(
    table: pq.ParquetFile, file: SourceFile, names: Sequence[str], n_rows: int
) -> Iterator[list[pa.Array]]:
    """A dictionary may repeat a long cell more often than memory allows, so it is undone last."""
    n_rows, distinct = min(n_rows, _rows_at_once(table, names, file)), list(dict.fromkeys(names))
    for batch in table.iter_batches(n_rows, file.span, distinct, use_threads=False):
        columns = batch.select(list(names)).columns
        parts = np.cumsum(sum(map(arrays.cell_bytes, columns), np.zeros(len(batch), int)))
        cuts = np.flatnonzero(np.diff(parts // _BYTES_AT_ONCE, prepend=-1)).tolist()
        for first, stop in pairwise([*cuts, len(batch)]):
            yield [_plain(column[first:stop], file) for column in columns]


def _plain(column: pa.Array, file: SourceFile) -> pa.Array:
    """Without a dictionary, and without views, which few of Arrow's functions take."""
    if arrays.holds_lists(column.type):
        if arrays.cell_bytes(column).max() > MAX_DOCUMENT_LENGTH:
            raise too_long(f"A list of {file.path}")
        ends = np.r_[0, np.asarray(pc.list_value_length(column).fill_null(0)).cumsum()]
        return pa.ListArray.from_arrays(ends, _plain(column.flatten(), file), mask=column.is_null())
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    return column.cast(pa.string()) if column.type == pa.string_view() else column


def _rows_at_once(table: pq.ParquetFile, names: Sequence[str], file: SourceFile) -> int:
    """By the row group whose cells are longest."""
    longest = 1
    for index in range(table.num_row_groups) if file.span is None else file.span:
        group = table.metadata.row_group(index)
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema.partition(".list.")[0] in names:
                size = max(chunk.total_uncompressed_size, chunk.num_values * _BYTES_OF_AN_ITEM)
                longest = max(longest, size // max(group.num_rows, 1))
    if longest > 2 * MAX_DOCUMENT_LENGTH:
        raise too_long(f"A cell of {file.path}")
    return max(1, _BYTES_AT_ONCE // longest)


@contextmanager
def _open(file: SourceFile) -> Iterator[pq.ParquetFile]:
    with open_seekable(file) as source:
        yield _parquet(source)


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
    if ".list." in chunk.path_in_schema and chunk.path_in_schema.count(".") == 2:
        return True  # One row may repeat a token without end.
    stored, size = chunk.total_compressed_size, chunk.total_uncompressed_size
    in_dictionary = chunk.data_page_offset - chunk.dictionary_page_offset
    return bool(size > _LARGE_CHUNK and (2 * in_dictionary > stored or size > 5 * stored))
