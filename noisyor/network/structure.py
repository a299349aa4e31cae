"""Which node causes which, and which weights are tied or frozen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from noisyor.errors import require
from noisyor.network.arrays import Bools, Floats, Ints, concatenated_ranges, starts_of


@dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """A DAG whose visible nodes come first. Make one with `Structure.build`.

    A *theta* is one edge's weight or one node's leak. Thetas are laid out as all the edges, then
    all the nodes. `ties` gives each theta's parameter, so thetas that share one are tied.
    """

    n_visible: int
    layers: tuple[int, ...]  # The hidden layers' widths, from the words upward.
    parents: Ints  # (edges,), sorted by child and then by parent
    children: Ints  # (edges,)
    ties: Ints  # (edges + nodes,)
    frozen: Bools  # (parameters,)
    heights: Ints  # (nodes,), the longest path down from each

    @classmethod
    def build(
        cls,
        n_visible: int,
        layers: Sequence[int],
        parents: ArrayLike,
        children: ArrayLike,
        ties: ArrayLike | None = None,
        frozen: ArrayLike | None = None,
    ) -> "Structure":
        """Check and sort a list of edges.

        Without `ties`, each theta is its own parameter, in the order of the edges as given.
        """
        require(n_visible >= 1, f"A network needs a visible node, and n_visible is {n_visible}.")
        require(all(width >= 1 for width in layers), f"A layer is empty: {list(layers)}.")
        n_nodes = n_visible + sum(layers)
        tails, heads = _indices(parents, n_nodes, "parent"), _indices(children, n_nodes, "child")
        require(len(tails) == len(heads), f"{len(tails)} parents meet {len(heads)} children.")
        n_edges, n_thetas = len(tails), len(tails) + n_nodes
        shared = _indices(np.arange(n_thetas) if ties is None else ties, n_thetas, "parameter")
        require(len(shared) == n_thetas, f"Expected {n_thetas} ties, and found {len(shared)}.")
        n_parameters = int(shared.max()) + 1
        fixed = np.zeros(n_parameters, bool) if frozen is None else np.array(frozen, bool)
        require(
            fixed.shape == (n_parameters,),
            f"Expected a frozen flag for each of {n_parameters} parameters, not {fixed.shape}.",
        )
        order = np.lexsort((tails, heads))
        tails, heads = tails[order], heads[order]
        for edge in np.flatnonzero((np.diff(tails) == 0) & (np.diff(heads) == 0))[:1]:
            require(False, f"The edge from node {tails[edge]} to {heads[edge]} is given twice.")
        shared[:n_edges] = shared[order]
        heights = _heights(n_nodes, tails, heads)
        for array in (tails, heads, shared, fixed, heights):
            array.flags.writeable = False
        return cls(int(n_visible), tuple(map(int, layers)), tails, heads, shared, fixed, heights)

    @property
    def n_hidden(self) -> int:
        return sum(self.layers)

    @property
    def n_nodes(self) -> int:
        return self.n_visible + self.n_hidden

    @property
    def n_edges(self) -> int:
        return len(self.parents)

    @property
    def n_parameters(self) -> int:
        return len(self.frozen)

    @cached_property
    def edge_starts(self) -> Ints:
        """The edges into node `i` are `edge_starts[i] : edge_starts[i + 1]`."""
        return starts_of(np.bincount(self.children, minlength=self.n_nodes))

    def expand(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Each edge's weight and each node's leak."""
        thetas = parameters[self.ties]
        return thetas[: self.n_edges], thetas[self.n_edges :]


def _indices(values: ArrayLike, bound: int, name: str) -> Ints:
    array = np.asarray(values)
    require(
        array.ndim == 1 and (array.size == 0 or array.dtype.kind in "iu"),
        f"Each {name} must be a whole number in one flat list.",
    )
    for value in array[(array < 0) | (array >= bound)][:1]:
        require(False, f"The {name} index {value} is out of range: it must be 0 to {bound - 1}.")
    return array.astype(np.int32)


def _heights(n_nodes: int, parents: Ints, children: Ints) -> Ints:
    """Peel the graph from its leaves upward. What cannot be peeled holds a cycle."""
    starts = starts_of(np.bincount(children, minlength=n_nodes))
    waiting = np.bincount(parents, minlength=n_nodes)
    heights = np.full(n_nodes, -1, np.int32)
    ready, height = np.flatnonzero(waiting == 0), 0
    while ready.size:
        heights[ready] = height
        edges = concatenated_ranges(starts[ready], starts[ready + 1] - starts[ready])
        above, counts = np.unique(parents[edges], return_counts=True)
        waiting[above] -= counts
        ready, height = above[waiting[above] == 0], height + 1
    stuck = (heights[parents] < 0) & (heights[children] < 0)
    if stuck.any():
        below = dict(zip(parents[stuck].tolist(), children[stuck].tolist(), strict=True))
        node = next(iter(below))
        while node in below:
            node = below.pop(node)
        require(False, f"The network has a cycle through node {node}; remove one of its edges.")
    return heights
