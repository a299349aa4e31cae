"""A network as the kernels read it: its wiring, its weights' tables, and room for its rows."""

from collections.abc import Iterator

import numpy as np

from noisyor.errors import require
from noisyor.inference.cuda_engine.device import Device, Grid
from noisyor.inference.cuda_engine.source import FACTOR_BYTES, HEADER_BYTES, LINK_BYTES, MOST_LANES
from noisyor.inference.cuda_engine.structs import Fields
from noisyor.inference.cuda_engine.transfers import DeviceRows
from noisyor.network.arrays import Floats, is_read_only, starts_of
from noisyor.network.structure import Structure

_MOST_THETAS = 2**25  # So that their sum, at a network's largest, fits in 64 bits of fixed point.
_SHARED_BYTES_A_TOPIC = 9


def why_not_covered(structure: Structure, device: Device) -> str | None:
    if not structure.n_hidden:
        return "needs a hidden node"
    if structure.heights[: structure.n_visible].any():
        return "cannot take visible nodes that have children"
    if HEADER_BYTES + _shared_bytes(structure) > device.most_shared_bytes:
        most = device.most_shared_bytes // _SHARED_BYTES_A_TOPIC
        return f"holds under {most:,} topics on {device.name}"
    if len(structure.ties) > _MOST_THETAS:
        return f"holds at most {_MOST_THETAS:,} edges and nodes"
    return None


def _shared_bytes(structure: Structure) -> int:
    return _SHARED_BYTES_A_TOPIC * structure.n_hidden + 4 * (int(structure.heights.max()) + 2)


class DeviceNetwork:
    def __init__(self, structure: Structure, device: Device) -> None:
        cause = why_not_covered(structure, device)
        require(cause is None, f"The cuda engine {cause}; use --engine numba.")
        self._structure, self._device, n_words = structure, device, structure.n_visible
        heights = structure.heights[n_words:]
        level_starts = starts_of(np.unique(heights, return_counts=True)[1])
        self.n_levels = len(level_starts) - 1
        self.wiring: Fields = {
            "n_words": n_words,
            "n_topics": structure.n_hidden,
            "n_levels": self.n_levels,
            "level_starts": device.upload(level_starts, np.int32),
            "upward": device.upload(np.argsort(heights, kind="stable"), np.int32),
            "edge_starts": device.upload(structure.edge_starts, np.int32),
            "parents": device.upload(structure.parents - n_words, np.int32),
        }
        self.ties = device.upload(structure.ties, np.int32)
        self.by_node = device.grid(-(-structure.n_nodes // MOST_LANES), 2 * MOST_LANES)
        self.most_blocks = device.grid(2**31, 1, _shared_bytes(structure)).blocks
        self._tabled: tuple[Floats | None, Fields] = (None, {})
        # For a row of each length, the most links that it can have, and the most scratch.
        degrees = np.sort(np.diff(structure.edge_starts[: n_words + 1]))[::-1]
        self._links = starts_of(degrees) + structure.n_edges - degrees.sum()
        factors = np.arange(n_words + 1) + structure.n_hidden
        self._bytes = LINK_BYTES * self._links + FACTOR_BYTES * factors + 8 * structure.n_hidden

    def tables(self, parameters: Floats) -> Fields:
        tabled, tables = self._tabled
        if parameters is not tabled:
            tables = self._tabulate(parameters)
            self._tabled = (parameters if is_read_only(parameters) else None, tables)
        return tables

    def _tabulate(self, parameters: Floats) -> Fields:
        structure, device = self._structure, self._device
        sizes = {
            **dict.fromkeys(("weights", "lifts"), structure.n_edges),
            **dict.fromkeys(("leaks", "heaviest"), structure.n_nodes),
            **dict.fromkeys(("top_odds", "word_costs", "topic_costs"), structure.n_hidden),
        }
        tables = {name: device.empty(size, np.float32) for name, size in sizes.items()}
        tables["totals"] = device.zeros(4, np.int64)
        job = {
            "net": self.wiring,
            "tables": tables,
            "parameters": device.upload(parameters, np.float32),
            "ties": self.ties,
            "outgoing": device.zeros(3 * structure.n_hidden, np.int64),
        }
        for kernel in ("spread_thetas", "total_topics"):
            device.launch(kernel, self.by_node, **job)
        return tables

    def launches(self, rows: DeviceRows) -> Iterator[tuple[Grid, Fields]]:
        """Rows too long for every block to have room for one get a second launch, of fewer."""
        device, shared, budget = (
            self._device,
            _shared_bytes(self._structure),
            self._device.scratch_bytes,
        )
        grid = device.grid(rows.n_rows, rows.mean_length, shared)
        longest = int(np.searchsorted(self._bytes, budget // grid.blocks, "right")) - 1
        if longest >= min(rows.mean_length, rows.longest):
            yield grid, self._scratch(grid, 0, min(longest, rows.longest))
        else:
            longest = -1
        if longest < rows.longest:
            blocks = min(rows.n_rows, budget // int(self._bytes[rows.longest]))
            grid = device.grid(blocks, rows.longest, shared)
            yield grid, self._scratch(grid, longest + 1, rows.longest)

    def _scratch(self, grid: Grid, shortest: int, longest: int) -> Fields:
        n_topics, n_links, empty = (
            self._structure.n_hidden,
            int(self._links[longest]),
            self._device.empty,
        )
        return {
            "shortest": shortest,
            "longest": longest,
            "link_room": n_links,
            "links": empty(grid.blocks * n_links * LINK_BYTES, np.uint8),
            "factors": empty(grid.blocks * (longest + n_topics) * FACTOR_BYTES, np.uint8),
            "spared": empty(grid.blocks * n_topics, np.int64),
        }
