"""What every row needs of the current weights, computed when they change."""

import numpy as np

from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import Tables, Wiring
from noisyor.inference.numba_engine.numerics import log, on_probability
from noisyor.network.arrays import Floats, Ints


@inlined
def _outgoing_weight(wiring: Wiring, tables: Tables, first: int, stop: int) -> float:
    total = 0.0
    for index in range(first, stop):
        total += tables.weight[wiring.outgoing[index]]
    return total


@kernel
def copy_thetas(
    wiring: Wiring, tables: Tables, parameters: Floats, ties: Ints, first: int, stop: int
) -> None:
    """The leaks of the nodes from `first` to `stop`, and the weights into them."""
    for edge in range(wiring.edge_starts[first], wiring.edge_starts[stop]):
        tables.weight[edge] = parameters[ties[edge]]
    for node in range(np.uint32(first), np.uint32(stop)):
        tables.leak[node] = parameters[ties[len(wiring.parent) + node]]


@kernel
def fill_tables(wiring: Wiring, tables: Tables, first: int, stop: int) -> None:
    for node in range(np.uint32(first), np.uint32(stop)):
        leak = tables.leak[node]
        alone = on_probability(leak)
        tables.leak_odds[node] = leak + log(alone)
        tables.odds_against[node] = (1 - alone) / alone
        starts, to_words = wiring.outgoing_starts, wiring.outgoing_to_words[node]
        tables.topic_cost[node] = _outgoing_weight(wiring, tables, starts[node], to_words)
        tables.word_cost[node] = _outgoing_weight(wiring, tables, to_words, starts[node + 1])
        if wiring.topic[node] >= 0:
            incoming = 0.0
            for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
                incoming += tables.weight[edge]
            most = on_probability(leak + incoming)
            tables.incoming[node] = incoming
            tables.top_odds[node] = leak + incoming + log(most)
            tables.top_slope[node] = 1 / most
