"""The default graph: k-means on word vectors, layer upon layer.

Average linkage suits the paper's clusters of three. Asked for a hundred clusters of ten thousand
words, it groups rare words by chance meetings, and the topics are unreadable.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce

import numpy as np
from scipy import linalg, sparse

from noisyor.network.arrays import Floats, Ints
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.graph.layers import Layer, link_nearest
from noisyor.preprocessing.shards import Split

_DIMENSIONS = 128
_POWER_ITERATIONS = 3
_KMEANS_ROUNDS = 15
_BLOCK = 2048
_SAMPLED_ENTRIES = 3_000_000
_ENTRIES_PER_WORD = 300  # A larger vocabulary needs a larger sample.
_TASKS = 8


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
    """The leading singular vectors of the tf-idf matrix, by subspace iteration."""
    rarity = np.log((1 + split.n_rows) / (1 + counts)) + 1e-3
    basis: Floats = random.standard_normal((len(counts), dimensions), np.float32)
    stretches = _first_stretches(split, int(counts.sum()))
    for _ in range(_POWER_ITERATIONS + 1):
        multiply = partial(_gram_times, basis=linalg.qr(basis, mode="economic")[0], rarity=rarity)
        basis = reduce(np.add, pool.map(multiply, stretches))
    directions, strengths, _ = linalg.svd(basis, full_matrices=False)
    return _unit(directions * np.sqrt(strengths))


def _first_stretches(split: Split, n_entries: int) -> list[tuple[Split, range]]:
    """The rows are shuffled, and the search mends what more of them would have told."""
    length = max(1.0, n_entries / split.n_rows)
    n_left = math.ceil(max(_SAMPLED_ENTRIES, _ENTRIES_PER_WORD * split.n_words) / length)
    step, stretches = math.ceil(min(n_left, split.n_rows) / _TASKS), []
    for index, n_rows in enumerate(split.shard_rows):
        rows, n_left = range(max(0, min(n_rows, n_left))), n_left - n_rows
        stretches += [(split.part(index, index + 1), rows[at : at + step]) for at in rows[::step]]
    return stretches


def _gram_times(stretch: tuple[Split, range], basis: Floats, rarity: Floats) -> Floats:
    shard, rows = stretch
    documents = shard.read(0, np.array(rows))
    values = rarity.astype(np.float32)[documents.words]
    matrix = sparse.csr_array((values, documents.words, documents.starts), (len(rows), len(rarity)))
    weights = 1 / np.maximum(matrix.power(2).sum(axis=1), 1e-12)
    return np.asarray(matrix.T @ (weights[:, None] * (matrix @ basis)))


def _spherical_kmeans(
    vectors: Floats,
    masses: Floats,
    n_clusters: int,
    random: np.random.Generator,
    fixed: list[Floats],
) -> tuple[Ints, Floats]:
    centres, gap = (
        np.empty_like(vectors, shape=(n_clusters, vectors.shape[1])),
        np.ones(len(vectors)),
    )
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
