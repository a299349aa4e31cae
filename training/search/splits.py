"""A text's topics that have fused two themes: their top words form two groups that do not meet."""

from typing import NamedTuple

import numpy as np
from scipy import special

from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.pairs import count_pairs
from noisyor.training.search.working import WorkingNetwork, ranks_within

_WORDS = 10  # Of a topic's. Every way to part them is tried.
_LEAST_PAIRS = 8.0  # That the topic predicts across the groups. Fewer could be missing by chance.
_PARTINGS = (np.arange(2 ** (_WORDS - 1))[:, None] >> np.arange(_WORDS) & 1).astype(np.float64)
_APART = 0.3  # How often the groups may meet, as a part of how often the looser one's words do.
MOST_VOTERS = 15  # Of a half's words.


class Split(NamedTuple):
    node: int
    staying: Ints  # Words, like the next.
    leaving: Ints
    gain: float
    least: tuple[int, int] = (1, 1)  # How many of its words bring each half on.


def find_splits(net: WorkingNetwork) -> list[Split]:
    topics, words, events = _top_words(net)
    if not len(topics):
        return []
    predicted = events[:, :, None] * events[:, None] / net.times_on[topics, None, None]
    sample = net.rows.sample()
    predicted *= (1 - np.eye(_WORDS)) * len(sample) / net.n_rows
    found = _meetings(sample, net.n_words, words) * (predicted > 0)
    (seen, due), masses = map(_by_block, (found, predicted)), events @ _PARTINGS.T
    # Groups may meet less than by chance, and a single word has no pairs: both count as never.
    ratios = np.maximum(seen, 0) / np.maximum(due, 1e-9)
    within = np.minimum(*ratios[:2])
    # Two phrases each meet more than the topic predicts, which does not set them apart.
    is_sound = (ratios[2] < _APART * np.minimum(within, 1)) & (due[2] > _LEAST_PAIRS)
    # Each event would be likelier by the inverse of its group's share of the rows.
    total = events.sum(axis=1, keepdims=True)
    entropy = special.entr(masses / total) + special.entr(np.maximum(1 - masses / total, 0))
    separation = 1 - ratios[2] / np.maximum(within, 1e-9)
    gains = np.where(is_sound, entropy * (separation * total - net.times_on[topics, None]), 0)
    splits = []
    for at in np.flatnonzero(gains.max(axis=1) > 0):
        leaves, is_real = _PARTINGS[gains[at].argmax()] > 0, events[at] > 0
        groups = words[at, is_real & ~leaves], words[at, is_real & leaves]
        splits.append(Split(int(topics[at]), *groups, float(gains[at].max())))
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


def _meetings(sample: Documents, n_words: int, words: Ints) -> Floats:
    """(topics, words, words): the rows with both, beyond chance."""
    one, other = np.triu_indices(_WORDS, 1)
    pairs, found = np.stack([words[:, one], words[:, other]], -1), np.zeros((*words.shape, _WORDS))
    counts = count_pairs(sample, n_words, pairs.reshape(-1, 2)).reshape(len(words), -1)
    rates = np.bincount(sample.words, minlength=n_words) / sample.scales.sum()
    # Long documents bring any two words together.
    found[:, one, other] = counts - rates[pairs].prod(axis=-1) * np.square(sample.scales).sum()
    return found + found.transpose(0, 2, 1)


def _by_block(pairs: Floats) -> Floats:
    """(3, topics, partings): the sums within one group, within the other, and across."""
    sides = ((_PARTINGS, _PARTINGS), (1 - _PARTINGS, 1 - _PARTINGS), (_PARTINGS, 1 - _PARTINGS))
    masks = [np.einsum("pi,pj->ijp", *each).reshape(_WORDS**2, -1) for each in sides]
    return np.stack([pairs.reshape(len(pairs), -1) @ mask for mask in masks])
