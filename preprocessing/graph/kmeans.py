"""Clusters of unit vectors, and a consensus of several starts, on which seeds differ far less."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy

from noisyor.network.arrays import Floats, Ints
from noisyor.pool import Pool

_ROUNDS = 15
_ROUNDS_OF_A_START = 8
_STARTS = range(3, 19)
_POOLED_CENTRES = 4000  # The consensus compares every pair of them.
_GROUPS_A_CLUSTER = 1.5  # Of pooled centres. The groups that the fewest starts found are dropped.
_BLOCK = 2048


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


def spherical_kmeans(
    vectors: Floats,
    masses: Floats,
    n_clusters: int,
    random: np.random.Generator,
    fixed: Sequence[Floats] = (),
    first: Sequence[Floats] = (),
    n_rounds: int = _ROUNDS,
) -> tuple[Ints, Floats]:
    """Each vector's cluster, and the centres. Those begin with `fixed`, and then `first`."""
    centres, given = np.empty_like(vectors, shape=(n_clusters, vectors.shape[1])), [*fixed, *first]
    gap = np.ones(len(vectors))
    for index in range(n_clusters):  # k-means++
        if index < len(given):
            centres[index] = given[index]
        else:
            chances = np.cumsum(masses * gap**2 + 1e-30)
            centres[index] = vectors[np.searchsorted(chances, random.random() * chances[-1])]
        if len(given) < n_clusters:
            gap = np.minimum(gap, np.maximum(1 - vectors @ centres[index], 0))
    for _ in range(n_rounds):
        blocks = (vectors[at : at + _BLOCK] for at in range(0, len(vectors), _BLOCK))
        cluster = np.concatenate([(block @ centres.T).argmax(axis=1) for block in blocks])
        cells = (masses.astype(vectors.dtype), (cluster, np.arange(len(vectors))))
        filled = np.unique(cluster[cluster >= len(fixed)])
        centres[filled] = unit(sparse.csr_array(cells, (n_clusters, len(vectors))) @ vectors)[
            filled
        ]
    return cluster, centres


def consensus(
    vectors: Floats,
    masses: Floats,
    n_clusters: int,
    random: np.random.Generator,
    fixed: Sequence[Floats],
    pool: Pool,
) -> tuple[Ints, Floats, Ints]:
    """k-means from the centres that most starts found. Also gives each start's clusters."""
    n_starts = int(np.clip(_POOLED_CENTRES // n_clusters, _STARTS[0], _STARTS[-1]))
    start = partial(
        spherical_kmeans, vectors, masses, n_clusters, fixed=fixed, n_rounds=_ROUNDS_OF_A_START
    )
    clusters, centres = zip(*pool.map(start, random.spawn(n_starts)), strict=True)
    pooled, first = (
        np.concatenate([each[len(fixed) :] for each in centres]),
        centres[0][len(fixed) :],
    )
    if 0 < len(pooled) <= _POOLED_CENTRES:
        tree = hierarchy.linkage(pooled, "average", "sqeuclidean")
        groups = hierarchy.fcluster(tree, int(_GROUPS_A_CLUSTER * len(first)), "maxclust") - 1
        commonest = np.argsort(-np.bincount(groups), kind="stable")[: len(first)]
        first = unit((groups == commonest[:, None]) @ pooled)
    found = spherical_kmeans(vectors, masses, n_clusters, random, fixed, list(first))
    return *found, np.array(clusters, np.int32)
