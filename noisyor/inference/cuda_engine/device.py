"""Where the kernels run. A card and the host differ only in their arrays and their launch."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from noisyor.inference.cuda_engine import structs
from noisyor.inference.cuda_engine.source import HEADER_BYTES
from noisyor.inference.cuda_engine.structs import DeviceArray, Fields
from noisyor.inference.interface import AnyArray
from noisyor.spool import Budget

_JOBS = {
    "spread_thetas": "TableJob",
    "total_topics": "TableJob",
    "infer_rows": "InferenceJob",
    "collect_gradient": "GradientJob",
    "credit_rows": "CreditJob",
    "derive_rows": "RuleJob",
    "meet_rows": "MeetingJob",
    "drain_table": "DrainJob",
}
KERNELS = tuple(_JOBS)

Sizes = dict[str, tuple[int, DTypeLike]]


class Grid(NamedTuple):
    blocks: int
    lanes: int
    shared_bytes: int


class Device(ABC):
    """Launches run in their order, and `download` waits for those before it."""

    name: str
    most_shared_bytes: int  # Of one block's tables by topic. Larger ones go into the scratch.
    scratch_bytes: int
    resident_bytes: int  # Of the rows and states that stay on it.

    @abstractmethod
    def empty(self, size: int, dtype: DTypeLike) -> DeviceArray: ...

    @abstractmethod
    def zeros(self, size: int, dtype: DTypeLike) -> DeviceArray: ...

    @abstractmethod
    def scratch(self, sizes: Sizes) -> Fields:
        """Arrays that hold nothing from one launch to the next."""

    @abstractmethod
    def download(self, array: DeviceArray) -> NDArray[Any]: ...

    @abstractmethod
    def head(self, array: DeviceArray, size: int) -> DeviceArray:
        """A copy of the first items."""

    @abstractmethod
    def shares_with_jax(self) -> bool:
        """Whether JAX's arrays are in the same memory. Asking starts JAX."""

    @abstractmethod
    def from_jax(self, array: AnyArray) -> DeviceArray:
        """The same memory, once JAX has filled it."""

    @abstractmethod
    def to_jax(self, array: DeviceArray) -> AnyArray:
        """The same memory, once the launches so far have ended."""

    @abstractmethod
    def _send(self, arrays: dict[str, NDArray[Any]]) -> Fields: ...

    @abstractmethod
    def _busiest_grid(self, width: float, shared_bytes: int) -> Grid: ...

    @abstractmethod
    def _run(self, kernel: str, job: NDArray[Any], grid: Grid, arrays: Fields) -> None: ...

    @cached_property
    def budgets(self) -> tuple[Budget, Budget]:
        """For rows, and for states, several generations of which must not crowd out the rows."""
        return Budget(self.resident_bytes // 2), Budget(self.resident_bytes // 2)

    def upload(self, values: ArrayLike, dtype: DTypeLike) -> DeviceArray:
        return self.upload_all(only=(values, dtype))["only"]

    def upload_all(self, **arrays: tuple[ArrayLike, DTypeLike]) -> Fields:
        """In one copy, which does not wait for the kernels that are running."""
        return self._send({name: np.ascontiguousarray(*a).ravel() for name, a in arrays.items()})

    def spill_bytes(self, table_bytes: int) -> int:
        """What a block's tables by topic take of the scratch."""
        return -(-table_bytes // 8) * 8 if table_bytes > self.most_shared_bytes else 0

    def grid(self, n_tasks: int, width: float, shared_bytes: int = 0) -> Grid:
        """For tasks of which each could keep about `width` lanes busy."""
        grid = self._busiest_grid(width, HEADER_BYTES + shared_bytes)
        return grid._replace(blocks=max(1, min(grid.blocks, n_tasks)))

    def room(self, grid: Grid, table_bytes: int, sizes: Sizes) -> tuple[Fields, Fields]:
        """For each block: a `Spill` for its tables, and arrays of these sizes."""
        spill = self.spill_bytes(table_bytes)
        sizes = sizes | {"memory": (spill, np.uint8)} if spill else sizes
        arrays = self.scratch({name: (grid.blocks * n, kind) for name, (n, kind) in sizes.items()})
        return {"bytes_a_block": spill, "memory": arrays.pop("memory", None)}, arrays

    def launch(self, kernel: str, grid: Grid, **job: Any) -> None:
        self._run(kernel, structs.pack(_JOBS[kernel], job), grid, job)
