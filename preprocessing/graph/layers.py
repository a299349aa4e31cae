"""A layer of topics over the nodes below it, and how wide layers are."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.errors import require
from noisyor.network.arrays import Floats, Ints

_PAPER_LAYERS = 4
_NODES_PER_TOPIC = 3
_DOCUMENTS_PER_TOPIC = 4
DEFAULT_WIDTHS = (100, 30, 10, 3)
# Past a few topics, each needs more documents. With fewer, long texts are learned by heart.
_FEW_TOPICS, _DOCUMENTS_PAST_FEW = 8, 25


class Layer(NamedTuple):
    cluster: Ints  # (nodes below,), each node's own topic
    links: sparse.coo_array  # (nodes below, topics)


def link_nearest(distances: Floats, own: Ints, n_links: int) -> sparse.coo_array:
    """Link each row to its nearest columns, and to its own. Ties go to the lower number."""
    n_links = min(n_links, distances.shape[1])
    farthest = np.partition(distances, n_links - 1, axis=1)[:, n_links - 1, None]
    linked, tied = distances < farthest, distances == farthest
    linked |= tied & (tied.cumsum(axis=1) <= n_links - linked.sum(axis=1, keepdims=True))
    linked[np.arange(len(own)), own] = True
    return sparse.coo_array(linked)


def thirds(n_words: int) -> tuple[int, ...]:
    """The paper's widths: each layer is a third of the one below."""
    widths = (n_words // _NODES_PER_TOPIC ** (level + 1) for level in range(_PAPER_LAYERS))
    return tuple(width for width in widths if width) or (1,)


def shrunk_to_fit(n_words: int, n_documents: int) -> tuple[int, ...]:
    """The default widths, or as much of them as a small corpus can carry."""
    few = min(n_documents // _DOCUMENTS_PER_TOPIC, _FEW_TOPICS)
    room = max(2, min(n_words // _NODES_PER_TOPIC, max(few, n_documents // _DOCUMENTS_PAST_FEW)))
    widths = []
    for width in DEFAULT_WIDTHS:
        if room >= 2:
            widths.append(min(width, room))
            room = widths[-1] // _NODES_PER_TOPIC
    return tuple(widths)


def check_widths(widths: Sequence[int], n_words: int) -> None:
    require(
        widths[0] <= n_words,
        f"A first layer of {widths[0]:,} topics does not fit over {n_words:,} words; "
        "lower --topics.",
    )
    for below, above in pairwise(widths):
        require(
            above <= below,
            f"A layer of {above:,} topics does not fit over one of {below:,}; --topics lists "
            "the widths from the words upward, as in 100,20,5.",
        )
