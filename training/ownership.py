"""Which worker holds which rows. Each holds every `workers`th stripe of each shard, for good.

So any first part of the corpus, and any batch, is shared about evenly, and no row ever travels.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from noisyor.network.arrays import Bools, Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.shards import STRIPE_ROWS
from noisyor.spool import Arrays, Budget, Spool
from noisyor.training.process_group import ALONE, ProcessGroup

_TYPES = (np.int64, np.int64, np.int32, np.int64, np.int32)


class Sharded(Protocol):
    """Rows in a shuffled order."""

    @property
    def shard_rows(self) -> tuple[int, ...]: ...

    @property
    def n_validation(self) -> int | None: ...

    def read(self, index: int, rows: Ints | None = None) -> Documents:
        """A shard, or some of its rows, which are in ascending order."""


class OwnedShards:
    """One worker's rows. Each shard is read once, when it is first needed."""

    def __init__(self, corpus: Sharded, group: ProcessGroup = ALONE) -> None:
        self.corpus, self.group, self.shard_rows = corpus, group, corpus.shard_rows
        self.n_rows = sum(self.shard_rows)
        self._spool = Spool(Budget())
        self._held: dict[int, Callable[[], Arrays]] = {}

    def owns(self, index: int, rows: Ints) -> Bools:
        return np.asarray((index + rows // STRIPE_ROWS) % self.group.size == self.group.rank)

    def positions(self, index: int) -> Ints:
        """Of this worker's rows, in the shard."""
        return np.flatnonzero(self.owns(index, np.arange(self.shard_rows[index])))

    def read(self, index: int) -> Documents:
        if index not in self._held:
            rows = self.corpus.read(index, None if self.group.size == 1 else self.positions(index))
            gaps = () if rows.unobserved is None else (rows.gaps.starts, rows.gaps.words)
            arrays = map(_as_kernels_take, (rows.ids, rows.starts, rows.words, *gaps), _TYPES)
            self._held[index] = self._spool.keep(*arrays)
        ids, starts, words, *rest = self._held[index]()
        return Documents(ids, starts, words, Documents(ids, rest[0], rest[1]) if rest else None)


def _as_kernels_take(array: Ints, dtype: type) -> Ints:
    """Anything but a writable C array of the usual type would be compiled for separately."""
    return np.require(array, dtype, ["C", "W"])
