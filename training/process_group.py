"""The workers that train one network. Every rank runs the same program, on its own rows."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from noisyor.inference.interface import AnyArray, Gradient
from noisyor.network.arrays import Ints

Table = TypeVar("Table", bound=tuple[NDArray[Any], ...])


class ProcessGroup:
    """One worker alone. `JaxGroup` is several."""

    rank = 0
    size = 1
    whereabouts: str | None = None  # This rank's node, on a cluster.

    def all_reduce(self, vector: AnyArray) -> AnyArray:
        """The sum of every rank's vector, in the same kind of array."""
        return vector

    def all_to_all(self, parts: Sequence[Ints]) -> list[Ints]:
        """Send each rank its part, an int64 vector of any length. Returns what came, by rank."""
        return list(parts)

    def leave(self) -> None:
        """Wait for the others, and stop."""

    def add_gradients(self, gradient: Gradient) -> Gradient:
        return gradient

    def all_gather(self, table: Table) -> Table:
        """Every rank's rows of a named tuple of columns, in the order of the ranks."""
        if self.size == 1:
            return table
        wide = [column.astype("f8" if column.dtype.kind == "f" else "i8") for column in table]
        own = np.stack([column.view(np.int64) for column in wide], axis=1).ravel()
        rows = np.concatenate(self.all_to_all([own] * self.size)).reshape(-1, len(table))
        columns = zip(rows.T.copy(), wide, table, strict=True)
        return type(table)(*(bits.view(w.dtype).astype(c.dtype) for bits, w, c in columns))

    def gather_texts(self, text: str) -> list[str]:
        own = np.frombuffer(text.encode(), np.uint8).astype(np.int64)
        return [
            part.astype(np.uint8).tobytes().decode() for part in self.all_to_all([own] * self.size)
        ]


ALONE = ProcessGroup()
