"""Summing gradients over rows.

    d / d weight = credit - (how often the parent is on)        d / d leak = credit - rows

Only nodes that may be on earn credit, so a row touches little. Sums are kept in fixed point:
integer addition is associative, so they do not depend on which thread took which row.
"""

from typing import NamedTuple

import numpy as np

from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import Flips, Local, MeanField, Tables, Wiring
from noisyor.inference.numba_engine.numerics import on_probability
from noisyor.network.arrays import Floats, Ints

UNIT = 2.0**-24
# A credit is at most 1 / theta. Training keeps free thetas at 1e-7 or more, so this caps only the
# credit of frozen ones, and 50,000 capped credits fit in a sum.
_MOST_CREDIT = 1.1e7


class Tallies(NamedTuple):
    """Each thread's sums. `collect` leaves the credits at zero."""

    edge_credit: Ints  # (threads, edges)
    leak_credit: Ints  # (threads, nodes)
    times_on: Ints  # (threads, nodes)


@inlined
def fixed(value: float) -> int:
    return int(min(value, _MOST_CREDIT) * (1 / UNIT) + 0.5)


@kernel
def credit_state(
    wiring: Wiring, local: Local, flips: Flips, size: int, tallies: Tallies, thread: int
) -> None:
    for slot in range(size):
        node = local.members[slot]
        if local.value[node]:
            credit = fixed(1 / on_probability(flips.drive[slot]))
            tallies.times_on[thread, node] += fixed(1.0)
            tallies.leak_credit[thread, node] += credit
            if local.link_starts[slot] != local.link_starts[slot + 1]:
                for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                    if local.value[wiring.parent[edge]]:
                        tallies.edge_credit[thread, edge] += credit


@kernel
def credit_mean_field(
    wiring: Wiring,
    tables: Tables,
    local: Local,
    field: MeanField,
    size: int,
    tallies: Tallies,
    thread: int,
) -> None:
    for slot in range(size):
        node = local.members[slot]
        probability, refitted = local.value[node], field.refitted[node]
        per_weight, common_slope = 1 / (tables.incoming[node] + 1e-200), tables.top_slope[node]
        explained, leak_slope = 0.0, 0.0
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            share = field.share[edge] if refitted else tables.weight[edge] * per_weight
            slope = field.weight_slope[edge] if refitted else common_slope
            cause = local.value[wiring.parent[edge]]
            explained += cause * share
            leak_slope += cause * share * slope
            tallies.edge_credit[thread, edge] += fixed(probability * cause * slope)
        leak_slope += max(1 - explained, 0.0) * (1 + tables.odds_against[node])
        tallies.leak_credit[thread, node] += fixed(probability * leak_slope)
        tallies.times_on[thread, node] += fixed(probability)


@kernel
def credit_unobserved(
    wiring: Wiring, local: Local, gaps: Ints, tallies: Tallies, thread: int
) -> None:
    """Cancel what the row is charged for these leaves' being off."""
    for word in gaps:
        node = wiring.word_node[word]
        tallies.leak_credit[thread, node] += fixed(1.0)
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            tallies.edge_credit[thread, edge] += fixed(local.value[wiring.parent[edge]])


@kernel
def collect_times_on(tallies: Tallies, times_on: Floats, first: int, stop: int) -> None:
    for node in range(np.uint32(first), np.uint32(stop)):
        times_on[node] = _drain(tallies.times_on, node)


@inlined
def _drain(sums: Ints, index: int) -> float:
    total = 0
    for thread in range(len(sums)):
        if sums[thread, index]:  # Most are zero, and a write would evict another core's copy.
            total += sums[thread, index]
            sums[thread, index] = 0
    return total * UNIT


@kernel
def collect_gradient(
    wiring: Wiring,
    tallies: Tallies,
    times_on: Floats,
    n_rows: int,
    gradient: Floats,
    first: int,
    stop: int,
) -> None:
    """The gradient in the leaks of the nodes from `first` to `stop`, and in the edges into them."""
    for edge in range(wiring.edge_starts[first], wiring.edge_starts[stop]):
        gradient[edge] = _drain(tallies.edge_credit, edge) - times_on[wiring.parent[edge]]
    for node in range(np.uint32(first), np.uint32(stop)):
        gradient[len(wiring.parent) + node] = _drain(tallies.leak_credit, node) - n_rows
