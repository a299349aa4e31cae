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
from noisyor.preprocessing.graph.kmeans import consensus, spherical_kmeans, unit
from noisyor.preprocessing.graph.layers import Layer, link_nearest
from noisyor.preprocessing.shards import Split
from noisyor.preprocessing.validation import count_validation_rows

_DIMENSIONS = 128
_SPARE_DIMENSIONS = 48  # With fewer, or fewer iterations, the vectors depend on the seed.
_POWER_ITERATIONS = 5
_SAMPLED_ENTRIES = 1_500_000
_ENTRIES_PER_WORD = 150  # A larger vocabulary needs a larger sample.
_MOST_WORDS_AT_ONCE, _DISTANCES_AT_ONCE = 2048, 2**22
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
    fixed = [unit(vectors[words].sum(axis=0, keepdims=True))[0] for words in seeds]
    for level, width in enumerate(widths):
        if level:
            (cluster, centres), starts = spherical_kmeans(vectors, masses, width, random), None
        else:
            cluster, centres, starts = consensus(vectors, masses, width, random, fixed, pool)
        step = min(_MOST_WORDS_AT_ONCE, _DISTANCES_AT_ONCE // width + 1)
        links = [
            link_nearest(-vectors[at : at + step] @ centres.T, cluster[at : at + step], n_links)
            for at in range(0, len(vectors), step)
        ]
        yield Layer(cluster, sparse.vstack(links, format="coo"), starts)
        vectors, masses = centres, np.bincount(cluster, masses, width) + 1


def _word_vectors(
    split: Split, counts: Ints, dimensions: int, random: np.random.Generator, pool: Pool
) -> Floats:
    """The leading singular vectors of the tf-idf matrix, by subspace iteration."""
    rarity = np.log((1 + split.n_rows) / (1 + counts)) + 1e-3
    basis: Floats = random.standard_normal(
        (len(counts), dimensions + _SPARE_DIMENSIONS), np.float32
    )
    stretches = _first_stretches(split, int(counts.sum()))
    for _ in range(_POWER_ITERATIONS + 1):
        multiply = partial(_gram_times, basis=linalg.qr(basis, mode="economic")[0], rarity=rarity)
        basis = reduce(np.add, pool.map(multiply, stretches))
    directions, strengths, _ = linalg.svd(basis, full_matrices=False)
    return unit((directions * np.sqrt(strengths))[:, :dimensions])


def _first_stretches(split: Split, n_entries: int) -> list[tuple[Split, range]]:
    """The rows are shuffled, and the search mends what more of them would have told."""
    length = max(1.0, n_entries / split.n_rows)
    n_left = math.ceil(max(_SAMPLED_ENTRIES, _ENTRIES_PER_WORD * split.n_words) / length)
    step, stretches = math.ceil(min(n_left, split.n_rows) / _TASKS), []
    for index, n_rows in enumerate(split.shard_rows):
        rows = range(0 if index else count_validation_rows(n_rows), n_rows)[:n_left]
        n_left -= len(rows)
        shard = split.part(index, index + 1)
        stretches += [(shard, rows[at : at + step]) for at in range(0, len(rows), step)]
    return stretches


def _gram_times(stretch: tuple[Split, range], basis: Floats, rarity: Floats) -> Floats:
    shard, rows = stretch
    documents = shard.read(0, np.array(rows))
    values = rarity.astype(np.float32)[documents.words]
    matrix = sparse.csr_array((values, documents.words, documents.starts), (len(rows), len(rarity)))
    weights = 1 / np.maximum(matrix.power(2).sum(axis=1), 1e-12)
    return np.asarray(matrix.T @ (weights[:, None] * (matrix @ basis)))
