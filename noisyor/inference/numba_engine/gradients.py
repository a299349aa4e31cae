"""Summing gradients over rows.

    d / d weight = credit - (how often the parent is on)        d / d leak = credit - rows

For a word, all of that is times the row's exposure.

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


class Tallies(NamedTuple):
    """Each thread's sums. `collect` leaves them at zero."""

    edge_credit: Ints  # (threads, edges)
    leak_credit: Ints  # (threads, nodes)
    times_on: Ints  # (threads, 2 * nodes): each inner node's rows, and then their exposures


@inlined
def fixed(value: float) -> int:
    return int(min(value, MOST_CREDIT) * (1 / UNIT) + 0.5)


@kernel
def count_on(
    local: Local, first: int, size: int, exposure: float, tallies: Tallies, thread: int
) -> None:
    for slot in range(first, size):
        if local.value[slot]:
            tallies.times_on[thread, 2 * local.node[slot]] += fixed(local.value[slot])
            tallies.times_on[thread, 2 * local.node[slot] + 1] += fixed(
                exposure * local.value[slot]
            )


@kernel
def credit_state(
    local: Local, flips: Flips, size: int, exposure: float, tallies: Tallies, thread: int
) -> None:
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        if local.value[slot]:
            credit = fixed((1.0 if local.is_topic[slot] else exposure) / flips.probability[slot])
            tallies.leak_credit[thread, local.node[slot]] += credit
            for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
                if local.value[local.link_parent[link]]:
                    tallies.edge_credit[thread, local.link_edge[link]] += credit


@kernel
def credit_mean_field(
    tables: Tables,
    local: Local,
    field: MeanField,
    size: int,
    exposure: float,
    tallies: Tallies,
    thread: int,
) -> None:
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        node, refitted = local.node[slot], field.refitted[slot]
        scale = local.value[slot] * (1.0 if local.is_topic[slot] else exposure)
        per_weight = common_slope = explained = leak_slope = 0.0
        if not refitted:
            per_weight, common_slope = 1 / (tables.incoming[node] + 1e-200), tables.top_slope[node]
        for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
            share = field.share[link] if refitted else local.link_weight[link] * per_weight
            slope = field.weight_slope[link] if refitted else common_slope
            cause = local.value[local.link_parent[link]]
            explained += cause * share
            leak_slope += cause * share * slope
            tallies.edge_credit[thread, local.link_edge[link]] += fixed(scale * cause * slope)
        leak_slope += max(1 - explained, 0.0) * (1 + local.odds_against[slot])
        tallies.leak_credit[thread, node] += fixed(scale * leak_slope)


@kernel
def credit_unobserved(
    wiring: Wiring,
    members: Members,
    local: Local,
    gaps: Ints,
    exposure: float,
    tallies: Tallies,
    thread: int,
) -> None:
    """Cancel what the row is charged for these leaves' being off."""
    for word in gaps:
        node = wiring.word_node[word]
        tallies.leak_credit[thread, node] += fixed(exposure)
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            cause = local.value[members.slot[wiring.parent[edge]]]
            tallies.edge_credit[thread, edge] += fixed(exposure * cause)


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
