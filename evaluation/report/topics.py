"""What the report says of the topics, and its index of words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from noisyor.evaluation.hierarchy import LEAST_LINK, NO_HOME, hierarchy_of
from noisyor.evaluation.top_words import top_columns, word_reach
from noisyor.network.arrays import Floats, Ints
from noisyor.network.network import Network
from noisyor.preprocessing.vocabulary import Vocabulary

_WORDS_A_TOPIC = 12
_TOPICS_A_WORD = 8


def describe_topics(
    network: Network,
    vocabulary: Vocabulary,
    frequencies: Floats,
    names: Sequence[str],
    on: sparse.csr_array,
) -> dict[str, Any]:
    """Words are given by their column, and each comes with its probability.

    `on` is (rows, topics), and has an entry where a sampled document has a topic.
    """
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
            "nested": nested,
            "words": [(column, next(chances)) for column in best],
        }
        for name, layer, home, share, nested, best in zip(
            names,
            tree.layers.tolist(),
            tree.homes.tolist(),
            *_shares(on, tree.homes),
            columns,
            strict=True,
        )
    ]
    ends = (tree.parents.tolist(), tree.children.tolist(), _rounded(tree.probabilities))
    return {
        "words": list(vocabulary.words),
        "forms": list(vocabulary.forms),
        "comma": vocabulary.comma,
        "topics": topics,
        "links": list(zip(*ends, strict=True)),
        "leastLink": LEAST_LINK,
        "index": _index(reach.tocsc()),
    }


def _shares(on: sparse.csr_array, homes: Ints) -> list[list[float]]:
    """Of the documents that have each topic, and of those that have it or one inside it."""
    inner = np.flatnonzero(homes != NO_HOME)
    up = sparse.csr_array((np.ones(len(inner)), (inner, homes[inner])), 2 * (len(homes),))
    nested = step = on
    while (step := step @ up).nnz:
        nested = nested + step
    return [_rounded((each > 0).sum(axis=0) / max(on.shape[0], 1)) for each in (on, nested)]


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
