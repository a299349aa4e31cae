"""Documents as arrays of a few static shapes, in pieces that fit the device."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.jax_engine.layout import Layout, round_up
from noisyor.inference.noise import hash_ids
from noisyor.network.documents import Documents

_BYTES_PER_CELL = 96  # The step keeps up to two dozen float32 arrays with a cell for each link.
_MOST_ROWS = 2048
_HEADROOM = 1.15  # So that a batch a little longer than the first needs no new compilation.


class Packed(NamedTuple):
    tokens: tuple[Any, ...]  # For each leaf group, (2, capacity): column in the group, and row.
    rows: Any  # (2 + inner words, rows): whether it is real, its hash, and which of those it holds
    unobserved: Any | None  # (words + 1, rows). The last line, for topics, is false.
    exposures: Any | None  # (rows,), which multiply the words' leaks
    edge_scales: Any | None  # (rows,), which multiply the edges into words


class Packer:
    """Shapes only grow, and geometrically, so a run compiles a handful of times at most."""

    def __init__(self, layout: Layout, n_words: int, memory: int) -> None:
        self._group = np.full(n_words, -1, np.int8)  # -1 for an inner word
        self._column = np.zeros(n_words, np.int32)
        self._cells = np.ones(n_words, np.int64)
        inner_words = layout.inner_node[layout.word_position]
        self._column[inner_words] = np.arange(len(inner_words))
        for index, group in enumerate(layout.leaf_groups):
            self._group[group.node] = index
            self._column[group.node] = np.arange(len(group.node))
            self._cells[group.node] += len(group.edge)
        self._n_inner_words, self._n_groups = len(inner_words), len(layout.leaf_groups)
        self._cells_per_row = sum(g.edge.size + len(g.node) for g in layout.inner_groups)
        self._n_edges = len(layout.edge_parent)
        self._most_cells = min(memory // _BYTES_PER_CELL, 2**30)  # Cells are indexed by int32.
        self._capacities: dict[int, list[int]] = {}
        self._lock = threading.Lock()

    def start_from(self, other: "Packer") -> None:
        """Take the shapes that another has reached, if it has as many groups."""
        if other._n_groups == self._n_groups:
            self._capacities = other._capacities

    def pack(self, documents: Documents) -> list[tuple[int, Packed]]:
        """Each piece, with its number of real rows."""
        with self._lock:
            n_rows = self._rows_per_piece(documents)
            parts = documents.batches(n_rows) if len(documents) else [documents]
            return [(len(part), self._pack(part, n_rows)) for part in parts]

    def _rows_per_piece(self, documents: Documents) -> int:
        wanted = min(max(len(documents), 1), _MOST_ROWS)
        known = [size for size in self._capacities if wanted <= size <= 4 * wanted]
        n_rows = min(known, default=round_up(wanted, 8))
        cells = np.r_[0, self._cells[documents.words].cumsum()][documents.starts]
        per_row = self._cells_per_row
        if documents.unobserved is not None:  # Two passing arrays, where a cell has two dozen.
            per_row += (self._n_edges + len(self._group)) // 8
        while n_rows > 1:
            fullest = np.diff(np.r_[cells[::n_rows], cells[-1]]).max()
            # Rounding a capacity up can add three quarters.
            if n_rows * per_row + 1.75 * fullest <= self._most_cells:
                break
            n_rows = 2 ** (math.ceil(math.log2(n_rows)) - 1)
        return n_rows

    def _pack(self, documents: Documents, n_rows: int) -> Packed:
        row = np.repeat(np.arange(len(documents), dtype=np.int32), documents.lengths)
        group, column = self._group[documents.words], self._column[documents.words]
        members = [np.flatnonzero(group == index) for index in range(self._n_groups)]
        capacities = self._capacities.setdefault(n_rows, [0] * self._n_groups)
        if any(len(m) > capacity for m, capacity in zip(members, capacities, strict=True)):
            # Grow them all at once. A small count varies by a few times its square root.
            for index, count in enumerate(map(len, members)):
                needed = round_up(_HEADROOM * count + 4 * math.sqrt(count), 16)
                capacities[index] = max(capacities[index], needed)
        tokens = []
        for member, capacity in zip(members, capacities, strict=True):
            tokens.append(np.full((2, capacity), -1, np.int32))
            tokens[-1][:, : len(member)] = column[member], row[member]
        rows = np.zeros((2 + self._n_inner_words, n_rows), np.uint32)
        rows[0, : len(documents)] = 1
        rows[1, : len(documents)] = hash_ids(documents.ids)
        rows[2 + column[group < 0], row[group < 0]] = 1
        unobserved = exposures = edge_scales = None
        if documents.exposures is not None:
            exposures, edge_scales = np.ones((2, n_rows), np.float32)
            exposures[: len(documents)] = documents.exposures
            edge_scales[: len(documents)] = documents.edge_scales
        if (gaps := documents.unobserved) is not None:
            unobserved = np.zeros((len(self._group) + 1, n_rows), bool)
            unobserved[gaps.words, np.repeat(np.arange(len(gaps)), gaps.lengths)] = True
        return Packed(tuple(tokens), rows, unobserved, exposures, edge_scales)
