"""A network as the kernels read it: its wiring, its weights' tables, and room for its rows."""

from collections.abc import Iterator

import numpy as np

from noisyor.errors import require
from noisyor.inference.cuda_engine.device import Device, Grid, Sizes
from noisyor.inference.cuda_engine.source import FACTOR_BYTES, LINK_BYTES, MOST_LANES
from noisyor.inference.cuda_engine.structs import Fields
from noisyor.inference.cuda_engine.transfers import DeviceRows
from noisyor.inference.interface import AnyArray
from noisyor.network.arrays import Floats, is_read_only, starts_of
from noisyor.network.structure import Structure

_MOST_THETAS = 2**25  # So that their sum, at a network's largest, fits in 64 bits of fixed point.
_TABLE_BYTES_A_TOPIC = 9
_SCRATCH_BYTES_A_TOPIC = 12


def why_not_covered(structure: Structure) -> str | None:
    if not structure.n_hidden:
        return "needs a hidden node"
    if structure.heights[: structure.n_visible].any():
        return "cannot take visible nodes that have children"
    if len(structure.ties) > _MOST_THETAS:
        return f"holds at most {_MOST_THETAS:,} edges and nodes"
    return None


class DeviceNetwork:
    def __init__(self, structure: Structure, device: Device) -> None:
        cause = why_not_covered(structure)
        require(cause is None, f"The cuda engine {cause}; use --engine numba.")
        self._structure, self._device, n_words = structure, device, structure.n_visible
        heights = structure.heights[n_words:]
        _, levels, widths = np.unique(heights, return_inverse=True, return_counts=True)
        self.n_levels = len(widths)
        self.wiring: Fields = {
            "n_words": n_words,
            "n_topics": structure.n_hidden,
            "n_levels": self.n_levels,
            **device.upload_all(
                level_starts=(starts_of(widths), np.int32),
                levels=(levels, np.int32),
                edge_starts=(structure.edge_starts, np.int32),
                parents=(structure.parents - n_words, np.int32),
            ),
        }
        self.ties = device.upload(structure.ties, np.int32)
        self.by_node = device.grid(-(-structure.n_nodes // MOST_LANES), 2 * MOST_LANES)
        self._table_bytes = _TABLE_BYTES_A_TOPIC * structure.n_hidden
        spill = device.spill_bytes(self._table_bytes)
        self._shared_bytes = 4 * (2 * self.n_levels + 1) + (0 if spill else self._table_bytes)
        self.most_blocks = device.grid(2**31, 1, self._shared_bytes).blocks
        self._tabled: tuple[Floats | None, Fields] = (None, {})
        # For a row of each length, the most links that it can have, and the most scratch.
        degrees = np.sort(np.diff(structure.edge_starts[: n_words + 1]))[::-1]
        self._links = starts_of(degrees) + structure.n_edges - degrees.sum()
        factors = np.arange(n_words + 1) + structure.n_hidden
        self._bytes = LINK_BYTES * self._links + FACTOR_BYTES * factors
        self._bytes += _SCRATCH_BYTES_A_TOPIC * structure.n_hidden + spill

    def tables(self, parameters: AnyArray) -> Fields:
        tabled, tables = self._tabled
        if parameters is not tabled:
            tables = self._tabulate(parameters)
            self._tabled = (parameters if is_read_only(parameters) else None, tables)
        return tables

    def _tabulate(self, parameters: AnyArray) -> Fields:
        structure, device = self._structure, self._device
        sizes = {
            **dict.fromkeys(("weights", "lifts"), structure.n_edges),
            **dict.fromkeys(("leaks", "heaviest"), structure.n_nodes),
            **dict.fromkeys(("top_odds", "word_costs", "topic_costs"), structure.n_hidden),
        }
        tables = {name: device.empty(size, np.float32) for name, size in sizes.items()}
        tables["spontaneous"] = device.empty(structure.n_hidden, np.int32)
        tables["totals"] = device.zeros(5, np.int64)
        if isinstance(parameters, np.ndarray):
            values = device.upload(parameters, np.float32)
        else:
            values = device.from_jax(parameters)
        job = {
            "net": self.wiring,
            "tables": tables,
            "parameters": values,
            "ties": self.ties,
            "outgoing": device.zeros(3 * structure.n_hidden, np.int64),
        }
        for kernel in ("spread_thetas", "total_topics"):
            device.launch(kernel, self.by_node, **job)
        return tables

    def launches(self, rows: DeviceRows) -> Iterator[tuple[Grid, Fields]]:
        """Rows too long for every block to have room for one get a second launch, of fewer."""
        device, shared, budget = self._device, self._shared_bytes, self._device.scratch_bytes
        grid = device.grid(rows.n_rows, rows.mean_length, shared)
        longest = int(np.searchsorted(self._bytes, budget // grid.blocks, "right")) - 1
        if longest >= min(rows.mean_length, rows.longest):
            yield grid, self._room(grid, 0, min(longest, rows.longest))
        else:
            longest = -1
        if longest < rows.longest:
            blocks = min(rows.n_rows, budget // int(self._bytes[rows.longest]))
            grid = device.grid(blocks, rows.longest, shared)
            yield grid, self._room(grid, longest + 1, rows.longest)

    def _room(self, grid: Grid, shortest: int, longest: int) -> Fields:
        n_topics, n_links = self._structure.n_hidden, int(self._links[longest])
        sizes: Sizes = {
            "links": (n_links * LINK_BYTES, np.uint8),
            "factors": ((longest + n_topics) * FACTOR_BYTES, np.uint8),
            "reached": (n_topics, np.int32),
            "spared": (n_topics, np.int64),
        }
        spill, arrays = self._device.room(grid, self._table_bytes, sizes)
        lengths = {"shortest": shortest, "longest": longest, "link_room": n_links}
        return {"spill": spill, "scratch": lengths | arrays}
