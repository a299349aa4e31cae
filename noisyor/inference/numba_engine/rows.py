"""One row's inference, from its words to its answer."""

import math
from typing import NamedTuple

from noisyor.inference.numba_engine import bitsets, flip_bound, gradients, polish, variational
from noisyor.inference.numba_engine import local as gather
from noisyor.inference.numba_engine.compiler import atomic_add, kernel
from noisyor.inference.numba_engine.gradients import Scales, Tallies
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
    vi_least_odds: float  # 0 leaves out no ancestor of a word.
    vi_sweeps: int
    vi_refits: int
    vi_tolerance: float
    want_gradient: bool
    least_probability: float  # Of those that are listed.


class Rows(NamedTuple):
    """A batch."""

    starts: Ints
    words: Ints
    gap_starts: Ints
    gaps: Ints  # Unobserved leaves.
    hashes: Ints
    exposures: Floats  # What multiplies the words' leaks.
    edge_scales: Floats  # And the edges into them.
    order: Ints  # By exposure, so that a thread seldom has to find the costs again.
    initial_states: Bools  # (rows, topics), or with no rows if messages are to find the states


class Listing(NamedTuple):
    """Each row's topics, wherever its thread found room for them."""

    used: Ints  # (1,)
    firsts: Ints  # (rows,)
    counts: Ints  # (rows,)
    topics: Ints
    values: Floats


class Answers(NamedTuple):
    states: Listing
    probabilities: Listing
    log_joint: Floats
    bound: Floats


@kernel
def _list_topics(
    wiring: Wiring, local: Local, slots: tuple[int, int], least: float, listing: Listing, row: int
) -> None:
    count = 0
    for slot in range(*slots):
        count += local.is_topic[slot] and local.value[slot] >= least
    at = atomic_add(listing.used, 0, count)
    listing.firsts[row], listing.counts[row] = at, count
    if at + count > len(listing.topics):
        return
    for slot in range(*slots):
        if local.is_topic[slot] and local.value[slot] >= least:
            listing.topics[at], listing.values[at] = (
                wiring.topic[local.node[slot]],
                local.value[slot],
            )
            at += 1


@kernel
def _prepare(
    wiring: Wiring, tables: Tables, scratch: Scratch, plan: Plan, rows: Rows, row: int, gaps: Ints
) -> None:
    """The row's costs and noise, and the support that needs no word. Most rows reuse the last's."""
    edge_scale, members = rows.edge_scales[row], scratch.members
    is_new = len(gaps) > 0 or edge_scale != scratch.costed_at[0]
    is_noisy = plan.find_state and plan.temperature > 0
    if is_new:
        gather.find_costs(wiring, tables, members, edge_scale, gaps)
        scratch.costed_at[0] = 0 if len(gaps) else edge_scale
    if is_noisy:
        gather.draw_noise(wiring, members, plan.key, rows.hashes[row], plan.temperature)
    if is_noisy or (is_new and plan.find_state):
        flip_bound.find_wordless_support(wiring, tables, members, scratch.pruning)


@kernel
def _find_state(
    wiring: Wiring,
    tables: Tables,
    scratch: Scratch,
    plan: Plan,
    rows: Rows,
    row: int,
    words: Ints,
    first: int,
) -> int:
    """The members take the slots from `first` on. Returns the slot after the last."""
    members, local, edge_scale = scratch.members, scratch.local, rows.edge_scales[row]
    has_initial = len(rows.initial_states) > 0
    if plan.prune and not has_initial:
        count = flip_bound.gather_candidates(wiring, tables, scratch, words, first, edge_scale)
    else:
        count = gather.gather_ancestors(wiring, members, words, True)
    size = gather.place_members(wiring, tables, members, local, first, count)
    for node in members.nodes[:count]:
        members.is_member[node] = 0
    gather.link_members(wiring, tables, members, local, (first, size), edge_scale)
    gather.find_firing(local, size)

    if has_initial:
        for topic, node in enumerate(wiring.topic_node):
            local.value[members.slot[node]] = rows.initial_states[row, topic]
    else:
        pass_messages(local, scratch.messages, size, plan.sweeps, plan.damping, plan.tolerance)
    polish.find_drives(local, scratch.flips, size)
    if plan.polish:
        polish.polish(local, scratch.flips, first, size)
    if plan.temperature:
        gather.clear_noise(wiring, members)
    return size


