"""Births that take their rows away from broader topics.

A headline on Fukushima already pays for "japan" and for "nuclear". A third topic beside those
loses, though one in their place would gain.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Bools, Floats, Ints, rows_of
from noisyor.training.search.drafts import Moves, Topics, one_each, table
from noisyor.training.search.ranking import best_within
from noisyor.training.search.repairs import main_children
from noisyor.training.search.score import ScoredNetwork

_MAIN_PARENTS = 3  # Of a seed's, which may give up its rows.
_FEWEST_ENTRIES = 2  # That an edge needs, to pay.


class _Causes(NamedTuple):
    children: Ints
    parents: Ints
    explained: Floats


class Hosts(NamedTuple):
    """The topics that explain each node now."""

    of_nodes: sparse.csr_array  # (nodes, nodes): the entries that a node's main parents explain
    children: sparse.csr_array  # The same, from each topic to its main children.
    times_on: Floats
    entries: Floats  # How many a topic explains in one of its rows.
    surprises: Floats  # What a row pays for having it, in nats.


def find_hosts(net: ScoredNetwork, is_safe: Bools) -> Hosts:
    own, layer = _Causes(net.edges.children, net.edges.parents, net.explained), net.nodes.layer
    may_host = ~is_safe[own.parents] & (layer[own.parents] == layer[own.children] + 1)
    own = rows_of(own, may_host & (own.explained >= _FEWEST_ENTRIES))
    own = rows_of(own, best_within(own.children, own.explained, _MAIN_PARENTS))
    times_on = np.maximum(net.nodes.times_on, 1)
    return Hosts(
        of_nodes=table(*net.group.all_gather(own), net.n_nodes, net.n_nodes),
        children=main_children(net),
        times_on=times_on,
        entries=net.by_parent(net.explained) / times_on,
        surprises=np.log(net.n_rows / times_on),
    )


def carved(moves: Moves, events: Ints, hosts: Hosts, random: np.random.Generator) -> Moves:
    """The same births, of which some switch off a few of their seeds' parents.

    A row that leaves a topic no longer pays for it. But the newborn explains that topic's entries
    less well, and the more so the fewer of its rows had it. So long texts are seldom carved.
    """
    count, n_nodes = moves.firsts.weights.shape
    seeds = events % n_nodes
    cells, n_rows = hosts.of_nodes[seeds].tocoo(), hosts.times_on[seeds]
    lines, parents = cells.coords
    losses = hosts.entries[parents] * (1 + np.log(n_rows[lines] / cells.data))
    is_left = 2 * random.random(count)[lines] * losses < hosts.surprises[parents]
    is_left &= events[lines] < n_nodes  # A seed's unexplained rows have no topic to leave.
    parts = cells.data / hosts.times_on[parents]
    takings = table(lines[is_left], parents[is_left], parts[is_left], count, n_nodes)

    heard = (takings @ hosts.children).tocoo()
    kept = (heard.data >= _FEWEST_ENTRIES) & (heard.col != seeds[heard.row])
    weights = np.log1p(heard.data / np.maximum(n_rows[heard.row] - heard.data, 1))
    inherited = table(heard.row[kept], heard.col[kept], weights[kept], count, n_nodes)
    # One that takes rows takes all of its seed's, so that its hosts can go off on that one event.
    whole = Topics.voted(moves.firsts.weights + inherited, one_each(events, 1, 2 * n_nodes))
    lines = np.arange(count) + count * (np.diff(takings.indptr) > 0)
    return moves._replace(
        firsts=Topics.stacked([moves.firsts, whole]).where(lines), takings=takings
    )
