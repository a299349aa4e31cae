"""Array types, and checks on the matrices that users pass in."""

from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from noisyor.errors import InputError, require

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Table = TypeVar("Table", bound=tuple[Any, ...])
Matrix: TypeAlias = Any  # Dense, sparse or nested lists.


def as_sparse(matrix: Matrix, name: str) -> sparse.csr_array:
    """A private float copy of a matrix of finite, non-negative numbers, with no stored zeros."""
    try:
        source = matrix if sparse.issparse(matrix) else np.asarray(matrix, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a matrix of numbers ({error}).") from error
    require(source.ndim == 2, f"{name} must have two axes, and has shape {source.shape}.")
    result = sparse.csr_array(source, dtype=np.float64, copy=True)
    try:
        result.check_format(full_check=True)  # The kernels do not check indices.
    except ValueError as error:
        raise InputError(f"{name} is not a valid sparse matrix ({error}).") from error
    result.sum_duplicates()
    bad = np.flatnonzero(~(np.isfinite(result.data) & (result.data >= 0)))
    if bad.size:
        row = np.searchsorted(result.indptr, bad[0], side="right") - 1
        raise InputError(
            f"{name} holds {result.data[bad[0]]} in row {row}, column {result.indices[bad[0]]}; "
            "every value must be finite and not negative."
        )
    result.eliminate_zeros()
    return result


def as_binary(matrix: Matrix, columns: int, name: str) -> sparse.csr_array:
    """The matrix as 0 and 1, where positive means present."""
    result = as_sparse(matrix, name)
    require(
        result.shape[1] == columns,
        f"{name} has {result.shape[1]} columns, and the network needs {columns}.",
    )
    result.data[:] = 1
    return result


def is_read_only(array: Any) -> bool:
    """Whether whatever was computed from this array holds for as long as it is the same object."""
    return isinstance(array, np.ndarray) and array.flags.owndata and not array.flags.writeable


def starts_of(lengths: Ints | Bools) -> Ints:
    """Where each of several runs laid end to end begins, followed by their total length."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def rows_of(table: Table, kept: Bools | Ints) -> Table:
    """Some rows of a named tuple of columns."""
    at = np.flatnonzero(kept) if kept.dtype == bool else kept  # A mask costs as much each time.
    return type(table)(*(column[at] for column in table))


def even_runs(starts: Ints, count: int) -> list[tuple[int, int]]:
    """Up to `count` ranges of the runs that begin at `starts`, each of about the same length."""
    cuts = np.searchsorted(starts, starts[0] + np.arange(count) * (starts[-1] - starts[0]) // count)
    return list(pairwise(np.union1d(cuts, [len(starts) - 1]).tolist()))


def concatenated_ranges(firsts: Ints, lengths: Ints) -> Ints:
    """`range(first, first + length)` for each pair, end to end."""
    starts = starts_of(lengths)
    return np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])


def grouped(keys: Ints, n_groups: int) -> tuple[Ints, Ints]:
    """A counting sort: where each key's run starts, and the positions of the keys in those runs."""
    one_a_row = (np.ones(len(keys), bool), keys, np.arange(len(keys) + 1))
    by_key = sparse.csr_array(one_a_row, shape=(len(keys), n_groups)).tocsc()
    return by_key.indptr, by_key.indices


def ranks_within(groups: Ints, scores: Floats) -> Ints:
    """0 for the best of each group, 1 for the next."""
    order, ranks = np.lexsort((-scores, groups)), np.empty(len(groups), np.int64)
    firsts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    ranks[order] = np.arange(len(order)) - np.repeat(firsts, np.diff(firsts, append=len(order)))
    return ranks
