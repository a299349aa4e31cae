"""Cutting an array of texts into tasks."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def in_parts(texts: pa.Array, n_bytes: int) -> Iterator[pa.Array]:
    """Of about so many bytes. Each is a copy, since a slice is pickled with all its array."""
    places = np.cumsum(pc.binary_length(texts)) // n_bytes
    cuts = [*np.flatnonzero(np.diff(places, prepend=-1)).tolist(), len(texts)]
    return (pa.concat_arrays([texts[first:stop]]) for first, stop in pairwise(cuts))
