"""Which of the guessed moves are tried together, and where new topics go."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from noisyor.training.search.births import Newborn, guess_births
from noisyor.training.search.moves import Move, Topic
from noisyor.training.search.repairs import guess_merges_and_deaths, guess_splits, main_children
from noisyor.training.search.score import ScoredNetwork
from noisyor.training.search.settings import Freedom


def propose_births(net: ScoredNetwork, freedom: Freedom, random: np.random.Generator) -> list[Move]:
    batch = _Batch(net, freedom)
    batch.place(guess_births(net, random))
    return batch.moves


def propose_repairs(
    net: ScoredNetwork, freedom: Freedom, random: np.random.Generator
) -> list[Move]:
    """Merges, deaths and splits. A birth in the same trial would get credit for what they drop."""
    batch, main = _Batch(net, freedom), main_children(net)
    for move, claim in guess_merges_and_deaths(net, main, batch.is_safe, random):
        batch.add(move, claim)
    for node in np.flatnonzero(net.is_topic & (net.topic_gains < 0) & ~batch.is_safe).tolist():
        batch.add(Move({node: Topic()}), {})
    splits = guess_splits(net, main, ~batch.is_taken, random)
    batch.place(sorted(splits, key=lambda split: -split.gain))
    return batch.moves


class _Batch:
    """Moves of which no two touch one topic, or have most of their main children in common."""

    def __init__(self, net: ScoredNetwork, freedom: Freedom) -> None:
        self.moves: list[Move] = []
        self._net, self._is_claimed = net, np.zeros(net.n_nodes, bool)
        self.is_taken = (net.nodes.layer == 0) | (net.by_parent(net.edges.is_frozen) > 0)
        self.is_safe, first = self.is_taken.copy(), slice(net.n_words, net.n_words + freedom.floor)
        if (net.topic_gains[net.nodes.layer == 1] > 0).sum() < freedom.floor:
            self.is_safe[first] |= net.has_children[first]
        self._is_place = ~self.is_safe & ~(net.is_topic & freedom.widths)

    def add(self, move: Move, claim: dict[int, float]) -> None:
        children, masses = np.array(list(claim), np.int64), np.array(list(claim.values()))
        is_apart = 2 * masses[self._is_claimed[children]].sum() <= masses.sum()
        if is_apart and not self.is_taken[list(move.topics)].any():
            self.is_taken[[*move.topics, *move.heirs]] = self._is_claimed[children] = True
            self.moves.append(move)

    def place(self, newborns: Iterable[Newborn]) -> None:
        """The first get the free places, and then those of topics that gain less."""
        net, places = self._net, defaultdict[int, list[int]](list)
        gains = np.where(net.is_topic, np.maximum(net.topic_gains, 0), -1)
        order = np.argsort(gains, kind="stable")[::-1]
        for node in order[self._is_place[order]].tolist():
            places[net.nodes.layer[node]].append(node)
        for gain, layer, topic, claim, rest in newborns:
            for free in places.values():
                while free and self.is_taken[free[-1]]:
                    free.pop()
            if not any(places.values()):
                break
            free = places[layer]
            if free and free[-1] not in rest and gain > gains[free[-1]]:
                self.add(Move({free[-1]: topic} | rest), claim)
