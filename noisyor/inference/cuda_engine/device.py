"""Where the kernels run. A card and the host differ only in their arrays and their launch."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from noisyor.inference.cuda_engine import structs
from noisyor.inference.cuda_engine.source import HEADER_BYTES
from noisyor.inference.cuda_engine.structs import DeviceArray, Fields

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


class Grid(NamedTuple):
    blocks: int
    lanes: int
    shared_bytes: int


class Device(ABC):
    """Launches run in their order, and `download` waits for those before it."""

    name: str
    most_shared_bytes: int  # Of one block.
    scratch_bytes: int  # Of one launch.
    resident_bytes: int  # Of the rows and states that stay on it.

    @abstractmethod
    def empty(self, size: int, dtype: DTypeLike) -> DeviceArray: ...

    @abstractmethod
    def zeros(self, size: int, dtype: DTypeLike) -> DeviceArray: ...

    @abstractmethod
    def download(self, array: DeviceArray) -> NDArray[Any]: ...

    @abstractmethod
    def head(self, array: DeviceArray, size: int) -> DeviceArray:
        """A copy of the first items."""

    @abstractmethod
    def _send(self, array: NDArray[Any]) -> DeviceArray: ...

    @abstractmethod
    def _busiest_grid(self, width: float, shared_bytes: int) -> Grid: ...

    @abstractmethod
    def _run(self, kernel: str, job: NDArray[Any], grid: Grid, arrays: Fields) -> None: ...

    def upload(self, values: ArrayLike, dtype: DTypeLike) -> DeviceArray:
        """It does not wait for the kernels that are running."""
        return self._send(np.ascontiguousarray(values, dtype).ravel())

    def grid(self, n_tasks: int, width: float, shared_bytes: int = 0) -> Grid:
        """For tasks of which each could keep about `width` lanes busy."""
        grid = self._busiest_grid(width, HEADER_BYTES + shared_bytes)
        return grid._replace(blocks=max(1, min(grid.blocks, n_tasks)))

    def launch(self, kernel: str, grid: Grid, **job: Any) -> None:
        self._run(kernel, structs.pack(_JOBS[kernel], job), grid, job)
