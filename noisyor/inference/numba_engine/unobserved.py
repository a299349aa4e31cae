"""A row's unobserved leaves. Each is treated as absent, and what that costs is given back."""

from noisyor.inference.numba_engine.compiler import kernel
from noisyor.inference.numba_engine.layout import Tables, Wiring
from noisyor.network.arrays import Floats, Ints


@kernel
def without_leaves(wiring: Wiring, tables: Tables, gaps: Ints, cost: Floats) -> Tables:
    """The tables of this row, whose costs are written to `cost`."""
    for node in range(len(tables.cost)):
        cost[node] = tables.cost[node]
    for word in gaps:
        node = wiring.word_node[word]
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            cost[wiring.parent[edge]] -= tables.weight[edge]
    return Tables(*tables[:2], cost, *tables[3:])


@kernel
def leaks_of(wiring: Wiring, tables: Tables, gaps: Ints) -> float:
    total = 0.0
    for word in gaps:
        total += tables.leak[wiring.word_node[word]]
    return total
