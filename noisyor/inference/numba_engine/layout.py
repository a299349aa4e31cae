"""The flat arrays that kernels work on.

Kernels number the nodes so that each child comes before its parents, and the edges by child.
*Leaves*, the words that have no children, come first. All other nodes are *inner*.
"""

from typing import NamedTuple

import numpy as np

from noisyor.inference.noise import hash_ids
from noisyor.inference.numba_engine import bitsets, links
from noisyor.inference.numba_engine.numerics import CERTAIN
from noisyor.network.arrays import Bools, Floats, Ints, concatenated_ranges, grouped, starts_of
from noisyor.network.structure import Structure

ABSENT = 0  # The slot of every node outside the local network. Its value is always 0.


class Wiring(NamedTuple):
    """The structure. Indices are unsigned, which spares Numba a test for negative ones."""

    n_leaves: int
    edge_starts: Ints  # (nodes + 1,)
    parent: Ints  # (edges,), a view of a padded array
    child: Ints  # (edges,)
    outgoing: Ints  # (edges,), edge numbers by parent: those to topics, then those to words
    outgoing_starts: Ints  # (nodes + 1,)
    outgoing_to_words: Ints  # (nodes,), where the second kind starts
    word_node: Ints  # (words,)
    topic_node: Ints  # (topics,)
    topics_upward: Ints  # (topics,), the same nodes in ascending order
    topic: Ints  # (nodes,), negative for a word
    node_hash: Ints  # (nodes,)


class Tables(NamedTuple):
    """The weights, and what follows from them for the inner nodes of every row."""

    weight: Floats  # (edges,), in float32 to stay in cache. All arithmetic is in float64.
    leak: Floats  # (nodes,)
    word_cost: Floats  # (nodes,), the sum of the weights to words
    topic_cost: Floats  # (nodes,), and of those to topics
    incoming: Floats  # (nodes,), the sum of a topic's incoming weights
    leak_odds: Floats  # (nodes,), the log odds with no parent on
    odds_against: Floats  # (nodes,), exp(-leak_odds)
    top_odds: Floats  # (nodes,), a topic's log odds with every parent on
    top_slope: Floats  # (nodes,), the derivative of those odds in the drive


class Members(NamedTuple):
    """The inner nodes that a row's local network holds. Arrays by node are left at zero."""

    queued: Ints  # A bit for each node that is yet to be looked at.
    nodes: Ints  # Children first.
    is_member: Ints  # (nodes,)
    slot: Ints  # (nodes,), in the local network
    cost: Floats  # (nodes,), the sum of the outgoing weights, as this row has them
    noise: Floats  # (nodes,)


class Pruning(NamedTuple):
    wordless_worth: Floats  # (nodes,), which for a word rules it out
    wordless_support: Floats  # (edges,)
    wordless_roots: Ints  # How many there are, and then the nodes.
    roots: Ints  # A bit for each node that may be on with no parent, or that has one.
    from_leaves: Floats  # (nodes,), what the row's leaves say for the node's being on
    needed: Floats  # (nodes,), the least of that with which a topic may be on
    above_leaves: Ints  # The parent of each edge into the row's leaves.
    gains: Floats  # What each of those edges says.
    n_above: Ints  # (1,)
    support: Floats  # (nodes,), the same from inner children
    supported: Ints
    caused: Floats  # (nodes,), the weight of the parents that may be on
    top_odds: Floats  # (nodes,), the log odds with all of those on


class Local(NamedTuple):
    """One row's local network, with its exposure multiplied in.

    A position in it is a *slot*: first `ABSENT`, then the row's leaves, then the members.
    A *link* is an edge into a slot.
    """

    node: Ints  # (slots,), like the next seven
    is_topic: Bools
    leak: Floats
    leak_odds: Floats
    odds_against: Floats
    cost: Floats
    noise: Floats
    value: Floats  # The state, or the probability of being on.
    link_starts: Ints  # (slots + 1,)
    link_parent: Ints  # (links,), a slot
    link_edge: Ints  # (links,)
    link_weight: Floats  # (links,)
    link_firing: Floats  # (links,), the probability that the weight alone gives
    link_odds: Floats  # (links,), and its log odds


class Messages(NamedTuple):
    """Over the links that can carry any."""

    belief: Floats  # (slots,)
    prior: Floats  # (slots,), from a node's own factor
    factors: Ints  # The slots that have such a link.
    starts: Ints  # (factors + 1,)
    parent: Ints  # (links,)
    firing_odds: Floats  # (links,), the log odds of the weight alone
    upward: Floats  # (links,), to the parent, above what an absent child sends
    offer: Floats  # (links,), the log odds that the link fires, from the parent's side


class Flips(NamedTuple):
    drive: Floats  # (slots,)
    probability: Floats  # (slots,), of being on at that drive
    odds_against: Floats  # (slots,)
    child_starts: Ints  # (slots + 2,), of the links by parent
    child: Ints  # (links,), a slot
    link: Ints  # (links,)


class MeanField(NamedTuple):
    refitted: Bools  # (slots,), whether the node's shares have left `weight / total`
    support: Floats  # (slots,), the children's part of the log odds
    from_parents: Floats  # (slots,), the parents' part, at the last update
    entropy: Floats  # (slots,)
    coupling: Floats  # (links,), what the bound gains when both ends are on
    share: Floats  # (links,)
    share_slope: Floats  # (links,), the derivative of the coupling in the share
    weight_slope: Floats  # (links,), the derivative of the coupling in the weight


