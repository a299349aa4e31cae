"""The search's sums on CPU threads, for every engine that has no kernels of its own for them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from noisyor.inference.batched import infer_rows
from noisyor.inference.interface import Engine, Inference
from noisyor.inference.numba_engine import counting, links, meetings
from noisyor.inference.numba_engine.counting import Causes, Entries
from noisyor.inference.numba_engine.meetings import Cells
from noisyor.inference.statistics import Anchors, Credits, Rule, Weights, credit_sizes
from noisyor.network.arrays import Ints, even_runs, starts_of
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.spool import Arrays, Budget, Spool
from noisyor.threads import Threads

_BLOCKS_AT_ONCE = 16
_STATES_BYTES = 48 * 2**20


def _unscored() -> Arrays:
    return (np.zeros(0, np.uint16),)


class Block(NamedTuple):
    rows: Callable[[], Documents]
    states: Callable[[], Arrays] | None = None  # Starts, topics and exposures.
    marks: Callable[[], Arrays] = _unscored

    def entries(self, n_words: int) -> Entries:
        assert self.states is not None
        rows = self.rows()
        gaps = rows.gaps
        return Entries(
            n_words,
            rows.ids,
            rows.starts,
            rows.words,
            gaps.starts,
            gaps.words,
            *self.states(),
            *self.marks(),
        )


class CpuStatistics:
    def __init__(self, threads: Threads) -> None:
        self.threads, self._budget = threads, Budget(_STATES_BYTES)

    def hold(self, load: Callable[[], Documents]) -> Block:
        return Block(load)

    def infer(
        self,
        blocks: Sequence[Block],
        engine: Engine[Any],
        network: Network,
        inference: Inference,
        key: int,
    ) -> list[Block]:
        spool, found = Spool(self._budget), []
        for block in blocks:
            rows = block.rows()
            states: Any = infer_rows(engine, network, rows, inference, key=key).states
            arrays = states.indptr.astype(np.int64), states.indices.astype(np.int32), rows.scales
            found.append(Block(block.rows, spool.keep(*arrays)))
        return found

    def derive(self, blocks: Sequence[Block], n_words: int, rule: Rule) -> list[Block]:
        spool, found = Spool(self._budget), []
        votes = tuple(
            a.astype(np.int32) for a in (rule.votes.indptr, rule.votes.indices, rule.votes.data)
        )
        thresholds = rule.thresholds.astype(np.int32)

        def task(block: Block) -> Arrays:
            rows = block.entries(n_words)
            counts, topics = counting.derive(rows, votes, thresholds)
            return starts_of(counts), topics.copy(), rows.exposures.copy()

        for block, states in zip(blocks, self.threads.map(task, blocks), strict=True):
            found.append(Block(block.rows, spool.keep(*states)))
        return found

    def credit(
        self, blocks: Sequence[Block], weights: Weights, has_gaps: bool, scored: bool
    ) -> tuple[Ints, list[Block]]:
        ends = np.cumsum(credit_sizes(weights, has_gaps, scored))
        weights = weights._replace(parents=links.padded(weights.parents))
        tallies = np.zeros((self.threads.count, ends[-1]), np.int64)
        own = [
            (Credits._make(np.split(tally, ends[:-1])), Causes.for_network(weights))
            for tally in tallies
        ]
        spool, found = Spool(self._budget), []
        for first in range(0, len(blocks), _BLOCKS_AT_ONCE):
            some = blocks[first : first + _BLOCKS_AT_ONCE]
            tasks: list[tuple[Entries, Ints]] = [
                (_to_mark(block, weights.n_words, scored), np.zeros(1, np.int64)) for block in some
            ]
            self.threads.together(partial(_credit, tasks, weights, own))
            for block, (rows, _) in zip(some, tasks, strict=True):
                found.append(block._replace(marks=spool.keep(rows.marks)) if scored else block)
        return tallies.sum(axis=0) if len(tallies) > 1 else tallies[0], found

    def meetings(
        self, blocks: Sequence[Block], anchors: Anchors, nodes: range, least: int
    ) -> Callable[[int, int], sparse.csr_array]:
        """The cells are not added up, and none is left out."""
        span, (sampled, sizes) = (nodes.start, nodes.stop), self._sampled(blocks, anchors, nodes)

        def cells(first: int, stop: int) -> sparse.csr_array:
            starts = starts_of(sizes[first:stop] + 2)
            found = Cells(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int64))
            lasts, ends = starts[1:, None] - np.array([2, 1], int), starts[:-1].copy()
            found.columns[lasts], found.values[lasts] = [len(nodes), len(nodes) + 1], 0

            def task(run: tuple[int, int]) -> None:
                bounds = np.array(run, np.int32) + np.int32(first)
                for rows, own, numbers in sampled:
                    pairs = slice(*own.searchsorted(bounds))
                    if pairs.start < pairs.stop:
                        lines = own[pairs] - np.int32(first)
                        meetings.gather(rows, lines, numbers[pairs], span, found, ends)

            list(self.threads.map(task, even_runs(starts, self.threads.count)))
            shape = (stop - first, len(nodes) + 2)
            return sparse.csr_array((found.values, found.columns, starts.astype(np.int32)), shape)

        return cells

    def _sampled(
        self, blocks: Sequence[Block], anchors: Anchors, nodes: range
    ) -> tuple[list[tuple[Entries, Ints, Ints]], Ints]:
        """For each block: its entries, and the sampled anchors and rows. Then each one's cells."""
        count, n_events = len(anchors.events), 2 * anchors.n_nodes
        anchor_of, limits = np.zeros(n_events, np.int32), np.full(n_events, -1)
        anchor_of[anchors.events], limits[anchors.events] = np.arange(count), anchors.limits

        def task(block: Block) -> tuple[Any, Ints]:
            rows, own = block.entries(anchors.n_words), np.zeros(count, np.int64)
            span = nodes.start, nodes.stop
            return (rows, *meetings.sample(rows, anchor_of, limits, anchors.salt, span, own)), own

        found, sizes = [], np.zeros(count, np.int64)
        for sampled, own in self.threads.map(task, blocks):
            found.append(sampled)
            sizes += own
        return found, sizes


def _to_mark(block: Block, n_words: int, scored: bool) -> Entries:
    rows = block._replace(marks=_unscored).entries(n_words)
    return rows._replace(marks=np.empty((len(rows.words) + len(rows.topics)) * scored, np.uint16))


def _credit(
    tasks: list[tuple[Entries, Ints]],
    weights: Weights,
    own: list[tuple[Credits, Causes]],
    thread: int,
) -> None:
    """Each thread begins with a block of its own, and then helps with the others'."""
    first = thread * len(tasks) // len(own)
    for rows, counter in tasks[first:] + tasks[:first]:
        counting.credit(rows, weights, own[thread][0], counter, own[thread][1])
