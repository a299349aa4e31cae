"""Passes over the corpus. Each worker reads its own rows, and sums go to whoever needs them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from operator import add
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from noisyor.inference import statistics
from noisyor.inference.batched import infer_rows
from noisyor.inference.interface import Engine, Inference, Statistics
from noisyor.inference.numba_engine.meetings import Cells, add_up
from noisyor.inference.statistics import Anchors, Credits, Rule, Weights
from noisyor.network.arrays import Floats, Ints, even_runs, rows_of, starts_of
from noisyor.network.documents import Documents
from noisyor.network.exposure import PLAIN, Exposure
from noisyor.network.network import Network
from noisyor.network.pairs import count_pairs
from noisyor.threads import Threads
from noisyor.training.ownership import OwnedShards
from noisyor.training.process_group import ProcessGroup

Verdict = TypeVar("Verdict", bound=tuple[Any, ...])

_CELLS_AT_ONCE = 2**21  # About so many entries of sampled rows are in a rank's memory.
_BY_EDGE = ("by_edge", "missed_by_edge", "worth")
_COUNT_MASK = 2**statistics.COUNT_BITS - 1


class Meetings(NamedTuple):
    """The nodes that are on in at least two of an anchor's sampled rows. Sorted by anchor."""

    anchors: Ints  # A position in the list of events.
    nodes: Ints
    counts: Ints
    chances: Ints  # The anchor's sampled rows that recorded the node.
    probabilities: Floats  # The node's, now: a geometric mean where it is on, at an exposure of 1.
    exposures: Floats  # The mean of the anchor's sampled rows.
    sampled: Ints  # How many those are.


def draw_salt(random: np.random.Generator) -> int:
    """For the hash that chooses samples of rows, or for their noise."""
    return int(random.integers(2**32))


class Samples(NamedTuple):
    """For each of some events, about `most` of the rows that have it, or all of them."""

    events: Ints
    n_rows: Floats
    most: float

    @property
    def shares(self) -> Floats:
        return np.asarray(self.most / np.maximum(self.n_rows, self.most))


class Blocks:
    """The corpus in stretches, whose rows stay with their owner, on its engine's device."""

    def __init__(
        self,
        shards: OwnedShards,
        cuts: Sequence[int],
        engine: Engine[Any],
        exposure: Exposure = PLAIN,
    ) -> None:
        """A pass can start and stop at any of `cuts`."""
        self._shards, self._engine, self._statistics = shards, engine, engine.statistics
        self._shard_starts = np.cumsum([0, *shards.shard_rows])
        self._stretches = list(pairwise(np.union1d(self._shard_starts, cuts).tolist()))
        self._held: dict[int, Any] = {}
        self._exposure, self._has_gaps = exposure, False

    def infer(self, rows: range, network: Network, inference: Inference, key: int) -> "KnownRows":
        blocks = [self._block(first, stop) for first, stop in self._stretches if first in rows]
        found = self._statistics.infer(blocks, self._engine_for(network), network, inference, key)
        has_gaps = bool(self._shards.group.all_reduce(np.array([int(self._has_gaps)]))[0])
        group, threads = self._shards.group, self._statistics.threads
        return KnownRows(self._statistics, group, threads, found, network.n_visible, has_gaps)

    def mean_elbo(self, rows: range, network: Network) -> float:
        """With VI. The log joint alone would favour topics that merely copy a word."""
        total, engine = 0, self._engine_for(network)
        for first, stop in self._stretches:
            if first in rows:
                found: Any = infer_rows(engine, network, self._loader(first, stop)(), threshold=1)
                total += np.rint(found.bound / statistics.UNIT).astype(np.int64).sum()
        everyones = self._shards.group.all_reduce(np.array([total], np.int64))
        return float(everyones[0] * statistics.UNIT / len(rows))

    def count_pairs(self, rows: range, n_words: int, pairs: Ints) -> Ints:
        """How many of the rows have both words of each pair."""
        loaders = (self._loader(first, stop) for first, stop in self._stretches if first in rows)
        each = partial(count_pairs, n_words=n_words, pairs=pairs)
        own = sum(self._statistics.threads.map(each, (load() for load in loaders)))
        return np.asarray(self._shards.group.all_reduce(own))

    def _engine_for(self, network: Network) -> Engine[Any]:
        if self._engine.structure is not network.structure:
            self._engine = self._engine.rewired(network.structure)
        return self._engine

    def _loader(self, first: int, stop: int) -> Callable[[], Documents]:
        index = int(np.searchsorted(self._shard_starts, first, "right")) - 1
        ends = np.array([first, stop]) - self._shard_starts[index]
        return partial(self._read, index, *np.searchsorted(self._shards.positions(index), ends))

    def _block(self, first: int, stop: int) -> Any:
        if first not in self._held:
            load = self._loader(first, stop)
            self._has_gaps |= len(load().gaps.words) > 0
            self._held[first] = self._statistics.hold(load)
        return self._held[first]

    def _read(self, index: int, first: int, stop: int) -> Documents:
        rows = self._shards.read(index)
        return self._exposure.applied(
            rows if stop - first == len(rows) else rows.slice(first, stop)
        )


