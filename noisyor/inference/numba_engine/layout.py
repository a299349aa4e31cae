"""The flat arrays that kernels work on.

Kernels number the nodes so that each child comes before its parents, and the edges by child.
"""

from typing import NamedTuple

import numpy as np

from noisyor.inference.noise import hash_ids
from noisyor.inference.numba_engine.numerics import CERTAIN
from noisyor.network.arrays import Bools, Floats, Ints, concatenated_ranges, starts_of
from noisyor.network.structure import Structure


class Wiring(NamedTuple):
    """The structure. Indices are unsigned, which spares Numba a test for negative ones."""

    edge_starts: Ints  # (nodes + 1,)
    parent: Ints  # (edges,)
    child: Ints  # (edges,)
    outgoing: Ints  # (edges,), edge numbers by parent: those to topics, then those to words
    outgoing_starts: Ints  # (nodes + 1,)
    outgoing_to_words: Ints  # (nodes,), where the second kind starts
    word_node: Ints  # (words,)
    words_with_children: Ints  # nodes
    topic_node: Ints  # (topics,)
    topics_upward: Ints  # (topics,), the same nodes in ascending order
    topic: Ints  # (nodes,), negative for a word
    node_hash: Ints  # (nodes,)


class Tables(NamedTuple):
    """The weights, and what follows from them for every row."""

    weight: Floats  # (edges,), in float32 to stay in cache. All arithmetic is in float64.
    leak: Floats  # (nodes,)
    cost: Floats  # (nodes,), the sum of outgoing weights
    incoming: Floats  # (nodes,), the sum of a topic's incoming weights
    leak_odds: Floats  # (nodes,), the log odds with no parent on
    odds_against: Floats  # (nodes,), exp(-leak_odds)
    top_odds: Floats  # (nodes,), a topic's log odds with every parent on
    top_slope: Floats  # (nodes,), the derivative of those odds in the drive


class Local(NamedTuple):
    """One row's local network. Arrays by node are left at zero for the next row."""

    queued: Ints  # A bit for each node that is yet to be looked at.
    members: Ints  # The local nodes, children first. A position here is a *slot*.
    is_member: Ints  # (nodes,)
    support: Floats  # (nodes,), what the node's children say for its being on
    noise: Floats  # (nodes,)
    value: Floats  # (nodes,), the state, or the probability of being on
    link_starts: Ints  # (slots + 1,). A *link* is an edge between two members.
    link_parent: Ints  # (links,)
    link_weight: Floats  # (links,)


class Pruning(NamedTuple):
    wordless_worth: Floats  # (nodes,), which for a word rules it out
    wordless_support: Floats  # (edges,)
    wordless_roots: Ints  # bits
    roots: Ints  # A bit for each node that may be on with no parent, or that has one.
    supported: Ints  # The nodes whose support is to be cleared.
    caused: Floats  # (nodes,), the weight of the parents that may be on
    top_odds: Floats  # (nodes,), the log odds with all of those on


class Messages(NamedTuple):
    belief: Floats  # (nodes,)
    prior: Floats  # (slots,), from a node's own factor
    firing_odds: Floats  # (links,), the log odds of the weight alone
    upward: Floats  # (links,), to the parent, above what an absent child sends
    offer: Floats  # (links,), the log odds that the link fires, from the parent's side


class Flips(NamedTuple):
    drive: Floats  # (slots,)
    odds: Floats  # (slots,), the log odds of the drive
    first_link: Ints  # (nodes,), the head of a list of the node's outgoing links
    next_link: Ints  # (links,)
    link_child: Ints  # (links,), a slot


class MeanField(NamedTuple):
    refitted: Bools  # (nodes,), whether the node's shares have left `weight / total`
    from_parents: Floats  # (nodes,), their part of the log odds at the last update
    entropy: Floats  # (nodes,)
    coupling: Floats  # (edges,), what the bound gains when both ends are on
    share: Floats  # (edges,)
    share_slope: Floats  # (edges,), the derivative of the coupling in the share
    weight_slope: Floats  # (edges,), the derivative of the coupling in the weight


