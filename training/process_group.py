"""The workers that train one network. Every rank runs the same program, on its own rows."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from noisyor.inference.interface import AnyArray, Gradient

Table = TypeVar("Table", bound=tuple[NDArray[Any], ...])
Vector = TypeVar("Vector", bound=NDArray[Any])

_FEW_NUMBERS = 128  # They fit in one packet, so a second round would cost more than it saved.


class ProcessGroup:
    """One worker alone. `JaxGroup` is several."""

    rank = 0
    size = 1
    whereabouts: str | None = None  # This rank's node, on a cluster.

    @property
    def bytes_sent(self) -> int:
        return 0

    @property
    def seconds_waiting(self) -> float:
        """How long this rank has slept until others were ready."""
        return 0.0

    def all_to_all(self, parts: Sequence[Vector]) -> list[Vector]:
        """Send each rank its part, and return what came, by rank.

        The parts are vectors of any lengths, and of one type on all ranks. This rank's own is
        not copied.
        """
        return list(parts)

    def all_reduce(self, vector: AnyArray) -> AnyArray:
        """The sum of every rank's vector."""
        if self.size == 1:
            return vector
        if len(vector) <= _FEW_NUMBERS:
            return reduce(np.add, self.all_to_all([vector] * self.size))
        return self.join_ranges(self._reduce_scatter(vector), len(vector))

    def own_range(self, length: int, rank: int | None = None) -> slice:
        """A rank's part of a vector. The parts are equal, but for those at the end."""
        width, rank = -(-length // self.size), self.rank if rank is None else rank
        return slice(min(width * rank, length), min(width * (rank + 1), length))

    def join_ranges(self, own: AnyArray, length: int) -> AnyArray:
        """The whole vector, from each rank's own range, in the same kind of array."""
        return own if self.size == 1 else np.concatenate(self.all_to_all([own] * self.size))

    def add_gradients(self, gradient: Gradient) -> Gradient:
        """Every rank's sums, but for the parameters outside this rank's own range."""
        if self.size == 1:
            return gradient
        totals = self.all_reduce(np.array([gradient.elbo, gradient.topics_on]))
        return Gradient(self._reduce_scatter(gradient.parameters), *totals)

    def _reduce_scatter(self, vector: NDArray[Any]) -> NDArray[Any]:
        parts = [vector[self.own_range(len(vector), rank)] for rank in range(self.size)]
        return reduce(np.add, self.all_to_all(parts))

    def all_gather(self, table: Table) -> Table:
        """Every rank's rows of a named tuple of columns, in the order of the ranks."""
        if self.size == 1:
            return table
        ranks = [
            _unpacked(part, len(table)) for part in self.all_to_all([_packed(table)] * self.size)
        ]
        columns = zip(table, zip(*ranks, strict=True), strict=True)
        return type(table)(
            *(np.concatenate(parts, dtype=own.dtype, casting="unsafe") for own, parts in columns)
        )

    def gather_texts(self, text: str) -> list[str]:
        own = np.frombuffer(text.encode(), np.uint8)
        return [part.tobytes().decode() for part in self.all_to_all([own] * self.size)]

    def leave(self) -> None:
        """Wait for the others, and stop."""


ALONE = ProcessGroup()


def _packed(columns: Sequence[NDArray[Any]]) -> NDArray[np.uint8]:
    """Each column's type and length, and then the columns, each as narrow as it is."""
    header = np.array([(ord(column.dtype.char), column.nbytes) for column in columns], np.int64)
    return np.concatenate([part.ravel().view(np.uint8) for part in (header, *columns)])


def _unpacked(message: NDArray[np.uint8], n_columns: int) -> list[NDArray[Any]]:
    header = np.frombuffer(message, np.int64, 2 * n_columns).reshape(n_columns, 2)
    columns, first = [], header.nbytes
    for kind, n_bytes in header.tolist():
        columns.append(message[first : first + n_bytes].view(chr(kind)))
        first += n_bytes
    return columns