@kernel
def _widen(
    wiring: Wiring,
    tables: Tables,
    scratch: Scratch,
    words: Ints,
    slots: tuple[int, int],
    edge_scale: float,
    everything: bool,
    least_odds: float,
) -> int:
    """Replace the members by those that VI updates, each at its state. Returns the new size.

    With `least_odds`, those are the members, the topics with such odds, and their ancestors.
    """
    members, local, (first, size) = scratch.members, scratch.local, slots
    gather.mark_states(members, local, first, size)
    gather.release_members(members, local, first, size)
    if least_odds:
        for node in local.node[first:size]:
            bitsets.add(members.queued, node)
        flip_bound.queue_plausible(tables, members, scratch.pruning, math.log(least_odds))
    count = gather.gather_ancestors(wiring, members, words[:0] if least_odds else words, everything)
    size = gather.place_members(wiring, tables, members, local, first, count)
    gather.restore_states(members, local, first, size)
    if least_odds:
        gather.link_members(wiring, tables, members, local, (first, size), edge_scale)
    else:
        gather.link_parents(wiring, tables, members, local, size, edge_scale)
    return size


@kernel
def solve_row(
    wiring: Wiring,
    tables: Tables,
    scratch: Scratch,
    plan: Plan,
    rows: Rows,
    row: int,
    answers: Answers,
    tallies: Tallies,
    thread: int,
) -> None:
    """The Elbos leave out the sum of all leaks."""
    local, field = scratch.local, scratch.mean_field
    scales = Scales(rows.exposures[row], rows.edge_scales[row])
    words = rows.words[rows.starts[row] : rows.starts[row + 1]]
    gaps = rows.gaps[rows.gap_starts[row] : rows.gap_starts[row + 1]]
    spared = 0.0
    for word in gaps:
        spared += scales.leak * tables.leak[wiring.word_node[word]]
    _prepare(wiring, tables, scratch, plan, rows, row, gaps)
    size = first = gather.place_leaves(wiring, tables, local, words, scales.leak)
    if plan.find_state:
        size = _find_state(wiring, tables, scratch, plan, rows, row, words, first)
        answers.log_joint[row] = spared + polish.score_state(local, scratch.flips, size)
        if not plan.want_gradient:
            _list_topics(wiring, local, (first, size), 1.0, answers.states, row)
    if plan.vi_rounds:
        everything = plan.vi_everywhere or len(gaps) > 0
        least_odds = 0.0 if everything or len(rows.initial_states) else plan.vi_least_odds
        slots = (first, size)
        size = _widen(wiring, tables, scratch, words, slots, scales.edge, everything, least_odds)
        variational.start_mean_field(tables, local, field, scratch.lanes, size, not plan.find_state)
        schedule = (plan.vi_rounds, plan.vi_sweeps, plan.vi_refits, plan.vi_tolerance)
        bound = variational.fit_mean_field(local, field, scratch.lanes, size, *schedule)
        answers.bound[row] = spared + bound
        if plan.want_gradient:
            gradients.credit_mean_field(tables, local, field, size, scales, tallies, thread)
        else:
            least = plan.least_probability
            _list_topics(wiring, local, (first, size), least, answers.probabilities, row)
    elif plan.want_gradient:
        gradients.credit_state(local, scratch.flips, size, scales, tallies, thread)
    if plan.want_gradient:
        gradients.count_on(local, first, size, scales.edge, tallies, thread)
        gradients.credit_unobserved(wiring, scratch.members, local, gaps, scales, tallies, thread)
    gather.release_members(scratch.members, local, first, size)
    flip_bound.forget_leaves(scratch.pruning)
