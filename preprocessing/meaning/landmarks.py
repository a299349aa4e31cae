"""Landmarks: places among the sentence vectors. A text's row holds those that are near it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from noisyor.errors import InputError, require
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.preprocessing.meaning.encoders import Encoder
from noisyor.preprocessing.meaning.vectors import Points, Vectors, as_points, cosines

_MOST_LANDMARKS, _POINTS_A_LANDMARK = 2048, 5
SAMPLED_POINTS = 12 * _MOST_LANDMARKS
_FEWEST_TEXTS = 3  # Of a landmark. A model is passed on, and one text's vector gives it away.
_DIMENSIONS = 128  # The rest are mostly a text's particulars, and would triple the cost.
_SWEEPS = 3  # Of k-means.
_MOST_NEAR = 6  # Of a text. Each of its pieces has half as many.
_CANDIDATES = 4  # For each of those.
_PURSUIT = 0.1  # The part of a chosen landmark's direction that is taken from the text.
_LEAST_NEARNESS = 0.5  # Of the nearest landmark's cosine.
_APART = 0.7  # Of the usual closeness. A place that is less near to every landmark is new.
_ALIKE = 0.47  # A centred cosine. Few names of subjects that a corpus lacks come nearer to it.
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Landmarks:
    mean: Ints  # (dimensions,): what the corpus's vectors have in common.
    axes: Points  # (kept dimensions, dimensions): their principal components.
    centres: Points  # (landmarks, kept dimensions)
    n_near: int
    pursuit: float
    encoder: Encoder | None = None  # None if the user brought the vectors, and named none.

    def __len__(self) -> int:
        return len(self.centres)

    @classmethod
    def fitted(cls, sample: Vectors, encoder: Encoder | None) -> "Landmarks":
        """By spherical k-means. The sample's texts must be in random order."""
        points, owners = _points_of(sample)
        too_few = (
            f"Embeddings need some dozens of different texts, and these {len(sample.wholes):,} are "
            "too few or too alike; add texts, or leave the embeddings out."
        )
        require(len(points) >= 2 * _FEWEST_TEXTS, too_few)
        mean = np.rint(points.mean(axis=0)).astype(np.int16)
        axes = _principal_axes(points, mean)
        centres = _k_means(_projected(points, mean, axes), owners)
        require(len(centres) >= 2, too_few)
        n_near = int(np.clip(np.sqrt(len(centres)) // 2, 1, _MOST_NEAR))
        return cls(mean, axes, centres, n_near, _PURSUIT, encoder)

    def grown(self, sample: Vectors) -> "Landmarks":
        """With further ones after its own, wherever the new texts lie apart from all of these."""
        points, owners = _points_of(sample)
        if not len(points):
            return self
        found = _k_means(self.placed(points), owners)
        nearest = cosines(found, self.centres).max(axis=1)
        return replace(self, centres=np.r_[self.centres, found[nearest < _APART * self.closeness]])

    @property
    def closeness(self) -> float:
        """The usual cosine of a landmark with the nearest other. Each encoder has its own scale."""
        return float(np.median(np.partition(self._between, -2)[:, -2]))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @cached_property
    def _between(self) -> Floats:
        return cosines(self.centres, self.centres)

    def vectors_of(self, texts: list[str], given: Points | None = None) -> Vectors:
        """The user's own, if they are `given`, and otherwise the encoder's."""
        if given is not None:
            return Vectors.of_wholes(given).widened(len(self.mean))
        return self.own_encoder().encode(texts).widened(len(self.mean))

    def own_encoder(self) -> Encoder:
        if self.encoder is None:
            raise InputError(
                "This model learned from vectors that came with its texts, and knows no encoder; "
                "give these texts their vectors too, in a column."
            )
        return self.encoder

    def with_encoder(self, source: Any) -> "Landmarks":
        """`source` must be their own encoder, under any name."""
        own = self.own_encoder()
        return (
            self
            if own.is_from(source)
            else replace(self, encoder=own.confirmed(Encoder.of(source)))
        )

    def placed(self, points: Points) -> Points:
        """In the space of the centres."""
        require(
            points.shape[1] == len(self.mean),
            f"These vectors have {points.shape[1]:,} numbers, and the model's have "
            f"{len(self.mean):,}; use the encoder that it was trained with.",
        )
        return _projected(points, self.mean, self.axes)

    def covers(self, points: Points) -> Bools:
        """Whether the corpus has texts like each.

        The principal components would drop just what a foreign text does not share with it.
        """
        centres = as_points(cosines(self.centres, self.axes.T))
        return np.asarray(cosines(as_points(points - self.mean), centres).max(axis=1) > _ALIKE)

    def means(self, weights: sparse.csr_array) -> Points:
        """The direction of each row's landmarks. Its further columns, the words, are ignored."""
        return as_points(weights[:, : len(self)].astype(np.float64) @ self.centres)

    def near(self, vectors: Vectors) -> sparse.csr_array:
        """(texts, landmarks), of bool."""
        n_texts = len(vectors.wholes)
        texts, own = self._near(vectors.wholes, self.n_near)
        pieces, theirs = self._near(vectors.pieces, -(-self.n_near // 2))
        cells = np.r_[texts, vectors.owners[pieces]], np.r_[own, theirs]
        return sparse.csr_array((np.ones(len(cells[0]), bool), cells), (n_texts, len(self)))

    def _near(self, points: Points, count: int) -> tuple[Ints, Ints]:
        """Pairs of a point and a landmark, by a damped matching pursuit.

        The plain nearest all say the same. Each choice here makes its like a little less near.
        """
        found = [np.zeros((2, 0), np.int64)]
        n_candidates = min(_CANDIDATES * count, len(self))
        for first in range(0, len(points), _ROWS_AT_ONCE):
            every = cosines(self.placed(points[first : first + _ROWS_AT_ONCE]), self.centres)
            candidates = np.sort(np.argpartition(every, -n_candidates)[:, -n_candidates:])
            left, rows = np.take_along_axis(every, candidates, 1), np.arange(len(every))
            left[left <= _LEAST_NEARNESS * left.max(axis=1, keepdims=True).clip(0)] = -np.inf
            for _ in range(count):
                places = left.argmax(axis=1)
                chosen, nearness = candidates[rows, places], left[rows, places]
                found.append(np.array([first + rows, chosen])[:, nearness > 0])
                taken = np.float32(self.pursuit) * nearness.clip(0)[:, None]
                left -= taken * self._between[chosen[:, None], candidates]
                left[rows, places] = -np.inf
        rows, landmarks = np.concatenate(found, axis=1)
        return rows, landmarks


def _points_of(sample: Vectors) -> tuple[Points, Ints]:
    """The vectors of the texts that are not blank and of their pieces, and each one's text."""
    points = np.r_[sample.wholes, sample.pieces]
    owners, is_real = np.r_[np.arange(len(sample.wholes)), sample.owners], points.any(axis=1)
    return points[is_real], owners[is_real]


def _projected(points: Points, mean: Ints, axes: Points) -> Points:
    """A blank text's zeros stay so."""
    parts = [np.zeros((0, len(axes)), np.int16)]
    for part in np.split(points, range(_ROWS_AT_ONCE, len(points), _ROWS_AT_ONCE)):
        parts.append(as_points(cosines((part - mean) * part.any(axis=1, keepdims=True), axes)))
    return np.concatenate(parts)


def _principal_axes(points: Points, mean: Ints) -> Points:
    from threadpoolctl import threadpool_limits  # A served model lacks it.

    width = points.shape[1]
    products = np.zeros((width, width))
    for part in np.split(points, range(_ROWS_AT_ONCE, len(points), _ROWS_AT_ONCE)):
        centred = (part - mean).astype(np.float64)
        products += centred.T @ centred
    # With nearly as many axes as texts, the axes would give the texts' vectors away.
    count = min(_DIMENSIONS, width, len(points) // _FEWEST_TEXTS)
    with threadpool_limits(1):  # BLAS rounds differently on each number of threads.
        return as_points(linalg.eigh(products, subset_by_index=(width - count, width - 1))[1].T)


def _k_means(points: Points, owners: Ints) -> Points:
    """From the first points that differ. Only the centres of several texts are kept."""
    count = max(len(points) // _POINTS_A_LANDMARK, 2)
    firsts = {point.tobytes(): at for at, point in reversed(list(enumerate(points)))}
    centres = points[sorted(firsts.values())[: min(count, _MOST_LANDMARKS)]]
    for _ in range(_SWEEPS):
        parts = np.split(points, range(_ROWS_AT_ONCE, len(points), _ROWS_AT_ONCE))
        homes = np.concatenate([cosines(part, centres).argmax(axis=1) for part in parts])
        ones, n_centres = np.ones(len(points)), len(centres)
        sums = sparse.csr_array((ones, (homes, np.arange(len(points)))), (n_centres, len(points)))
        texts = sparse.csr_array((ones, (homes, owners)), (n_centres, owners.max() + 1))
        centres = as_points(sums @ points)[np.diff(texts.indptr) >= _FEWEST_TEXTS]
        if not len(centres):
            break
    return centres
