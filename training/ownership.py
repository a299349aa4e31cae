"""Which worker holds which rows, and which nodes.

Each holds every `workers`th stripe of each shard, for good. So any first part of the corpus, and
any batch, is shared about evenly, and no row ever travels.
"""

import pickle
from collections.abc import Callable
from itertools import pairwise
from typing import Protocol, cast

import numpy as np

from noisyor.network.arrays import Bools, Ints, grouped, starts_of
from noisyor.network.documents import Documents
from noisyor.pool import Result
from noisyor.preprocessing.shards import STRIPE_ROWS
from noisyor.spool import Arrays, Budget, Spool
from noisyor.training.process_group import ALONE, ProcessGroup, Table, Vector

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


class OwnedNodes:
    """One worker's run of the nodes, with the edges into them. The last also gets any new ones."""

    def __init__(self, edge_starts: Ints, group: ProcessGroup = ALONE) -> None:
        loads = edge_starts + np.arange(len(edge_starts))
        self.group = group
        self.firsts = np.searchsorted(loads, loads[-1] * np.arange(group.size) // group.size)
        self._runs = [slice(*ends) for ends in pairwise([*self.firsts.tolist(), None])]
        self.own = self._runs[group.rank]
        self._wirings: list[Ints] = [np.zeros(0, np.uint32)] * group.size
        self._whole = self._wirings[0], self._wirings[0]

    def owns(self, nodes: Ints) -> Bools:
        return np.asarray(self._owners(nodes) == self.group.rank)

    def joined(self, by_node: Vector) -> Vector:
        """Each node's value as its owner has it."""
        return cast(Vector, self.group.join_ranges(by_node[self.own], len(by_node)))

    def routed(self, table: Table, nodes: Ints) -> Table:
        """Every rank's rows of the table whose node this one owns."""
        if self.group.size == 1:
            return table
        starts, order = grouped(self._owners(nodes), self.group.size)
        dealt = (self.group.all_to_all(np.split(each[order], starts[1:-1])) for each in table)
        return type(table)(*map(np.concatenate, dealt))

    def wiring(self, parents: Ints, children: Ints, n_nodes: int) -> tuple[Ints, Ints]:
        """From each rank's edges: where each node's start, and all their parents, as uint32.

        A rank sends its part only if it has changed.
        """
        degrees = np.bincount(children, minlength=n_nodes)[self.own]
        own = np.concatenate([degrees, parents], dtype=np.uint32, casting="unsafe")
        is_old = np.array_equal(own, self._wirings[self.group.rank])
        news = self.group.all_to_all([own[:0] if is_old else own] * self.group.size)
        if any(map(len, news)):
            pairs = zip(news, self._wirings, strict=True)
            self._wirings = [new if len(new) else old for new, old in pairs]
            runs = zip(self._wirings, np.diff([*self.firsts, n_nodes]), strict=True)
            all_degrees, all_parents = zip(*(np.split(w, [n]) for w, n in runs), strict=True)
            starts = starts_of(np.concatenate(all_degrees)).astype(np.uint32)
            self._whole = starts, np.concatenate(all_parents)
        return self._whole

    def _owners(self, nodes: Ints) -> Ints:
        return np.searchsorted(self.firsts[1:], nodes, "right")


def decided(group: ProcessGroup, decide: Callable[..., Result], *arguments: object) -> Result:
    """What one rank makes of something that all know. `decide` must not talk to the others.

    Logarithms and BLAS round differently on different processors, so ranks that each decided
    might disagree. The last rank does it, since the first has the checkpoints to write.
    """
    if group.rank < group.size - 1:
        message = group.all_to_all([np.zeros(0, np.uint8)] * group.size)[-1]
        return cast(Result, pickle.loads(message.data))  # Only the group can send.
    found = decide(*arguments)
    if group.size > 1:
        group.all_to_all([np.frombuffer(pickle.dumps(found), np.uint8)] * group.size)
    return found
