"""A structure as padded index tables, made once.

*Inner* nodes are the topics, and any word that has children. Each has a value for every row.
The other words are *leaves*, and appear only where a row holds them. Nodes with about the same
number of parents form a group, padded to the group's own width.
"""

from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.jax_engine.sums import SumPlan, plan_sum
from noisyor.inference.noise import hash_ids
from noisyor.network.arrays import Ints, concatenated_ranges, starts_of
from noisyor.network.structure import Structure

_MOST_GROUPS = 6
_WORTH_A_GROUP = 0.2  # Each group costs kernels, so a split must save this part of all slots.


class Group(NamedTuple):
    node: Any  # (factors,)
    edge: Any  # (width, factors), where the number of edges pads
    parent: Any  # (width, factors), an inner node's position


class Layout(NamedTuple):
    inner_groups: tuple[Group, ...]  # End to end, their nodes are the inner nodes.
    leaf_groups: tuple[Group, ...]
    inner_node: Any  # (inner,)
    inner_hash: Any  # (inner,)
    colour: Any  # (inner,), which no edge joins to itself; -1 for a word
    leaf_children: Any  # (inner,), how many each has
    topic_position: Any  # (topics,)
    word_position: Any  # (inner words,)
    edge_parent: Any  # (edges,), an inner node's position
    edge_word: Any  # (edges,), the child, or the number of words if that is a topic
    inner_slot: Any  # (edges + nodes,), a theta's place in the inner groups' tables, or -1
    ties: Any | None  # (edges + nodes,)
    by_parameter: SumPlan | None
    edges_by_parent: SumPlan
    slots_by_parent: SumPlan


class Depth(NamedTuple):
    """The counts that decide how long loops are."""

    colours: int
    height: int


def build_layout(structure: Structure) -> tuple[Layout, Depth]:
    n_visible, n_nodes, n_edges = structure.n_visible, structure.n_nodes, structure.n_edges
    degrees = np.diff(structure.edge_starts)
    is_inner = (np.arange(n_nodes) >= n_visible) | (structure.heights > 0)
    roots, others = (np.flatnonzero(is_inner & test) for test in (degrees == 0, degrees > 0))
    inner_sets = [nodes for nodes in [*_group_by_degree(others, degrees), roots] if len(nodes)]
    inner = np.concatenate(inner_sets)
    position = np.full(n_nodes, -1, np.int32)
    position[inner] = np.arange(len(inner))
    edge_parent = position[structure.parents]

    def group(nodes: Ints) -> Group:
        edge = np.full((degrees[nodes].max(), len(nodes)), n_edges, np.int32)
        edges = concatenated_ranges(structure.edge_starts[nodes], degrees[nodes])
        column = np.repeat(np.arange(len(nodes)), degrees[nodes])
        edge[np.arange(len(edges)) - starts_of(degrees[nodes])[column], column] = edges
        return Group(nodes.astype(np.int32), edge, np.r_[edge_parent, np.int32(0)][edge])

    inner_groups = tuple(map(group, inner_sets))
    slot_edge = np.concatenate([each.edge.ravel() for each in inner_groups])
    slots = np.flatnonzero(slot_edge < n_edges)
    inner_slot = np.full(n_edges + n_nodes, -1, np.int32)
    inner_slot[slot_edge[slots]] = slots
    inner_slot[n_edges + inner] = len(slot_edge) + np.arange(len(inner))
    colours = _colour_heights(structure)
    thetas = np.arange(n_edges + n_nodes)
    tied = not np.array_equal(structure.ties, thetas)
    to_leaves = edge_parent[~is_inner[structure.children]]
    layout = Layout(
        inner_groups=inner_groups,
        leaf_groups=tuple(map(group, _group_by_degree(np.flatnonzero(~is_inner), degrees))),
        inner_node=inner.astype(np.int32),
        inner_hash=hash_ids(inner),
        colour=np.where(inner < n_visible, -1, colours[structure.heights[inner]]).astype(np.int32),
        leaf_children=np.bincount(to_leaves, minlength=len(inner)).astype(np.float32),
        topic_position=position[n_visible:],
        word_position=position[:n_visible][is_inner[:n_visible]],
        edge_parent=edge_parent,
        edge_word=np.minimum(structure.children, n_visible),
        inner_slot=inner_slot,
        ties=structure.ties if tied else None,
        by_parameter=plan_sum(thetas, structure.ties, structure.n_parameters) if tied else None,
        edges_by_parent=plan_sum(np.arange(n_edges), edge_parent, len(inner)),
        slots_by_parent=plan_sum(slots, edge_parent[slot_edge[slots]], len(inner)),
    )
    return layout, Depth(int(layout.colour.max()) + 1, int(structure.heights.max()))


def _group_by_degree(nodes: Ints, degrees: Ints) -> list[Ints]:
    """Keep making the split that saves the most padding."""
    nodes = nodes[np.argsort(degrees[nodes], kind="stable")]
    sorted_degrees, cuts = degrees[nodes], [0, len(nodes)]
    while len(nodes) and len(cuts) <= _MOST_GROUPS:
        sizes = np.diff(cuts)
        widths = np.repeat(sorted_degrees[np.array(cuts[1:]) - 1], sizes)
        so_far = np.arange(1, len(nodes) + 1) - np.repeat(cuts[:-1], sizes)
        saved = so_far * (widths - sorted_degrees)
        if saved.max() <= _WORTH_A_GROUP * widths.sum():
            break
        cuts = sorted([*cuts, int(saved.argmax()) + 1])
    return [np.sort(part) for part in np.split(nodes, cuts[1:-1]) if len(part)]


def _colour_heights(structure: Structure) -> Ints:
    """Colour the heights so that no edge between topics joins two alike. Layers need two."""
    heights, n_visible = structure.heights, structure.n_visible
    between = (structure.children >= n_visible) & (structure.parents >= n_visible)
    ends = np.c_[heights[structure.parents[between]], heights[structure.children[between]]]
    above, below = np.unique(ends, axis=0).T
    colours = np.zeros(heights.max() + 1, np.int32)
    for height in np.unique(above):
        taken = colours[below[above == height]]
        colours[height] = np.setdiff1d(np.arange(len(taken) + 1), taken)[0]
    return colours
