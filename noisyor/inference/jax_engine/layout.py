"""A structure as padded index tables, made once.

*Inner* nodes are the topics, and any word that has children. Each has a value for every row.
The other words are *leaves*, and appear only where a row holds them. Nodes with about the same
number of parents form a group, padded to the group's own width.

A *padded* layout has one group of each kind, and sizes that are rounded up. Networks that differ
in their edges then share a few shapes, and so their compiled programs.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.jax_engine.sums import SumPlan, plan_sum
from noisyor.inference.noise import hash_ids
from noisyor.network.arrays import Bools, Ints, concatenated_ranges, starts_of
from noisyor.network.structure import Structure

_MOST_GROUPS = 6
_LEAST_PADDED_WIDTH = 8
_LEAST_PADDED_TOPICS = 16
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


def round_up(size: float, smallest: int) -> int:
    """To a power of two, or one and a half times one."""
    power = 1 << math.ceil(math.log2(max(size, smallest)))
    return power * 3 // 4 if max(size, smallest) <= power * 3 // 4 else power


def _with_spare_topics(structure: Structure) -> Structure:
    """They come last, and have no edges. Nothing is tied."""
    n_spare = round_up(structure.n_hidden, _LEAST_PADDED_TOPICS) - structure.n_hidden
    return replace(
        structure,
        layers=(*structure.layers, n_spare),
        ties=np.arange(len(structure.ties) + n_spare),
        heights=np.pad(structure.heights, (0, n_spare)),
    )


def build_layout(structure: Structure, padded: bool = False) -> tuple[Layout, Depth]:
    """A padded layout takes a theta for each of its own edges and nodes, the real ones first."""
    height = max(int(structure.heights.max()), len(structure.layers) * padded)
    structure = _with_spare_topics(structure) if padded else structure
    n_visible, n_nodes, n_real = structure.n_visible, structure.n_nodes, structure.n_edges
    degrees = np.diff(structure.edge_starts)
    is_inner = (np.arange(n_nodes) >= n_visible) | (structure.heights > 0)
    inner_sets, leaf_sets = _node_sets(is_inner, degrees, padded)

    def width(nodes: Ints) -> int:
        most = int(degrees[nodes].max())
        return 1 << (max(most, _LEAST_PADDED_WIDTH) - 1).bit_length() if padded else most

    n_edges = sum(len(each) * width(each) for each in inner_sets + leaf_sets) if padded else n_real
    inner = np.concatenate(inner_sets)
    position = np.full(n_nodes, -1, np.int32)
    position[inner] = np.arange(len(inner))
    edge_parent = np.pad(position[structure.parents], (0, n_edges - n_real))

    def group(nodes: Ints) -> Group:
        edge = np.full((width(nodes), len(nodes)), n_edges, np.int32)
        edges = concatenated_ranges(structure.edge_starts[nodes], degrees[nodes])
        column = np.repeat(np.arange(len(nodes)), degrees[nodes])
        edge[np.arange(len(edges)) - starts_of(degrees[nodes])[column], column] = edges
        return Group(nodes.astype(np.int32), edge, np.r_[edge_parent, np.int32(0)][edge])

    def by_parent(sources: Ints, edges: Ints, room: tuple[int, int]) -> SumPlan:
        return plan_sum(sources, edge_parent[edges], len(inner), room if padded else None)

    inner_groups = tuple(map(group, inner_sets))
    slot_edge = np.concatenate([each.edge.ravel() for each in inner_groups])
    slots = np.flatnonzero(slot_edge < n_edges)
    inner_slot = np.full(n_edges + n_nodes, -1, np.int32)
    inner_slot[slot_edge[slots]] = slots
    inner_slot[n_edges + inner] = len(slot_edge) + np.arange(len(inner))
    colours = np.arange(height + 1) if padded else _colour_heights(structure)
    thetas = np.arange(n_real + n_nodes)
    tied = not np.array_equal(structure.ties, thetas)
    to_leaves = edge_parent[:n_real][~is_inner[structure.children]]
    layout = Layout(
        inner_groups=inner_groups,
        leaf_groups=tuple(map(group, leaf_sets)),
        inner_node=inner.astype(np.int32),
        inner_hash=hash_ids(inner),
        colour=np.where(inner < n_visible, -1, colours[structure.heights[inner]]).astype(np.int32),
        leaf_children=np.bincount(to_leaves, minlength=len(inner)).astype(np.float32),
        topic_position=position[n_visible:],
        word_position=position[:n_visible][is_inner[:n_visible]],
        edge_parent=edge_parent,
        edge_word=np.pad(np.minimum(structure.children, n_visible), (0, n_edges - n_real)),
        inner_slot=inner_slot,
        ties=structure.ties if tied else None,
        by_parameter=plan_sum(thetas, structure.ties, structure.n_parameters) if tied else None,
        edges_by_parent=by_parent(thetas[:n_real], thetas[:n_real], (n_edges, n_nodes)),
        slots_by_parent=by_parent(slots, slot_edge[slots], (len(slot_edge), len(inner))),
    )
    return layout, Depth(height + 1 if padded else int(layout.colour.max()) + 1, height)


def _node_sets(is_inner: Bools, degrees: Ints, padded: bool) -> tuple[list[Ints], list[Ints]]:
    """The nodes of each inner group, and of each group of leaves."""
    leaves = np.flatnonzero(~is_inner)
    if padded:
        return [np.flatnonzero(is_inner)], [leaves] if len(leaves) else []
    roots, others = (np.flatnonzero(is_inner & test) for test in (degrees == 0, degrees > 0))
    inner_sets = [nodes for nodes in [*_group_by_degree(others, degrees), roots] if len(nodes)]
    return inner_sets, _group_by_degree(leaves, degrees)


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
