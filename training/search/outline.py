"""Themes over the topics, by the likeness of their documents.

The search would not find them by itself: it pays only for parents whose children come on together.
To put a theme on wherever a child is would cost a nat a document or more. So the outline is kept
beside the edges, and a theme's node starts on where two of its topics are.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from noisyor.inference.statistics import Rule
from noisyor.network.arrays import Floats, Ints
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.training.ownership import decided
from noisyor.training.search.clusters import centres_of, cluster, principal_components, unit
from noisyor.training.search.filler import find_filler
from noisyor.training.search.passes import Meetings
from noisyor.training.search.ranking import best_within
from noisyor.training.search.score import Edges, ScoredNetwork
from noisyor.training.search.settings import Freedom

_MOST_AT_THE_TOP = 24
_MOST_LAYERS = 3
_CHILDREN = (3, 8)  # Of a theme, on average: the fewest, and the most that needs no further layer.
_SAMPLED_ROWS = 512  # Of a topic's.
_PROFILE_WORDS = 400
_LEAST_SPREAD = 0.01  # Of the topics. A word in fewer profiles says nothing of what they share.
_THEME_WORDS = 50
_FIRST_WEIGHT = 0.3


class _Profiles(NamedTuple):
    topics: Ints
    words: Ints
    excess: Floats


def theme_widths(n_topics: int) -> tuple[int, ...]:
    if n_topics < 2:
        return ()
    top = min(max(n_topics // _CHILDREN[0], 1), _MOST_AT_THE_TOP)
    depth = int(np.clip(np.ceil(np.log(n_topics / top) / np.log(_CHILDREN[1])), 1, _MOST_LAYERS))
    return tuple(np.rint(np.geomspace(n_topics, top, depth + 1)[1:]).astype(int).tolist())


def first_layer(network: Network) -> Network:
    """Without the upper layers, whose part of each topic's rate goes to its leak."""
    structure, n_words = network.structure, network.n_visible
    n_nodes = n_words + structure.layers[0]
    weights, leaks = structure.expand(network.parameters)
    leaks[n_words:] = -np.log1p(-network.approximate_marginals()[n_words:].clip(max=0.99))
    kept = np.flatnonzero(structure.parents < n_nodes)
    frozen = structure.frozen[structure.ties[np.r_[kept, structure.n_edges + np.arange(n_nodes)]]]
    ends = structure.parents[kept], structure.children[kept]
    flat = Structure.build(n_words, structure.layers[:1], *ends, frozen=frozen)
    return Network(flat, np.r_[weights[kept], leaks[:n_nodes]], network.exposure)


def add_outline(
    net: ScoredNetwork, freedom: Freedom, count_pairs: Callable[[Ints], Ints], salt: int
) -> ScoredNetwork:
    """Over a single layer, but for its filler. A layer of themes may have empty places."""
    n_words, n_topics = net.n_words, net.n_nodes - net.n_words
    is_leaf = net.has_children[n_words:]
    frequencies = (net.nodes.times_on[:n_words] + 0.5) / (net.n_rows + 1)
    if freedom.is_text:
        arguments = (frequencies, net.n_rows, count_pairs, freedom.floor, net.group)
        is_leaf = is_leaf & ~find_filler(net.network(), *arguments)
    leaves = np.flatnonzero(is_leaf)
    widths = theme_widths(len(leaves)) if freedom.themes is None else freedom.themes
    profiles = _describe(net, n_words + leaves, frequencies, salt)
    outline = decided(net.group, _build, profiles, frequencies, leaves, n_topics, widths)
    voters, topics = [np.arange(n_topics)], [np.arange(n_topics)]
    themes: Any = leaves
    while len(themes := outline[themes]) and themes.min() >= 0:
        voters.append(leaves)
        topics.append(themes)
    cells = (n_words + np.concatenate(voters), np.concatenate(topics))
    votes = sparse.csr_array(
        (np.ones(len(cells[0]), np.int32), cells), (2 * net.n_nodes, len(outline))
    )
    thresholds = np.where(np.arange(len(outline)) < n_topics, 1, 2).astype(np.int32)
    rows, children = net.rows.derive(Rule(votes, thresholds)), np.flatnonzero(outline >= 0)
    weights = np.full(len(children), _FIRST_WEIGHT)
    new = Edges.new(n_words + outline[children], n_words + children, weights)
    edges = net.edges.joined(new.where(net.owner.owns(new.children)))
    net = net.widened(np.arange(2, 2 + len(widths)).repeat(widths))
    members = votes[n_words + leaves][:, n_topics:].T.tocsr()
    profiles.data[profiles.indices < net.exposure.n_landmarks] = 0  # Only words name a theme.
    shared = decided(net.group, _shared_words, members, profiles, frequencies)
    shared = sparse.vstack([sparse.csr_array((n_topics, n_words)), shared], format="csr")
    return replace(net, rows=rows, edges=edges, outline=outline, theme_words=shared).fitted(2)


