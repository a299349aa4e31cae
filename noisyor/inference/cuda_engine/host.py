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
from platformdirs import user_cache_path

from noisyor.errors import require
from noisyor.inference.cuda_engine.device import Device, Grid
from noisyor.inference.cuda_engine.source import program
from noisyor.inference.cuda_engine.structs import Fields

_FLAGS = ("-std=c++17", "-O2", "-shared", "-fPIC", "-pthread", "-fno-math-errno")


class HostArray:
    """It is no NumPy array, so code that would fail on a card fails here too."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._values, self.dtype, self.nbytes = values, values.dtype, values.nbytes
        self.data = SimpleNamespace(ptr=values.ctypes.data)


class Host(Device):
    most_shared_bytes = 227 * 1024  # An H100's.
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

    def download(self, array: HostArray) -> NDArray[Any]:
        return array._values.copy()

    def head(self, array: HostArray, size: int) -> HostArray:
        return HostArray(array._values[: max(size, 1)].copy())

    def _send(self, array: NDArray[Any]) -> HostArray:
        return HostArray(array.copy())

    def _busiest_grid(self, width: float, shared_bytes: int) -> Grid:
        return Grid(self._blocks, self._lanes, shared_bytes)

    def _run(self, kernel: str, job: NDArray[Any], grid: Grid, arrays: Fields) -> None:
        self._library[kernel](ctypes.c_void_p(job.ctypes.data), *map(int, grid))


@cache
def _compiled(flags: tuple[str, ...]) -> ctypes.CDLL:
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
