"""A row's local network: its noise and costs, its slots, and the links between them."""

import math
from typing import Any

import numpy as np

from noisyor.inference import noise
from noisyor.inference.numba_engine import bitsets
from noisyor.inference.numba_engine.compiler import LANES, inlined, kernel, prefetch, trailing_zeros
from noisyor.inference.numba_engine.layout import ABSENT, Local, Members, Tables, Wiring
from noisyor.inference.numba_engine.links import edges_from
from noisyor.inference.numba_engine.numerics import log, on_probability
from noisyor.network.arrays import Ints

Slots = tuple[int, int]  # The members' first, and the one after their last.
_scramble = inlined(noise.scramble)


@inlined
def hash_id(row_id: int) -> int:
    """The scalar form of `noise.hash_ids`."""
    high = _scramble(np.uint32((row_id >> 32) + 1))
    return int(_scramble(np.uint32(np.uint32(row_id) ^ high)))


@inlined
def logistic_draw(key: int, row_hash: int, node_hash: int) -> float:
    """The scalar form of `noise.logistic_noise`."""
    bits = _scramble(np.uint32(_scramble(np.uint32(row_hash ^ key)) + node_hash))
    uniform = ((bits >> (32 - noise.UNIFORM_BITS)) + 0.5) / 2**noise.UNIFORM_BITS
    return math.log(uniform / (1 - uniform))


@kernel
def draw_noise(
    wiring: Wiring, members: Members, key: int, row_hash: int, temperature: float
) -> None:
    for node in wiring.topic_node:
        members.noise[node] = temperature * logistic_draw(key, row_hash, wiring.node_hash[node])


@kernel
def clear_noise(wiring: Wiring, members: Members) -> None:
    for node in wiring.topic_node:
        members.noise[node] = 0


@kernel
def find_costs(
    wiring: Wiring, tables: Tables, members: Members, edge_scale: float, gaps: Ints
) -> None:
    """An unobserved leaf costs its parents nothing."""
    for node in range(np.uint32(wiring.n_leaves), np.uint32(len(wiring.topic))):
        members.cost[node] = tables.topic_cost[node] + edge_scale * tables.word_cost[node]
    for word in gaps:
        node = wiring.word_node[word]
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            members.cost[wiring.parent[edge]] -= edge_scale * tables.weight[edge]


@kernel
def place_leaves(wiring: Wiring, tables: Tables, local: Local, words: Ints, exposure: float) -> int:
    """Returns the slot after the last."""
    slot = ABSENT + 1
    for word in words:
        node = wiring.word_node[word]
        if node < wiring.n_leaves:
            # A large network fits no cache. So all the words' edges are on their way at once.
            prefetch(wiring.parent, np.uint64(wiring.edge_starts[node]))
            prefetch(tables.weight, np.uint64(wiring.edge_starts[node]))
            local.node[slot], local.is_topic[slot], local.value[slot] = node, False, 1
            local.leak[slot] = exposure * tables.leak[node]
            local.cost[slot] = local.noise[slot] = 0
            slot += 1
    for leaf in range(np.uint64(ABSENT + 1), np.uint64(slot)):
        alone = on_probability(local.leak[leaf])
        local.leak_odds[leaf] = local.leak[leaf] + log(alone)
        local.odds_against[leaf] = (1 - alone) / alone
    return slot


@kernel
def place_members(
    wiring: Wiring, tables: Tables, members: Members, local: Local, first: int, count: int
) -> int:
    """From the slot `first` on, with words on and topics off. Returns the slot after the last."""
    for slot, node in enumerate(members.nodes[:count], first):
        members.slot[node], local.node[slot] = slot, node
        local.is_topic[slot] = wiring.topic[node] >= 0
        local.value[slot] = wiring.topic[node] < 0
        local.leak[slot], local.leak_odds[slot] = tables.leak[node], tables.leak_odds[node]
        local.odds_against[slot] = tables.odds_against[node]
        local.cost[slot], local.noise[slot] = members.cost[node], members.noise[node]
    return first + count


