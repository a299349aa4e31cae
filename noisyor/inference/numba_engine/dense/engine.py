"""An engine that trains one layer with the paper's schedule of messages."""

from functools import cached_property

from noisyor.errors import require
from noisyor.inference.interface import MaxProduct
from noisyor.inference.numba_engine.dense.path import DensePath
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.structure import Structure

PAPER_SCHEDULE = MaxProduct(temperature=1, polish=False, sweeps=100, damping=0.5)


class ParallelEngine(NumbaEngine):
    """Polish and unobserved cells still take the general kernels, which sweep in order."""

    def __init__(self, structure: Structure, threads: int | None = None) -> None:
        require(
            structure.children.max() < structure.n_visible <= structure.parents.min(),
            "The parallel schedule takes one layer of topics; use the pgmax engine.",
        )
        super().__init__(structure, threads)
        self._is_dense = True

    @cached_property
    def _dense(self) -> DensePath:
        return DensePath(self._structure, self._threads, self._helpers, in_parallel=True)
