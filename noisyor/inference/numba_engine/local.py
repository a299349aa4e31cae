"""Gathering a row's local network: the nodes that may be on.

Max-product keeps the nodes that pass the *flip bound*: the most that the log joint can lose when
the node is switched off,

    log_odds(largest possible drive) - cost + noise + sum over children that may be on of gain.

A node whose bound is negative is off in every MAP. A child's term is capped at the child's own
bound, since the child can be switched off as well for no more than that.
"""

import math

import numpy as np

from noisyor.inference import noise
from noisyor.inference.numba_engine.compiler import inlined, kernel, lowest_set_bit
from noisyor.inference.numba_engine.layout import Local, Tables, Wiring
from noisyor.inference.numba_engine.numerics import CERTAIN, log_odds
from noisyor.network.arrays import Ints

_scramble = inlined(noise.scramble)
_SLACK = -1e-9  # Rounding must not prune a tie.


@inlined
def _set_bit(bits: Ints, node: int) -> None:
    bits[node >> 6] |= 1 << (node & 63)


@inlined
def _pop_lowest(bits: Ints, block: int) -> int:
    pending = bits[block]
    bits[block] = pending & (pending - 1)
    return np.uint32(block * 64 + lowest_set_bit(pending))  # type: ignore[return-value]


@kernel
def draw_noise(wiring: Wiring, local: Local, key: int, row_hash: int, temperature: float) -> None:
    """The scalar form of `noise.logistic_noise`."""
    row_key = _scramble(np.uint32(row_hash ^ key))
    for node in wiring.topic_node:
        bits = _scramble(np.uint32(row_key + wiring.node_hash[node]))
        uniform = ((bits >> (32 - noise.UNIFORM_BITS)) + 0.5) / 2**noise.UNIFORM_BITS
        local.noise[node] = temperature * math.log(uniform / (1 - uniform))


@kernel
def clear_noise(wiring: Wiring, local: Local) -> None:
    for node in wiring.topic_node:
        local.noise[node] = 0


@kernel
def find_unprompted(wiring: Wiring, tables: Tables, local: Local) -> None:
    for block in range(len(local.unprompted)):
        local.unprompted[block] = 0
    for node in wiring.topic_node:
        if tables.ceiling[node] + local.noise[node] >= _SLACK:
            _set_bit(local.unprompted, node)


@kernel
def gather_candidates(wiring: Wiring, tables: Tables, local: Local, words: Ints) -> int:
    """Apply the flip bound from the words upward, and return the number of members."""
    for word in words:
        _set_bit(local.queued, wiring.word_node[word])
        local.support[wiring.word_node[word]] = 2 * CERTAIN
    size = 0
    for block in range(len(local.queued)):
        local.queued[block] |= local.unprompted[block]
        while local.queued[block]:
            node = _pop_lowest(local.queued, block)
            bound = tables.ceiling[node] + local.noise[node] + local.support[node]
            if bound < _SLACK:
                local.support[node] = 0
                continue
            local.members[size] = node
            local.is_member[node] = 1
            size += 1
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                parent = wiring.parent[edge]
                _set_bit(local.queued, parent)
                local.support[parent] += min(tables.gain[edge], bound)
    return size


@kernel
def _prune_downward(wiring: Wiring, tables: Tables, local: Local, size: int) -> None:
    """Lower each topic's largest possible drive to that of the parents which are left."""
    for slot in range(size - 1, -1, -1):
        node = local.members[slot]
        if wiring.topic[node] >= 0:
            drive = 0.0
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                drive += tables.weight[edge] * local.is_member[wiring.parent[edge]]
            odds = log_odds(tables.leak[node] + drive) if drive else tables.leak_odds[node]
            local.ceiling[node] = odds - tables.cost[node] + local.noise[node]
            local.is_member[node] = local.ceiling[node] + local.support[node] >= _SLACK
        else:
            local.ceiling[node] = CERTAIN
        local.support[node] = 0


@kernel
def _prune_upward(wiring: Wiring, tables: Tables, local: Local, size: int) -> int:
    """Lower each topic's support to that of the children which are left."""
    kept = 0
    for slot in range(size):
        node = local.members[slot]
        bound = local.ceiling[node] + local.support[node]
        if not local.is_member[node] or bound < _SLACK:
            local.is_member[node] = 0
            local.support[node] = 0
            continue
        local.members[kept] = node
        kept += 1
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            parent = wiring.parent[edge]
            local.support[parent] += min(tables.gain[edge], bound) * local.is_member[parent]
    return kept


@kernel
def tighten(wiring: Wiring, tables: Tables, local: Local, size: int) -> int:
    """Apply the flip bound again to what is left, for as long as that removes a good part."""
    while True:
        _prune_downward(wiring, tables, local, size)
        before, size = size, _prune_upward(wiring, tables, local, size)
        if 4 * (before - size) <= before:
            return size


@kernel
def gather_ancestors(wiring: Wiring, local: Local, words: Ints, size: int, everything: bool) -> int:
    """Replace the members by the words, the members that are on, and all the topics above them."""
    for slot in range(size):
        node = local.members[slot]
        local.is_member[node] = 0
        local.support[node] = 0
        if local.value[node]:
            _set_bit(local.queued, node)
    for word in words:
        _set_bit(local.queued, wiring.word_node[word])
        local.value[wiring.word_node[word]] = 1
    if everything:
        for node in wiring.topic_node:
            _set_bit(local.queued, node)
    size = 0
    for block in range(len(local.queued)):
        while local.queued[block]:
            node = _pop_lowest(local.queued, block)
            if wiring.topic[node] >= 0 or local.value[node]:
                local.members[size] = node
                local.is_member[node] = 1
                size += 1
                for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                    _set_bit(local.queued, wiring.parent[edge])
    return size


@kernel
def link_members(wiring: Wiring, tables: Tables, local: Local, size: int) -> None:
    """Copy the edges between members, without a branch that the processor would mispredict."""
    link = np.uint32(0)
    for slot in range(size):
        node = local.members[slot]
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            parent = wiring.parent[edge]
            local.link_parent[link] = parent
            local.link_weight[link] = tables.weight[edge]
            link = np.uint32(link + local.is_member[parent])
        local.link_starts[slot + 1] = link


@kernel
def release(local: Local, size: int) -> None:
    for slot in range(size):
        node = local.members[slot]
        local.is_member[node] = 0
        local.support[node] = 0
        local.value[node] = 0
