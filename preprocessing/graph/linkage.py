"""The paper's graph: average-linkage clusters of words that occur together, layer upon layer."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from noisyor.network.arrays import Floats, Ints
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.graph.layers import Layer, link_nearest
from noisyor.preprocessing.shards import Split

# At the peak there are two float64 for each unordered pair of words: 0.8 GB for 10,000 words.
MAX_WORDS = 30_000
_BLOCK = 256
_SHARDS_PER_TASK, _PAIRS_PER_TASK = 32, 2**23


class _Distances(NamedTuple):
    """A symmetric matrix, as SciPy's condensed upper triangle and a diagonal."""

    condensed: Floats
    diagonal: Floats

    def rows(self, block: slice) -> Floats:
        size = len(self.diagonal)
        nodes = np.arange(size)
        offsets = nodes * (2 * size - nodes - 3) // 2 - 1  # Pair i < j is at offsets[i] + j.
        rows = np.empty((block.stop - block.start, size))
        for node, row in enumerate(rows, block.start):
            row[:node] = self.condensed[offsets[:node] + node]
            row[node] = self.diagonal[node]
            row[node + 1 :] = self.condensed[offsets[node] + node + 1 : offsets[node] + size]
        return rows


def linkage_layers(
    split: Split, widths: Sequence[int], n_links: int, pool: Pool = SERIAL
) -> Iterator[Layer]:
    """Build each layer from the one below. Only the first needs a table of words by words."""
    distances, n_nodes = _word_distances(split, pool), split.n_words
    for width in widths:
        cluster = _average_linkage(distances.condensed, n_nodes, width)
        sizes = np.bincount(cluster)
        mean = sparse.csr_array((1 / sizes[cluster], (cluster, np.arange(n_nodes))))
        links, between = [], np.zeros((width, width))
        for block in _blocks(n_nodes):
            to_clusters = (mean @ distances.rows(block).T).T
            links.append(link_nearest(to_clusters, cluster[block], n_links))
            touched = np.unique(cluster[block])
            between[touched] += mean[touched][:, block] @ to_clusters
        yield Layer(cluster, sparse.vstack(links, format="coo"))
        distances = _Distances(squareform(between, checks=False), between.diagonal())
        n_nodes = width


def _blocks(size: int) -> Iterator[slice]:
    return (slice(first, min(first + _BLOCK, size)) for first in range(0, size, _BLOCK))


def _count_pairs(task: tuple[Split, slice]) -> Ints:
    """In how many documents each of some words meets each of all words."""
    shards, words = task
    counts = np.zeros((len(range(shards.n_words)[words]), shards.n_words), np.uint32)
    for documents in shards:
        matrix = documents.to_matrix(shards.n_words)
        counts += (matrix[:, words].T.tocsr() @ matrix).toarray().view(np.uint32)
    return counts


def _word_distances(split: Split, pool: Pool) -> _Distances:
    """`exp(-N n_ij / (n_i n_j))` from document counts. It would underflow in float32."""
    n_words, n_documents = split.n_words, split.n_rows
    # Words are in order of frequency, so strides share the work out evenly.
    stride = -(-(n_words**2) // _PAIRS_PER_TASK)
    strides = [slice(first, None, stride) for first in range(stride)]
    tasks = list(product(split.parts(_SHARDS_PER_TASK), strides))
    together = np.zeros((n_words, n_words), np.uint32)
    for counts, (_, words) in zip(pool.map(_count_pairs, tasks), tasks, strict=True):
        together[words] += counts
    rarity = 1 / np.maximum(together.diagonal(), 1)
    condensed, filled = np.empty(n_words * (n_words - 1) // 2), 0
    for word in range(n_words):
        lift = together[word, word + 1 :] * rarity[word + 1 :] * (n_documents * rarity[word])
        condensed[filled : filled + len(lift)] = np.exp(-lift)
        filled += len(lift)
    return _Distances(condensed, np.exp(-n_documents * rarity))


def _average_linkage(condensed: Floats, n_nodes: int, n_clusters: int) -> Ints:
    if n_clusters == n_nodes:
        return np.arange(n_nodes)
    # Cutting at a height would give too few clusters where distances tie, so count merges.
    merged = linkage(condensed, "average")[: n_nodes - n_clusters, :2].astype(np.int64)
    size = n_nodes + len(merged)
    ends = (merged.ravel(), np.repeat(np.arange(n_nodes, size), 2))
    forest = sparse.coo_array((np.ones(merged.size), ends), shape=(size, size))
    return np.asarray(connected_components(forest, directed=False)[1][:n_nodes])