@kernel
def release_members(members: Members, local: Local, first: int, stop: int) -> None:
    for node in local.node[first:stop]:
        members.slot[node] = ABSENT


@kernel
def mark_states(members: Members, local: Local, first: int, stop: int) -> None:
    """Queue the members that are on, and remember that they are."""
    for slot in range(first, stop):
        if local.value[slot]:
            bitsets.add(members.queued, local.node[slot])
            members.is_member[local.node[slot]] = 1


@kernel
def restore_states(members: Members, local: Local, first: int, stop: int) -> None:
    for slot in range(first, stop):
        local.value[slot] = members.is_member[local.node[slot]]
        members.is_member[local.node[slot]] = 0


@kernel
def gather_ancestors(wiring: Wiring, members: Members, words: Ints, everything: bool) -> int:
    """Make the members the queued nodes, the inner words, and all the topics above any word."""
    for word in words:
        node = wiring.word_node[word]
        if node >= wiring.n_leaves:
            bitsets.add(members.queued, node)
            members.is_member[node] = 1
        elif not everything:
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                bitsets.add(members.queued, wiring.parent[edge])
    for node in wiring.topic_node if everything else wiring.topic_node[:0]:
        bitsets.add(members.queued, node)
    count, block = 0, bitsets.lowest_block(members.queued, wiring.n_leaves >> 6)
    while block >= 0:
        while members.queued[block]:
            node = bitsets.pop_lowest(members.queued, block)
            if wiring.topic[node] >= 0 or members.is_member[node]:
                members.nodes[count] = node
                count += 1
                for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                    bitsets.add(members.queued, wiring.parent[edge])
        block = bitsets.lowest_block(members.queued, block)
    return count


@kernel
def link_members(
    wiring: Wiring, tables: Tables, members: Members, local: Local, slots: Slots, edge_scale: float
) -> None:
    """Copy the edges from the members, which have these slots, to any slot."""
    link, (first, size) = np.uint32(0), slots
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        node = local.node[slot]
        scale = 1.0 if local.is_topic[slot] else edge_scale
        begin: Any = np.int64(wiring.edge_starts[node])
        end: Any = np.int64(wiring.edge_starts[node + 1])
        while begin < end:
            bits: Any = 0
            if 4 * (size - first) < end - begin:
                bits = edges_from(wiring.parent, begin, end, local.node, first, size)
            else:
                for at in range(np.uint64(min(end - begin, LANES))):
                    is_member = members.slot[wiring.parent[np.uint64(begin) + at]] != ABSENT
                    bits |= np.int64(is_member) << np.int64(at)
            while bits:
                edge, bits = np.uint64(begin + trailing_zeros(bits)), bits & (bits - 1)
                local.link_parent[link] = members.slot[wiring.parent[edge]]
                local.link_edge[link], local.link_weight[link] = edge, scale * tables.weight[edge]
                link = np.uint32(link + 1)
            begin += LANES
        local.link_starts[slot + 1] = link


@kernel
def link_parents(
    wiring: Wiring, tables: Tables, members: Members, local: Local, size: int, edge_scale: float
) -> None:
    """Copy all the edges into the slots, also from parents that are absent."""
    link = np.uint32(0)
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        node = local.node[slot]
        scale = 1.0 if local.is_topic[slot] else edge_scale
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[np.uint32(node + 1)]):
            local.link_parent[link], local.link_edge[link] = members.slot[wiring.parent[edge]], edge
            local.link_weight[link] = scale * tables.weight[edge]
            link = np.uint32(link + 1)
        local.link_starts[slot + 1] = link


@kernel
def find_firing(local: Local, size: int) -> None:
    """Each link's probability and log odds, as if it were its child's only cause."""
    for link in range(np.uint64(local.link_starts[size])):
        firing = local.link_firing[link] = on_probability(local.link_weight[link])
        local.link_odds[link] = local.link_weight[link] + log(firing)
