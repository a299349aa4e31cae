"""The search's sums on a device. Rows and states stay there while they fit, and stream if not."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from noisyor.inference.cuda_engine.device import Device, Grid
from noisyor.inference.cuda_engine.source import LEAST_THETA, MOST_LANES
from noisyor.inference.cuda_engine.structs import DeviceArray, Fields
from noisyor.inference.cuda_engine.transfers import DeviceRows, Listing, overlapped, with_room
from noisyor.inference.interface import Inference
from noisyor.inference.statistics import Anchors, Credits, Rule, Weights, credit_sizes
from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.spool import Budget, Spool
from noisyor.threads import Threads

_SLOTS_A_CELL = 1.5  # At the least. A fuller hash table has long runs to search.
Kept = Callable[[], Sequence[DeviceArray]]


class Block(NamedTuple):
    rows: Callable[[], DeviceRows]
    n_states: int = 0
    states: Kept | None = None  # A listing's firsts, counts and items.
    marks: Kept | None = None  # Of the words, and of the topics.


class Uploaded(NamedTuple):
    """A block, all of which is on the device for now."""

    block: Block
    rows: DeviceRows
    states: Listing
    marks: Sequence[DeviceArray]

    @classmethod
    def of(cls, block: Block) -> "Uploaded":
        assert block.states is not None
        states = Listing(block.n_states, None, *block.states())
        return cls(block, block.rows(), states, block.marks() if block.marks else (None, None))


class CudaStatistics:
    def __init__(self, device: Device, threads: Threads) -> None:
        self.threads, self._device = threads, device
        self._for_rows, self._for_states = device.budgets
        self._on_host = Budget()

    def hold(self, load: Callable[[], Documents]) -> Block:
        rows = DeviceRows.upload(self._device, load())

        def resident() -> DeviceRows:
            return rows

        if self._for_rows.claim(sum(array.nbytes for array in rows.arrays.values()), resident):
            return Block(resident)
        return Block(partial(_streamed, self._device, load))

    def infer(
        self,
        blocks: Sequence[Block],
        engine: Any,
        network: Network,
        inference: Inference,
        key: int,
    ) -> list[Block]:
        launch = partial(engine.begin, network.parameters, inference=inference, key=key)
        rows = (block.rows() for block in blocks)
        if not network.exposure.is_plain:  # The power may have changed since the rows were held.
            rows = (each._replace(power=network.exposure.power) for each in rows)
        found, spool = overlapped(launch, rows), Spool(self._on_host)
        pairs = zip(blocks, found, strict=True)
        return [self._with_states(block, answer.states, spool) for block, answer in pairs]

    def derive(self, blocks: Sequence[Block], n_words: int, rule: Rule) -> list[Block]:
        device, n_new, spool = self._device, len(rule.thresholds), Spool(self._on_host)
        tables = {
            "vote_starts": rule.votes.indptr,
            "voted": rule.votes.indices,
            "votes": rule.votes.data,
            "thresholds": rule.thresholds,
        }
        job = device.upload_all(**{name: (values, np.int32) for name, values in tables.items()})
        n_topics = rule.votes.shape[0] // 2 - n_words

        def launch(known: Uploaded, room: int) -> tuple[list[Listing], Listing]:
            found = Listing.empty(device, known.rows.n_rows, room)
            own = {"entries": self._entries(known, n_words, n_topics), "found": found._asdict()}
            grid, spill = self._with_tables(known, 8 * n_new)
            device.launch("derive_rows", grid, spill=spill, n_new_topics=n_new, **own, **job)
            return [found], found

        def begin(known: Uploaded) -> Callable[[], Listing]:
            return with_room(device, partial(launch, known), 2 * known.states.room)

        pairs = zip(blocks, overlapped(begin, map(Uploaded.of, blocks)), strict=True)
        return [self._with_states(block, listing, spool) for block, listing in pairs]

    def credit(
        self, blocks: Sequence[Block], weights: Weights, has_gaps: bool, scored: bool
    ) -> tuple[Ints, list[Block]]:
        device, spool, n_words = self._device, Spool(self._on_host), weights.n_words
        sizes = dict(zip(Credits._fields, credit_sizes(weights, has_gaps, scored), strict=True))
        sums = {
            name: device.zeros(size, np.int64) if size else None for name, size in sizes.items()
        }
        job = device.upload_all(
            edge_starts=(weights.edge_starts, np.int32),
            parents=(weights.parents - n_words, np.int32),
            weights=(weights.weights, np.float32),
            leaks=(np.maximum(weights.leaks, LEAST_THETA), np.float32),
        )
        n_topics = len(weights.leaks) - n_words

        def launch(known: Uploaded) -> Callable[[], Block]:
            block, counts = known.block, (known.rows.n_words, known.states.room)
            marks = [device.empty(count, np.uint16) if scored else None for count in counts]
            rows = known.rows._replace(power=weights.power)
            entries = self._entries(known._replace(rows=rows, marks=marks), n_words, n_topics)
            grid, spill = self._with_tables(known, n_topics)
            device.launch("credit_rows", grid, spill=spill, entries=entries, **job, **sums)
            return lambda: block._replace(marks=self._keep(marks, spool)) if scored else block

        found = list(overlapped(launch, map(Uploaded.of, blocks)))
        return np.concatenate([device.download(s) for s in sums.values() if s is not None]), found

    def meetings(
        self, blocks: Sequence[Block], anchors: Anchors, nodes: range, least: int
    ) -> Callable[[int, int], sparse.csr_array]:
        device, width, n_words = self._device, len(nodes) + 2, anchors.n_words

        def cells(first: int, stop: int) -> sparse.csr_array:
            lines = np.full(2 * anchors.n_nodes, -1)
            lines[anchors.events[first:stop]] = range(stop - first)
            job = {"salt": anchors.salt, "first_node": nodes.start, "stop_node": nodes.stop}
            job |= device.upload_all(
                lines=(lines, np.int32), limits=(anchors.limits[first:stop], np.uint32)
            )
            # With no slots, the kernel only counts the cells that it might need.
            most = min(meet(0, job)[1], (stop - first) * width)
            table, n_cells = meet(int(_SLOTS_A_CELL * most) + 1, job)
            return self._drained(table, n_cells, (stop - first, width), least)

        def meet(n_slots: int, job: Fields) -> tuple[Fields, int]:
            sizes = {"keys": n_slots, "values": n_slots, "count": 1}
            table = {name: device.zeros(size, np.int64) for name, size in sizes.items()}
            table["n_slots"] = n_slots
            for known in map(Uploaded.of, blocks):
                entries = self._entries(known, n_words, anchors.n_nodes - n_words)
                grid = self._grid(known, 8 * MOST_LANES)
                device.launch("meet_rows", grid, entries=entries, table=table, **job)
            return table, int(device.download(table["count"])[0])

        return cells

    def _drained(
        self, table: Fields, n_cells: int, shape: tuple[int, int], least: int
    ) -> sparse.csr_array:
        device, count = self._device, self._device.zeros(1, np.int32)
        kinds = {"values": np.int64, "lines": np.int32, "columns": np.int32}
        found = {name: device.empty(n_cells, kind) for name, kind in kinds.items()}
        grid = device.grid(-(-table["n_slots"] // MOST_LANES), 2 * MOST_LANES)
        job = {"table": table, "n_nodes": shape[1] - 2, "least": least, "count": count}
        device.launch("drain_table", grid, **job, **found)
        size = int(device.download(count)[0])
        values, *places = (device.download(device.head(a, size))[:size] for a in found.values())
        return sparse.csr_array((values, tuple(places)), shape)

    def _grid(self, known: Uploaded, shared_bytes: int) -> Grid:
        return self._device.grid(known.rows.n_rows, known.rows.mean_length, shared_bytes)

    def _with_tables(self, known: Uploaded, table_bytes: int) -> tuple[Grid, Fields]:
        """A grid whose every block has so much for its tables by topic, and their `Spill`."""
        device, spill = self._device, self._device.spill_bytes(table_bytes)
        grid = self._grid(known, 0 if spill else table_bytes)
        if spill:
            grid = grid._replace(blocks=min(grid.blocks, max(1, device.scratch_bytes // spill)))
        return grid, device.room(grid, table_bytes, {})[0]

    def _entries(self, known: Uploaded, n_words: int, n_topics: int) -> Fields:
        return {
            "n_words": n_words,
            "n_topics": n_topics,
            "rows": known.rows.fields(),
            "states": known.states._asdict(),
            "word_marks": known.marks[0],
            "topic_marks": known.marks[1],
            "next_row": self._device.zeros(1, np.int32),
        }

    def _with_states(self, block: Block, listing: Listing, spool: Spool) -> Block:
        size, _, *arrays = listing.trimmed(self._device)
        return Block(block.rows, size, self._keep(arrays, spool))

    def _keep(self, arrays: Sequence[DeviceArray], spool: Spool) -> Kept:
        def resident() -> Sequence[DeviceArray]:
            return arrays

        device = self._device
        if self._for_states.claim(sum(array.nbytes for array in arrays), resident):
            return resident
        spilled = spool.keep(*map(device.download, arrays))
        return lambda: [device.upload(array, array.dtype) for array in spilled()]


def _streamed(device: Device, load: Callable[[], Documents]) -> DeviceRows:
    return DeviceRows.upload(device, load())
