"""Topics that have fused two themes: their top words form two groups that do not meet."""

from typing import NamedTuple

import numpy as np
from scipy import special

from noisyor.network.arrays import Floats, Ints
from noisyor.training.search.edges import sample_shares
from noisyor.training.search.passes import Meetings
from noisyor.training.search.working import WorkingNetwork, ranks_within

_WORDS = 10  # Of a topic's. Every way to part them is tried.
_SAMPLED_ROWS = 192  # Of a word's.
_APART = 0.3  # How often the groups meet, as a part of how often the looser one's words do.
_LEAST_PAIRS = 8.0  # That the topic predicts across the groups. Fewer could be missing by chance.
_PARTINGS = (np.arange(2 ** (_WORDS - 1))[:, None] >> np.arange(_WORDS) & 1).astype(np.float64)


class Split(NamedTuple):
    node: int
    staying: Ints  # Words, like the next.
    leaving: Ints
    gain: float


class _Pairs(NamedTuple):
    one: Ints
    other: Ints
    excess: Floats  # The rows with both, beyond chance.


def find_splits(net: WorkingNetwork, salt: int) -> list[Split]:
    """The best first."""
    topics, words, events = _top_words(net)
    if not len(topics):
        return []
    predicted = events[:, :, None] * events[:, None] / net.times_on[topics, None, None]
    predicted *= 1 - np.eye(_WORDS)
    found = _meetings(net, words, salt) * (predicted > 0)
    (seen, due), masses = map(_by_block, (found, predicted)), events @ _PARTINGS.T
    ratios = seen / np.maximum(due, 1e-9)
    is_sound = (ratios[2] < _APART * np.minimum(*ratios[:2])) & (due[2] > _LEAST_PAIRS)
    # Each event would be likelier by the inverse of its group's share of the rows.
    total = events.sum(axis=1, keepdims=True)
    entropy = special.entr(masses / total) + special.entr(np.maximum(1 - masses / total, 0))
    separation = 1 - ratios[2] / np.maximum(np.minimum(*ratios[:2]), 1e-9)
    gains = np.where(is_sound, entropy * (separation * total - net.times_on[topics, None]), 0)
    splits = []
    for at in np.argsort(-gains.max(axis=1), kind="stable"):
        if (gain := gains[at].max()) > 0:
            leaves, is_real = _PARTINGS[gains[at].argmax()] > 0, events[at] > 0
            groups = words[at, is_real & ~leaves], words[at, is_real & leaves]
            splits.append(Split(int(topics[at]), *groups, float(gain)))
    return splits


def _top_words(net: WorkingNetwork) -> tuple[Ints, Ints, Floats]:
    """Some topics as nodes, their words, and how often they cause each. Zeros fill a short list."""
    edges = net.edges.where(
        (net.edges.children < net.n_words) & (net.layer[net.edges.parents] == 1)
    )
    ranks = ranks_within(edges.parents, edges.gains)
    is_top = (ranks < _WORDS) & (edges.gains > 0)
    words, events = np.zeros((net.n_nodes, _WORDS), np.int64), np.zeros((net.n_nodes, _WORDS))
    parents, children, weights, _ = edges.where(is_top)
    words[parents, ranks[is_top]] = children
    events[parents, ranks[is_top]] = -np.expm1(-weights) * net.times_on[parents]
    topics = np.flatnonzero(((events > 0).sum(axis=1) >= 4) & ~net.pinned)
    return topics, words[topics], events[topics]


def _meetings(net: WorkingNetwork, words: Ints, salt: int) -> Floats:
    """(topics, words, words)."""
    anchors, counts = np.unique(words), net.times_on
    keys = words[:, :, None] * net.n_words + words[:, None]
    wanted = np.unique(keys)

    def judge(met: Meetings) -> _Pairs:
        own = anchors[met.anchors] * net.n_words + met.nodes
        at = np.flatnonzero(wanted[np.searchsorted(wanted, own).clip(max=len(wanted) - 1)] == own)
        one, other = anchors[met.anchors[at]], met.nodes[at]
        chance = counts[other] / net.sums.exposure_on[-1] * met.exposures[at]
        return _Pairs(one, other, counts[one] * (met.counts[at] / met.chances[at] - chance))

    shares = sample_shares(counts[anchors], _SAMPLED_ROWS)
    pairs, table = (
        net.rows.propose(anchors, shares, salt, range(net.n_words), net.n_nodes, judge),
        np.zeros(len(wanted)),
    )
    table[np.searchsorted(wanted, pairs.one * net.n_words + pairs.other)] = pairs.excess
    found = table[np.searchsorted(wanted, keys)]
    # The rarer word's sample is the fuller.
    is_rarer = counts[words][:, :, None] <= counts[words][:, None]
    return np.asarray(np.where(is_rarer, found, found.transpose(0, 2, 1)))


def _by_block(pairs: Floats) -> Floats:
    """(3, topics, partings): the sums within one group, within the other, and across."""
    sides = ((_PARTINGS, _PARTINGS), (1 - _PARTINGS, 1 - _PARTINGS), (_PARTINGS, 1 - _PARTINGS))
    masks = [np.einsum("pi,pj->ijp", *each).reshape(_WORDS**2, -1) for each in sides]
    return np.stack([pairs.reshape(len(pairs), -1) @ mask for mask in masks])
