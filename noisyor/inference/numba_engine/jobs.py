"""A batch as one list of tasks, which any number of threads work through together.

The list has five phases: two of tables, the rows, and two of summing. A thread takes the next task,
and waits only for the earlier phases' *tasks* to finish, never for another thread to arrive. So a
batch costs one wake-up, and the caller finishes it alone if its helpers are slow or busy.
Numba's own thread pools would need a wake-up for each phase, and abort after a fork or when two
threads call at once.
"""

from typing import NamedTuple

from noisyor.inference.numba_engine import gradients
from noisyor.inference.numba_engine.compiler import (
    atomic_add,
    entry_point,
    inlined,
    yield_core,
)
from noisyor.inference.numba_engine.gradients import Tallies
from noisyor.inference.numba_engine.layout import Scratch, Tables, Wiring
from noisyor.inference.numba_engine.rows import Answers, Plan, Rows, solve_row
from noisyor.inference.numba_engine.tables import copy_thetas, fill_tables
from noisyor.network.arrays import Floats, Ints

_TAKEN = 0
_FINISHED = 8  # A cache line further.
N_COUNTERS = 16


class Job(NamedTuple):
    counters: Ints
    by_incoming: Ints  # Ranges of nodes with about the same number of edges into them.
    by_outgoing: Ints  # Ranges of inner nodes with about the same number out of them.
    wiring: Wiring
    ties: Ints  # (edges + nodes,)
    parameters: Floats  # Empty if the tables are theirs already.
    tables: Tables
    plan: Plan
    rows: Rows
    totals: tuple[float, float]  # The number of rows, and the sum of their exposures.
    answers: Answers
    tallies: Tallies
    times_on: Floats  # (2 * nodes,)
    gradient: Floats  # (edges + nodes,)


@inlined
def _wait_for(counters: Ints, finished: int) -> None:
    while atomic_add(counters, _FINISHED, 0) < finished:
        yield_core()


@entry_point
def work(job: Job, scratch: Scratch, thread: int) -> None:
    """Take tasks until none is left. Thread 0 then waits until all are finished."""
    counters, wiring, tables, rows = job.counters, job.wiring, job.tables, job.rows
    into, out_of = job.by_incoming, job.by_outgoing
    is_stale, is_summed = len(job.parameters) > 0, job.plan.want_gradient
    copies_end = (len(into) - 1) * is_stale
    tables_end = copies_end + (len(out_of) - 1) * is_stale
    rows_end = tables_end + len(rows.order)
    counts_end = rows_end + (len(out_of) - 1) * is_summed
    end = counts_end + (len(into) - 1) * is_summed
    is_first_row = True
    task = atomic_add(counters, _TAKEN, 1)
    while task < end:
        if task < copies_end:
            copy_thetas(wiring, tables, job.parameters, job.ties, into[task], into[task + 1])
        elif task < tables_end:
            _wait_for(counters, copies_end)
            at = task - copies_end
            fill_tables(wiring, tables, out_of[at], out_of[at + 1])
        elif task < rows_end:
            if is_first_row:
                _wait_for(counters, tables_end)
                scratch.costed_at[0], is_first_row = 0, False
            row = rows.order[task - tables_end]
            solve_row(
                wiring, tables, scratch, job.plan, rows, row, job.answers, job.tallies, thread
            )
        elif task < counts_end:
            _wait_for(counters, rows_end)
            at = task - rows_end
            gradients.collect_times_on(job.tallies, job.times_on, out_of[at], out_of[at + 1])
        else:
            _wait_for(counters, counts_end)
            first, stop = into[task - counts_end], into[task - counts_end + 1]
            gradients.collect_gradient(
                wiring, job.tallies, job.times_on, job.totals, job.gradient, first, stop
            )
        atomic_add(counters, _FINISHED, 1)
        task = atomic_add(counters, _TAKEN, 1)
    if thread == 0:
        _wait_for(counters, end)
