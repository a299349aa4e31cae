"""An engine that trains one layer with the paper's schedule of messages."""

from functools import cached_property

from noisyor.inference.numba_engine.dense.path import DensePath
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.structure import Structure


class ParallelEngine(NumbaEngine):
    def __init__(self, structure: Structure, threads: int | None = None) -> None:
        super().__init__(structure, threads)
        self._is_dense = True

    @cached_property
    def _dense(self) -> DensePath:
        return DensePath(self._structure, self._threads, self._helpers, in_parallel=True)
