"""One row's inference, from its words to its answer."""

from typing import NamedTuple

from noisyor.inference.numba_engine import flip_bound, gradients, polish, unobserved, variational
from noisyor.inference.numba_engine import local as gather
from noisyor.inference.numba_engine.compiler import kernel
from noisyor.inference.numba_engine.gradients import Tallies
from noisyor.inference.numba_engine.layout import Local, Scratch, Tables, Wiring
from noisyor.inference.numba_engine.max_product import pass_messages
from noisyor.network.arrays import Bools, Floats, Ints


class Plan(NamedTuple):
    """A inference, as plain numbers."""

    find_state: bool
    temperature: float
    key: int
    prune: bool
    sweeps: int
    damping: float
    tolerance: float
    polish: bool
    vi_rounds: int  # 0 for no VI
    vi_everywhere: bool
    vi_sweeps: int
    vi_refits: int
    vi_tolerance: float
    want_gradient: bool


class Rows(NamedTuple):
    """A batch and its answers. A (rows, topics) array with no rows is not given, or not wanted."""

    starts: Ints
    words: Ints
    gap_starts: Ints
    gaps: Ints  # Unobserved leaves.
    hashes: Ints
    given_states: Bools
    states: Floats
    probabilities: Floats
    log_joint: Floats
    bound: Floats


@kernel
def _write_topics(wiring: Wiring, local: Local, size: int, out: Floats, row: int) -> None:
    if len(out):
        for slot in range(size):
            node = local.members[slot]
            if wiring.topic[node] >= 0:
                out[row, wiring.topic[node]] = local.value[node]


@kernel
def _find_state(
    wiring: Wiring, tables: Tables, scratch: Scratch, plan: Plan, rows: Rows, row: int, words: Ints
) -> int:
    local, given = scratch.local, len(rows.given_states) > 0
    if plan.temperature:
        gather.draw_noise(wiring, local, plan.key, rows.hashes[row], plan.temperature)
    if plan.temperature or len(rows.gaps):
        flip_bound.find_wordless_support(wiring, tables, local, scratch.pruning)
    if plan.prune and not given:
        size = flip_bound.gather_candidates(wiring, tables, local, scratch.pruning, words)
    else:
        size = gather.gather_ancestors(wiring, local, words, 0, True)
    gather.link_members(wiring, tables, local, size)

    if given:
        for topic, node in enumerate(wiring.topic_node):
            local.value[node] = rows.given_states[row, topic]
    else:
        pass_messages(
            wiring, tables, local, scratch.messages, size, plan.sweeps, plan.damping, plan.tolerance
        )
    polish.find_drives(tables, local, scratch.flips, size)
    if plan.polish:
        polish.polish(wiring, tables, local, scratch.flips, size)
    if plan.temperature:
        gather.clear_noise(wiring, local)
    return size


@kernel
def solve_row(
    wiring: Wiring,
    tables: Tables,
    scratch: Scratch,
    plan: Plan,
    rows: Rows,
    row: int,
    tallies: Tallies,
    thread: int,
) -> None:
    local, field, size = scratch.local, scratch.mean_field, 0
    words = rows.words[rows.starts[row] : rows.starts[row + 1]]
    gaps = rows.gaps[rows.gap_starts[row] : rows.gap_starts[row + 1]]
    if len(gaps):
        tables = unobserved.without_leaves(wiring, tables, gaps, scratch.row_cost)
    if plan.find_state:
        size = _find_state(wiring, tables, scratch, plan, rows, row, words)
        rows.log_joint[row] = polish.score_state(tables, local, scratch.flips, size)
        _write_topics(wiring, local, size, rows.states, row)
    if plan.vi_rounds:
        size = gather.gather_ancestors(
            wiring, local, words, size, plan.vi_everywhere or len(gaps) > 0
        )
        variational.start_mean_field(wiring, tables, local, field, size, not plan.find_state)
        schedule = (plan.vi_rounds, plan.vi_sweeps, plan.vi_refits, plan.vi_tolerance)
        rows.bound[row] = variational.fit_mean_field(wiring, tables, local, field, size, *schedule)
        _write_topics(wiring, local, size, rows.probabilities, row)
        if plan.want_gradient:
            gradients.credit_mean_field(wiring, tables, local, field, size, tallies, thread)
    elif plan.want_gradient:
        gradients.credit_state(wiring, local, scratch.flips, size, tallies, thread)
    if len(gaps):
        spared = unobserved.leaks_of(wiring, tables, gaps)
        rows.log_joint[row] += spared
        rows.bound[row] += spared
        if plan.want_gradient:
            gradients.credit_unobserved(wiring, local, gaps, tallies, thread)
    gather.release(wiring, local, size)
