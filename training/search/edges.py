"""Edges come from a bounded sample of their parent's rows, and stay by their gain on all rows."""

import numpy as np

from noisyor.network.arrays import Floats
from noisyor.training.search.passes import Meetings
from noisyor.training.search.settings import SearchSettings
from noisyor.training.search.working import Edges, WorkingNetwork, ranks_within

_GAIN_TO_ENTER = 2.0  # In nats, like the next.
_GAIN_TO_STAY = 0.7
_MOST_NEW_PARENTS = 6  # Candidates for one child compete, and each is scored as if alone.
_SAMPLED_ROWS = 8192  # Of a topic's.


def sample_shares(n_rows: Floats, most: float) -> Floats:
    return np.asarray(most / np.maximum(n_rows, most))


def candidates(net: WorkingNetwork, met: Meetings, least: float) -> Edges:
    """The edges from the anchors that would gain more than `least` in their samples.

    If a node is on in `n` of an anchor's `N` rows, where its probability is now `p`, an edge can
    raise that to `q = (n - discount) / (N + silent rows)`.
    """
    exposures = np.where(met.nodes < net.n_words, met.exposures, 1)
    now = met.probabilities * exposures
    raised = (met.counts - net.discount) / (met.chances + net.silent_rows)
    # The gain is under n (q / p - 1), which spares most cells their logarithms.
    at = np.flatnonzero((raised > now) & (met.counts * (raised - now) > least * now))
    now, raised, counts = now[at], np.minimum(raised[at], 1 - 1e-9), met.counts[at]
    weights = np.log((1 - now) / (1 - raised))
    gains = counts * np.log(raised / now) - (met.chances[at] - counts) * weights
    return Edges(met.anchors[at], met.nodes[at], weights / exposures[at], gains).where(
        gains > least
    )


def add_edges(net: WorkingNetwork, salt: int) -> None:
    """From a topic to any node of a lower layer."""
    topics = np.arange(net.n_words, net.n_nodes)
    shares, known = sample_shares(net.times_on[topics], _SAMPLED_ROWS), net.keys(net.edges)

    def judge(met: Meetings) -> Edges:
        new = candidates(net, met, _GAIN_TO_ENTER * net.strictness)
        new = new._replace(parents=topics[new.parents], gains=new.gains / shares[new.parents])
        keys = net.keys(new)
        is_known = np.searchsorted(known, keys, "right") > np.searchsorted(known, keys)
        return new.where(~is_known & (net.layer[new.children] < net.layer[new.parents]))

    new = net.rows.propose(topics, shares, salt, range(net.n_nodes), net.n_nodes, judge)
    net.add(new.where(ranks_within(new.children, new.gains) < _MOST_NEW_PARENTS))


def drop_edges(net: WorkingNetwork, settings: SearchSettings) -> None:
    is_frozen = net.is_frozen
    gains = np.where(is_frozen, np.inf, net.edges.gains)
    is_kept = gains > _GAIN_TO_STAY * net.strictness
    is_crowded = np.bincount(net.edges.children, is_kept) > settings.max_parents
    rivals = np.flatnonzero(is_kept & is_crowded[net.edges.children])
    is_kept[rivals] = ranks_within(net.edges.children[rivals], gains[rivals]) < settings.max_parents
    if is_kept.sum() > settings.max_edges:
        worthy = np.flatnonzero(is_kept)
        is_kept[worthy[np.argsort(-gains[worthy], kind="stable")[settings.max_edges :]]] = False
    net.keep_edges(is_kept | is_frozen)
