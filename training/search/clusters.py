"""Placing and grouping any number of vectors, with no table of all their pairs."""

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial.distance import pdist

from noisyor.network.arrays import Floats, Ints

_DIMENSIONS = 48
_MOST_SOLVED = 500  # Rows. The time of a dense solver grows with their cube.
_MOST_COMPARED = 2500  # Vectors. Ward's method holds the distance of each pair.
_REFINEMENTS = 5


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


def principal_components(rows: sparse.csr_array) -> Floats:
    """Each row's place along the first few."""
    count = rows.shape[0]
    if count <= _MOST_SOLVED:
        likeness = (rows @ rows.T).toarray()
        likeness += likeness.mean() - likeness.mean(axis=0) - likeness.mean(axis=1, keepdims=True)
        strengths, directions = np.linalg.eigh(likeness)
    else:
        columns = rows.T

        def times(vector: Floats) -> Floats:
            """The shift keeps the operator from being zero, which the solver refuses."""
            product = rows @ (columns @ (vector - vector.mean()))
            return np.asarray(product - product.mean() + vector)

        operator = LinearOperator((count, count), times, dtype=np.float64)
        strengths, directions = eigsh(operator, _DIMENSIONS, v0=np.cos(np.arange(count)), tol=1e-9)
        strengths -= 1
    return np.asarray((directions * np.sqrt(np.maximum(strengths, 0)))[:, -_DIMENSIONS:])


def cluster(vectors: Floats, count: int) -> Ints:
    """Each vector's cluster, of at most `count` that have two members or more.

    Too many to compare are first halved, across the direction in which they differ most.
    """
    if len(vectors) <= _MOST_COMPARED:
        return _refined(vectors, _by_ward(vectors, count))
    homes, centred = np.zeros(len(vectors), np.int64), vectors - vectors.mean(axis=0)
    if count > 1:
        places = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
        cut = np.clip((places < 0).sum(), len(places) // 4, 3 * len(places) // 4)
        low, high = np.split(np.argsort(places, kind="stable"), [cut])
        n_low = int(np.clip(round(count * cut / len(places)), 1, count - 1))
        homes[low] = cluster(vectors[low], n_low)
        homes[high] = homes.max() + 1 + cluster(vectors[high], count - n_low)
    return homes


def centres_of(vectors: Floats, homes: Ints) -> Floats:
    """Each cluster's sum. A home of -1 is none."""
    centres = np.zeros((homes.max() + 1, vectors.shape[1]))
    np.add.at(centres, homes[homes >= 0], vectors[homes >= 0])
    return centres


def _by_ward(vectors: Floats, count: int) -> Ints:
    """The first cut with `count` clusters of two or more. A vector that is alone there gets -1."""
    tree, n_vectors = hierarchy.ward(pdist(vectors)), len(vectors)
    # Each merge makes a cluster, and ends those of its two parts that were clusters.
    n_clusters = np.cumsum(1 - (tree[:, :2] >= n_vectors).sum(axis=1)).clip(max=count)
    n_parts = np.arange(count, min(n_vectors - 1, 3 * count) + 1)
    best = n_parts[np.argmax(n_clusters[n_vectors - 1 - n_parts])]
    roots = np.arange(2 * n_vectors)
    for merge in reversed(range(n_vectors - best)):
        roots[tree[merge, :2].astype(int)] = roots[n_vectors + merge]
    homes, has_home = np.full(n_vectors, -1), roots[:n_vectors] >= n_vectors
    homes[has_home] = np.unique(roots[:n_vectors][has_home], return_inverse=True)[1]
    return homes


def _refined(vectors: Floats, homes: Ints) -> Ints:
    """Ward's method gathers whatever is like nothing else. By cosine, those go to their nearest."""
    centres, sizes = centres_of(vectors, homes), np.bincount(homes[homes >= 0])
    directions = unit(centres)

    def move(home: int, vector: Floats, step: int) -> None:
        centres[home] += step * vector
        sizes[home] += step
        directions[home] = centres[home] / max((centres[home] @ centres[home]) ** 0.5, 1e-12)

    for _ in range(_REFINEMENTS):
        for at, vector in enumerate(vectors):
            if homes[at] >= 0:
                if sizes[homes[at]] <= 2:
                    continue
                move(homes[at], vector, -1)
            homes[at] = (directions @ vector).argmax()
            move(homes[at], vector, 1)
    return homes
