"""The default graph: k-means on word vectors, layer upon layer.

Average linkage suits the paper's clusters of three. Asked for a hundred clusters of ten thousand
words, it groups rare words by chance meetings, and the topics are unreadable.
"""

from collections.abc import Iterator, Sequence
from functools import partial, reduce

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats, Ints
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.graph.layers import Layer, link_nearest
from noisyor.preprocessing.shards import Split

_DIMENSIONS = 128
_POWER_ITERATIONS = 3
_KMEANS_ROUNDS = 15
_BLOCK = 2048
_SHARDS_PER_TASK = 4


def embedding_layers(
    split: Split,
    document_counts: Ints,
    widths: Sequence[int],
    n_links: int,
    random: np.random.Generator,
    pool: Pool = SERIAL,
    seeds: Sequence[Ints] = (),
) -> Iterator[Layer]:
    """The first clusters of words are centred on `seeds`."""
    dimensions = min(_DIMENSIONS, widths[0] + 1, len(document_counts))
    vectors = _word_vectors(split, document_counts, dimensions, random, pool)
    masses = np.sqrt(np.maximum(document_counts, 1))
    fixed = [_unit(vectors[words].sum(axis=0, keepdims=True))[0] for words in seeds]
    for width in widths:
        cluster, centres = _spherical_kmeans(vectors, masses, width, random, fixed)
        fixed = []
        links = [
            link_nearest(-vectors[at : at + _BLOCK] @ centres.T, cluster[at : at + _BLOCK], n_links)
            for at in range(0, len(vectors), _BLOCK)
        ]
        yield Layer(cluster, sparse.vstack(links, format="coo"))
        vectors, masses = centres, np.bincount(cluster, masses, width) + 1


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


def _word_vectors(
    split: Split, counts: Ints, dimensions: int, random: np.random.Generator, pool: Pool
) -> Floats:
    """The leading singular vectors of the tf-idf matrix, by subspace iteration over the shards."""
    rarity = np.log((1 + split.n_rows) / (1 + counts)) + 1e-3
    basis: Floats = random.standard_normal((len(counts), dimensions))
    for _ in range(_POWER_ITERATIONS + 1):
        multiply = partial(_gram_times, basis=np.linalg.qr(basis)[0], rarity=rarity)
        basis = reduce(np.add, pool.map(multiply, split.parts(_SHARDS_PER_TASK)))
    directions, strengths, _ = np.linalg.svd(basis, full_matrices=False)
    return _unit(directions * np.sqrt(strengths))


def _gram_times(shards: Split, basis: Floats, rarity: Floats) -> Floats:
    image = np.zeros_like(basis)
    for documents in shards:
        matrix = documents.to_matrix(len(rarity)) @ sparse.diags_array(rarity)
        weights = 1 / np.maximum(matrix.power(2).sum(axis=1), 1e-12)
        image += matrix.T @ (weights[:, None] * (matrix @ basis))
    return image


def _spherical_kmeans(
    vectors: Floats,
    masses: Floats,
    n_clusters: int,
    random: np.random.Generator,
    fixed: list[Floats],
) -> tuple[Ints, Floats]:
    centres, gap = np.empty((n_clusters, vectors.shape[1])), np.ones(len(vectors))
    for index in range(n_clusters):  # k-means++
        chance = masses * gap**2 + 1e-30
        drawn = vectors[random.choice(len(vectors), p=chance / chance.sum())]
        centres[index] = fixed[index] if index < len(fixed) else drawn
        gap = np.minimum(gap, np.maximum(1 - vectors @ centres[index], 0))
    for _ in range(_KMEANS_ROUNDS):
        blocks = (vectors[at : at + _BLOCK] for at in range(0, len(vectors), _BLOCK))
        cluster = np.concatenate([(block @ centres.T).argmax(axis=1) for block in blocks])
        members = sparse.csr_array(
            (masses, (cluster, np.arange(len(vectors)))), shape=(n_clusters, len(vectors))
        )
        filled = np.unique(cluster[cluster >= len(fixed)])
        centres[filled] = _unit(members @ vectors)[filled]
    return cluster, centres
