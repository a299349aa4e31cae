"""A column of strings in a Parquet file."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from noisyor.errors import InputError
from noisyor.preprocessing.reading.columns import SAMPLE_ROWS, find_columns, joined
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long
from noisyor.preprocessing.reading.streams import compression_of, open_bytes, open_raw

_ROWS_AT_ONCE = 256
_TEXT_TYPES = (
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.null(),
)


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    with _open(file) as table:
        columns: dict[str, list[object]] = {name: [] for name in table.schema_arrow.names}
        names = [field.name for field in table.schema_arrow if _holds_text(field.type)]
        first = next(table.iter_batches(SAMPLE_ROWS, columns=names), None) if names else None
        for name in names if first else []:
            cells = first.column(name).cast(pa.large_binary()).to_pylist()  # type: ignore[union-attr]
            columns[name] = [cell and cell[:800].decode(errors="replace") for cell in cells]
        return columns


def sample_cells(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    """Text comes cut short, as in `sample`."""
    columns = sample(file, settings)
    with _open(file) as table:
        names = [field.name for field in table.schema_arrow if pa.types.is_primitive(field.type)]
        first = next(table.iter_batches(SAMPLE_ROWS, columns=names), None) if names else None
        for field in table.schema_arrow:
            if pa.types.is_nested(field.type):
                columns[field.name] = ["a list"]
    return columns | (first.to_pydict() if first else {})


def read_columns(file: SourceFile, names: Sequence[str], n_rows: int) -> Iterator[pa.Table]:
    with _open(file) as table:
        stored = table.schema_arrow.names
        chosen = [stored[index] for index in find_columns(stored, names, file.path)]
        for batch in table.iter_batches(n_rows, file.span, chosen, use_threads=False):
            yield pa.Table.from_arrays(batch.select(chosen).columns, list(names))


def read(file: SourceFile, settings: DataSettings) -> Iterator[str]:
    with _open(file) as table:
        schema = table.schema_arrow
        indices = find_columns(schema.names, settings.text_columns, file.path)
        names = [schema.names[index] for index in indices]
        for field in map(schema.field, indices):
            if not _holds_text(field.type):
                raise InputError(
                    f"{file.path}, row 1, has {field.type} and not text in {field.name!r}; "
                    "store strings there, or choose another column with --text-column."
                )
        groups = range(table.num_row_groups) if file.span is None else file.span
        row = sum(table.metadata.row_group(index).num_rows for index in range(groups.start))
        for batch in table.iter_batches(_ROWS_AT_ONCE, groups, names, use_threads=False):
            columns = [_decoded(batch.column(name), file, row, settings) for name in names]
            yield from columns[0] if len(names) == 1 else map(joined, zip(*columns, strict=True))
            row += batch.num_rows


def _decoded(
    column: pa.Array, file: SourceFile, rows_before: int, settings: DataSettings
) -> Iterator[str]:
    cells = column.cast(pa.large_binary()).fill_null(b"")
    long = pc.index(pc.greater(pc.binary_length(cells), MAX_DOCUMENT_LENGTH), True).as_py()
    if long >= 0:
        raise too_long(f"{file.path}, row {rows_before + long + 1},")
    encoding = settings.encoding if column.type in (pa.binary(), pa.large_binary()) else "utf-8"
    for row, cell in enumerate(cells.to_pylist(), rows_before + 1):
        try:
            yield cell.decode(encoding)
        except UnicodeDecodeError as error:
            raise InputError(
                f"{file.path}, row {row}, is not valid {encoding}; mend it, or for a "
                "column of bytes give its encoding, such as --encoding cp1252."
            ) from error


def _holds_text(kind: pa.DataType) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in _TEXT_TYPES


@contextmanager
def _open(file: SourceFile) -> Iterator[pq.ParquetFile]:
    with open_raw(file) as raw:
        if not compression_of(raw):
            yield pq.ParquetFile(raw, buffer_size=2**20, pre_buffer=False)
        else:  # Parquet is read from its end, so a packed file must be unpacked first.
            with open_bytes(file) as stream, tempfile.TemporaryFile() as unpacked:
                shutil.copyfileobj(stream, unpacked)
                yield pq.ParquetFile(unpacked, buffer_size=2**20, pre_buffer=False)
