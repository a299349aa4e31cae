"""Counting over rows whose every node is known.

`starts` and `nodes` list each row's nodes that are on, in order. One of those is an *entry*.
"""

import math

import numpy as np

from noisyor.inference.numba_engine.compiler import standalone
from noisyor.network.arrays import Floats, Ints


@standalone
def active_edges(starts: Ints, nodes: Ints, edge_starts: Ints, parents: Ints) -> tuple[Ints, Ints]:
    """For each entry, the edges into it from parents that are on: where they start, and which."""
    is_on, room = np.zeros(len(edge_starts), np.bool_), len(edge_starts)
    firsts, edges = np.zeros(len(nodes) + 1, np.int64), np.empty(len(nodes) + 2 * room, np.int32)
    count = 0
    for row in range(len(starts) - 1):
        is_on[nodes[starts[row] : starts[row + 1]]] = True
        for entry in range(starts[row], starts[row + 1]):
            if count + room > len(edges):
                edges = np.concatenate((edges, edges))
            for edge in range(edge_starts[nodes[entry]], edge_starts[nodes[entry] + 1]):
                edges[count] = edge
                count += is_on[parents[edge]]
            firsts[entry + 1] = count
        is_on[nodes[starts[row] : starts[row + 1]]] = False
    return firsts, edges[:count]


@standalone
def share_out(
    nodes: Ints, firsts: Ints, edges: Ints, weights: Floats, leaks: Floats, want_worth: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    """The events that each edge and leak explains, each entry's drive, and each edge's worth.

    An edge's worth is what the log odds of its child's entries would lose without it.
    """
    by_edge, by_leak = np.zeros(len(weights)), np.zeros(len(leaks))
    drives, worth = np.empty(len(nodes)), np.zeros(len(weights))
    alone = -1 / np.expm1(-leaks)
    for entry, node in enumerate(nodes):
        drive, credit = leaks[node], alone[node]
        if firsts[entry] < firsts[entry + 1]:
            for index in range(firsts[entry], firsts[entry + 1]):
                drive += weights[edges[index]]
            credit = 1 / (1 - math.exp(-drive))
        drives[entry] = drive
        by_leak[node] += credit
        for index in range(firsts[entry], firsts[entry + 1]):
            edge = edges[index]
            by_edge[edge] += credit
            if want_worth:
                rest = max(drive - weights[edge], leaks[node])
                worth[edge] += weights[edge] - math.log(credit * (1 - math.exp(-rest)))
    return by_edge * weights, by_leak * leaks, drives, worth


@standalone
def missing_edges(
    on: tuple[Ints, Ints, Floats],
    gaps: tuple[Ints, Ints],
    rows_of: tuple[Ints, Ints],
    children_of: tuple[Ints, Ints],
    reach: tuple[Ints, Ints],
    n_nodes: int,
    terms: tuple[float, float, float],
) -> Floats:
    """A (parent, child, weight, gain) for each new edge that would gain more than `least`.

    A parent is a set of rows. If a node is on in `n` of its `N`, where its probability now has the
    geometric mean `p`, a new edge can raise that to `q = (n - discount) / (N + silent)`.
    `on` has each entry's log probability too, and `reach` each parent's range of nodes.
    Rows whose `gaps` hold the node do not count in `N`.
    """
    (starts, nodes, log_probabilities), (discount, silent, least) = on, terms
    counts, sums = np.zeros(n_nodes, np.int32), np.zeros(n_nodes)
    seen, found, size = np.empty(n_nodes + 1, np.int32), np.empty((n_nodes, 4)), 0
    for parent in range(len(reach[0])):
        rows, n_seen = rows_of[1][rows_of[0][parent] : rows_of[0][parent + 1]], 0
        unrecorded = np.zeros(n_nodes if len(gaps[1]) else 0, np.int32)
        for row in rows:
            for gap in range(gaps[0][row], gaps[0][row + 1]):
                unrecorded[gaps[1][gap]] += 1
            for entry in range(starts[row], starts[row + 1]):
                node = nodes[entry]
                if node >= reach[1][parent]:
                    break
                seen[n_seen] = node
                n_seen += counts[node] == 0
                counts[node] += 1
                sums[node] += log_probabilities[entry]
        counts[children_of[1][children_of[0][parent] : children_of[0][parent + 1]]] = 0
        if size + n_seen > len(found):
            found = np.concatenate((found, found))
        for node in seen[:n_seen]:
            count = counts[node]
            if count >= 2 and node >= reach[0][parent]:
                chances = len(rows) - (unrecorded[node] if len(unrecorded) else 0)
                now, raised = math.exp(sums[node] / count), (count - discount) / (chances + silent)
                if raised > now:
                    weight = math.log((1 - now) / (1 - raised))
                    gain = count * math.log(raised / now) - (chances - count) * weight
                    found[size, 0], found[size, 1] = parent, node
                    found[size, 2], found[size, 3] = weight, gain
                    size += gain > least
            counts[node], sums[node] = 0, 0
    return found[:size]
