"""Finding the few topics that can be on in a row's MAP.

Switching a topic off, with whichever of its descendants are then better off, loses at most

    log_odds(its drive) + worth,      worth = noise - cost + support,

so a topic for which that is negative is off in every MAP. `support` sums what each child can lose.
A child either stays on and loses the edge's part of its odds, which shrinks as its other parents
drive it harder, or goes off and loses its own bound, which grows. The worst case is where the two
meet: the edge's gain over a drive whose log odds are `-worth`.

An upward pass assumes the largest drives and finds each worth. A downward pass then starts from
the nodes that need no parent, and follows only the edges of topics that survive. Support that needs
no word is the same for all rows, so the upward pass carries only what a row's words add to it.
"""

import math

from noisyor.inference.numba_engine import bitsets
from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import Local, Pruning, Tables, Wiring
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
def find_wordless_support(wiring: Wiring, tables: Tables, local: Local, pruning: Pruning) -> None:
    """The upward pass for a row with no words."""
    for node in wiring.topic_node:
        pruning.wordless_worth[node] = local.noise[node] - tables.cost[node]
    for block in range(len(pruning.wordless_roots)):
        pruning.wordless_roots[block] = 0
    for node in wiring.topics_upward:
        worth = pruning.wordless_worth[node]
        bound = tables.top_odds[node] + worth
        if bound >= _SLACK:
            if tables.leak_odds[node] + worth >= _SLACK:
                bitsets.add(pruning.wordless_roots, node)
            against = _odds_against(tables, node, worth)
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                support = min(most_gain(tables.weight[edge], against), bound)
                pruning.wordless_support[edge] = support
                pruning.wordless_worth[wiring.parent[edge]] += support


@kernel
def _ascend(wiring: Wiring, tables: Tables, local: Local, pruning: Pruning, words: Ints) -> int:
    """Add the words' support, mark the roots, and return how many nodes were left with support."""
    for word in words:
        bitsets.add(local.queued, wiring.word_node[word])
        local.support[wiring.word_node[word]] = 2 * CERTAIN
    n_supported = 0
    for block in range(len(local.queued)):
        while local.queued[block]:
            node = bitsets.pop_lowest(local.queued, block)
            wordless = pruning.wordless_worth[node]
            worth = wordless + local.support[node]
            bound = tables.top_odds[node] + worth
            if bound < _SLACK:
                local.support[node] = 0
                continue
            pruning.supported[n_supported] = node
            n_supported += 1
            if tables.leak_odds[node] + worth >= _SLACK:
                bitsets.add(pruning.roots, node)
            against = _odds_against(tables, node, worth)
            counted = tables.top_odds[node] + wordless >= _SLACK
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                parent = wiring.parent[edge]
                bitsets.add(local.queued, parent)
                support = min(most_gain(tables.weight[edge], against), bound)
                local.support[parent] += support - counted * pruning.wordless_support[edge]
    return n_supported


@inlined
def _odds_at(tables: Tables, node: int, caused: float) -> float:
    return log_odds(tables.leak[node] + caused) if caused else float(tables.leak_odds[node])


@kernel
def _descend(wiring: Wiring, tables: Tables, local: Local, pruning: Pruning) -> int:
    """List the members: the roots, and the topics that their edges can bring on."""
    size = 0
    for block in range(len(pruning.roots) - 1, -1, -1):
        pruning.roots[block] |= pruning.wordless_roots[block]
        while pruning.roots[block]:
            node = bitsets.pop_highest(pruning.roots, block)
            odds = _odds_at(tables, node, pruning.caused[node])
            pruning.caused[node] = 0
            if odds + pruning.wordless_worth[node] + local.support[node] >= _SLACK:
                pruning.top_odds[node] = odds
                local.members[size] = node
                local.is_member[node] = 1
                size += 1
                for index in range(wiring.outgoing_starts[node], wiring.outgoing_to_words[node]):
                    edge = wiring.outgoing[index]
                    bitsets.add(pruning.roots, wiring.child[edge])
                    pruning.caused[wiring.child[edge]] += tables.weight[edge]
    for slot in range(size // 2):
        mirror = size - 1 - slot
        local.members[slot], local.members[mirror] = local.members[mirror], local.members[slot]
    return size


@inlined
def _worth(wiring: Wiring, tables: Tables, local: Local, node: int) -> float:
    if wiring.topic[node] < 0:
        return CERTAIN
    return float(local.noise[node] - tables.cost[node] + local.support[node])


@kernel
def _prune_upward(wiring: Wiring, tables: Tables, local: Local, pruning: Pruning, size: int) -> int:
    """Lower each member's support to that of the children which are left."""
    kept = 0
    for slot in range(size):
        node = local.members[slot]
        worth = _worth(wiring, tables, local, node)
        bound = pruning.top_odds[node] + worth
        if not local.is_member[node] or bound < _SLACK:
            local.is_member[node] = 0
            local.support[node] = 0
            continue
        local.members[kept] = node
        kept += 1
        against = _odds_against(tables, node, worth)
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            parent = wiring.parent[edge]
            support = min(most_gain(tables.weight[edge], against), bound)
            local.support[parent] += support * local.is_member[parent]
    return kept


@kernel
def _prune_downward(
    wiring: Wiring, tables: Tables, local: Local, pruning: Pruning, size: int
) -> None:
    """Lower each member's largest drive to that of the parents which are left."""
    for slot in range(size - 1, -1, -1):
        node = local.members[slot]
        if wiring.topic[node] >= 0:
            caused = 0.0
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                caused += tables.weight[edge] * local.is_member[wiring.parent[edge]]
            pruning.top_odds[node] = _odds_at(tables, node, caused)
            bound = pruning.top_odds[node] + _worth(wiring, tables, local, node)
            local.is_member[node] = bound >= _SLACK
        local.support[node] = 0


@kernel
def gather_candidates(
    wiring: Wiring, tables: Tables, local: Local, pruning: Pruning, words: Ints
) -> int:
    """Make the members the row's words and the topics that may be on, and return their number."""
    n_supported = _ascend(wiring, tables, local, pruning, words)
    size = _descend(wiring, tables, local, pruning)
    for index in range(n_supported):
        local.support[pruning.supported[index]] = 0
    while size > len(words):
        before, size = size, _prune_upward(wiring, tables, local, pruning, size)
        if 4 * (before - size) <= before - len(words):  # Another pass would not pay for itself.
            break
        _prune_downward(wiring, tables, local, pruning, size)
    return size
