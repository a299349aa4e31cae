"""What the report says of the topics, and its index of words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from noisyor.evaluation.hierarchy import LEAST_LINK, hierarchy_of
from noisyor.evaluation.top_words import top_columns, word_reach
from noisyor.network.arrays import Floats
from noisyor.network.network import Network

_WORDS_A_TOPIC, _TOPICS_A_WORD = 12, 8


def describe_topics(
    network: Network,
    words: Sequence[str],
    frequencies: Floats,
    names: Sequence[str],
    shares: Floats,
) -> dict[str, Any]:
    """Words are given by their place in `words`, and each comes with its probability."""
    tree, reach = hierarchy_of(network), word_reach(network)
    columns = top_columns(network, frequencies, _WORDS_A_TOPIC)
    rows = np.repeat(np.arange(len(columns)), list(map(len, columns)))
    flat = np.array([column for best in columns for column in best], np.int64)
    chances = iter(_rounded(reach[rows, flat] if len(flat) else np.zeros(0)))
    topics = [
        {
            "name": name,
            "layer": layer,
            "home": home,
            "share": share,
            "words": [(column, next(chances)) for column in best],
        }
        for name, layer, home, share, best in zip(
            names, tree.layers.tolist(), tree.homes.tolist(), _rounded(shares), columns, strict=True
        )
    ]
    ends = (tree.parents.tolist(), tree.children.tolist(), _rounded(tree.probabilities))
    return {
        "words": list(words),
        "topics": topics,
        "links": list(zip(*ends, strict=True)),
        "leastLink": LEAST_LINK,
        "index": _index(reach.tocsc()),
    }


def _index(reach: sparse.csc_array) -> list[list[tuple[int, float]]]:
    """For each word, the topics that are likeliest to cause it."""
    index = []
    for first, stop in pairwise(reach.indptr.tolist()):
        best = first + np.argsort(-reach.data[first:stop], kind="stable")[:_TOPICS_A_WORD]
        best = best[reach.data[best] >= reach.data[best[:1]].sum() / 10]
        topics = reach.indices[best].tolist()
        index.append(list(zip(topics, _rounded(reach.data[best]), strict=True)))
    return index


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.3g}") for value in values.tolist()]
