"""What every row needs of the current weights, computed once for a batch."""

import math

from noisyor.inference.numba_engine.compiler import kernel
from noisyor.inference.numba_engine.layout import Tables, Wiring
from noisyor.inference.numba_engine.numerics import CERTAIN, log_odds, most_gain, on_probability


@kernel
def fill_tables(wiring: Wiring, tables: Tables, first: int, stop: int) -> None:
    """Fill in the nodes from `first` to `stop`, and the edges into them."""
    for node in range(first, stop):
        leak = tables.leak[node]
        alone = on_probability(leak)
        tables.leak_odds[node] = leak + math.log(alone)
        odds_against = (1 - alone) / alone
        most_drive = leak
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            most_drive += tables.weight[edge]
            tables.gain[edge] = most_gain(tables.weight[edge], odds_against)
        cost = 0.0
        for index in range(wiring.outgoing_starts[node], wiring.outgoing_starts[node + 1]):
            cost += tables.weight[wiring.outgoing[index]]
        tables.cost[node] = cost
        is_topic = wiring.topic[node] >= 0
        tables.ceiling[node] = log_odds(most_drive) - cost if is_topic else -CERTAIN
