"""The search's sums on CPU threads, for every engine that has no kernels of its own for them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from noisyor.inference.batched import infer_rows
from noisyor.inference.interface import Engine, Inference
from noisyor.inference.numba_engine import counting, links
from noisyor.inference.numba_engine.counting import Causes, Entries
from noisyor.inference.statistics import Anchors, Credits, Rule, Weights, credit_sizes
from noisyor.network.arrays import Ints, grouped, starts_of
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.spool import Arrays, Budget, Spool
from noisyor.threads import Threads

_ROWS_PER_TASK = 4096
_CELLS_PER_TASK = 2**20  # Of a table of meetings, which each thread holds one of.
_TASKS_PER_THREAD = 4  # So that a slow one does not hold up the rest.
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
        for block in blocks:
            rows = block.entries(n_words)
            parts = self._by_rows(counting.derive, rows, votes, rule.thresholds.astype(np.int32))
            counts, topics = map(np.concatenate, zip(*parts, strict=True))
            found.append(
                Block(block.rows, spool.keep(starts_of(counts), topics, rows.exposures.copy()))
            )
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
        for block in blocks:
            rows = block._replace(marks=_unscored).entries(weights.n_words)
            if scored:
                rows = rows._replace(marks=np.empty(len(rows.words) + len(rows.topics), np.uint16))
            self.threads.together(partial(_credit, rows, weights, own, np.zeros(1, np.int64)))
            found.append(block._replace(marks=spool.keep(rows.marks)) if scored else block)
        return tallies.sum(axis=0) if len(tallies) > 1 else tallies[0], found

    def meetings(
        self, blocks: Sequence[Block], anchors: Anchors, nodes: range, least: int
    ) -> Callable[[int, int], sparse.csr_array]:
        samples = [(block, *self._samples(block, anchors)) for block in blocks]
        width = len(nodes) + 2

        def task(ends: tuple[int, int]) -> tuple[Ints, Ints, Ints]:
            table = np.zeros((ends[1] - ends[0], width), np.int64)
            for block, starts, rows in samples:
                if starts[ends[0]] < starts[ends[1]]:
                    entries, span = block.entries(anchors.n_words), (nodes.start, nodes.stop)
                    counting.meet(entries, starts[ends[0] :], rows, span, table)
            drained: tuple[Ints, Ints, Ints] = counting.drain(table, least)
            return drained

        def cells(first: int, stop: int) -> sparse.csr_array:
            share = -(-(stop - first) // (_TASKS_PER_THREAD * self.threads.count))
            step = max(1, min(share, _CELLS_PER_TASK // width))
            parts = self.threads.map(task, pairwise([*range(first, stop, step), stop]))
            values, columns, counts = map(np.concatenate, zip(*parts, strict=True))
            return sparse.csr_array((values, columns, starts_of(counts)), (stop - first, width))

        return cells

    def _samples(self, block: Block, anchors: Anchors) -> tuple[Ints, Ints]:
        """Where each anchor's rows of this block start, and the rows."""
        anchor_of, limits = (
            np.zeros(2 * anchors.n_nodes, np.int32),
            np.full(2 * anchors.n_nodes, -1),
        )
        anchor_of[anchors.events], limits[anchors.events] = (
            range(len(anchors.events)),
            anchors.limits,
        )
        rows = block.entries(anchors.n_words)
        pairs = np.concatenate(
            self._by_rows(counting.list_samples, rows, anchor_of, limits, anchors.salt)
        )
        starts, order = grouped(pairs[:, 0], len(anchors.events))
        return starts.astype(np.int64), pairs[order, 1]

    def _by_rows(self, kernel: Callable[..., Any], rows: Entries, *arguments: object) -> list[Any]:
        cuts = pairwise([0, *range(_ROWS_PER_TASK, len(rows.ids), _ROWS_PER_TASK), len(rows.ids)])
        return list(self.threads.map(lambda ends: kernel(rows, *ends, *arguments), cuts))


def _credit(
    rows: Entries, weights: Weights, own: list[tuple[Credits, Causes]], counter: Ints, thread: int
) -> None:
    counting.credit(rows, weights, own[thread][0], counter, own[thread][1])
