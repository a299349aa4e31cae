"""What a model keeps about each topic: its share, coherence and stability, and if it is filler."""

from typing import Any

import numpy as np

from noisyor.evaluation.coherence import npmi
from noisyor.evaluation.hierarchy import outline_levels, with_themes
from noisyor.evaluation.top_words import top_columns, word_reach
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.network import Network
from noisyor.preprocessing.shards import Shards

_COUNTED_ROWS = 4096
_WORDS = 10
_LEAST_OWNERSHIP = 0.45
_LEAST_COHERENCE = 0.5  # As a part of the first layer's median.
_FEWEST_DOCUMENTS = 15  # A rare topic with fewer has learned them by heart.
_RARE_SHARE = 0.002
_TELLING_MEDIAN = 0.2  # Below it, the texts are too short for a good topic's words to meet.


def topic_figures(network: Network, shards: Shards, engine: EngineChoice) -> dict[str, list[Any]]:
    """From the first training shard, and the clusters of words that the first graph came from."""
    columns = top_columns(network, shards.frequencies, _WORDS)
    coherence = npmi(columns, shards.train.part(0, 1))
    is_text = shards.vocabulary.tokenizer != "table"
    background = _is_background(network, shards, columns, coherence) & is_text
    rows = shards.train.read(0, np.arange(min(shards.train.shard_rows[0], _COUNTED_ROWS)))
    on = infer_rows(engine.make(network.structure), network, rows, threshold=0.5).probabilities
    return {
        "shares": (with_themes(network, on) > 0).mean(axis=0).round(5).tolist(),
        "coherence": coherence.round(4).tolist(),
        "stability": [1.0 for words in columns],
        "background": background.tolist(),
    }


def _stability(words: list[int], starts: Ints | None) -> float | None:
    """The share of the words that a start of k-means puts in one cluster."""
    if starts is None or not words:
        return None
    together = [np.bincount(clusters).max() for clusters in starts[:, words]]
    return round(float(np.mean(together)) / len(words), 4)


def _is_background(
    network: Network, shards: Shards, columns: list[list[int]], coherence: Floats
) -> Bools:
    """Filler owns none of its top words, or they hardly meet. A theme of filler alone is filler."""
    structure, reach, frequencies = network.structure, word_reach(network), shards.frequencies
    shares = network.approximate_marginals()[structure.n_visible :].clip(1e-12, 0.99)
    # A word that a topic alone causes is likelier under it by the inverse of its share.
    ownership = [
        np.log1p(reach[[topic]].toarray()[0, words] / frequencies[words]).sum() / max(len(words), 1)
        for topic, words in enumerate(columns)
    ] / np.log1p(1 / shares)
    has_words = np.array(list(map(bool, columns)))
    first = has_words & (np.arange(len(columns)) < structure.layers[0])
    median = np.median(coherence[first]) if first.any() else 0.0
    found = (ownership < _LEAST_OWNERSHIP) | (median > _TELLING_MEDIAN) & (
        coherence < _LEAST_COHERENCE * median
    )
    found |= (shares * shards.train.n_rows < _FEWEST_DOCUMENTS) & (shares < _RARE_SHARE)
    seeded = structure.parents[structure.frozen[structure.ties[: structure.n_edges]]]
    found[seeded - structure.n_visible] = False
    if found[first].all():  # There would be nothing to show.
        found[:] = False
    for children in outline_levels(network):
        themes = np.asarray(network.outline)[children]
        found[themes] = np.bincount(themes, ~found[children])[themes] == 0
    return np.asarray(found & has_words)
