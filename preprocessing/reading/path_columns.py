"""Columns that a file's path gives: the path itself, and Hive's partitions, as in `year=2024/`."""

import re
from urllib.parse import unquote

import pyarrow as pa

from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import COLLECTION_FORMATS, DOCUMENT_FORMATS

FILE_COLUMN = "file"
_PARTITION = re.compile(r"(?<![^/])([^/=]+)=([^/]*)/")
_MISSING = "__HIVE_DEFAULT_PARTITION__"


def path_columns(file: SourceFile) -> dict[str, str | None]:
    pairs = _PARTITION.findall(file.path) if "=" in file.path else ()
    found = {unquote(name): None if text == _MISSING else unquote(text) for name, text in pairs}
    has_name = file.format in (*DOCUMENT_FORMATS, *COLLECTION_FORMATS)
    return found | {FILE_COLUMN: file.path} if has_name else found


def with_path_columns(
    own: pa.Table, n_rows: int, names: tuple[str, ...], cells: dict[str, str | None]
) -> pa.Table:
    """The columns `names`, from `cells` or else from the file's `own`."""
    fields = [pa.field(n, pa.string()) if n in cells else own.field(n) for n in names]
    columns = [
        pa.repeat(pa.scalar(cells[n], pa.string()), n_rows) if n in cells else own[n] for n in names
    ]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))
