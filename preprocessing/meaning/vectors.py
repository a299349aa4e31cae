"""Sentence vectors, kept as whole numbers.

Their products are then exact in 32-bit floats, so no library, thread or batch can change them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from noisyor.network.arrays import Floats, Ints, concatenated_ranges, starts_of

SCALE = 2047  # The length of a vector. Twice its square is under 2**24.
MOST_DIMENSIONS = 8192
Points = NDArray[np.int16]  # (vectors, dimensions)


def as_points(values: NDArray[Any]) -> Points:
    """Each row at the length `SCALE`. A row of zeros stays so."""
    exact = np.asarray(values, np.float64)
    lengths = np.sqrt(np.square(exact).sum(axis=1, keepdims=True))
    return np.asarray(np.rint(exact * (SCALE / np.where(lengths > 0, lengths, 1))), np.int16)


def cosines(points: Points, others: Points) -> Floats:
    """(points, others)."""
    products = points.astype(np.float32) @ others.astype(np.float32).T
    products *= np.float32(SCALE**-2)
    return np.asarray(products)


class Vectors(NamedTuple):
    """Those of some texts."""

    wholes: Points  # One for each text. A blank one has zeros.
    pieces: Points  # Of the texts that were read in several.
    starts: Ints  # (texts + 1,), into `pieces`

    @classmethod
    def of_wholes(cls, wholes: Points) -> "Vectors":
        return cls(wholes, wholes[:0], np.zeros(len(wholes) + 1, np.int64))

    @classmethod
    def of_pieces(cls, pieces: Points, counts: Ints, sizes: Ints) -> "Vectors":
        """Each text has `counts` of the pieces. Its own vector is their mean, by their `sizes`."""
        cells = sizes.astype(np.float64), np.arange(len(pieces)), starts_of(counts)
        means = as_points(sparse.csr_array(cells, (len(counts), len(pieces))) @ pieces)
        return cls(means, pieces[(counts > 1).repeat(counts)], starts_of(counts * (counts > 1)))

    @classmethod
    def concatenate(cls, parts: Sequence["Vectors"]) -> "Vectors":
        return cls(
            np.concatenate([part.wholes for part in parts]),
            np.concatenate([part.pieces for part in parts]),
            starts_of(np.concatenate([np.diff(part.starts) for part in parts])),
        )

    @property
    def owners(self) -> Ints:
        """Each piece's text."""
        return np.arange(len(self.wholes)).repeat(np.diff(self.starts))

    def widened(self, width: int) -> "Vectors":
        """Where every text was blank, nothing told how many numbers a vector has."""
        if self.wholes.shape[1]:
            return self
        return Vectors.of_wholes(np.zeros((len(self.wholes), width), np.int16))

    def take(self, rows: Ints) -> "Vectors":
        counts = np.diff(self.starts)[rows]
        pieces = self.pieces[concatenated_ranges(self.starts[rows], counts)]
        return Vectors(self.wholes[rows], pieces, starts_of(counts))

    def likeness(self, query: Points) -> Floats:
        """Each text's cosine with the one `query`, or that of its nearest piece."""
        found = cosines(self.wholes, query).ravel().astype(np.float64)
        np.maximum.at(found, self.owners, cosines(self.pieces, query).ravel())
        return found