@dataclass(frozen=True)
class KnownRows:
    """Rows with a state for every topic."""

    kernels: Statistics[Any]
    group: ProcessGroup
    threads: Threads
    blocks: list[Any]
    n_words: int
    has_gaps: bool

    def derive(self, rule: Rule) -> "KnownRows":
        return replace(self, blocks=self.kernels.derive(self.blocks, self.n_words, rule))

    def credit(self, weights: Weights, scored: bool, firsts: Ints) -> tuple[Credits, "KnownRows"]:
        """EM's E step, as floats. Only rows that come back `scored` can be asked for meetings.

        A rank gets the sums of the edges into its own nodes, which begin at its entry of `firsts`.
        """
        own, blocks = self.kernels.credit(self.blocks, weights, self.has_gaps, scored)
        ends = np.cumsum(statistics.credit_sizes(weights, self.has_gaps, scored))[:-1]
        sums, cuts = Credits._make(np.split(own, ends))._asdict(), weights.edge_starts[firsts[1:]]
        by_edge = {name: sums.pop(name) for name in _BY_EDGE}
        for name, is_kept in zip(_BY_EDGE, (True, self.has_gaps, scored), strict=True):
            if is_kept:
                by_edge[name] = reduce(add, self.group.all_to_all(np.split(by_edge[name], cuts)))
        added = self.group.all_reduce(np.concatenate(list(sums.values())))
        by_node = np.split(added, np.cumsum(list(map(len, sums.values())))[:-1])
        found = Credits(**by_edge, **dict(zip(sums, by_node, strict=True)))
        return Credits._make(part * statistics.UNIT for part in found), replace(self, blocks=blocks)

    def judged(
        self,
        samples: Samples,
        row_length: float,
        salt: int,
        nodes: range,
        n_nodes: int,
        judge: Callable[[Meetings], Verdict],
    ) -> Verdict:
        """What `judge` makes of the samples' meetings with `nodes`, for this rank's anchors.

        The anchors are dealt out among the ranks and their threads, so `judge` must treat each by
        itself. `row_length` is a mean row's entries, by which they are dealt out evenly.
        """
        limits = np.minimum(samples.shares * 2.0**32, 2**32 - 1).astype(np.uint32)
        anchors = Anchors(samples.events, limits, salt, self.n_words, n_nodes)
        # Another rank may have the rows that make a cell count, even one that holds only gaps here.
        cells = self.kernels.meetings(self.blocks, anchors, nodes, 2 if self.group.size == 1 else 0)
        loads = starts_of((np.minimum(samples.n_rows, samples.most) * row_length).astype(int) + 2)

        def task(parts: Cells, first: int, run: tuple[int, int]) -> Verdict:
            starts = parts.starts[:, run[0] : run[1] + 1].copy()
            added = Cells(*add_up(starts, parts.columns, parts.values, len(nodes) + 2))
            return judge(_unpacked(added, first + run[0], nodes))

        none = np.zeros(0, np.int64)
        verdicts = [judge(_unpacked(Cells(starts_of(none), none, none), 0, nodes))]
        for first, stop in even_runs(loads, 1 + loads[-1] // (_CELLS_AT_ONCE * self.group.size)):
            parts, offset = self._dealt(cells(first, stop), loads[first : stop + 1])
            runs = even_runs(parts.starts.sum(axis=0), 2 * self.threads.count)
            verdicts += self.threads.map(partial(task, parts, first + offset), runs)
        return type(verdicts[0])(*map(np.concatenate, zip(*verdicts, strict=True)))

    def gathered(self, own: Verdict) -> Verdict:
        """Every rank's verdicts, sorted by their first column, which must be the anchor."""
        found = self.group.all_gather(own)
        return rows_of(found, np.argsort(found[0], kind="stable"))

    def _dealt(self, cells: sparse.csr_array, loads: Ints) -> tuple[Cells, int]:
        """Every rank's cells for this one's run of the anchors, and where that run begins."""
        group, starts = self.group, cells.indptr.astype(np.int64)
        own = Cells(starts[None], cells.indices.astype(np.int32, copy=False), cells.data)
        if group.size == 1:
            return own, 0
        shares = np.arange(1, group.size) * (loads[-1] - loads[0]) // group.size
        cuts = np.searchsorted(loads, loads[0] + shares)
        lengths = np.array(group.all_to_all(np.split(np.diff(starts), cuts)))
        columns, values = (group.all_to_all(np.split(each, starts[cuts])) for each in own[1:])
        at = np.arange(group.size)[:, None] * lengths.shape[1] + np.arange(lengths.shape[1] + 1)
        found = Cells(starts_of(lengths.ravel())[at], *map(np.concatenate, (columns, values)))
        return found, [0, *cuts.tolist()][group.rank]


def _unpacked(cells: Cells, first_anchor: int, nodes: range) -> Meetings:
    # Each anchor ends with the two cells that describe its sample, unless it has no other.
    lengths, at = np.diff(cells.starts), np.flatnonzero(cells.columns < len(nodes))
    lengths, lasts = lengths[lines := np.flatnonzero(lengths > 2)] - 2, cells.starts[lines + 1] - 1
    values, sampled = cells.values[at], cells.values[lasts - 1].repeat(lengths)
    counts = values & _COUNT_MASK
    surprises = (values >> 2 * statistics.COUNT_BITS) * statistics.SURPRISE_UNIT / counts
    return Meetings(
        anchors=(first_anchor + lines).repeat(lengths),
        nodes=nodes.start + cells.columns[at].astype(np.int64),
        counts=counts,
        chances=sampled - (values >> statistics.COUNT_BITS & _COUNT_MASK),
        probabilities=np.exp(-statistics.LEAST_SURPRISE - surprises),
        exposures=(cells.values[lasts] * statistics.UNIT / cells.values[lasts - 1]).repeat(lengths),
        sampled=sampled,
    )
