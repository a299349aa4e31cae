"""What a model keeps about each topic: its coherence and stability, and if it is filler."""

from typing import Any

import numpy as np
from scipy import sparse

from noisyor.evaluation.coherence import TOP_WORDS, coherence
from noisyor.evaluation.hierarchy import NO_HOME
from noisyor.evaluation.top_words import top_columns
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.network.pairs import count_pairs
from noisyor.preprocessing.shards import Shards
from noisyor.training.search.filler import find_filler

_PARTS = 4


def topic_figures(network: Network, shards: Shards, floor: int) -> dict[str, list[Any]]:
    """Those that need no tags. `floor` is the first graph's."""
    columns = top_columns(network, shards.frequencies, TOP_WORDS)
    background = np.zeros(len(columns), bool)
    if shards.vocabulary.tokenizer != "table":
        background[: network.structure.layers[0]] = _is_background(network, shards, floor)
    return {
        "coherence": coherence(columns, shards.train),
        "background": background.tolist(),
    }


def stability(
    network: Network, frequencies: Floats, rows: Documents, tags: sparse.csr_array
) -> list[float | None]:
    """The part of a topic's top words that stand out in its documents, in each part of the rows.

    `tags` has the topics that each row has.
    """
    columns, words = top_columns(network, frequencies, TOP_WORDS), rows.to_matrix(network.n_visible)
    topics = np.repeat(np.arange(len(columns)), list(map(len, columns)))
    flat = np.array([column for best in columns for column in best], np.int64)
    n_tried, n_held = np.zeros((2, len(columns)))
    for part in range(_PARTS if len(flat) else 0):
        on = tags[part::_PARTS].astype(np.int32)
        counts, n_on = (on.T @ words[part::_PARTS]).tocsr()[topics, flat], on.sum(axis=0)[topics]
        n_tried += np.bincount(topics, n_on > 0, len(columns))
        n_held += np.bincount(topics, counts > n_on * frequencies[flat], len(columns))
    return [
        round(held / n, 4) if n else None
        for held, n in zip(n_held.tolist(), n_tried.tolist(), strict=True)
    ]


def _is_background(network: Network, shards: Shards, floor: int) -> Bools:
    """In the first layer. An outline has judged its filler already, and given it no theme."""
    n_words, n_topics, train = network.n_visible, network.structure.layers[0], shards.train
    if network.outline is not None and (network.outline != NO_HOME).any():
        return np.asarray(network.outline[:n_topics] == NO_HOME)

    def counted(pairs: Ints) -> Ints:
        return np.asarray(sum(count_pairs(shard, n_words, pairs) for shard in train))

    return find_filler(network, shards.frequencies, train.n_rows, counted, floor)