def _build(
    profiles: sparse.csr_array, frequencies: Floats, topics: Ints, first: int, widths: Sequence[int]
) -> Ints:
    outline = np.full(first + sum(widths), -1)
    with threadpool_limits(1):  # BLAS rounds differently on each number of threads.
        vectors = _embed(profiles, frequencies)
        for width in widths:
            if len(topics) < 2:
                break
            homes = cluster(vectors, min(width, len(topics) // 2))
            outline[topics], vectors = first + homes, unit(centres_of(vectors, homes))
            topics, first = first + np.arange(len(vectors)), first + width
    return outline


def _describe(net: ScoredNetwork, nodes: Ints, frequencies: Floats, salt: int) -> sparse.csr_array:
    """(topics, words): how much likelier each word is in a topic's documents than in others."""

    def judge(met: Meetings) -> _Profiles:
        excess = (met.counts - 1) / met.sampled - frequencies[met.nodes] * met.exposures
        at = np.flatnonzero(excess > 0)
        surprises = excess[at] * -np.log(frequencies[met.nodes[at]])
        at = at[best_within(met.anchors[at], surprises, _PROFILE_WORDS)]
        return _Profiles(met.anchors[at], met.nodes[at], excess[at])

    own = net.judged(net.samples(nodes, _SAMPLED_ROWS), salt, range(net.n_words), judge)
    found = net.rows.gathered(own)
    return sparse.csr_array((found.excess, found[:2]), (len(nodes), net.n_words))


def _embed(profiles: sparse.csr_array, frequencies: Floats) -> Floats:
    """Each topic by what it has in common with others. Roots keep its own words from ruling."""
    if profiles.shape[0] < 2:
        return np.ones((profiles.shape[0], 1))
    is_shared = (profiles > 0).sum(axis=0) > _LEAST_SPREAD * profiles.shape[0]
    roots = (profiles @ sparse.diags_array(-np.log(frequencies) * is_shared)).sqrt()
    roots = sparse.diags_array(1 / np.sqrt(roots.power(2).sum(axis=1) + 1e-12)) @ roots
    places = principal_components(sparse.csr_array(roots))
    return unit(places * np.linalg.norm(places, axis=0))  # The broad directions count most.


def _shared_words(
    members: sparse.csr_array, profiles: sparse.csr_array, frequencies: Floats
) -> sparse.csr_array:
    """(themes, words). A mean of cube roots favours the words that all of a theme's topics have."""
    parts = sparse.diags_array(1 / np.maximum(members.sum(axis=1), 1)) @ members
    peaks = (
        np.maximum(profiles.max(axis=1).toarray().ravel(), 1e-12)
        if profiles.shape[0]
        else np.zeros(0)
    )
    means = (parts @ (sparse.diags_array(1 / peaks) @ profiles).power(1 / 3)).power(3)
    cells = (sparse.diags_array(parts @ peaks) @ means).tocoo()
    merits = cells.data * np.log1p(cells.data / frequencies[cells.col])
    kept = best_within(cells.row, merits, _THEME_WORDS) & (cells.data > 0)
    return sparse.csr_array((cells.data[kept], (cells.row[kept], cells.col[kept])), cells.shape)
