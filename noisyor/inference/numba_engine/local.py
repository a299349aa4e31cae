"""A row's local network: its noise, its members, and the links between them."""

import math

import numpy as np

from noisyor.inference import noise
from noisyor.inference.numba_engine import bitsets
from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import Local, Tables, Wiring
from noisyor.network.arrays import Ints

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
def draw_noise(wiring: Wiring, local: Local, key: int, row_hash: int, temperature: float) -> None:
    for node in wiring.topic_node:
        local.noise[node] = temperature * logistic_draw(key, row_hash, wiring.node_hash[node])


@kernel
def clear_noise(wiring: Wiring, local: Local) -> None:
    for node in wiring.topic_node:
        local.noise[node] = 0


@kernel
def gather_ancestors(wiring: Wiring, local: Local, words: Ints, size: int, everything: bool) -> int:
    """Replace the members by the words, the members that are on, and all the topics above them."""
    for slot in range(size):
        node = local.members[slot]
        local.is_member[node] = 0
        local.support[node] = 0
        if local.value[node]:
            bitsets.add(local.queued, node)
    for word in words:
        bitsets.add(local.queued, wiring.word_node[word])
        local.value[wiring.word_node[word]] = 1
    if everything:
        for node in wiring.topic_node:
            bitsets.add(local.queued, node)
    size = 0
    for block in range(len(local.queued)):
        while local.queued[block]:
            node = bitsets.pop_lowest(local.queued, block)
            if wiring.topic[node] >= 0 or local.value[node]:
                local.members[size] = node
                local.is_member[node] = 1
                size += 1
                for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                    bitsets.add(local.queued, wiring.parent[edge])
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
def release(wiring: Wiring, local: Local, size: int) -> None:
    for node in wiring.words_with_children:  # Even an absent one is given support.
        local.support[node] = 0
    for slot in range(size):
        node = local.members[slot]
        local.is_member[node] = 0
        local.support[node] = 0
        local.value[node] = 0
