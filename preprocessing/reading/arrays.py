"""Columns of text in Arrow's arrays, whether a Parquet or an Arrow file held them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.errors import InputError
from noisyor.network.arrays import Ints
from noisyor.preprocessing.reading.columns import (
    SAMPLE_ROWS,
    SPACES_IN_A_SENTENCE,
    find_column,
    find_columns,
    joined,
)
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long
from noisyor.preprocessing.tokenizers import TOKEN_END

_STRINGS = (pa.string(), pa.large_string(), pa.string_view())
_TEXT_TYPES = (*_STRINGS, pa.binary(), pa.large_binary(), pa.null())
_SAMPLED_TOKENS = 50


def holds_text(kind: pa.DataType) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in _TEXT_TYPES


def holds_lists(kind: pa.DataType) -> bool:
    """Of strings."""
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    inner = kind.value_type if is_list else pa.null()
    return (inner.value_type if pa.types.is_dictionary(inner) else inner) in _STRINGS


def sampled_names(schema: pa.Schema) -> list[str]:
    return [f.name for f in schema if holds_lists(f.type) or not pa.types.is_nested(f.type)]


def sample(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> dict[str, list[object]]:
    """Text comes cut short."""
    names = set(sampled_names(schema))
    columns: dict[str, list[object]] = {n: [] if n in names else [[]] for n in schema.names}
    n_read = 0
    for whole in batches:
        batch = whole[: SAMPLE_ROWS - n_read]
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            if holds_text(column.type):
                columns[name] += (cell[:800].decode(errors="replace") for cell in _cells(column))
            elif holds_lists(column.type):
                starts = (cell.values[:_SAMPLED_TOKENS] for cell in column if cell.is_valid)
                columns[name] += (
                    [item.as_py()[:200] for item in s if item.is_valid] for s in starts
                )
            elif name in names:
                with suppress(ValueError, OverflowError):  # Python has no such date.
                    columns[name] += column.to_pylist()
        if (n_read := n_read + len(batch)) >= SAMPLE_ROWS:
            break
    return columns


def places_to_read(schema: pa.Schema, settings: DataSettings, path: str) -> list[int]:
    """Of the text's columns, and then of the kept ones."""
    indices = find_columns(schema.names, settings.text_columns, path)
    for field in map(schema.field, indices):
        if not holds_text(field.type) and not holds_lists(field.type):
            raise InputError(
                f"{path}, row 1, has {field.type} and not text in {field.name!r}; "
                "store strings there, or choose another column with --text-column."
            )
    return indices + [find_column(schema.names, name, path, None) for name in settings.keep]


def texts_and_kept(
    batches: Iterable[Sequence[pa.Array]], settings: DataSettings, path: str, row: int = 0
) -> Iterator[tuple[pa.Array, pa.Table]]:
    """From the columns at those places. Texts stay in arrays, unless several must be joined."""
    for columns in batches:
        n_texts = len(columns) - len(settings.keep)
        parts = [_decoded(each, path, row, settings) for each in columns[:n_texts]]
        texts = parts[0]
        if len(parts) > 1:
            rows = zip(*(part.to_pylist() for part in parts), strict=True)
            texts = pa.array(map(joined, rows), pa.string())
        yield texts, pa.Table.from_arrays(list(columns[n_texts:]), list(settings.keep))
        row += len(texts)


def _joined_lists(column: pa.Array) -> pa.Array:
    """As `text_of_list` joins JSON's."""
    lists = column.cast(pa.large_list(pa.large_string())).fill_null([])
    items = pc.replace_substring(lists.flatten().fill_null(""), TOKEN_END, " ")
    lengths = np.asarray(pc.list_value_length(lists), np.int64)
    lists = pa.LargeListArray.from_arrays(np.r_[0, lengths.cumsum()], items)
    end, nothing, line = (pa.scalar(text, items.type) for text in (TOKEN_END, "", "\n"))
    tokens = pc.binary_join_element_wise(pc.binary_join(lists, end), end, nothing)
    are_sentences = np.asarray(pc.count_substring(tokens, " ")) >= SPACES_IN_A_SENTENCE * lengths
    return pc.if_else(are_sentences, pc.binary_join(lists, line), tokens)


def _decoded(column: pa.Array, path: str, rows_before: int, settings: DataSettings) -> pa.Array:
    column = _joined_lists(column) if holds_lists(column.type) else column
    is_bytes = column.type in (pa.binary(), pa.large_binary())
    encoding = settings.encoding if is_bytes else "utf-8"
    cells = column.cast(pa.large_binary()).fill_null(b"")
    for row in np.flatnonzero(cell_bytes(cells) > MAX_DOCUMENT_LENGTH)[:1]:
        raise too_long(f"{path}, row {rows_before + row + 1},")
    if encoding == "utf-8":
        with suppress(pa.ArrowInvalid):  # Arrow does not say which row is at fault.
            return cells.cast(pa.string())
    texts = list[str]()
    try:
        for cell in cells.to_pylist():
            texts.append(cell.decode(encoding))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}, row {rows_before + len(texts) + 1}, is not valid {encoding}; mend it, "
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


def cell_bytes(column: pa.Array) -> Ints:
    """Only text counts."""
    if holds_lists(column.type):
        ends = np.r_[0, np.asarray(pc.list_value_length(column).fill_null(0), np.int64).cumsum()]
        sizes: Ints = np.diff(np.r_[0, (cell_bytes(column.flatten()) + 1).cumsum()][ends])
        return sizes
    if not holds_text(column.type):
        return np.zeros(len(column), np.int64)
    if pa.types.is_dictionary(column.type):
        entries: Ints = np.r_[cell_bytes(column.dictionary), 0]
        return entries[np.asarray(column.indices.cast(pa.int64()).fill_null(-1), np.int64)]
    if column.type in (pa.string_view(), pa.null()):
        column = column.cast(pa.large_binary())
    return np.asarray(pc.binary_length(column).fill_null(0), np.int64)
