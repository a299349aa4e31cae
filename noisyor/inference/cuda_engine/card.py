"""An NVIDIA GPU, through CuPy, which compiles the kernels with NVRTC and keeps them on disk."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike, NDArray

from noisyor.errors import InputError
from noisyor.inference.cuda_engine.device import KERNELS, Device, Grid, Sizes
from noisyor.inference.cuda_engine.source import MOST_LANES, NVRTC_OPTIONS, program
from noisyor.inference.cuda_engine.structs import DeviceArray, Fields
from noisyor.inference.interface import AnyArray

_WARP = 32
_MOST_BLOCKS = 32  # On one multiprocessor, like the next three.
_FEWEST_BLOCKS = 16  # Tables in shared memory must leave room for so many.
_BUSY_THREADS = 1024
_DRIVERS_SHARED_BYTES = 1024  # For each block.
_LAUNCHES_IN_FLIGHT = 3
_ALIGNMENT = 256  # Of arrays that share an allocation. It is that of allocations.
_OUT_OF_MEMORY = 2  # The status, of the runtime and of the driver.


class Card(Device):
    """The first GPU that this process can see.

    It has a pool of its own, of at most three quarters of the memory that was free. The rest is
    left to JAX and NCCL.
    """

    def __init__(self, lanes: int | None = None) -> None:
        device, self._lanes = cupy.cuda.Device(), lanes
        self._id, self._limits = device.id, device.attributes
        self.name = cupy.cuda.runtime.getDeviceProperties(device.id)["name"].decode()
        with self._explaining_a_full_card():
            module = cupy.RawModule(code=program("gpu"), options=NVRTC_OPTIONS)
            self._kernels = {name: module.get_function(name) for name in KERNELS}
            self._copies, (free, _) = cupy.cuda.Stream(non_blocking=True), device.mem_info
        for kernel in self._kernels.values():
            kernel.max_dynamic_shared_size_bytes = self._limits["MaxSharedMemoryPerBlockOptin"]
        self.most_shared_bytes = self._limits["MaxSharedMemoryPerMultiprocessor"] // _FEWEST_BLOCKS
        self.scratch_bytes, self.resident_bytes = min(free // 8, 2**32), free // 2
        self._pool = cupy.cuda.MemoryPool()
        self._pool.set_limit(free * 3 // 4)
        self._in_flight: deque[tuple[Any, Fields]] = deque()
        self._lock = threading.Lock()
        self._scratch = self.empty(0, np.uint8)

    def empty(self, size: int, dtype: DTypeLike) -> DeviceArray:
        size = max(size, 1)  # No items would give a null pointer.
        n_bytes = size * np.dtype(dtype).itemsize
        with suppress(cupy.cuda.memory.OutOfMemoryError):
            return cupy.ndarray(size, dtype, self._pool.malloc(n_bytes))
        self._let_land(0)
        with self._explaining_a_full_card():
            return cupy.ndarray(size, dtype, self._pool.malloc(n_bytes))

    def zeros(self, size: int, dtype: DTypeLike) -> DeviceArray:
        array = self.empty(size, dtype)
        array.data.memset_async(0, array.nbytes)
        return array

    def scratch(self, sizes: Sizes) -> Fields:
        """Launches run one after another, so all of them use the same memory."""
        n_bytes = _total_bytes(sizes)
        if len(memory := self._scratch) < n_bytes:
            # The old one must be gone before the new one comes, and doubling makes that rare.
            self._scratch = memory = self.empty(0, np.uint8)
            self._let_land(0)
            self._pool.free_all_blocks()
            n_bytes = max(n_bytes, min(2 * n_bytes, self.scratch_bytes))
            self._scratch = memory = self.empty(n_bytes, np.uint8)
        return _carved(memory, sizes)

    def download(self, array: DeviceArray) -> NDArray[Any]:
        found: NDArray[Any] = array.get()
        return found

    def head(self, array: DeviceArray, size: int) -> DeviceArray:
        copy = self.empty(size, array.dtype)
        copy.data.copy_from_device_async(array.data, copy.nbytes)
        return copy

    def shares_with_jax(self) -> bool:
        import jax

        try:
            device = jax.local_devices()[0]
        except RuntimeError:  # Its plugin does not suit the driver.
            return False
        return bool(device.platform == "gpu" and device.local_hardware_id == self._id)

    def from_jax(self, array: AnyArray) -> DeviceArray:
        return cupy.from_dlpack(array)

    def to_jax(self, array: DeviceArray) -> AnyArray:
        import jax

        return jax.dlpack.from_dlpack(array)

    def _send(self, arrays: dict[str, NDArray[Any]]) -> Fields:
        sizes: Sizes = {name: (len(array), array.dtype) for name, array in arrays.items()}
        packed = np.empty(_total_bytes(sizes), np.uint8)
        for name, place in _carved(packed, sizes).items():
            place[: len(arrays[name])] = arrays[name]
        # The pool keeps each stream's memory apart, so no running kernel is using this.
        with self._copies:
            sent = self.empty(len(packed), np.uint8)
            sent.set(packed)
        self._copies.synchronize()
        return _carved(sent, sizes)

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
        self._let_land(_LAUNCHES_IN_FLIGHT)

    def _let_land(self, most_in_flight: int) -> None:
        with self._lock:
            while len(self._in_flight) > most_in_flight:
                self._in_flight[0][0].synchronize()
                self._in_flight.popleft()

    @contextmanager
    def _explaining_a_full_card(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and getattr(error, "status", 0) != _OUT_OF_MEMORY:
                raise
            raise InputError(
                f"The {self.name} has too little free memory; stop other programs on it, ask for "
                "fewer topics, or use --engine numba."
            ) from error


def _bytes_taken(size: int, dtype: DTypeLike) -> int:
    return -(-max(size, 1) * np.dtype(dtype).itemsize // _ALIGNMENT) * _ALIGNMENT


def _total_bytes(sizes: Sizes) -> int:
    return sum(_bytes_taken(*size) for size in sizes.values())


def _carved(memory: Any, sizes: Sizes) -> Fields:
    """Views of NumPy's or CuPy's bytes."""
    views, first = {}, 0
    for name, (size, dtype) in sizes.items():
        views[name] = memory[first : first + max(size, 1) * np.dtype(dtype).itemsize].view(dtype)
        first += _bytes_taken(size, dtype)
    return views


@cache
def the_card() -> Card:
    return Card()
