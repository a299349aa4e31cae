"""New topics, which start on nodes that come on together with no cause but their leaks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.inference.statistics import Rule
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.training.search.edges import candidates, sample_shares
from noisyor.training.search.passes import Meetings
from noisyor.training.search.splits import MOST_VOTERS, Split, find_splits
from noisyor.training.search.working import Edges, WorkingNetwork, ranks_within

_NEWBORNS_SHARE = 0.3  # Of the price. It starts with a few of the edges that it will have.
_LEAST_ROWS = 4  # Under which a topic is idle.
_TRIES_PER_TOPIC = 4
_SPARE_TRIES = 100
_FIRST_CHILDREN = 8  # Enough to tell a newborn's rows. Its other edges follow from those.
_LEAST_EDGE_GAIN = 4.0  # In nats, like the next.
_LEAST_TOPIC_GAIN = 10.0
_SAMPLED_ROWS = 1024  # Of a seed's.
_FEWEST_SCREENED_ROWS = 24  # Of each node's, in the first look.
_SCREENINGS_PER_ROW = 0.5  # So that the first look costs less than the search for edges.
_SEED_VOTES = 1 + max(_FIRST_CHILDREN, MOST_VOTERS)  # More than all the children have.
_PHRASE_WORDS, _FEW_WORDS = 2, 200  # Among so few, two words can be a subject.
_BREADTH = 10.0  # In nats, from its other words. With less, a newborn is a name or a phrase.


class Terms(NamedTuple):
    """On which one round revises the topics."""

    price: float | None = None  # What a topic must gain.
    room: int = 0  # How many a single layer may grow by.
    is_text: bool = False
    mixtures: Sequence[Split] = ()  # A table's. A text's splits are found here.


class Birth(NamedTuple):
    seed: int  # It is on only where this node is unexplained.
    edges: Edges
    gain: float


def least_rows(net: WorkingNetwork) -> float:
    return min(_LEAST_ROWS, net.n_rows / 8)


def replace_weakest(
    net: WorkingNetwork, idle: Bools, random: np.random.Generator, terms: Terms
) -> bool:
    """Newborns and halves of splits take the places of topics that gain less than they would."""
    least = _NEWBORNS_SHARE * (terms.price or 0)  # What an idle place in the first layer goes for.
    gains = np.where(net.pinned, np.inf, np.maximum(net.topic_gains(), least * (net.layer == 1)))
    gains[idle] = np.where(net.layer == 1, least - 1, -np.inf)[idle]
    is_claimed, born = np.zeros(net.n_nodes, bool), dict[int, Birth]()
    found = [split for split in terms.mixtures if not idle[split.node]]
    # The sample that shows mixtures has too few of a rare theme's rows, but pairs of words do not.
    if terms.is_text or net.n_words >= _FEW_WORDS:
        found += find_splits(net)
    splits = _place_splits(net, found, gains, is_claimed)
    for layer in range(1, len(net.layers) + 1):
        nodes = np.arange(*net.layer_starts[layer : layer + 2])
        places = nodes[np.argsort(gains[nodes], kind="stable")].tolist()
        n_wanted = int(idle[nodes].sum())
        # An upper topic starts over topics: those just below if they have enough in common.
        for lowest in sorted({layer - 1, min(layer - 1, 1)}, reverse=True):
            below = range(net.layer_starts[lowest], net.layer_starts[layer])
            if not places or (layer > 1 and not idle[places[0]]):
                break
            for birth in _births(net, below, n_wanted, random):
                if layer == 1 and terms.is_text and _is_phrase(net, birth, below):
                    continue
                if not places or birth.gain <= gains[places[0]]:
                    break
                if _claim(birth, is_claimed):
                    is_claimed[places[0]] = True
                    born[places.pop(0)] = birth
    if born or splits:
        _start(net, born, splits)
    return bool(born or splits)


def _place_splits(
    net: WorkingNetwork, splits: list[Split], gains: Floats, is_claimed: Bools
) -> dict[int, Split]:
    """By the place of the half that leaves. Both halves are then safe from births."""
    nodes, placed = np.flatnonzero(net.layer == 1), {}
    for split in sorted(splits, key=lambda split: -split.gain):
        place = int(nodes[gains[nodes].argmin()])
        if split.gain <= max(gains[place], _LEAST_TOPIC_GAIN * net.strictness):
            break
        if place != split.node and gains[split.node] < np.inf:
            placed[place], gains[[place, split.node]] = split, np.inf
            is_claimed[split.leaving] = True
    return placed


def _is_phrase(net: WorkingNetwork, birth: Birth, below: range) -> bool:
    if net.n_words < _FEW_WORDS:
        return False
    rest = np.sort(birth.edges.gains)[:-_PHRASE_WORDS]
    return bool(np.maximum(rest - _luck(net, below), 0).sum() < _BREADTH * net.strictness)


def _claim(birth: Birth, is_claimed: Bools) -> bool:
    """Unless an earlier newborn has most of what this one would explain."""
    _, children, _, gains = birth.edges
    if is_claimed[birth.seed] or 2 * gains[is_claimed[children]].sum() > gains.sum():
        return False
    is_claimed[[birth.seed, *children[gains > 0.3 * gains.max()]]] = True
    return True


def _births(
    net: WorkingNetwork, below: range, n_wanted: int, random: np.random.Generator
) -> Iterator[Birth]:
    """The best first."""
    masses = net.sums.by_leak
    seeds = below.start + np.flatnonzero(masses[below.start : below.stop] >= least_rows(net))
    seeds = seeds[np.argsort(-np.log(masses[seeds]) - random.gumbel(size=len(seeds)))]
    n_tries = _TRIES_PER_TOPIC * n_wanted + _SPARE_TRIES
    if len(seeds) > n_tries:
        seeds = np.r_[
            seeds[: n_tries // 2],
            _screened(net, seeds[n_tries // 2 :], below, n_tries // 2, random),
        ]
    least = _LEAST_EDGE_GAIN * net.strictness
    edges, shares = _first_edges(net, seeds, below, _SAMPLED_ROWS, least, random)
    gains = np.bincount(edges.parents, edges.gains - least / 2, len(seeds))
    # Only what luck cannot explain will be there in the rows that were not sampled.
    evidence = _beyond_chance(net, edges, below, len(seeds))
    is_sound = (gains >= _LEAST_TOPIC_GAIN * net.strictness) & (evidence >= least)
    totals = gains + evidence * (1 / shares - 1)
    firsts = np.searchsorted(edges.parents, np.arange(len(seeds) + 1))
    for index in np.argsort(-totals, kind="stable"):
        if is_sound[index]:
            own = edges.where(np.arange(firsts[index], firsts[index + 1]))
            yield Birth(int(seeds[index]), own, totals[index])


def _luck(net: WorkingNetwork, below: range) -> float:
    """About what the luckiest of so many nodes gains from an edge."""
    return float(net.strictness * np.log(len(below)))


def _beyond_chance(net: WorkingNetwork, edges: Edges, below: range, n_seeds: int) -> Floats:
    excess = np.maximum(edges.gains - _luck(net, below), 0)
    return np.bincount(edges.parents, excess, n_seeds).astype(np.float64)


def _screened(
    net: WorkingNetwork, seeds: Ints, below: range, count: int, random: np.random.Generator
) -> Ints:
    """The most promising, by a few rows of each. That is how a rare theme is found."""
    budget = _SCREENINGS_PER_ROW * net.n_rows
    n_rows = int(np.clip(budget / len(seeds), _FEWEST_SCREENED_ROWS, _SAMPLED_ROWS))
    costs = np.cumsum(np.minimum(net.sums.by_leak[seeds], n_rows))
    seeds = seeds[: max(count, np.searchsorted(costs, budget))]
    if len(seeds) <= count:
        return seeds
    edges, _ = _first_edges(net, seeds, below, n_rows, _luck(net, below), random)
    return seeds[np.argsort(-_beyond_chance(net, edges, below, len(seeds)), kind="stable")[:count]]


def _first_edges(
    net: WorkingNetwork,
    seeds: Ints,
    below: range,
    n_rows: int,
    least: float,
    random: np.random.Generator,
) -> tuple[Edges, Floats]:
    """The edges that would pay if a seed's unexplained rows were a topic, and the shares read."""

    def judge(met: Meetings) -> Edges:
        edges = candidates(net, met, least)
        edges = edges.where(edges.children != seeds[edges.parents])
        return edges.where(ranks_within(edges.parents, edges.gains) < _FIRST_CHILDREN)

    shares, salt = sample_shares(net.sums.by_leak[seeds], n_rows), int(random.integers(2**32))
    return net.rows.propose(net.n_nodes + seeds, shares, salt, below, net.n_nodes, judge), shares


def _start(net: WorkingNetwork, born: dict[int, Birth], splits: dict[int, Split]) -> None:
    """A newborn is on where its seed is unexplained, and more of its children are on than usual.

    Each half of a split is on where the whole was, and enough of its own words are.
    """
    n_topics, cells = sum(net.layers), []
    thresholds = np.zeros(n_topics, np.int32)

    def add(node: int, needed: int, children: Ints, least: float) -> None:
        topic = node - net.n_words
        cells.extend([(needed, topic, _SEED_VOTES), *((child, topic, 1) for child in children)])
        thresholds[topic] = _SEED_VOTES + max(1, least)

    for node, (seed, edges, _) in born.items():
        usual = -np.expm1(-edges.weights - net.leaks[edges.children]).sum()
        add(node, net.n_nodes + seed, edges.children, np.ceil(usual))
    for node, split in splits.items():
        add(split.node, split.node, split.staying, split.least[0])
        add(node, split.node, split.leaving, split.least[1])
    events, topics, votes = np.array(cells, np.int32).T
    rule = Rule(
        sparse.csr_array((votes, (events, topics)), (2 * net.n_nodes, n_topics)), thresholds
    )
    net.clear(np.r_[np.zeros(net.n_words, bool), thresholds > 0], rule)
