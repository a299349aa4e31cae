"""Finding a node's edges from a few topics among all of its parents.

A common word has dozens of parents, and a row has two or three topics. One vector comparison for
each topic costs a tenth of a look at each parent.
"""

from typing import Any

import numpy as np

from noisyor.inference.numba_engine.compiler import (
    FEW_LANES,
    LANES,
    few_places_of,
    inlined,
    places_of,
)
from noisyor.network.arrays import Ints


def padded(parents: Ints) -> Ints:
    """With room for a comparison that begins at the last edge."""
    return np.concatenate([parents, np.zeros(LANES, parents.dtype)]).astype(np.uint32, copy=False)


@inlined
def edges_from(parents: Ints, first: Any, stop: Any, nodes: Ints, begin: Any, end: Any) -> Any:
    """A bit for each of up to `LANES` edges from `first`, if its parent is among these nodes."""
    bits = 0
    if stop - first <= FEW_LANES:
        for at in range(np.uint64(begin), np.uint64(end)):
            bits |= few_places_of(parents, np.uint64(first), nodes[at])
    else:
        for at in range(np.uint64(begin), np.uint64(end)):
            bits |= places_of(parents, np.uint64(first), nodes[at])
    spare = np.uint64(max(LANES - stop + first, 0))
    return np.int64(np.uint64(bits) << spare >> spare)
