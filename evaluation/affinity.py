"""A graded closeness of each document to each topic, for classifiers and nearest neighbours."""

import numpy as np
from scipy import sparse

from noisyor.evaluation.top_words import column_reach
from noisyor.network.arrays import Floats
from noisyor.network.network import Network


def affinities(network: Network, frequencies: Floats, rows: sparse.csr_array) -> sparse.csr_array:
    """(rows, topics): the sum of `log(1 + P / frequency)` over a row's words, at length 1 a layer.

    The posterior also counts the words that are absent, so in a short text no topic may be on.
    """
    evidence = column_reach(network)
    evidence.data = np.log1p(evidence.data / frequencies[evidence.indices])
    layers, first = [], 0
    for width in network.structure.layers:
        sums = rows @ evidence[first : first + width].T
        lengths = np.sqrt(sums.power(2).sum(axis=1))
        layers.append(sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ sums)
        first += width
    return sparse.hstack(layers, format="csr")
