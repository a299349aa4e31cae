"""An NVIDIA GPU, through CuPy, which compiles the kernels with NVRTC and keeps them on disk."""

import threading
from collections import deque
from functools import cache
from typing import Any

import cupy
from numpy.typing import DTypeLike, NDArray

from noisyor.inference.cuda_engine.device import KERNELS, Device, Grid
from noisyor.inference.cuda_engine.source import MOST_LANES, NVRTC_OPTIONS, program
from noisyor.inference.cuda_engine.structs import DeviceArray, Fields

_WARP = 32
_MOST_BLOCKS = 32  # On one multiprocessor, like the next two.
_BUSY_THREADS = 1024
_DRIVERS_SHARED_BYTES = 1024  # For each block.
_LAUNCHES_IN_FLIGHT = 3


class Card(Device):
    """The first GPU that this process can see."""

    def __init__(self, lanes: int | None = None) -> None:
        device, self._lanes = cupy.cuda.Device(), lanes
        self._limits, (free, _) = device.attributes, device.mem_info
        self.name = cupy.cuda.runtime.getDeviceProperties(device.id)["name"].decode()
        self.most_shared_bytes = self._limits["MaxSharedMemoryPerBlockOptin"]
        self.scratch_bytes, self.resident_bytes = min(free // 8, 2**32), free // 2
        module = cupy.RawModule(code=program("gpu"), options=NVRTC_OPTIONS)
        self._kernels = {name: module.get_function(name) for name in KERNELS}
        for kernel in self._kernels.values():
            kernel.max_dynamic_shared_size_bytes = self.most_shared_bytes
        self._copies = cupy.cuda.Stream(non_blocking=True)
        self._in_flight: deque[tuple[Any, Fields]] = deque()
        self._lock = threading.Lock()

    def empty(self, size: int, dtype: DTypeLike) -> DeviceArray:
        return cupy.empty(max(size, 1), dtype)  # No items would give a null pointer.

    def zeros(self, size: int, dtype: DTypeLike) -> DeviceArray:
        return cupy.zeros(max(size, 1), dtype)

    def download(self, array: DeviceArray) -> NDArray[Any]:
        found: NDArray[Any] = array.get()
        return found

    def head(self, array: DeviceArray, size: int) -> DeviceArray:
        return array[: max(size, 1)].copy()

    def _send(self, array: NDArray[Any]) -> DeviceArray:
        with self._copies:
            sent = cupy.asarray(array)
        self._copies.synchronize()
        return sent

    def _busiest_grid(self, width: float, shared_bytes: int) -> Grid:
        room = self._limits["MaxSharedMemoryPerMultiprocessor"]
        blocks = min(max(room // (shared_bytes + _DRIVERS_SHARED_BYTES), 1), _MOST_BLOCKS)
        lanes = self._lanes or _WARP
        # Where shared memory leaves room for few blocks, each must be wide.
        while (
            not self._lanes
            and lanes < MOST_LANES
            and max(width / 2, _BUSY_THREADS / blocks) > lanes
        ):
            lanes *= 2
        blocks = min(blocks, self._limits["MaxThreadsPerMultiProcessor"] // lanes)
        return Grid(blocks * self._limits["MultiProcessorCount"], lanes, shared_bytes)

    def _run(self, kernel: str, job: NDArray[Any], grid: Grid, arrays: Fields) -> None:
        self._kernels[kernel]((grid.blocks,), (grid.lanes,), (job,), shared_mem=grid.shared_bytes)
        # Once an uploaded array is freed, the other stream may write over it.
        with self._lock:
            self._in_flight.append((cupy.cuda.get_current_stream().record(), arrays))
            while len(self._in_flight) > _LAUNCHES_IN_FLIGHT:
                self._in_flight[0][0].synchronize()
                self._in_flight.popleft()


@cache
def the_card() -> Card:
    return Card()
