"""What the report says of the topics, and its index of words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from noisyor.evaluation.hierarchy import LEAST_LINK, hierarchy_of
from noisyor.evaluation.top_words import top_columns, word_reach
from noisyor.network.arrays import Floats, Ints, starts_of
from noisyor.network.network import Network
from noisyor.preprocessing.vocabulary import Vocabulary

_WORDS_A_TOPIC = 12
_TOPICS_A_WORD = 8


def describe_topics(
    network: Network,
    vocabulary: Vocabulary,
    frequencies: Floats,
    names: Sequence[str],
    having: Ints,
    within: Ints,
) -> dict[str, Any]:
    """Words are given by their column, and each comes with its probability.

    So many documents are `having` each topic, and so many have it or one `within` it.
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
            "having": own,
            "within": nested,
            "words": [(column, next(chances)) for column in best],
        }
        for name, layer, home, own, nested, best in zip(
            names,
            tree.layers.tolist(),
            tree.homes.tolist(),
            having.tolist(),
            within.tolist(),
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


def _index(reach: sparse.csc_array) -> list[list[tuple[int, float]]]:
    """For each word, the topics that are likeliest to cause it."""
    sizes = np.diff(reach.indptr)
    is_strong = reach.data >= reach.max(axis=0).toarray().repeat(sizes) / 10
    words, chances = np.arange(len(sizes)).repeat(sizes)[is_strong], reach.data[is_strong]
    order = np.lexsort((-chances, words))
    entries = list(
        zip(reach.indices[is_strong][order].tolist(), _rounded(chances[order]), strict=True)
    )
    starts = starts_of(np.bincount(words, minlength=len(sizes))).tolist()
    return [entries[first : min(stop, first + _TOPICS_A_WORD)] for first, stop in pairwise(starts)]


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.3g}") for value in values.tolist()]
