"""Moves on topics as tables, with a line for each, so that thousands are made at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Bools, Floats, Ints

NOWHERE = -1


def table(lines: Ints, columns: Ints, values: Floats | Ints, *shape: int) -> sparse.csr_array:
    return sparse.csr_array((values, (lines, columns)), shape)


def one_each(columns: Ints, values: Floats | Ints | float, width: int) -> sparse.csr_array:
    """A table with a single cell in each line."""
    lines = np.arange(len(columns))
    return table(lines, columns, np.broadcast_to(values, len(lines)), len(lines), width)


class Topics(NamedTuple):
    """What moves put in places. Each is on where the votes of a row's events reach its threshold.

    One with no children and no votes leaves its place free.
    """

    weights: sparse.csr_array  # (topics, nodes)
    votes: sparse.csr_array  # (topics, 2 * nodes), of integers
    thresholds: Ints

    @classmethod
    def voted(cls, weights: sparse.csr_array, votes: sparse.csr_array) -> "Topics":
        """Each is on where its votes are positive."""
        return cls(weights, votes, np.ones(votes.shape[0], np.int64))

    @classmethod
    def none(cls, count: int, n_nodes: int) -> "Topics":
        votes = sparse.csr_array((count, 2 * n_nodes), dtype=np.int64)
        return cls.voted(sparse.csr_array((count, n_nodes)), votes)

    @classmethod
    def within(
        cls, weights: sparse.csr_array, events: Ints, votes: sparse.csr_array, least: Floats
    ) -> "Topics":
        """Each is on in the rows that have its event, and `least` of its votes or more."""
        totals = votes.sum(axis=1)
        thresholds = totals + 1 + np.minimum(np.ceil(least).astype(np.int64), totals)
        return cls(weights, votes + one_each(events, totals + 1, votes.shape[1]), thresholds)

    @classmethod
    def stacked(cls, parts: Sequence["Topics"]) -> "Topics":
        weights, votes, thresholds = zip(*parts, strict=True)
        return cls(_stacked(weights), _stacked(votes), np.concatenate(thresholds))

    def where(self, kept: Bools | Ints) -> "Topics":
        return Topics(self.weights[kept], self.votes[kept], self.thresholds[kept])


class Moves(NamedTuple):
    """Births, deaths, merges and splits. Each fills one place or two."""

    places: Ints  # (moves, 2), nodes. A newborn's first is `NOWHERE` until it is given one.
    firsts: Topics
    seconds: Topics
    heirs: sparse.csr_array  # (moves, nodes): other topics, which may take up what it leaves
    takings: sparse.csr_array  # Likewise: the part of their rows that they give up to its first

    @classmethod
    def in_one_place(
        cls, nodes: Ints, topics: Topics, heirs: sparse.csr_array | None = None
    ) -> "Moves":
        nothing = Topics.none(*topics.weights.shape)
        places = np.c_[nodes, np.full(len(nodes), NOWHERE)]
        heirs = nothing.weights if heirs is None else heirs
        return cls(places, topics, nothing, heirs, nothing.weights)

    @classmethod
    def in_two_places(cls, places: Ints, firsts: Topics, seconds: Topics) -> "Moves":
        nobody = sparse.csr_array(firsts.weights.shape)
        return cls(places, firsts, seconds, nobody, nobody)

    @classmethod
    def stacked(cls, parts: Sequence["Moves"]) -> "Moves":
        places, firsts, seconds, heirs, takings = zip(*parts, strict=True)
        topics = Topics.stacked(firsts), Topics.stacked(seconds)
        return cls(np.concatenate(places), *topics, _stacked(heirs), _stacked(takings))

    def where(self, kept: Bools | Ints) -> "Moves":
        topics = self.firsts.where(kept), self.seconds.where(kept)
        return Moves(self.places[kept], *topics, self.heirs[kept], self.takings[kept])

    def filled(self) -> tuple[Ints, Topics]:
        """The places, and what each gets."""
        has_second = self.places[:, 1] != NOWHERE
        topics = Topics.stacked([self.firsts, self.seconds.where(has_second)])
        return np.r_[self.places[:, 0], self.places[has_second, 1]], topics


class Guesses(NamedTuple):
    """Moves in the order in which they should be taken up. Many will overlap."""

    moves: Moves
    claims: sparse.csr_array  # (moves, nodes): how much each would take from its main children
    gains: Floats  # As guessed, for those that need a place, like the next.
    layers: Ints

    @classmethod
    def in_place(cls, moves: Moves, claims: sparse.csr_array) -> "Guesses":
        return cls(moves, claims, np.zeros(len(moves.places)), np.zeros(len(moves.places), int))

    @classmethod
    def stacked(cls, parts: Sequence["Guesses"]) -> "Guesses":
        moves, claims, *rest = zip(*parts, strict=True)
        return cls(Moves.stacked(moves), _stacked(claims), *map(np.concatenate, rest))

    def where(self, kept: Bools | Ints) -> "Guesses":
        return Guesses(
            self.moves.where(kept), self.claims[kept], self.gains[kept], self.layers[kept]
        )


def _stacked(parts: Sequence[sparse.csr_array]) -> sparse.csr_array:
    return sparse.csr_array(sparse.vstack(parts, format="csr"))
