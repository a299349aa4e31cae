"""Drawing rows from a network, at a cost that follows the nodes which are on.

Each edge of a node that is on fires by itself, with probability `1 - exp(-weight)`, and a leak is
an edge from a node that is always on. With a node's edges laid end to end, each as long as its
weight, the distance to the next one that fires is exponential.
"""

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats, Ints, grouped
from noisyor.network.exposure import Exposure
from noisyor.network.structure import Structure


def draw_rows(
    structure: Structure,
    parameters: Floats,
    exposure: Exposure,
    n_rows: int,
    random: np.random.Generator,
) -> sparse.csr_array:
    """(rows, nodes), of 0 and 1."""
    n_nodes = always = structure.n_nodes
    parents = np.r_[structure.parents, np.full(n_nodes, always)]
    children = np.r_[structure.children, np.arange(n_nodes)]
    # Node `k`'s edges into words are run `2 k`, and its others `2 k + 1`.
    starts, order = grouped(2 * parents + (children >= structure.n_visible), 2 * n_nodes + 2)
    children, marks = children[order], np.r_[0, parameters[structure.ties[order]].cumsum()]
    levels = random.choice(exposure.levels, n_rows, p=exposure.prior)

    def caused_by(rows: Ints, nodes: Ints, scales: Floats) -> Ints:
        """As `row * n_nodes + node`. `scales` multiply each row's edges into words."""
        runs, rates = np.r_[2 * nodes, 2 * nodes + 1], np.r_[scales[rows], np.ones(len(rows))]
        rows, edges, stops, found = np.r_[rows, rows], starts[runs], starts[runs + 1], [rows[:0]]
        while len(rows):
            places = marks[edges] + random.standard_exponential(len(rows)) / rates
            fires = places < marks[stops]
            rows, rates, stops = rows[fires], rates[fires], stops[fires]
            edges = np.searchsorted(marks, places[fires], "right")
            found.append(rows * n_nodes + children[edges - 1])
        return np.concatenate(found)

    cells = caused_by(np.arange(n_rows), np.full(n_rows, always), levels)
    for height in range(structure.heights.max(), 0, -1):
        rows, nodes = np.divmod(
            np.unique(cells[structure.heights[cells % n_nodes] == height]), n_nodes
        )
        cells = np.r_[cells, caused_by(rows, nodes, levels**exposure.power)]
    on = sparse.csr_array((np.ones(len(cells), bool), np.divmod(cells, n_nodes)), (n_rows, n_nodes))
    index = sparse.get_index_dtype(maxval=max(on.nnz, n_nodes))
    parts = on.data.astype(np.int32), on.indices.astype(index), on.indptr.astype(index)
    return sparse.csr_array(parts, on.shape)