class Scratch(NamedTuple):
    """One thread's memory. Only the parts that rows touch are ever paged in."""

    local: Local
    pruning: Pruning
    messages: Messages
    flips: Flips
    mean_field: MeanField
    row_cost: Floats  # (nodes,), `Tables.cost` without a row's unobserved leaves


def compile_wiring(structure: Structure) -> tuple[Wiring, Ints]:
    """The structure in the kernels' numbering, and the parameter of each edge and leak in it."""
    n_nodes, n_visible = structure.n_nodes, structure.n_visible
    in_order = (structure.children < structure.parents).all()
    order = np.arange(n_nodes) if in_order else np.argsort(structure.heights, kind="stable")
    rank = np.argsort(order)
    degrees = np.diff(structure.edge_starts)[order]
    edges = concatenated_ranges(structure.edge_starts[order], degrees)
    parent = rank[structure.parents[edges]]
    to_word = structure.children[edges] < n_visible
    outgoing_starts = starts_of(np.bincount(parent, minlength=n_nodes))
    n_to_topics = np.bincount(parent[~to_word], minlength=n_nodes)
    wiring = Wiring(
        edge_starts=starts_of(degrees).astype(np.uint32),
        parent=parent.astype(np.uint32),
        child=rank[structure.children[edges]].astype(np.uint32),
        outgoing=np.lexsort((to_word, parent)).astype(np.uint32),
        outgoing_starts=outgoing_starts.astype(np.uint32),
        outgoing_to_words=(outgoing_starts[:-1] + n_to_topics).astype(np.uint32),
        word_node=rank[:n_visible].astype(np.uint32),
        words_with_children=np.unique(parent[order[parent] < n_visible]).astype(np.uint32),
        topic_node=rank[n_visible:].astype(np.uint32),
        topics_upward=np.sort(rank[n_visible:]).astype(np.uint32),
        topic=(order - n_visible).astype(np.int32),
        node_hash=hash_ids(order),
    )
    return wiring, structure.ties[np.r_[edges, structure.n_edges + order]]


def new_tables(n_nodes: int, n_edges: int) -> Tables:
    return Tables(np.zeros(n_edges, np.float32), *(np.zeros(n_nodes) for _ in range(7)))


def new_scratch(wiring: Wiring) -> Scratch:
    n_nodes, n_edges = len(wiring.topic), len(wiring.parent)

    def bits() -> np.ndarray:
        return np.zeros(n_nodes // 64 + 1, np.int64)

    # One entry to spare: compaction writes before it knows whether to keep.
    def by_node(dtype: type = np.float64) -> np.ndarray:
        return np.zeros(n_nodes + 1, dtype)

    def by_edge(dtype: type = np.float64) -> np.ndarray:
        return np.zeros(n_edges + 1, dtype)

    return Scratch(
        Local(
            queued=bits(),
            members=by_node(np.uint32),
            is_member=by_node(np.uint8),
            support=by_node(),
            noise=by_node(),
            value=by_node(),
            link_starts=by_node(np.uint32),
            link_parent=by_edge(np.uint32),
            link_weight=by_edge(),
        ),
        Pruning(
            wordless_worth=np.full(n_nodes, -CERTAIN),
            wordless_support=by_edge(),
            wordless_roots=bits(),
            roots=bits(),
            supported=by_node(np.uint32),
            caused=by_node(),
            top_odds=by_node(),
        ),
        Messages(by_node(), by_node(), by_edge(), by_edge(), by_edge()),
        Flips(by_node(), by_node(), by_node(np.int32), by_edge(np.int32), by_edge(np.uint32)),
        MeanField(by_node(np.bool_), by_node(), by_node(), *(by_edge() for _ in range(4))),
        by_node(),
    )
