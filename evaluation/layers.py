"""Each layer's coherence, diversity and use."""

from itertools import pairwise, starmap
from typing import Any

import numpy as np

from noisyor.evaluation.coherence import TOP_WORDS, diversity
from noisyor.evaluation.top_words import top_columns
from noisyor.network.arrays import Bools, Floats
from noisyor.network.network import Network

_IN_USE = 1e-3  # The least share of documents in which a topic is on.


def describe_layers(
    network: Network, frequencies: Floats, shares: Floats, coherences: Floats, is_shown: Bools
) -> list[dict[str, Any]]:
    """From the topics' own figures. The means of coherence are of the shown topics with one."""
    columns = top_columns(network, frequencies, TOP_WORDS)
    counted, values = is_shown & ~np.isnan(coherences), np.nan_to_num(coherences)
    return [
        {
            "npmi": float(np.average(values[layer], weights=counted[layer] + 1e-12)),
            "npmi_by_share": float(
                np.average(values[layer], weights=(shares * counted)[layer] + 1e-12)
            ),
            "diversity": diversity(columns[layer]),
            "in_use": float((shares[layer] >= _IN_USE).mean()),
        }
        for layer in starmap(slice, pairwise(np.cumsum([0, *network.structure.layers]).tolist()))
    ]
