"""The regularisation that structure search and Adam share, in events. Chosen on validation text."""

import numpy as np

from noisyor.network.arrays import Floats
from noisyor.network.network import Network

_TEXT_DISCOUNT = 0.4  # Taken from what each edge explains, since a single meeting is mostly chance.
SILENT_ROWS = 0.25  # Added to the rows where a parent is on, so that no edge is certain.
LEAK_BONUS = 0.5  # Added to what each word's leak explains, so that no word becomes impossible.
RARE_EVENTS = 10.0
_ENOUGH_ROWS = 100


def smallness(n_rows: int) -> float:
    """The part of the usual evidence that is asked of so few rows, which have few nats to give."""
    return min(1.0, n_rows / _ENOUGH_ROWS)


def edge_discount(chosen: float | None, is_text: bool) -> float:
    """A table's columns have so many parents that their discounts would swamp the leaks."""
    return _TEXT_DISCOUNT * is_text if chosen is None else chosen


def log_prior_gradient(network: Network, n_rows: int, discount: float) -> Floats:
    """In each parameter's logarithm, for one row. A leak gets the events that its edges lose."""
    structure = network.structure
    weights, leaks = structure.expand(network.parameters)
    taken = discount * weights / (weights + leaks[structure.children])
    given = np.bincount(structure.children, taken, len(leaks)) + LEAK_BONUS
    by_theta = np.r_[-taken, given]
    return np.bincount(structure.ties, by_theta) / np.bincount(structure.ties) / n_rows


def adam_epsilon(batch_rows: int, corpus_rows: int) -> float:
    """The gradient's spread for an edge that explains a few events in the whole corpus.

    With less, Adam would shrink such an edge at full speed through every batch that lacks them.
    """
    return float(np.sqrt(RARE_EVENTS / (batch_rows * corpus_rows)))
