"""Finding the few topics that can be on in a row's MAP.

Switching a topic off, with whichever of its descendants are then better off, loses at most

    log_odds(its drive) + worth,      worth = noise - cost + support,

so a topic for which that is negative is off in every MAP. `support` sums what each child can lose.
A child either stays on and loses the edge's part of its odds, which shrinks as its other parents
drive it harder, or goes off and loses its own bound, which grows. The worst case is where the two
meet: the edge's gain over a drive whose log odds are `-worth`.

An upward pass assumes the largest drives and finds each worth. A downward pass then starts from
the nodes that need no parent, and follows only the edges of topics that survive. Support that needs
no word is the same for all rows of one exposure,
so the upward pass carries only what a row's words add to it.
"""

import math

import numpy as np

from noisyor.inference.numba_engine import bitsets
from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import Members, Pruning, Scratch, Tables, Wiring
from noisyor.inference.numba_engine.numerics import CERTAIN, log_odds, most_gain
from noisyor.network.arrays import Ints

_SLACK = -1e-9  # Rounding must not prune a tie.


@inlined
def _odds_against(tables: Tables, node: int, worth: float) -> float:
    """Against the node without one edge, in that edge's worst case."""
    if worth + tables.leak_odds[node] >= 0:
        return float(tables.odds_against[node])
    return math.exp(worth)


@kernel
def find_wordless_support(
    wiring: Wiring, tables: Tables, members: Members, pruning: Pruning
) -> None:
    """The upward pass for a row with no words."""
    for node in wiring.topic_node:
        pruning.wordless_worth[node] = members.noise[node] - members.cost[node]
    pruning.wordless_roots[0] = 0
    for node in wiring.topics_upward:
        worth = pruning.wordless_worth[node]
        bound = tables.top_odds[node] + worth
        pruning.needed[node] = 2 * _SLACK - bound
        if bound >= _SLACK:
            if tables.leak_odds[node] + worth >= _SLACK:
                pruning.wordless_roots[0] += 1
                pruning.wordless_roots[pruning.wordless_roots[0]] = node
            against = _odds_against(tables, node, worth)
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                support = min(most_gain(tables.weight[edge], against), bound)
                pruning.wordless_support[edge] = support
                pruning.wordless_worth[wiring.parent[edge]] += support


@kernel
def _support_from_leaves(
    wiring: Wiring, tables: Tables, scratch: Scratch, stop: int, edge_scale: float
) -> None:
    """No pruning changes it. Queues the few nodes for which it is enough."""
    local, pruning, count = scratch.local, scratch.pruning, np.uint64(0)
    for slot in range(np.uint32(1), np.uint32(stop)):
        node, against = local.node[slot], local.odds_against[slot]
        first = np.uint64(wiring.edge_starts[node])
        degree = np.uint64(wiring.edge_starts[np.uint32(node + 1)] - first)
        for at in range(degree):
            pruning.gains[count + at] = most_gain(edge_scale * tables.weight[first + at], against)
            pruning.above_leaves[count + at] = wiring.parent[first + at]
        count += degree
    pruning.n_above[0] = count
    for at in range(count):
        parent = pruning.above_leaves[at]
        support = pruning.from_leaves[parent] = pruning.from_leaves[parent] + pruning.gains[at]
        if support >= pruning.needed[parent]:
            bitsets.add(scratch.members.queued, parent)


@kernel
def _ascend(wiring: Wiring, tables: Tables, members: Members, pruning: Pruning) -> int:
    """Pass support up from the queued nodes, mark the roots, and return how many have any."""
    n_supported, block = 0, bitsets.lowest_block(members.queued, wiring.n_leaves >> 6)
    while block >= 0:
        while members.queued[block]:
            node = bitsets.pop_lowest(members.queued, block)
            wordless = pruning.wordless_worth[node]
            worth = wordless + pruning.from_leaves[node] + pruning.support[node]
            bound = tables.top_odds[node] + worth
            if bound < _SLACK:
                pruning.support[node] = 0
                continue
            pruning.supported[n_supported] = node
            n_supported += 1
            if tables.leak_odds[node] + worth >= _SLACK:
                bitsets.add(pruning.roots, node)
            against = _odds_against(tables, node, worth)
            counted = tables.top_odds[node] + wordless >= _SLACK
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                parent = wiring.parent[edge]
                bitsets.add(members.queued, parent)
                support = min(most_gain(tables.weight[edge], against), bound)
                pruning.support[parent] += support - counted * pruning.wordless_support[edge]
        block = bitsets.lowest_block(members.queued, block)
    return n_supported


@inlined
def _odds_at(tables: Tables, node: int, caused: float) -> float:
    return log_odds(tables.leak[node] + caused) if caused else float(tables.leak_odds[node])


