"""Each layer's diversity and use, and its coherence in the test documents."""

from itertools import pairwise
from typing import Any

import numpy as np

from noisyor.evaluation.coherence import diversity, npmi
from noisyor.evaluation.top_words import top_columns
from noisyor.network.arrays import Bools, Floats
from noisyor.network.network import Network
from noisyor.preprocessing.shards import Split

_TOP_WORDS = 10
_IN_USE = 1e-3  # The least share of documents in which a topic is on.


def describe_layers(
    network: Network, frequencies: Floats, shares: Floats, test: Split, is_shown: Bools
) -> list[dict[str, Any]]:
    """`shares` is each topic's share of the documents. Coherence is of the shown topics."""
    columns = top_columns(network, frequencies, _TOP_WORDS)
    coherences, voices = npmi(columns, test), shares * is_shown + 1e-12
    return [
        {
            "npmi": float(np.average(coherences[first:stop], weights=is_shown[first:stop] + 1e-12)),
            # A rare topic's words may never meet in a small test set, which scores -1.
            "npmi_by_share": float(np.average(coherences[first:stop], weights=voices[first:stop])),
            "diversity": diversity(columns[first:stop]),
            "in_use": float((shares[first:stop] >= _IN_USE).mean()),
        }
        for first, stop in pairwise(np.cumsum([0, *network.structure.layers]).tolist())
    ]
