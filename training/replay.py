"""Rows drawn from an earlier model, which stand in for its documents when training goes on."""

from dataclasses import replace

import numpy as np

from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.seeding import Stream, generator
from noisyor.training.ownership import Sharded

_MOST_ROWS = 50_000


class WithReplay:
    """A corpus whose every shard ends with its share of the drawn rows.

    There are as many of those as the model had, so that old and new weigh as they should.
    """

    def __init__(self, corpus: Sharded, earlier: Network, n_documents: int, seed: int) -> None:
        # With the same draws at every continuation, their errors would all push one way.
        random = generator(seed, Stream.REPLAY, n_documents)
        words, _ = earlier.sample(min(n_documents, _MOST_ROWS), random)
        drawn, ends = Documents.from_matrix(words), np.cumsum([0, *corpus.shard_rows])
        self._corpus, self._drawn = corpus, replace(drawn, ids=-1 - drawn.ids)
        self._cuts = ends * len(drawn) // ends[-1]
        self.shard_rows = tuple(np.diff(ends + self._cuts).tolist())
        self.n_validation = corpus.n_validation

    def read(self, index: int, rows: Ints | None = None) -> Documents:
        drawn = self._drawn.slice(self._cuts[index], self._cuts[index + 1])
        if rows is not None:
            n_new = self._corpus.shard_rows[index]
            drawn, rows = drawn.take(rows[rows >= n_new] - n_new), rows[rows < n_new]
        return Documents.concatenate([self._corpus.read(index, rows), drawn])
