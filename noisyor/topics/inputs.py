"""What a Python user passes as rows: texts, lists of tokens, a matrix or a table."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor.errors import InputError, require
from noisyor.network.arrays import Ints, as_sparse
from noisyor.network.documents import Documents
from noisyor.preprocessing import cells
from noisyor.preprocessing.meaning.columns import read_vectors
from noisyor.preprocessing.meaning.vectors import Points
from noisyor.preprocessing.reading.columns import listed
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, too_long
from noisyor.preprocessing.tokenizers import joined_tokens

_TEXTS_AT_ONCE = 4096
_ROWS_IN_A_BATCH = 8192
_LENGTH_AT_ONCE = 4_000_000
_WHAT_TO_PASS = "Pass a list of texts, such as [text] or table['text'], or a binary matrix"


class Texts(NamedTuple):
    values: list[str]
    are_tokens: bool
    vectors: Points | None = None  # If the user brought them.

    def with_vectors(self) -> Iterator[tuple[pa.Array, Points | None]]:
        """The batches, each with its own."""
        first = 0
        for batch in self.batches():
            yield batch, None if self.vectors is None else self.vectors[first : first + len(batch)]
            first += len(batch)

    def batches(self) -> Iterator[pa.Array]:
        first = length = 0
        for stop, text in enumerate(self.values, 1):
            length += len(text)
            if (
                stop - first == _TEXTS_AT_ONCE
                or length > _LENGTH_AT_ONCE
                or stop == len(self.values)
            ):
                yield pa.array(self.values[first:stop], pa.string())
                first, length = stop, 0


class Table(NamedTuple):
    present: sparse.csr_array
    unobserved: sparse.csr_array | None  # None unless it was asked for.
    names: tuple[str, ...] | None

    @property
    def documents(self) -> Documents:
        return Documents.from_matrix(self.present, self.unobserved)

    def arranged(self, wanted: Sequence[str]) -> "Table":
        """In the order of `wanted`. A column that is not here was not recorded."""
        position = {name: column for column, name in enumerate(wanted)}
        names = self.names or ()
        unknown = [name for name in names if name not in position]
        require(not unknown, f"The model has no column {listed(unknown)}; rename it, or drop it.")
        is_missing = ~np.isin(np.arange(len(wanted)), [position[name] for name in names])
        missing = [wanted[column] for column in np.flatnonzero(is_missing).tolist()]
        require(
            not missing or self.unobserved is not None,
            f"X lacks the column {listed(missing)}; add it, or pass unobserved=True if it was not "
            "recorded.",
        )
        move = sparse.eye_array(len(wanted), format="csr")[[position[name] for name in names]]
        gaps = self.unobserved
        if gaps is not None:
            every_row = sparse.csr_array(np.ones((gaps.shape[0], 1)))
            gaps = (gaps @ move + every_row @ sparse.csr_array(is_missing[None])).sorted_indices()
        return Table((self.present @ move).sorted_indices(), gaps, tuple(wanted))


def refuse_lazy(values: object, name: str) -> None:
    """A query has no rows yet, and Polars warns if it is asked for its columns."""
    kind = type(values).__name__
    require(
        kind not in ("LazyFrame", "Expr"),
        f"{name} is a {kind}, which holds no rows yet; collect the frame and pass a column, as in "
        "frame.collect()['text'].",
    )


def row_batches(X: Any, unobserved: bool = False) -> Iterator[Texts | Table]:
    """`as_rows` in parts, so that a stream of texts is never held whole. A table is one part."""
    refuse_lazy(X, "X")
    is_table = sparse.issparse(X) or hasattr(X, "columns") or getattr(X, "ndim", 1) != 1
    if is_table or not isinstance(X, Iterable) or isinstance(X, str | bytes | Mapping):
        yield as_rows(X, unobserved)
        return
    is_arrow = isinstance(X, pa.Array | pa.ChunkedArray)
    values, first = (value.as_py() if is_arrow else value for value in X), 0
    while (batch := list(islice(values, _ROWS_IN_A_BATCH))) or not first:
        yield as_rows(batch, unobserved, first)
        first += _ROWS_IN_A_BATCH


def as_rows(X: Any, unobserved: bool = False, first_row: int = 0) -> Texts | Table:
    refuse_lazy(X, "X")
    if sparse.issparse(X):
        return _sparse_table(X, unobserved)
    if hasattr(X, "columns"):
        return _with_vectors(X) or _frame_table(X, unobserved)
    if isinstance(X, pa.Array | pa.ChunkedArray):
        X = X.to_pylist()
    elif hasattr(X, "__array__"):
        X = np.asarray(X)
    require(
        isinstance(X, Iterable)
        and not isinstance(X, str | bytes | Mapping)
        and getattr(X, "ndim", 1),
        f"{_WHAT_TO_PASS}, not a {type(X).__name__}.",
    )
    if isinstance(X, np.ndarray) and X.ndim > 1:
        return _dense_table(X, unobserved)
    values = list(X)
    first = next((v for v in values if not _is_missing(v) and (not _is_list(v) or len(v))), "")
    if _is_list(first) and not isinstance(next((v for v in first if not _is_missing(v)), 0), str):
        return _dense_table(values, unobserved)
    if (
        isinstance(first, float | np.floating)
        or getattr(X, "dtype", np.dtype(object)).kind in "biu"
    ):
        raise InputError(
            "X has one axis of numbers. Reshape your data to (rows, columns); one row is [x]."
        )
    if _is_list(first) or (first == "" and any(map(_is_list, values))):
        return Texts([_as_tokens(value, row) for row, value in enumerate(values, first_row)], True)
    return Texts([as_text(value, row) for row, value in enumerate(values, first_row)], False)


def _with_vectors(X: Any) -> Texts | None:
    """Of a table with two columns: the texts, and a list of numbers for each."""
    names = list(getattr(X, "column_names", X.columns))
    columns = [np.asarray(X[name]) for name in names] if len(set(names)) == len(names) == 2 else []
    for at, lists in enumerate(columns):
        if lists.ndim == 2 or (lists.dtype == object and any(map(_is_list, lists))):
            texts = [as_text(value, row) for row, value in enumerate(columns[1 - at])]
            return Texts(texts, False, read_vectors(lists, texts, str(names[at])))
    return None


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | set | frozenset | np.ndarray)


def _is_missing(value: object) -> bool:
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ == "NAType"  # pandas.NA


def as_text(value: Any, row: int) -> str:
    if isinstance(value, str):
        if len(value) > MAX_DOCUMENT_LENGTH:
            raise too_long(f"Text {row}")
        return value.encode(errors="replace").decode()
    require(
        _is_missing(value),
        f"Text {row} is a {type(value).__name__}; pass a string, or None if missing.",
    )
    return ""


def _as_tokens(value: Any, row: int) -> str:
    require(
        _is_missing(value) or (_is_list(value) and all(isinstance(token, str) for token in value)),
        f"Row {row} is not a list of strings, as others are; pass tokens for every row, or none.",
    )
    return as_text(joined_tokens(() if _is_missing(value) else value), row)


def _check_shape(shape: tuple[int, ...]) -> None:
    require(len(shape) == 2, f"X must have two axes, and has shape {shape}. Reshape your data.")


def _sparse_table(X: Any, unobserved: bool) -> Table:
    _check_shape(X.shape)
    require(X.dtype.kind != "c", "Complex data not supported; pass 0 and 1.")
    matrix = sparse.csr_array(X, dtype=np.float64, copy=True)
    gaps = matrix.copy()
    gaps.data = np.isnan(matrix.data) * 1.0
    require(
        unobserved or not gaps.data.any(),
        "X holds NaN; fill it in, or pass unobserved=True if that means 'not recorded'.",
    )
    _check_numbers(matrix.data)
    matrix.data[gaps.data > 0] = 0
    return Table(as_sparse(matrix, "X"), as_sparse(gaps, "X") if unobserved else None, None)


def _check_numbers(values: Any) -> None:
    require(not (values < 0).any(), "Negative values in data; positive means present, 0 absent.")
    require(not np.isinf(values).any(), "X holds infinity; pass 0 and 1.")


def _states(values: Any) -> Ints:
    """Of an array of any type. A positive number is present."""
    require(values.dtype.kind != "c", "Complex data not supported; pass 0 and 1.")
    if values.dtype.kind in "biuf":
        _check_numbers(values)
        return np.where(values != values, np.int8(cells.EMPTY), values > 0)
    flat = values.ravel().tolist()
    is_number = np.array([isinstance(value, int | float | np.number) for value in flat], bool)
    states = np.array([cells.state_of(value) for value in flat], np.int8)
    if is_number.any():
        states[is_number] = _states(values.ravel()[is_number].astype(np.float64))
    return states.reshape(values.shape)


def _dense_table(X: Any, unobserved: bool) -> Table:
    try:
        values = np.asarray(X)
    except ValueError as error:
        raise InputError(
            "The rows of X differ in length; pass a matrix, or tokens as strings."
        ) from error
    _check_shape(values.shape)
    return _checked(_states(values), None, values.T, unobserved)


def _frame_table(X: Any, unobserved: bool) -> Table:
    names = list(getattr(X, "column_names", X.columns))
    twice = [str(name) for name, count in Counter(names).items() if count > 1]
    require(not twice, f"X has several columns named {listed(twice)}; rename all but one.")
    require(names, f"X has no columns. {_WHAT_TO_PASS}.")
    columns = [np.asarray(X[name]) for name in names]
    states = np.stack([_states(column) for column in columns], axis=1)
    are_named = any(isinstance(name, str) for name in names)
    return _checked(states, tuple(map(str, names)) if are_named else None, columns, unobserved)


def _checked(states: Ints, names: tuple[str, ...] | None, columns: Any, unobserved: bool) -> Table:
    for row, column in np.argwhere(states == cells.UNREADABLE)[:1]:
        value = columns[column][row]
        if isinstance(value, str) and (states[:, column] >= cells.EMPTY).all():
            name = names[column] if names else int(column)
            raise InputError(f"Column {name!r} of X holds text. {_WHAT_TO_PASS} without it.")
    cells.check_states(
        states,
        names or range(states.shape[1]),
        lambda row, column: (f"Row {row} of X", columns[column][row]),
        None if unobserved else "pass unobserved=True",
    )
    gaps = sparse.csr_array(states == cells.EMPTY) if unobserved else None
    return Table(sparse.csr_array(states == cells.PRESENT), gaps, names)
