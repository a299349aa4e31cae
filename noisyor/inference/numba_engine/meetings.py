"""The kernels that count which nodes are on in each anchor's rows.

Each sampled row's entries are copied out as cells, and an anchor's cells are then added up in one
line of scratch. So the cost follows the rows, and not the anchors times the nodes.
"""

from typing import Any, NamedTuple

import numpy as np

from noisyor.inference import noise
from noisyor.inference.numba_engine import bitsets
from noisyor.inference.numba_engine.compiler import entry_point, inlined, prefetch, standalone
from noisyor.inference.numba_engine.counting import (
    Entries,
    entry_node,
    fixed,
    is_unexplained,
    row_span,
)
from noisyor.inference.numba_engine.local import hash_id
from noisyor.inference.statistics import COUNT_BITS
from noisyor.network.arrays import Ints

_AHEAD = 6  # Rows.
_scramble = inlined(noise.scramble)


class Cells(NamedTuple):
    """Each anchor's run of packed cells. Those of one column add up."""

    starts: Ints  # int64
    columns: Ints  # int32
    values: Ints  # int64


@inlined
def _wanted(rows: Entries, row: int, nodes: tuple[int, int]) -> tuple[Any, Any, Any]:
    """How many of the row's words, topics and gaps may be among these nodes."""
    has_words, has_topics = nodes[0] < rows.n_words, nodes[1] > rows.n_words
    return (
        has_words * (rows.word_starts[row + 1] - rows.word_starts[row]),
        has_topics * (rows.topic_starts[row + 1] - rows.topic_starts[row]),
        has_words * (rows.gap_starts[row + 1] - rows.gap_starts[row]),
    )


@standalone
def sample(
    rows: Entries, anchor_of: Ints, limits: Ints, salt: int, nodes: tuple[int, int], sizes: Ints
) -> tuple[Ints, Ints]:
    """The anchor and the row of each row in each anchor's sample, by anchor.

    `limits` is by event. The cells that each anchor's rows will make are added to `sizes`.
    """
    n_nodes, count = len(limits) // 2, 0
    found = np.empty((2 * (len(rows.words) + len(rows.topics)), 2), np.int32)
    starts = np.zeros(len(sizes) + 1, np.int32)
    for row in range(len(rows.ids)):
        row_hash, before = np.int64(_scramble(np.uint32(hash_id(rows.ids[row]) ^ salt))), count
        for entry in range(*row_span(rows, row)):
            node = entry_node(rows, row, entry)
            if row_hash <= limits[node]:
                found[count, 0] = anchor_of[node]
                count += 1
            if row_hash <= limits[n_nodes + node] and is_unexplained(rows, entry):
                found[count, 0] = anchor_of[n_nodes + node]
                count += 1
        n_words, n_topics, n_gaps = _wanted(rows, row, nodes)
        for at in range(before, count):
            found[at, 1] = row
            starts[found[at, 0] + 1] += 1
            sizes[found[at, 0]] += n_words + n_topics + n_gaps
    for anchor in range(len(sizes)):
        starts[anchor + 1] += starts[anchor]
    anchors, sampled = np.empty(count, np.int32), np.empty(count, np.int32)
    for at in range(count):
        anchor = found[at, 0]
        anchors[starts[anchor]], sampled[starts[anchor]] = anchor, found[at, 1]
        starts[anchor] += 1
    return anchors, sampled


@inlined
def _put(cells: Cells, at: Any, node: int, value: int, nodes: tuple[int, int]) -> None:
    is_wanted = nodes[0] <= node < nodes[1]
    cells.columns[np.uint64(at)] = (node - nodes[0]) * is_wanted
    cells.values[np.uint64(at)] = value * is_wanted


@inlined
def _packed(rows: Entries, entry: Any) -> int:
    return int(1 + (np.int64(rows.marks[np.uint64(entry)] >> 1) << 2 * COUNT_BITS))


@inlined
def _look_ahead(rows: Entries, sampled: Ints, pair: int) -> None:
    """The sampled rows lie far apart."""
    if pair + 2 * _AHEAD < len(sampled):
        later, sooner = np.uint64(sampled[pair + 2 * _AHEAD]), sampled[pair + _AHEAD]
        prefetch(rows.word_starts, later)
        prefetch(rows.topic_starts, later)
        prefetch(rows.gap_starts, later)
        prefetch(rows.exposures, later)
        prefetch(rows.words, np.uint64(rows.word_starts[sooner]))
        prefetch(rows.marks, np.uint64(row_span(rows, sooner)[0]))


@entry_point
def gather(
    rows: Entries, anchors: Ints, sampled: Ints, nodes: tuple[int, int], cells: Cells, ends: Ints
) -> None:
    """Write each row's cells at its anchor's end so far, and count it in the run's last two."""
    for pair in range(len(anchors)):
        anchor, row = anchors[pair], sampled[pair]
        _look_ahead(rows, sampled, pair)
        n_words, n_topics, n_gaps = _wanted(rows, row, nodes)
        at, (first, stop) = ends[anchor], row_span(rows, row)
        for step in range(n_words):
            word = rows.words[np.uint64(rows.word_starts[row] + step)]
            _put(cells, at + step, word, _packed(rows, first + step), nodes)
        at += n_words
        for step in range(n_topics):
            node = rows.n_words + rows.topics[np.uint64(rows.topic_starts[row] + step)]
            _put(cells, at + step, node, _packed(rows, stop - n_topics + step), nodes)
        at += n_topics
        for step in range(n_gaps):
            _put(cells, at + step, rows.gaps[rows.gap_starts[row] + step], 1 << COUNT_BITS, nodes)
        ends[anchor] = at + n_gaps
        cells.values[cells.starts[anchor + 1] - 2] += 1
        cells.values[cells.starts[anchor + 1] - 1] += fixed(rows.exposures[row])


@standalone
def add_up(starts: Ints, columns: Ints, values: Ints, width: int) -> tuple[Ints, Ints, Ints]:
    """`Cells` with each column once and in order. `starts` is (parts, anchors + 1).

    A cell of under two rows is left out, but for the last two columns, which describe the sample.
    """
    line, met = np.zeros(width, np.int64), np.zeros(bitsets.size_for(width), np.int64)
    n_anchors, room = starts.shape[1] - 1, 0
    for part in starts:
        room += part[-1] - part[0]
    found = Cells(
        np.zeros(n_anchors + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.int64)
    )
    count = 0
    for anchor in range(n_anchors):
        for part in starts:
            for at in range(np.uint64(part[anchor]), np.uint64(part[anchor + 1])):
                column = np.uint32(columns[at])
                cell = line[column] = line[column] + values[at]
                bitsets.add_if(
                    met, column, (cell & (2**COUNT_BITS - 2) != 0) | (column >= width - 2)
                )
        block = bitsets.lowest_block(met, 0)
        while block >= 0:
            while met[block]:
                column = bitsets.pop_lowest(met, block)
                found.columns[count], found.values[count] = column, line[column]
                count += 1
            block = bitsets.lowest_block(met, block)
        for part in starts:
            for at in range(np.uint64(part[anchor]), np.uint64(part[anchor + 1])):
                line[np.uint32(columns[at])] = 0
        found.starts[anchor + 1] = count
    return found.starts, found.columns[:count], found.values[:count]
