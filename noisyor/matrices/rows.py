"""A binary matrix in memory, as the stages take their rows."""

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Matrix
from noisyor.network.documents import Documents
from noisyor.preprocessing.in_memory import HeldSplit
from noisyor.preprocessing.shards import Shards, Split
from noisyor.preprocessing.vocabulary import Vocabulary


def as_documents(rows: Matrix) -> Documents:
    return Documents.from_matrix(sparse.csr_array(rows))


def as_split(rows: Matrix) -> Split:
    return HeldSplit.of(as_documents(rows), rows.shape[1], rows.shape[0])


def as_shards(rows: Matrix) -> Shards:
    split, names = as_split(rows), tuple(map(str, range(rows.shape[1])))
    return Shards(Vocabulary("table", names, None), np.asarray(rows.sum(axis=0)), split, split, {})
