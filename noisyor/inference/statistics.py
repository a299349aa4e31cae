"""What the structure search asks of rows whose topics are known. Every answer is a sum of integers.

So it has the same bits however the rows are shared among threads and workers. A node that is on
in a row is an *entry*. Each entry is the *event* of its node's number, and if its leak gives most
of its drive also the event `nodes + node`, which is called *unexplained*.
"""

from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray
from scipy import sparse

from noisyor.network.arrays import Floats, Ints

Sums: TypeAlias = NDArray[Any]  # Integers in `UNIT` for a kernel, and floats for the search.

UNIT = 2.0**-24  # Of the sums that are not counts. One holds 5e11 nats or events.

# An entry's *surprise* is `-log(probability / exposure)`. It is kept in 15 bits.
SURPRISE_UNIT = 2.0**-10
LEAST_SURPRISE = -8.0
MOST_SURPRISE_STEPS = 2**15 - 1
# A cell of meetings packs three sums: the rows, those that did not record the node, and surprise.
COUNT_BITS = 16
MOST_SAMPLED_ROWS = 2**14  # Expected. Chance never makes that the 2^16 that would overflow.


class Weights(NamedTuple):
    """A layered network, without a `Structure`'s checks. Its edges are sorted by child."""

    n_words: int
    edge_starts: Ints  # uint32 (nodes + 1,)
    parents: Ints  # uint32 (edges,)
    weights: Floats  # (edges,)
    leaks: Floats  # (nodes,)
    power: float = 1.0  # The edges into words are scaled by this power of a row's exposure.


class Credits(NamedTuple):
    """The sums of EM's E step, and four that are empty unless they are needed.

    A row of exposure `s` scales its words' leaks by `s`, and the edges into them by `s**power`.
    """

    by_edge: Sums  # The events that each edge explains.
    by_leak: Sums  # (nodes,)
    times_on: Sums  # (nodes + 1,), where the last is the number of rows
    exposure_on: Sums  # (nodes + 1,), those rows' `s**power` for a topic, and `s` for the last
    missed_by_edge: Sums  # The `s**power` of the rows with its parent on and its child unrecorded.
    missed_by_leak: Sums  # (nodes,), the `s` of the rows that did not record it
    worth: Sums  # (edges,), what the log odds of the child's entries would lose without it
    log_odds: Sums  # (nodes,), of its entries


def credit_sizes(weights: Weights, has_gaps: bool, scored: bool) -> list[int]:
    n_edges, n_nodes = len(weights.parents), len(weights.leaks)
    optional = [size * is_needed for is_needed in (has_gaps, scored) for size in (n_edges, n_nodes)]
    return [n_edges, n_nodes, n_nodes + 1, n_nodes + 1, *optional]


class Rule(NamedTuple):
    """New states: a topic is on where the votes of a row's events reach its positive threshold."""

    votes: sparse.csr_array  # int32 (2 * nodes, topics)
    thresholds: Ints  # int32 (topics,)


class Anchors(NamedTuple):
    """Sets of rows: those with an event, and a salted hash up to its limit."""

    events: Ints  # Distinct.
    limits: Ints  # uint32
    salt: int
    n_words: int
    n_nodes: int
