"""What every row needs of the current weights, computed once for a batch."""

import math

import numpy as np

from noisyor.inference.numba_engine.compiler import kernel
from noisyor.inference.numba_engine.layout import Tables, Wiring
from noisyor.inference.numba_engine.numerics import on_probability


@kernel
def fill_tables(wiring: Wiring, tables: Tables, first: int, stop: int) -> None:
    for node in range(np.uint32(first), np.uint32(stop)):
        leak = tables.leak[node]
        alone = on_probability(leak)
        tables.leak_odds[node] = leak + math.log(alone)
        tables.odds_against[node] = (1 - alone) / alone
        cost = 0.0
        for index in range(wiring.outgoing_starts[node], wiring.outgoing_starts[node + 1]):
            cost += tables.weight[wiring.outgoing[index]]
        tables.cost[node] = cost
        if wiring.topic[node] >= 0:
            incoming = 0.0
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                incoming += tables.weight[edge]
            most = on_probability(leak + incoming)
            tables.incoming[node] = incoming
            tables.top_odds[node] = leak + incoming + math.log(most)
            tables.top_slope[node] = 1 / most
