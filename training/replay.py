"""Rows drawn from an earlier model, which stand in for its documents when training goes on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.seeding import Stream, generator
from noisyor.training.batches import Sharded

_MOST_ROWS = 50_000


class Replay(NamedTuple):
    words: sparse.csr_array
    states: sparse.csr_array


def draw_replay(network: Network, n_documents: int, seed: int) -> Replay:
    """As many rows as the model had, so that old and new weigh as they should."""
    return Replay(*network.sample(min(n_documents, _MOST_ROWS), generator(seed, Stream.REPLAY)))


class Rehearsed:
    """A split whose every shard has its share of the drawn rows too."""

    def __init__(self, split: Sharded, words: sparse.csr_array) -> None:
        drawn, ends = Documents.from_matrix(words), np.cumsum([0, *split.shard_rows])
        self._split, self._drawn = split, replace(drawn, ids=-1 - drawn.ids)
        self._cuts = ends * len(drawn) // ends[-1]
        self.shard_rows = tuple(np.diff(ends + self._cuts).tolist())

    def read(self, index: int) -> Documents:
        drawn = self._drawn.slice(self._cuts[index], self._cuts[index + 1])
        return Documents.concatenate([self._split.read(index), drawn])
