"""A batch as one list of tasks, which any number of threads work through together.

The list has four phases: tables, rows, and two of summing. A thread takes the next task, and waits
only for the earlier phases' *tasks* to finish, never for another thread to arrive. So a batch costs
one wake-up, and the caller finishes it alone if its helpers are slow, busy, or lost to a fork.
Numba's own thread pools would need a wake-up for each phase, and abort after a fork or when two
threads call at once.
"""

from collections.abc import Callable
from typing import NamedTuple

from noisyor.inference.numba_engine import gradients
from noisyor.inference.numba_engine.compiler import (
    atomic_add,
    entry_point,
    inlined,
    source_digest,
    yield_core,
)
from noisyor.inference.numba_engine.flip_bound import find_wordless_support
from noisyor.inference.numba_engine.gradients import Tallies
from noisyor.inference.numba_engine.layout import Scratch, Tables, Wiring
from noisyor.inference.numba_engine.rows import Plan, Rows, solve_row
from noisyor.inference.numba_engine.tables import fill_tables
from noisyor.network.arrays import Floats, Ints

_TAKEN, _FINISHED = 0, 8  # A cache line apart.
N_COUNTERS = 16


class Job(NamedTuple):
    counters: Ints
    chunk_starts: Ints  # Ranges of nodes with about the same number of edges.
    wiring: Wiring
    tables: Tables
    plan: Plan
    rows: Rows
    tallies: Tallies
    times_on: Floats  # (nodes,)
    gradient: Floats  # (edges + nodes,)


@inlined
def _wait_for(counters: Ints, finished: int) -> None:
    while atomic_add(counters, _FINISHED, 0) < finished:
        yield_core()


def _compile(digest: str) -> Callable[[Job, Scratch, int], int]:
    def work(job: Job, scratch: Scratch, thread: int) -> int:
        """Take tasks until none is left. Thread 0 then waits until all are finished."""
        counters, chunks, wiring, tables = job.counters, job.chunk_starts, job.wiring, job.tables
        n_chunks, n_rows = len(chunks) - 1, len(job.rows.hashes)
        rows_end = n_chunks + n_rows
        counts_end = rows_end + n_chunks
        end = counts_end + n_chunks if job.plan.want_gradient else rows_end
        first_row = True
        task = atomic_add(counters, _TAKEN, 1)
        while task < end:
            if task < n_chunks:
                fill_tables(wiring, tables, chunks[task], chunks[task + 1])
            elif task < rows_end:
                if first_row:
                    _wait_for(counters, n_chunks)
                    find_wordless_support(wiring, tables, scratch.local, scratch.pruning)
                    first_row = False
                row = task - n_chunks
                solve_row(wiring, tables, scratch, job.plan, job.rows, row, job.tallies, thread)
            elif task < counts_end:
                _wait_for(counters, rows_end)
                first, stop = chunks[task - rows_end], chunks[task - rows_end + 1]
                gradients.collect_times_on(job.tallies, job.times_on, first, stop)
            else:
                _wait_for(counters, counts_end)
                first, stop = chunks[task - counts_end], chunks[task - counts_end + 1]
                gradients.collect_gradient(
                    wiring, job.tallies, job.times_on, n_rows, job.gradient, first, stop
                )
            atomic_add(counters, _FINISHED, 1)
            task = atomic_add(counters, _TAKEN, 1)
        if thread == 0:
            _wait_for(counters, end)
        return len(digest)  # Closing over the digest makes it part of the disk cache's key.

    return entry_point(work)


work = _compile(source_digest())