@kernel
def _descend(wiring: Wiring, tables: Tables, members: Members, pruning: Pruning) -> int:
    """List the members: the roots, and the topics that their edges can bring on."""
    for node in pruning.wordless_roots[1 : 1 + pruning.wordless_roots[0]]:
        bitsets.add(pruning.roots, node)
    size, block = 0, bitsets.highest_block(pruning.roots, len(pruning.roots))
    while block >= 0:
        while pruning.roots[block]:
            node = bitsets.pop_highest(pruning.roots, block)
            caused, pruning.caused[node] = pruning.caused[node], 0
            worth = pruning.wordless_worth[node] + pruning.from_leaves[node] + pruning.support[node]
            if tables.top_odds[node] + worth < _SLACK:  # Spares most of them a logarithm.
                continue
            odds = _odds_at(tables, node, caused)
            if odds + worth >= _SLACK:
                pruning.top_odds[node] = odds
                members.nodes[size] = node
                members.is_member[node] = 1
                size += 1
                for index in range(wiring.outgoing_starts[node], wiring.outgoing_to_words[node]):
                    edge = wiring.outgoing[index]
                    bitsets.add(pruning.roots, wiring.child[edge])
                    pruning.caused[wiring.child[edge]] += tables.weight[edge]
        block = bitsets.highest_block(pruning.roots, block)
    for place in range(size // 2):
        mirror = size - 1 - place
        members.nodes[place], members.nodes[mirror] = members.nodes[mirror], members.nodes[place]
    return size


@inlined
def _worth(wiring: Wiring, members: Members, pruning: Pruning, node: int) -> float:
    if wiring.topic[node] < 0:
        return CERTAIN
    support = pruning.from_leaves[node] + pruning.support[node]
    return float(members.noise[node] - members.cost[node] + support)


@kernel
def _prune_upward(
    wiring: Wiring, tables: Tables, members: Members, pruning: Pruning, size: int
) -> int:
    """Lower each member's support to that of the children which are left."""
    kept = 0
    for place in range(size):
        node = members.nodes[place]
        worth = _worth(wiring, members, pruning, node)
        bound = pruning.top_odds[node] + worth
        if not members.is_member[node] or bound < _SLACK:
            members.is_member[node] = 0
            pruning.support[node] = 0
            continue
        members.nodes[kept] = node
        kept += 1
        against = _odds_against(tables, node, worth)
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            parent = wiring.parent[edge]
            support = min(most_gain(tables.weight[edge], against), bound)
            pruning.support[parent] += support * members.is_member[parent]
    return kept


@kernel
def _prune_downward(
    wiring: Wiring, tables: Tables, members: Members, pruning: Pruning, size: int
) -> None:
    """Lower each member's largest drive to that of the parents which are left."""
    for place in range(size - 1, -1, -1):
        node = members.nodes[place]
        if wiring.topic[node] >= 0:
            caused = 0.0
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                caused += tables.weight[edge] * members.is_member[wiring.parent[edge]]
            pruning.top_odds[node] = _odds_at(tables, node, caused)
            bound = pruning.top_odds[node] + _worth(wiring, members, pruning, node)
            members.is_member[node] = bound >= _SLACK
        pruning.support[node] = 0


@kernel
def queue_plausible(tables: Tables, members: Members, pruning: Pruning, least: float) -> None:
    """Queue the topics whose log odds the row's leaves alone may raise to `least`."""
    for node in pruning.above_leaves[: pruning.n_above[0]]:
        if tables.leak_odds[node] - members.cost[node] + pruning.from_leaves[node] >= least:
            bitsets.add(members.queued, node)


@kernel
def forget_leaves(pruning: Pruning) -> None:
    for node in pruning.above_leaves[: pruning.n_above[0]]:
        pruning.from_leaves[node] = 0
    pruning.n_above[0] = 0


@kernel
def gather_candidates(
    wiring: Wiring,
    tables: Tables,
    scratch: Scratch,
    words: Ints,
    leaves_end: int,
    edge_scale: float,
) -> int:
    """Make the members the row's inner words and the topics that may be on. Returns how many."""
    members, pruning = scratch.members, scratch.pruning
    _support_from_leaves(wiring, tables, scratch, leaves_end, edge_scale)
    n_words = len(words) - (leaves_end - 1)
    for word in words if n_words else words[:0]:
        if wiring.word_node[word] >= wiring.n_leaves:
            bitsets.add(members.queued, wiring.word_node[word])
            pruning.support[wiring.word_node[word]] = 2 * CERTAIN
    n_supported = _ascend(wiring, tables, members, pruning)
    size = _descend(wiring, tables, members, pruning)
    for node in pruning.supported[:n_supported]:
        pruning.support[node] = 0
    while size > n_words:
        before, size = size, _prune_upward(wiring, tables, members, pruning, size)
        if 4 * (before - size) <= before - n_words:  # Another pass would not pay for itself.
            break
        _prune_downward(wiring, tables, members, pruning, size)
    for node in members.nodes[:size]:
        pruning.support[node] = members.is_member[node] = 0
    return size
