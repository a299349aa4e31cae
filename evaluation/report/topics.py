"""What the report says of the topics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from noisyor.evaluation.hierarchy import LEAST_LINK, NO_HOME, Hierarchy, hierarchy_of
from noisyor.evaluation.top_words import top_columns, word_reach
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.network import Network
from noisyor.preprocessing.vocabulary import Vocabulary

_WORDS_A_TOPIC = 12


def describe_topics(
    network: Network,
    vocabulary: Vocabulary,
    frequencies: Floats,
    facts: dict[str, Sequence[Any]],
    named: Sequence[int],
) -> dict[str, Any]:
    """Words are given by their column, and each comes with its probability.

    `facts` has a list by topic for each of `name`, `kind`, `having` and the figures. The user has
    `named` some topics.
    """
    tree, reach = hierarchy_of(network), word_reach(network)
    columns = top_columns(network, frequencies, _WORDS_A_TOPIC)
    rows = np.repeat(np.arange(len(columns)), list(map(len, columns)))
    flat = np.array([column for best in columns for column in best], np.int64)
    chances = iter(_rounded(reach[rows, flat] if len(flat) else np.zeros(0)))
    homes, is_lone = _without_lone_themes(tree, np.array(facts["kind"]) == "topic", named)
    lists = facts | {
        "layer": tree.layers.tolist(),
        "home": homes.tolist(),
        "words": [[(column, next(chances)) for column in best] for best in columns],
    }
    topics = [dict(zip(lists, own, strict=True)) for own in zip(*lists.values(), strict=True)]
    for theme in np.flatnonzero(is_lone).tolist():
        topics[theme]["isLone"] = True
    is_kept = ~(is_lone[tree.parents] | is_lone[tree.children])
    ends = tree.parents[is_kept].tolist(), tree.children[is_kept].tolist()
    return {
        "words": list(vocabulary.words),
        "forms": list(vocabulary.forms),
        "comma": vocabulary.comma,
        "topics": topics,
        "named": sorted(named),
        "links": list(zip(*ends, _rounded(tree.probabilities[is_kept]), strict=True)),
        "leastLink": LEAST_LINK,
    }


def _without_lone_themes(
    tree: Hierarchy, is_shown: Bools, named: Sequence[int]
) -> tuple[Ints, Bools]:
    """A theme of fewer than two shown topics says nothing, so what it holds moves up to its home.

    Gives the new homes, and those themes. One that the user has named stays.
    """
    homes, is_lone = tree.homes.copy(), np.zeros(len(is_shown), bool)
    is_unnamed = ~np.isin(np.arange(len(homes)), named)
    for layer in range(2, tree.layers.max() + 1):
        held = np.bincount(homes[is_shown & ~is_lone & (homes != NO_HOME)], minlength=len(homes))
        is_lone |= (tree.layers == layer) & is_shown & is_unnamed & (held < 2)
        moved = np.flatnonzero((homes != NO_HOME) & is_lone[homes])
        homes[moved] = homes[homes[moved]]
    return homes, is_lone


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.3g}") for value in values.tolist()]
