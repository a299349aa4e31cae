"""Moves on topics, and the one rule that accepts them: they must raise the score."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.inference.statistics import Rule
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.training.search.edges import over_budget, propose_edges, revise_edges
from noisyor.training.search.score import Edges, ScoredNetwork
from noisyor.training.search.settings import SearchSettings

_NONE = np.zeros(0, np.int64)
# A node keeps its weights from the trial if the accepted moves' stake is this many times the rest.
_LEAST_LEAD = 20


class Topic(NamedTuple):
    """What a move puts in one place. It is on where the votes of a row's events reach a threshold.

    By default it is nothing, which leaves the place free.
    """

    children: Ints = _NONE
    weights: Floats = np.zeros(0)
    events: Ints = _NONE
    votes: Ints = _NONE
    threshold: int = 1

    @classmethod
    def within(cls, event: int, voters: Ints, votes: Ints, least: float) -> "Topic":
        """It is on in the rows that have the event, and `least` of the votes or more."""
        total = int(votes.sum())
        threshold = total + 1 + min(int(np.ceil(least)), total)
        return cls(events=np.r_[event, voters], votes=np.r_[total + 1, votes], threshold=threshold)


class Move(NamedTuple):
    """A birth, a death, a merge or a split."""

    topics: dict[int, Topic]  # By node.
    heirs: Sequence[int] = ()  # Other topics, which may take up the children that it leaves.


def accept_moves(
    net: ScoredNetwork, moves: Sequence[Move], limits: SearchSettings, salt: int
) -> ScoredNetwork:
    """Try them all at once, and keep those that gain. The result never scores less than `net`."""
    if not moves:
        return net
    owners = np.full(net.n_nodes, -1)
    for index, move in enumerate(moves):
        owners[list(move.topics)] = index
    trial = _tried(net, moves, owners, limits, salt)
    gains, stakes = _share_out(net, trial, owners, np.ones(len(moves), bool))
    chosen = np.argsort(-gains, kind="stable")[: (gains > 0).sum()]
    while len(chosen):
        is_chosen = np.isin(np.arange(len(moves)), chosen)
        found = _with_some(net, trial, np.r_[2 * is_chosen - 1, 0], owners, stakes)
        new = {node: topic for at in chosen for node, topic in moves[at].topics.items()}
        found = replace(found, rows=net.rows.derive(rule_of(net, new)))
        found = found.without(over_budget(found, limits)).fitted()
        if found.score > net.score:
            return found
        # They overlapped with the others. Among fewer, their shares are nearer the truth.
        gains = _share_out(net, found, owners, is_chosen)[0]
        n_kept = min((gains > 0).sum(), len(chosen) // 2)
        chosen = chosen[np.argsort(-gains[chosen], kind="stable")[:n_kept]]
    return net


def rule_of(net: ScoredNetwork, new: dict[int, Topic]) -> Rule:
    """The topics that no move touches keep their rows."""
    kept, thresholds = np.arange(net.n_words, net.n_nodes), np.ones(net.n_nodes, np.int32)
    kept, thresholds[list(new)] = np.setdiff1d(kept, list(new)), [t.threshold for t in new.values()]
    events = np.concatenate([kept, *(topic.events for topic in new.values())])
    votes = np.concatenate([np.ones_like(kept), *(topic.votes for topic in new.values())])
    voted = np.r_[kept, np.repeat(list(new), [len(topic.events) for topic in new.values()])]
    shape = (2 * net.n_nodes, net.n_nodes - net.n_words)
    cells = sparse.csr_array((votes.astype(np.int32), (events, voted - net.n_words)), shape)
    return Rule(cells, thresholds[net.n_words :])


def _tried(
    net: ScoredNetwork, moves: Sequence[Move], owners: Ints, limits: SearchSettings, salt: int
) -> ScoredNetwork:
    """The network after all the moves, with the weights and the edges that suit them."""
    new = {node: topic for move in moves for node, topic in move.topics.items()}
    parents = np.repeat(list(new), [len(topic.children) for topic in new.values()])
    children, weights = (np.concatenate([topic[at] for topic in new.values()]) for at in (0, 1))
    is_moved = owners >= 0
    is_emptied = is_moved & (np.bincount(parents, minlength=net.n_nodes) == 0)
    leaving = [node for move in moves if move.heirs for node in move.topics]
    is_orphan = net.by_child(np.isin(net.edges.parents, leaving)) > 0
    kept = net.edges.where(~is_moved[net.edges.parents] & ~is_emptied[net.edges.children])
    edges = kept.joined(Edges.new(parents, children, weights))
    trial = replace(net, rows=net.rows.derive(rule_of(net, new)), edges=edges).fitted()
    heirs = [heir for move in moves for heir in move.heirs]
    more = propose_edges(trial, np.union1d(parents, np.array(heirs, np.int64)), salt)
    return revise_edges(
        trial, more.where(is_moved[more.anchors] | is_orphan[more.children]), limits
    )


def _share_out(
    net: ScoredNetwork, trial: ScoredNetwork, owners: Ints, is_made: Bools
) -> tuple[Floats, sparse.csr_array]:
    """Each move's part of the trial's gain, and its stake in each node.

    A node that one move touches gives it all of its change. Where several do, each gets what its
    own edges gain, and the rest goes mostly to the one that explains most, whose guess errs most.
    """
    owners = np.where(np.r_[is_made, False][owners], owners, -1)
    shape, moved = (len(is_made), net.n_nodes), np.flatnonzero(owners >= 0)

    def by_move(each: ScoredNetwork, values: Floats) -> sparse.csr_array:
        own = np.flatnonzero(owners[each.edges.parents] >= 0)
        cells = (owners[each.edges.parents[own]], each.edges.children[own])
        return sparse.csr_array((values[own], cells), shape)

    direct = by_move(trial, trial.edge_gains) - by_move(net, net.edge_gains)
    stakes = by_move(trial, trial.explained + 1) + by_move(net, net.explained + 1)
    stakes += sparse.csr_array((np.full(len(moved), 1e12), (owners[moved], moved)), shape)
    rest = trial.scores - net.scores - direct.sum(axis=0)
    doubts = stakes.power(2)
    return direct.sum(axis=1) + doubts @ (rest / np.maximum(doubts.sum(axis=0), 1)), stakes


def _with_some(
    net: ScoredNetwork, trial: ScoredNetwork, verdicts: Ints, owners: Ints, stakes: sparse.csr_array
) -> ScoredNetwork:
    """The trial's part for the moves whose verdict is 1. The last verdict, for no move, is 0."""
    is_theirs = np.where(verdicts > 0, 1, -_LEAST_LEAD)[:-1] @ stakes > 0
    found, by_node = net.mixed(trial, is_theirs), verdicts[owners]
    edges = found.edges.where(by_node[found.edges.parents] == 0)
    for source, verdict in ((trial, 1), (net, -1)):
        edges = edges.joined(source.edges.where(by_node[source.edges.parents] == verdict))
    is_there = found.nodes.times_on > 0
    return replace(found, edges=edges.where(is_there[edges.children] | edges.is_frozen))
