"""The dense path's arrays. A *grid* is (words, topics) laid flat, with topics padded to lanes."""

from typing import NamedTuple

import numpy as np

from noisyor.inference.noise import hash_ids
from noisyor.inference.numba_engine.dense.lanes import WIDTH
from noisyor.network.arrays import Floats, Ints
from noisyor.network.structure import Structure

NEVER = -1e6  # The log odds that a missing edge fires.
FAINT = 1e-30  # A smaller weight counts as none.


class Layer(NamedTuple):
    """The structure, and what follows from the weights for every row."""

    n_words: int
    n_topics: int
    width: int  # The padded number of topics.
    in_parallel: bool  # The schedule of the messages.
    edge_ties: Ints  # grid. A missing edge has the spare parameter after the last, which is 0.
    leak_ties: Ints  # (nodes,)
    topic_hash: Ints  # (topics,)
    parameters: Floats  # (parameters + 1,)
    weight: Floats  # grid
    firing_odds: Floats  # grid, the log odds of the weight alone
    most_gain: Floats  # grid, what the edge adds to the log odds of the word's leak
    cost: Floats  # (width,), the sum of outgoing weights
    first_upward: Floats  # (width,), the sum of positive firing odds
    leak: Floats  # (nodes,), in float64 like the next
    leak_odds: Floats  # (nodes,)


class Workspace(NamedTuple):
    """One thread's memory. A row's grids have only its own words."""

    members: Ints  # (topics,), those that may be on, and then those that are
    belief: Floats  # (width,)
    support: Floats  # (width,)
    offer: Floats  # (width,)
    firing_odds: Floats  # grid
    upward: Floats  # grid
    edges: Floats  # Only the parallel schedule has these four.
    unpaid: Floats
    words: Floats
    totals: Floats
    probability: Floats  # (width,), in float64
    pull: Floats  # (width,), the root of the probability over the largest
    share: Floats  # grid
    share_slope: Floats  # grid
    weight_slope: Floats  # grid
    credit: Ints  # (parameters + 1,), in fixed point like the next
    times_on: Ints  # (topics,)


def aligned_floats(size: int) -> Floats:
    """On a cache line, so that no vector straddles two."""
    spare = np.zeros(size + 16, np.float32)
    return spare[-spare.__array_interface__["data"][0] % 64 // 4 :][:size]


def new_layer(structure: Structure, in_parallel: bool) -> Layer:
    n_words, n_topics, n_nodes = structure.n_visible, structure.n_hidden, structure.n_nodes
    width = -(-n_topics // WIDTH) * WIDTH
    ties = np.full((n_words, width), structure.n_parameters, np.uint32)
    ties[structure.children, structure.parents - n_words] = structure.ties[: structure.n_edges]
    return Layer(
        n_words,
        n_topics,
        width,
        in_parallel,
        ties.ravel(),
        structure.ties[structure.n_edges :].astype(np.uint32),
        hash_ids(np.arange(n_words, n_nodes)),
        np.zeros(structure.n_parameters + 1),
        weight=aligned_floats(ties.size),
        firing_odds=aligned_floats(ties.size),
        most_gain=aligned_floats(ties.size),
        cost=aligned_floats(width),
        first_upward=aligned_floats(width),
        leak=np.zeros(n_nodes),
        leak_odds=np.zeros(n_nodes),
    )


def new_workspace(layer: Layer) -> Workspace:
    rows = ("belief", "support", "offer", "pull", "unpaid")
    grids = ("firing_odds", "upward", "share", "share_slope", "weight_slope")
    sizes = dict.fromkeys(rows, layer.width) | dict.fromkeys(grids, len(layer.weight))
    padded = (layer.n_words + WIDTH) * layer.in_parallel
    sizes |= {"edges": 4 * padded * layer.width, "words": 3 * padded, "totals": WIDTH * layer.width}
    return Workspace(
        members=np.zeros(layer.width + 1, np.uint32),
        probability=np.zeros(layer.width),
        credit=np.zeros(len(layer.parameters), np.int64),
        times_on=np.zeros(layer.n_topics, np.int64),
        **{name: aligned_floats(size) for name, size in sizes.items()},
    )
