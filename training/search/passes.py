"""Passes over the corpus. Each worker reads its own rows, and every rank gets the same answer."""

from collections.abc import Callable, Iterator, Sequence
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
from noisyor.inference.statistics import Anchors, Credits, Rule, Weights
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.exposure import PLAIN, Exposure
from noisyor.network.network import Network
from noisyor.network.pairs import count_pairs
from noisyor.threads import Threads
from noisyor.training.ownership import OwnedShards
from noisyor.training.process_group import ProcessGroup

Verdict = TypeVar("Verdict", bound=tuple[Any, ...])

_CELLS_AT_ONCE = 2**24  # Anchors times nodes. Bounds the meetings that are in memory.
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


def sample_shares(n_rows: Floats, most: float) -> Floats:
    """The part of each anchor's rows that makes a sample of about `most`, or all of them."""
    return np.asarray(most / np.maximum(n_rows, most))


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
        own = sum(count_pairs(load(), n_words, pairs) for load in loaders)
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

    def credit(self, weights: Weights, scored: bool) -> tuple[Credits, "KnownRows"]:
        """EM's E step, as floats. Only rows that come back `scored` can be asked for meetings."""
        own, blocks = self.kernels.credit(self.blocks, weights, self.has_gaps, scored)
        ends = np.cumsum(statistics.credit_sizes(weights, self.has_gaps, scored))
        sums = self.group.all_reduce(own) * statistics.UNIT
        return Credits._make(np.split(sums, ends[:-1])), replace(self, blocks=blocks)

    def propose(
        self,
        events: Ints,
        shares: Floats,
        salt: int,
        nodes: range,
        n_nodes: int,
        judge: Callable[[Meetings], Verdict],
    ) -> Verdict:
        """What `judge` makes of each event's meetings with `nodes`, in that share of its rows.

        The anchors are dealt out among the ranks and their threads, so `judge` must treat each by
        itself. Its first column must be the anchor, by which the result is sorted.
        """
        limits = np.minimum(shares * 2.0**32, 2**32 - 1).astype(np.uint32)
        anchors = Anchors(events, limits, salt, self.n_words, n_nodes)
        # Another rank may have the rows that make a cell count, even one that holds only gaps here.
        cells = self.kernels.meetings(self.blocks, anchors, nodes, 2 if self.group.size == 1 else 0)
        step = max(1, _CELLS_AT_ONCE // len(nodes))
        verdicts = [
            judge(_unpacked(sparse.csr_array((0, len(nodes) + 2), dtype=np.int64), 0, nodes))
        ]
        for first in range(0, len(events), step):
            own, offset = self._dealt(cells(first, min(first + step, len(events))))
            parts = ((own[a:b], first + offset + a) for a, b in _spans(own, 2 * self.threads.count))
            verdicts += self.threads.map(lambda part: judge(_unpacked(*part, nodes)), parts)
        kind = type(verdicts[0])
        found = self.group.all_gather(kind(*map(np.concatenate, zip(*verdicts, strict=True))))
        order = np.argsort(found[0], kind="stable")
        return kind(*(column[order] for column in found))

    def _dealt(self, cells: sparse.csr_array) -> tuple[sparse.csr_array, int]:
        """This rank's run of the anchors, with every rank's cells added, and where it starts."""
        size, (n_anchors, width) = self.group.size, cells.shape
        if size == 1:
            return cells, 0
        cuts = np.arange(size + 1) * n_anchors // size
        runs = (cells[first:stop] for first, stop in pairwise(cuts))
        sent = [np.concatenate([run.indptr, run.indices, run.data]) for run in runs]
        n_own = cuts[self.group.rank + 1] - cuts[self.group.rank]

        def received(message: Ints) -> sparse.csr_array:
            columns, values = np.split(message[n_own + 1 :], 2)
            return sparse.csr_array((values, columns, message[: n_own + 1]), (n_own, width))

        return reduce(add, map(received, self.group.all_to_all(sent))), int(cuts[self.group.rank])


def _spans(cells: sparse.csr_array, count: int) -> Iterator[tuple[int, int]]:
    """Runs of anchors with about as many cells each."""
    cuts = np.searchsorted(cells.indptr, np.arange(1, count) * cells.nnz // count)
    return pairwise(np.unique([0, *cuts, cells.shape[0]]).tolist())


def _unpacked(cells: sparse.csr_array, first_anchor: int, nodes: range) -> Meetings:
    # An anchor with any cell ends with the two that describe its sample.
    lengths, lasts = np.diff(cells.indptr), cells.indptr[1:] - 1
    is_kept = (cells.data & _COUNT_MASK >= 2) & (cells.indices < len(nodes))
    lines = np.repeat(np.arange(len(lengths)), lengths)[is_kept]
    values, sampled = cells.data[is_kept], cells.data[lasts[lines] - 1]
    counts = values & _COUNT_MASK
    surprises = (values >> 2 * statistics.COUNT_BITS) * statistics.SURPRISE_UNIT / counts
    return Meetings(
        anchors=first_anchor + lines,
        nodes=nodes.start + cells.indices[is_kept].astype(np.int64),
        counts=counts,
        chances=sampled - (values >> statistics.COUNT_BITS & _COUNT_MASK),
        probabilities=np.exp(-statistics.LEAST_SURPRISE - surprises),
        exposures=cells.data[lasts[lines]] * statistics.UNIT / sampled,
        sampled=sampled,
    )
