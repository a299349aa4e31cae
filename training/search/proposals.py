"""Which of the guessed moves are tried together, and where new topics go."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.inference.numba_engine.compiler import standalone
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.training.ownership import decided
from noisyor.training.search import births, repairs
from noisyor.training.search.carving import find_hosts
from noisyor.training.search.drafts import NOWHERE, Guesses, Moves, Topics
from noisyor.training.search.passes import draw_salt
from noisyor.training.search.ranking import best_within
from noisyor.training.search.score import ScoredNetwork
from noisyor.training.search.settings import Freedom

_FEWEST_NEW_PLACES, _ROWS_A_NEW_PLACE = 16, 256


def most_newborns(n_topics: int, n_rows: int) -> int:
    """In a round. Far more would empty the topics that they carve, and none would get credit."""
    return max(n_topics, n_rows // _ROWS_A_NEW_PLACE, _FEWEST_NEW_PLACES)


class _Places(NamedTuple):
    """By node."""

    layer: Ints
    gains: Floats  # What a newborn must be guessed to gain, to take it.
    is_fixed: Bools  # No move touches it.
    is_safe: Bools  # It does not die.
    is_open: Bools  # To a newborn.

    @classmethod
    def of(cls, net: ScoredNetwork, freedom: Freedom) -> "_Places":
        layer, first = net.nodes.layer, slice(net.n_words, net.n_words + freedom.floor)
        is_fixed = (layer == 0) | (net.by_parent(net.edges.is_frozen) > 0)
        is_safe = is_fixed.copy()
        if (net.topic_gains[layer == 1] > 0).sum() < freedom.floor:
            is_safe[first] |= net.has_children[first]
        gains = np.where(net.is_topic, np.maximum(net.topic_gains, 0), -1)
        is_open = ~is_safe & ~(net.is_topic & freedom.widths)
        if not freedom.widths:  # Or else the network has been widened by so many places.
            empty = np.flatnonzero(is_open & ~net.is_topic)
            count = most_newborns(int(net.is_topic.sum()), net.n_rows)
            is_open[empty] = best_within(layer[empty], np.zeros(len(empty)), count)
        return cls(layer, gains, is_fixed, is_safe, is_open)


def propose_births(net: ScoredNetwork, freedom: Freedom, random: np.random.Generator) -> Moves:
    places, found = _Places.of(net, freedom), births.find_companions(net, random)
    hosts, own = find_hosts(net, places.is_safe), np.random.default_rng(draw_salt(random))
    return decided(net.group, lambda: _apart(births.guess(net.nodes, *found, hosts, own), places))


def propose_repairs(net: ScoredNetwork, freedom: Freedom, random: np.random.Generator) -> Moves:
    """Merges, deaths and splits. A birth in the same trial would get credit for what they drop."""
    places, whole = _Places.of(net, freedom), net.whole_weights()
    main, covers = repairs.main_children(net), repairs.find_covers(net, draw_salt(random))
    halves = repairs.count_halves(net, main, ~places.is_fixed, random)
    losers = np.flatnonzero(net.is_topic & (net.topic_gains < 0) & ~places.is_safe)

    def choose(own: np.random.Generator) -> Moves:
        cells = (whole.weights, whole.parents.astype(int), whole.edge_starts.astype(int))
        weights = sparse.csc_array(cells, main.shape).tocsr()
        deaths = Moves.in_one_place(losers, Topics.none(len(losers), net.n_nodes))
        guesses = [
            repairs.guess_merges_and_deaths(net.nodes, weights, main, covers, places.is_safe, own),
            Guesses.in_place(deaths, deaths.heirs),
            repairs.guess_splits(net.nodes, weights, main, halves, own),
        ]
        return _apart(Guesses.stacked(guesses), places)

    return decided(net.group, choose, np.random.default_rng(draw_salt(random)))


def _apart(guesses: Guesses, places: _Places) -> Moves:
    """Moves of which no two touch one topic, or have most of their main children in common.

    The first newborns get the free places, and then those of topics that gain less.
    """
    free = np.flatnonzero(places.is_open)
    free = free[np.lexsort((places.gains[free], places.layer[free]))]
    layer_starts = np.searchsorted(places.layer[free], np.arange(places.layer[-1] + 2))
    filled, claims, heirs = (
        guesses.moves.places.astype(np.int64),
        guesses.claims,
        guesses.moves.heirs,
    )
    is_chosen = _choose(
        filled,
        (guesses.gains.astype(np.float64), guesses.layers.astype(np.int64)),
        (
            claims.indptr.astype(np.int64),
            claims.indices.astype(np.int64),
            claims.data.astype(float),
        ),
        (heirs.indptr.astype(np.int64), heirs.indices.astype(np.int64)),
        (free, layer_starts[:-1].copy(), layer_starts[1:].copy(), places.gains),
        places.is_fixed.copy(),
    )
    return guesses.moves._replace(places=filled).where(is_chosen)


@standalone
def _choose(
    filled: Ints,
    newborns: tuple[Floats, Ints],
    claims: tuple[Ints, Ints, Floats],
    heirs: tuple[Ints, Ints],
    places: tuple[Ints, Ints, Ints, Floats],
    is_taken: Bools,
) -> Bools:
    """Go through the moves in order, and write each newborn's place into `filled`."""
    (gains, layers), (free, nexts, ends, least) = newborns, places
    starts, children, masses = claims
    # The chosen moves' claims on each child are a linked list: the latest, and the one before each.
    latest, before = np.full(len(is_taken), -1), np.empty((len(children), 2), np.int64)
    is_chosen, shared = np.zeros(len(filled), np.bool_), np.zeros(len(filled))
    compared_with = np.full(len(filled), -1)
    for move in range(len(filled)):
        first, second, layer = filled[move, 0], filled[move, 1], layers[move]
        if first == NOWHERE:
            while nexts[layer] < ends[layer] and is_taken[free[nexts[layer]]]:
                nexts[layer] += 1
            if nexts[layer] == ends[layer]:
                continue
            first = filled[move, 0] = free[nexts[layer]]
            if first == second or gains[move] <= least[first]:
                continue
        second, total, most = first if second == NOWHERE else second, 0.0, 0.0
        for at in range(starts[move], starts[move + 1]):
            total, claim = total + masses[at], latest[children[at]]
            while claim >= 0:
                claim, other = before[claim, 0], before[claim, 1]
                shared[other] = shared[other] * (compared_with[other] == move) + masses[at]
                most, compared_with[other] = max(most, shared[other]), move
        if 2 * most <= total and not (is_taken[first] or is_taken[second]):
            is_chosen[move] = is_taken[first] = is_taken[second] = True
            for at in range(starts[move], starts[move + 1]):
                before[at, 0], before[at, 1], latest[children[at]] = latest[children[at]], move, at
            for at in range(heirs[0][move], heirs[0][move + 1]):
                is_taken[heirs[1][at]] = True
    return is_chosen
