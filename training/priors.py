"""The regularisation that structure search and Adam share, in events. Chosen on validation text."""

import numpy as np

from noisyor.network.arrays import Floats
from noisyor.network.structure import Structure

EDGE_DISCOUNT = 0.7  # Taken from what each edge explains, since a single meeting is mostly chance.
SILENT_ROWS = 1.0  # Added to the rows where a parent is on, so that no edge is certain.
LEAK_BONUS = 0.5  # Added to what each leak explains, so that no word becomes impossible.
RARE_EVENTS = 10.0
_ENOUGH_ROWS = 100


def strictness(n_rows: int) -> float:
    """Scales what an edge or a topic must show, since a handful of rows has few nats to give."""
    return min(1.0, n_rows / _ENOUGH_ROWS)


def log_prior_gradient(
    structure: Structure, n_rows: int, discount: float, to_leaks: bool = True
) -> Floats:
    """In each parameter's logarithm, for one row. A word's leak may get what its edges lose."""
    events = [-discount * strictness(n_rows), LEAK_BONUS]
    by_theta = np.repeat(events, [structure.n_edges, structure.n_nodes])
    n_parents = np.diff(structure.edge_starts)[: structure.n_visible]
    by_theta[structure.n_edges :][: structure.n_visible] -= events[0] * n_parents * to_leaks
    return np.bincount(structure.ties, by_theta) / np.bincount(structure.ties) / n_rows


def adam_epsilon(batch_rows: int, corpus_rows: int) -> float:
    """The gradient's spread for an edge that explains a few events in the whole corpus.

    With less, Adam would shrink such an edge at full speed through every batch that lacks them.
    """
    return float(np.sqrt(RARE_EVENTS / (batch_rows * corpus_rows)))