class Lanes(NamedTuple):
    """Some slots, and their links end to end, so that one vector loop does for them all."""

    slots: Ints  # (slots,), like the next four
    chosen: Ints  # For a refit.
    odds: Floats
    rarer: Floats  # The probability of the less likely state.
    entropy: Floats
    weight: Floats  # (links,), like the rest
    leak: Floats
    log_alone: Floats  # Of the probability that the leak gives.
    cause: Floats  # The parent's value.
    share: Floats
    total: Floats  # Of the shares of the link's child.
    boost: Floats
    lift: Floats
    weight_slope: Floats
    share_slope: Floats


class Scratch(NamedTuple):
    """One thread's memory. Only the parts that rows touch are ever paged in."""

    members: Members
    pruning: Pruning
    local: Local
    messages: Messages
    flips: Flips
    mean_field: MeanField
    lanes: Lanes
    costed_at: Floats  # (1,), the edge scale that `members.cost` is for, or 0


def compile_wiring(structure: Structure) -> tuple[Wiring, Ints]:
    """The structure in the kernels' numbering, and the parameter of each edge and leak in it."""
    n_nodes, n_visible = structure.n_nodes, structure.n_visible
    is_inner = (structure.heights > 0) | (np.arange(n_nodes) >= n_visible)
    in_order = (structure.children < structure.parents).all()
    order = np.lexsort((is_inner,) if in_order else (structure.heights, is_inner))
    rank = np.argsort(order, kind="stable")
    degrees = np.diff(structure.edge_starts)[order]
    edges = concatenated_ranges(structure.edge_starts[order], degrees)
    parent, child = rank[structure.parents[edges]], rank[structure.children[edges]]
    by_kind = 2 * parent + (structure.children[edges] < n_visible)
    kind_starts, outgoing = grouped(by_kind, 2 * n_nodes)
    wiring = Wiring(
        n_leaves=int(n_nodes - is_inner.sum()),
        edge_starts=starts_of(degrees).astype(np.uint32),
        parent=links.padded(parent)[: len(parent)],
        child=child.astype(np.uint32),
        outgoing=outgoing.astype(np.uint32),
        outgoing_starts=kind_starts[::2].astype(np.uint32),
        outgoing_to_words=kind_starts[1::2].astype(np.uint32),
        word_node=rank[:n_visible].astype(np.uint32),
        topic_node=rank[n_visible:].astype(np.uint32),
        topics_upward=np.sort(rank[n_visible:]).astype(np.uint32),
        topic=(order - n_visible).astype(np.int32),
        node_hash=hash_ids(order),
    )
    return wiring, structure.ties[np.r_[edges, structure.n_edges + order]]


def new_tables(n_nodes: int, n_edges: int) -> Tables:
    return Tables(np.zeros(n_edges, np.float32), *(np.zeros(n_nodes) for _ in range(8)))


def new_scratch(wiring: Wiring) -> Scratch:
    n_nodes, n_edges = len(wiring.topic), len(wiring.parent)

    def bits() -> np.ndarray:
        return np.zeros(bitsets.size_for.py_func(n_nodes), np.int64)  # type: ignore[attr-defined]

    # Entries to spare: for the absent slot, and since compaction writes before it decides.
    def by_node(dtype: type = np.float64) -> np.ndarray:
        return np.zeros(n_nodes + 3, dtype)

    def by_edge(dtype: type = np.float64) -> np.ndarray:
        return np.zeros(n_edges + 1, dtype)

    index = np.uint32
    return Scratch(
        Members(bits(), by_node(index), by_node(np.uint8), by_node(index), by_node(), by_node()),
        Pruning(
            wordless_worth=np.full(n_nodes, -CERTAIN),
            wordless_support=by_edge(),
            wordless_roots=by_node(index),
            roots=bits(),
            from_leaves=by_node(),
            needed=np.full(n_nodes, CERTAIN),
            above_leaves=by_edge(index),
            gains=by_edge(),
            n_above=np.zeros(1, np.int64),
            support=by_node(),
            supported=by_node(index),
            caused=by_node(),
            top_odds=by_node(),
        ),
        Local(
            node=by_node(index),
            is_topic=by_node(np.bool_),
            **{name: by_node() for name in Local._fields[2:8]},
            link_starts=by_node(index),
            link_parent=by_edge(index),
            link_edge=by_edge(index),
            link_weight=by_edge(),
            link_firing=by_edge(),
            link_odds=by_edge(),
        ),
        Messages(
            belief=by_node(),
            prior=by_node(),
            factors=by_node(index),
            starts=by_node(index),
            parent=by_edge(index),
            firing_odds=by_edge(),
            upward=by_edge(),
            offer=by_edge(),
        ),
        Flips(by_node(), by_node(), by_node(), by_node(index), by_edge(index), by_edge(index)),
        MeanField(
            by_node(np.bool_), *(by_node() for _ in range(3)), *(by_edge() for _ in range(4))
        ),
        Lanes(
            by_node(index),
            by_node(index),
            *(by_node() for _ in range(3)),
            *(by_edge() for _ in range(10)),
        ),
        np.zeros(1),
    )
