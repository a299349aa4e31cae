"""Arrays that stay in memory while they fit a budget, and in a temporary file when they do not."""

import mmap
import tempfile
import weakref
from collections.abc import Callable
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

Arrays: TypeAlias = tuple[NDArray[Any], ...]
# Small, since the system's page cache keeps the file in memory too, for as long as that is free.
_BUDGET_BYTES = 96 * 2**20


class Budget:
    def __init__(self, n_bytes: int = _BUDGET_BYTES) -> None:
        self.left = n_bytes

    def claim(self, n_bytes: int, owner: object) -> bool:
        """If there is room, it is taken for as long as `owner` lives."""
        if n_bytes > self.left:
            return False
        self.left -= n_bytes
        weakref.finalize(owner, self._give_back, n_bytes)
        return True

    def _give_back(self, n_bytes: int) -> None:
        self.left += n_bytes


class Spool:
    """Its file has no name, so even a killed process leaves nothing behind."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._file: BinaryIO | None = None

    def keep(self, *arrays: NDArray[Any]) -> Callable[[], Arrays]:
        """Returns a function that gives the flat arrays back."""

        def from_memory() -> Arrays:
            return arrays

        if self._budget.claim(sum(array.nbytes for array in arrays), from_memory):
            return from_memory
        start, parts = self._write(arrays)
        length = max(parts[-1][2] + arrays[-1].nbytes, 1)

        def from_file() -> Arrays:
            assert self._file is not None
            pages = mmap.mmap(self._file.fileno(), length, access=mmap.ACCESS_COPY, offset=start)
            return tuple(np.frombuffer(pages, *part) for part in parts)

        return from_file

    def _write(self, arrays: Arrays) -> tuple[int, list[tuple[Any, int, int]]]:
        """Where they start in the file, and each one's type, size and offset from there."""
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="noisyor-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        file, parts = self._file, []
        file.write(bytes(-file.tell() % mmap.ALLOCATIONGRANULARITY))
        start = file.tell()
        for array in arrays:
            parts.append((array.dtype, array.size, file.tell() - start))
            file.write(np.ascontiguousarray(array).data)
            file.write(bytes(8 - array.nbytes % 8))
        file.flush()
        return start, parts
