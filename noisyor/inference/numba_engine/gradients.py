"""Summing gradients over rows.

    d / d weight = credit - (how often the parent is on)        d / d leak = credit - rows

For a word, the first is times the row's edge scale, and the second times its exposure.

Only nodes that may be on earn credit, so a row touches little. Sums are kept in fixed point:
integer addition is associative, so they do not depend on which thread took which row.
"""

from typing import NamedTuple

import numpy as np

from noisyor.inference.interface import MOST_CREDIT
from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import (
    ABSENT,
    Flips,
    Local,
    MeanField,
    Members,
    Tables,
    Wiring,
)
from noisyor.network.arrays import Floats, Ints

UNIT = 2.0**-24


class Scales(NamedTuple):
    """What a row multiplies its words' leaks by, and the edges into them."""

    leak: float
    edge: float


class Tallies(NamedTuple):
    """Each thread's sums. `collect` leaves them at zero."""

    edge_credit: Ints  # (threads, edges)
    leak_credit: Ints  # (threads, nodes)
    times_on: Ints  # (threads, 2 * nodes): each inner node's rows, and then their edge scales


@inlined
def fixed(value: float) -> int:
    return int(min(value, MOST_CREDIT) * (1 / UNIT) + 0.5)


@inlined
def _scales_of(local: Local, slot: int, scales: Scales) -> Scales:
    return Scales(1.0, 1.0) if local.is_topic[slot] else scales


@kernel
def count_on(
    local: Local, first: int, size: int, edge_scale: float, tallies: Tallies, thread: int
) -> None:
    for slot in range(first, size):
        if local.value[slot]:
            tallies.times_on[thread, 2 * local.node[slot]] += fixed(local.value[slot])
            tallies.times_on[thread, 2 * local.node[slot] + 1] += fixed(
                edge_scale * local.value[slot]
            )


@kernel
def credit_state(
    local: Local, flips: Flips, size: int, scales: Scales, tallies: Tallies, thread: int
) -> None:
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        if local.value[slot]:
            own, probability = _scales_of(local, slot, scales), flips.probability[slot]
            tallies.leak_credit[thread, local.node[slot]] += fixed(own.leak / probability)
            credit = fixed(own.edge / probability)
            for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
                if local.value[local.link_parent[link]]:
                    tallies.edge_credit[thread, local.link_edge[link]] += credit


@kernel
def credit_mean_field(
    tables: Tables,
    local: Local,
    field: MeanField,
    size: int,
    scales: Scales,
    tallies: Tallies,
    thread: int,
) -> None:
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        node, refitted = local.node[slot], field.refitted[slot]
        own = _scales_of(local, slot, scales)
        of_leak, of_edges = local.value[slot] * own.leak, local.value[slot] * own.edge
        per_weight = common_slope = explained = leak_slope = 0.0
        if not refitted:
            per_weight, common_slope = 1 / (tables.incoming[node] + 1e-200), tables.top_slope[node]
        for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
            share = field.share[link] if refitted else local.link_weight[link] * per_weight
            slope = field.weight_slope[link] if refitted else common_slope
            cause = local.value[local.link_parent[link]]
            explained += cause * share
            leak_slope += cause * share * slope
            tallies.edge_credit[thread, local.link_edge[link]] += fixed(of_edges * cause * slope)
        leak_slope += max(1 - explained, 0.0) * (1 + local.odds_against[slot])
        tallies.leak_credit[thread, node] += fixed(of_leak * leak_slope)


@kernel
def credit_unobserved(
    wiring: Wiring,
    members: Members,
    local: Local,
    gaps: Ints,
    scales: Scales,
    tallies: Tallies,
    thread: int,
) -> None:
    """Cancel what the row is charged for these leaves' being off."""
    for word in gaps:
        node = wiring.word_node[word]
        tallies.leak_credit[thread, node] += fixed(scales.leak)
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            cause = local.value[members.slot[wiring.parent[edge]]]
            tallies.edge_credit[thread, edge] += fixed(scales.edge * cause)


@inlined
def _drain(sums: Ints, index: int) -> float:
    total = 0
    for thread in range(len(sums)):
        if sums[thread, index]:  # Most are zero, and a write would evict another core's copy.
            total += sums[thread, index]
            sums[thread, index] = 0
    return total * UNIT


@kernel
def collect_times_on(tallies: Tallies, times_on: Floats, first: int, stop: int) -> None:
    for index in range(np.uint32(2 * first), np.uint32(2 * stop)):
        times_on[index] = _drain(tallies.times_on, index)


@kernel
def collect_gradient(
    wiring: Wiring,
    tallies: Tallies,
    times_on: Floats,
    totals: tuple[float, float],
    gradient: Floats,
    first: int,
    stop: int,
) -> None:
    """The gradient in the leaks of the nodes from `first` to `stop`, and in the edges into them.

    `totals` are the batch's rows and its exposure.
    """
    for node in range(np.uint32(first), np.uint32(stop)):
        is_word = np.uint32(wiring.topic[node] < 0)
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            chances = times_on[2 * wiring.parent[edge] + is_word]
            gradient[edge] = _drain(tallies.edge_credit, edge) - chances
        gradient[len(wiring.parent) + node] = _drain(tallies.leak_credit, node) - totals[is_word]
