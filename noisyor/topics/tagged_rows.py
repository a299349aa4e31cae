"""Rows with the topics that they have, in batches that comparisons add up one at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.spool import Budget, Spool

_HELD_BYTES = 32 * 2**20
_ROWS_AT_ONCE = 2**15


class TaggedRows(NamedTuple):
    rows: Documents  # Their ids are their places in the input.
    on: sparse.csr_array  # (rows, topics), of bool

    @classmethod
    def concatenate(cls, parts: Sequence["TaggedRows"]) -> "TaggedRows":
        rows, on = zip(*parts, strict=True)
        return cls(Documents.concatenate(rows), sparse.vstack(on, "csr"))

    def take(self, places: Ints) -> "TaggedRows":
        return TaggedRows(self.rows.take(places), self.on[places])


class StoredRows:
    """Batches that can be read again and again. All but the first few wait in a temporary file."""

    def __init__(self) -> None:
        self._spool = Spool(Budget(_HELD_BYTES))
        self._batches = list[Callable[[], TaggedRows]]()

    def add(self, batch: TaggedRows) -> None:
        rows, on, shape = *batch, batch.on.shape
        load = self._spool.keep(rows.ids, rows.starts, rows.words, on.indices, on.indptr)

        def restored() -> TaggedRows:
            ids, starts, words, topics, firsts = load()
            cells = np.ones(len(topics), bool), topics, firsts
            return TaggedRows(Documents(ids, starts, words), sparse.csr_array(cells, shape))

        self._batches.append(restored)

    def __iter__(self) -> Iterator[TaggedRows]:
        return (load() for load in self._batches)


def whole_witnesses(batches: Iterable[TaggedRows], witnesses: Ints) -> Iterator[TaggedRows]:
    """The same rows, in batches of which no two share a witness."""
    _, codes, sizes = np.unique(witnesses, return_inverse=True, return_counts=True)
    # A witness of several rows waits in a pile until all have come. The others are in pile -1.
    waiting = np.where(sizes > 1, sizes, 0)
    piles = np.where(sizes > 1, (waiting.cumsum() - waiting) // _ROWS_AT_ONCE, -1)
    piles = piles.astype(np.int32)[codes]
    del codes, sizes, waiting
    stored, places = StoredRows(), list[Ints]()
    for batch in _enlarged(batches):
        own = piles.take(batch.rows.ids, mode="clip")
        order = np.argsort(own, kind="stable")
        n_alone = int((own < 0).sum())
        if n_alone:
            yield batch if n_alone == len(own) else batch.take(order[:n_alone])
        if n_alone < len(own):
            stored.add(batch.take(order[n_alone:]))
            places.append(np.searchsorted(own[order[n_alone:]], np.arange(piles.max() + 2)))
    for pile in range(piles.max(initial=-1) + 1):
        parts = [
            batch.take(np.arange(*starts[pile : pile + 2]))
            for batch, starts in zip(stored, places, strict=True)
            if starts[pile] < starts[pile + 1]
        ]
        if parts:
            yield TaggedRows.concatenate(parts)


def _enlarged(batches: Iterable[TaggedRows]) -> Iterator[TaggedRows]:
    parts, n_rows = list[TaggedRows](), 0
    for batch in batches:
        parts.append(batch)
        if (n_rows := n_rows + len(batch.rows)) >= _ROWS_AT_ONCE:
            yield TaggedRows.concatenate(parts)
            parts, n_rows = [], 0
    if n_rows:
        yield TaggedRows.concatenate(parts)
