"""A binary matrix in memory, as the stages take their rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Matrix
from noisyor.network.documents import Documents
from noisyor.preprocessing.shards import Shards, Split
from noisyor.preprocessing.vocabulary import Vocabulary


@dataclass(frozen=True)
class _HeldSplit(Split):
    documents: Documents

    def read(self, index: int) -> Documents:
        return self.documents

    def __iter__(self) -> Iterator[Documents]:
        yield self.documents

    def parts(self, n_shards: int) -> list[Split]:
        return [self]


def as_documents(rows: Matrix) -> Documents:
    return Documents.from_matrix(sparse.csr_array(rows))


def as_split(rows: Matrix) -> Split:
    return _HeldSplit((), rows.shape[:1], rows.shape[1], as_documents(rows))


def as_shards(rows: Matrix) -> Shards:
    split, names = as_split(rows), tuple(map(str, range(rows.shape[1])))
    return Shards(Vocabulary("paper", names, None), np.asarray(rows.sum(axis=0)), split, split, {})
