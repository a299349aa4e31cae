"""Moves on edges. Each node has its own term of the score, so each accepts or refuses its own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisyor.network.arrays import Bools, Floats, Ints, rows_of
from noisyor.training.priors import SILENT_ROWS
from noisyor.training.search.passes import Meetings
from noisyor.training.search.ranking import best_overall, best_within
from noisyor.training.search.score import Edges, ScoredNetwork
from noisyor.training.search.settings import SearchSettings

_MOST_NEW_PARENTS = 6  # Candidates for one child compete, and each is judged as if alone.
_SAMPLED_ROWS = 8192  # Of a topic's.


class Candidates(NamedTuple):
    anchors: Ints
    children: Ints
    weights: Floats
    gains: Floats  # In the anchor's sample.

    def where(self, kept: Bools | Ints) -> "Candidates":
        return rows_of(self, kept)


def candidates(net: ScoredNetwork, met: Meetings, least: float = 0.0) -> Candidates:
    """The edges from the anchors that would gain more than `least` in their samples.

    A node is on in `n` of an anchor's `N` rows, and an edge can raise its probability to `n / N`.
    """
    exposures = np.where(met.nodes < net.n_words, met.exposures, 1)
    now, rates = met.probabilities * exposures, met.counts / (met.chances + SILENT_ROWS)
    # The gain is under n (q / p - 1), which spares most cells their logarithms.
    at = np.flatnonzero(met.counts * (rates - now) > (least + net.prices.edge) * now)
    now, rates, counts, children = now[at], rates[at], met.counts[at], met.nodes[at]
    drives = np.log((1 - now) / (1 - rates))
    weights = drives / exposures[at] ** net.exposure.power
    gains = counts * np.log(rates / now) - (met.chances[at] - counts) * drives
    gains -= net.edge_costs(children, weights)
    return Candidates(met.anchors[at], children, weights, gains).where(gains > least)


def propose_edges(net: ScoredNetwork, parents: Ints, salt: int) -> Candidates:
    """New edges from these topics to this rank's nodes of lower layers, sorted as edges are."""
    samples, layer = net.samples(parents, _SAMPLED_ROWS), net.nodes.layer
    shares, below = samples.shares, range(int(np.searchsorted(layer, layer[-1])))

    def judge(met: Meetings) -> Candidates:
        new = candidates(net, met)
        new = new._replace(anchors=parents[new.anchors], gains=new.gains / shares[new.anchors])
        return new.where(layer[new.children] < layer[new.anchors])

    found = net.judged(samples, salt, below, judge)
    found = net.owner.routed(found, found.children)
    keys, known = found.children << 32 | found.anchors, np.r_[net.edges.keys, -1]
    order = np.argsort(keys)
    return found.where(order[known[np.searchsorted(known[:-1], keys[order])] != keys[order]])


def revise_edges(net: ScoredNetwork, new: Candidates, limits: SearchSettings) -> ScoredNetwork:
    """Add the candidates, fit, and drop what does not pay. A node keeps that only if it gains."""
    new = new.where(best_within(new.children, new.gains, _MOST_NEW_PARENTS))
    room = max(0, limits.max_edges - net.group.all_reduce(np.array([len(net.edges.parents)]))[0])
    new = new.where(best_overall(net.group, new.gains, room))
    trial = replace(net, edges=net.edges.joined(Edges.new(*new[:3]))).fitted()
    is_lost = (trial.edge_gains < 0) & ~trial.edges.is_frozen | over_budget(trial, limits)
    trial = trial.without(is_lost).maximised().measured()
    is_crowded = np.bincount(net.edges.children, minlength=net.n_nodes) > limits.max_parents
    return net.mixed(trial, (trial.scores > net.scores) | net.owner.joined(is_crowded))


def over_budget(net: ScoredNetwork, limits: SearchSettings) -> Bools:
    """The edges that gain least, where there are too many."""
    edges = net.edges
    gains = np.where(edges.is_frozen, np.inf, net.edge_gains)
    is_kept = np.ones(len(gains), bool)
    rivals = np.flatnonzero((np.bincount(edges.children) > limits.max_parents)[edges.children])
    is_kept[rivals] = best_within(edges.children[rivals], gains[rivals], limits.max_parents)
    is_kept[is_kept] = best_overall(net.group, gains[is_kept], limits.max_edges)
    return np.asarray(~is_kept & ~edges.is_frozen)
