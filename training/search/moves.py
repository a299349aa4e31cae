"""The one rule that accepts moves on topics: they must raise the score."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from noisyor.inference.statistics import Rule
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.training.search.drafts import NOWHERE, Moves, Topics, table
from noisyor.training.search.edges import over_budget, propose_edges, revise_edges
from noisyor.training.search.score import Edges, ScoredNetwork
from noisyor.training.search.settings import SearchSettings

# A node keeps its weights from the trial if the accepted moves' stake is this many times the rest.
_LEAST_LEAD = 20


def accept_moves(
    net: ScoredNetwork, moves: Moves, limits: SearchSettings, salt: int
) -> ScoredNetwork:
    """Try them all at once, and keep those that gain. The result never scores less than `net`."""
    count, is_filled = len(moves.places), moves.places != NOWHERE
    if not count:
        return net
    movers = np.full(net.n_nodes, -1)
    movers[moves.places[is_filled]] = is_filled.nonzero()[0]
    # A topic whose own place is refilled has no rows to give up.
    moves = moves._replace(takings=moves.takings @ sparse.diags_array(1.0 * (movers < 0)))
    trial = _tried(net, moves, movers >= 0, limits, salt)
    gains, stakes = _share_out(net, trial, moves, movers, np.ones(count, bool))
    chosen = np.argsort(-gains, kind="stable")[: (gains > 0).sum()]
    while len(chosen):
        is_chosen = np.isin(np.arange(count), chosen)
        found = _with_some(net, trial, np.r_[2 * is_chosen - 1, 0], movers, stakes)
        found = replace(found, rows=net.rows.derive(_rule_after(net, moves.where(chosen))))
        found = found.without(over_budget(found, limits)).fitted()
        if found.score > net.score:
            return found
        # They overlapped with the others. Among fewer, their shares are nearer the truth.
        gains = _share_out(net, found, moves, movers, is_chosen)[0]
        n_kept = min((gains > 0).sum(), len(chosen) // 2)
        chosen = chosen[np.argsort(-gains[chosen], kind="stable")[:n_kept]]
    return net


def rule_of(net: ScoredNetwork, places: Ints, topics: Topics) -> Rule:
    """The topics in other places keep their rows."""
    kept, thresholds = np.arange(net.n_words, net.n_nodes), np.ones(net.n_nodes, np.int32)
    kept, thresholds[places] = kept[~np.isin(kept, places)], topics.thresholds
    new = topics.votes.tocoo()
    events, voted = np.r_[kept, new.col], np.r_[kept, places[new.row]] - net.n_words
    votes = np.r_[np.ones_like(kept), new.data].astype(np.int32)
    cells = table(events, voted, votes, 2 * net.n_nodes, net.n_nodes - net.n_words)
    return Rule(cells, thresholds[net.n_words :])


def _rule_after(net: ScoredNetwork, moves: Moves) -> Rule:
    rule, is_taken = rule_of(net, *moves.filled()), moves.takings[:, net.n_words :] > 0
    against = (moves.firsts.votes.T @ is_taken).astype(np.int32)
    return rule._replace(votes=sparse.csr_array(rule.votes - against))


def _tried(
    net: ScoredNetwork, moves: Moves, is_moved: Bools, limits: SearchSettings, salt: int
) -> ScoredNetwork:
    """The network after all the moves, with the weights and the edges that suit them."""
    places, topics = moves.filled()
    cells, filled = topics.weights.tocoo(), places[np.diff(topics.weights.indptr) > 0]
    new = Edges.new(places[cells.row], cells.col, cells.data).where(net.owner.owns(cells.col))
    is_emptied, is_leaving = is_moved.copy(), np.zeros(net.n_nodes, bool)
    is_emptied[filled], is_leaving[moves.places[np.diff(moves.heirs.indptr) > 0, 0]] = False, True
    is_orphan = net.by_child(is_leaving[net.edges.parents]) > 0
    kept = net.edges.where(~is_moved[net.edges.parents] & ~is_emptied[net.edges.children])
    rows = net.rows.derive(_rule_after(net, moves))
    trial = replace(net, rows=rows, edges=kept.joined(new)).fitted()
    more = propose_edges(trial, np.union1d(filled, moves.heirs.indices), salt)
    return revise_edges(
        trial, more.where(is_moved[more.anchors] | is_orphan[more.children]), limits
    )


def _share_out(
    net: ScoredNetwork, trial: ScoredNetwork, moves: Moves, movers: Ints, is_made: Bools
) -> tuple[Floats, sparse.csr_array]:
    """Each move's part of the trial's gain, and its stake in each node that this rank owns.

    A node that one move touches gives it all of its change. Where several do, each gets what its
    own edges gain, and the rest goes mostly to the one that explains most, whose guess errs most.
    One that takes a part of a topic's rows bears that part of what the topic's edges gained.
    """
    movers = np.where(np.r_[is_made, False][movers], movers, -1)
    shape, moved = (len(is_made), net.n_nodes), np.flatnonzero(movers >= 0)
    moved = moved[net.owner.owns(moved)]

    def by_move(each: ScoredNetwork, values: Floats) -> sparse.csr_array:
        own = np.flatnonzero(movers[each.edges.parents] >= 0)
        return table(movers[each.edges.parents[own]], each.edges.children[own], values[own], *shape)

    direct = by_move(trial, trial.edge_gains) - by_move(net, net.edge_gains)
    stakes = by_move(trial, trial.explained + 1) + by_move(net, net.explained + 1)
    stakes += table(movers[moved], moved, np.full(len(moved), 1e12), *shape)
    takings = sparse.diags_array(1.0 * is_made) @ moves.takings
    taken, changes = takings.sum(axis=0), trial.scores - net.scores
    rest = changes - direct.sum(axis=0) + net.by_child(taken[net.edges.parents] * net.edge_gains)
    tolls = net.topic_gains - net.scores - changes / np.maximum(taken, 1e-12)
    doubts = stakes.power(2)
    parts = (direct + doubts * (rest / np.maximum(doubts.sum(axis=0), 1))).tocoo()
    return net.summed(parts.row, parts.data, shape[0]) - takings @ tolls, stakes


def _with_some(
    net: ScoredNetwork, trial: ScoredNetwork, verdicts: Ints, movers: Ints, stakes: sparse.csr_array
) -> ScoredNetwork:
    """The trial's part for the moves whose verdict is 1. The last verdict, for no move, is 0."""
    is_theirs = net.owner.joined(np.where(verdicts > 0, 1, -_LEAST_LEAD)[:-1] @ stakes > 0)
    found, by_node = net.mixed(trial, is_theirs), verdicts[movers]
    edges = found.edges.where(by_node[found.edges.parents] == 0)
    for source, verdict in ((trial, 1), (net, -1)):
        edges = edges.joined(source.edges.where(by_node[source.edges.parents] == verdict))
    is_there = found.nodes.times_on > 0
    return replace(found, edges=edges.where(is_there[edges.children] | edges.is_frozen))
