"""CPU threads in place of a card, for tests: `NOISYOR_CUDA_HOST=1`. It needs a C++ compiler."""

import ctypes
import hashlib
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from noisyor.errors import require
from noisyor.inference.cuda_engine.device import Device, Grid, Sizes
from noisyor.inference.cuda_engine.source import program
from noisyor.inference.cuda_engine.structs import Fields
from noisyor.inference.interface import AnyArray

_FLAGS = ("-std=c++17", "-O2", "-shared", "-fPIC", "-pthread", "-fno-math-errno")
_SPOILED_BYTES = 2**16  # Of each scratch array. On a card it holds the last launch's rubbish.


class HostArray:
    """It is no NumPy array, so code that would fail on a card fails here too."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._values, self.dtype, self.nbytes = values, values.dtype, values.nbytes
        self.data = SimpleNamespace(ptr=values.ctypes.data)


class Host(Device):
    most_shared_bytes = 14 * 1024  # As on an H100.
    scratch_bytes = 2**28
    resident_bytes = 2**28

    def __init__(self, blocks: int = 1, lanes: int = 1, flags: tuple[str, ...] = ()) -> None:
        self._blocks, self._lanes = blocks, lanes
        self.name = f"{blocks * lanes} CPU thread{'s' * (blocks * lanes > 1)}"
        self._library = _compiled(flags)

    def empty(self, size: int, dtype: DTypeLike) -> HostArray:
        return HostArray(np.empty(max(size, 1), dtype))

    def zeros(self, size: int, dtype: DTypeLike) -> HostArray:
        return HostArray(np.zeros(max(size, 1), dtype))

    def scratch(self, sizes: Sizes) -> Fields:
        arrays = {name: self.empty(*size) for name, size in sizes.items()}
        for array in arrays.values():
            array._values.view(np.uint8)[:_SPOILED_BYTES] = 0x5A
        return arrays

    def download(self, array: HostArray) -> NDArray[Any]:
        return array._values.copy()

    def head(self, array: HostArray, size: int) -> HostArray:
        return HostArray(array._values[: max(size, 1)].copy())

    def shares_with_jax(self) -> bool:
        import jax

        return jax.default_backend() == "cpu"

    def from_jax(self, array: AnyArray) -> HostArray:
        return HostArray(np.from_dlpack(array))

    def to_jax(self, array: HostArray) -> AnyArray:
        import jax

        return jax.dlpack.from_dlpack(array._values)

    def _send(self, arrays: dict[str, NDArray[Any]]) -> Fields:
        return {name: HostArray(array.copy()) for name, array in arrays.items()}

    def _busiest_grid(self, width: float, shared_bytes: int) -> Grid:
        return Grid(self._blocks, self._lanes, shared_bytes)

    def _run(self, kernel: str, job: NDArray[Any], grid: Grid, arrays: Fields) -> None:
        self._library[kernel](ctypes.c_void_p(job.ctypes.data), *map(int, grid))


@cache
def _compiled(flags: tuple[str, ...]) -> ctypes.CDLL:
    from platformdirs import user_cache_path

    compiler, source = os.environ.get("CXX", "c++"), program("host")
    digest = hashlib.sha256(repr((compiler, _FLAGS, flags, source)).encode()).hexdigest()[:20]
    folder = user_cache_path("noisyor") / "cuda"
    library = folder / f"{digest}.so"
    if not library.exists():
        require(shutil.which(compiler), "NOISYOR_CUDA_HOST needs a C++ compiler; install g++.")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            built = Path(scratch) / library.name
            command = [compiler, *_FLAGS, *flags, "-x", "c++", "-", "-o", str(built)]
            subprocess.run(command, input=source, text=True, check=True)
            built.replace(library)
    return ctypes.CDLL(str(library))
