"""Shards that are never written, for data that is in memory already."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.holdout import order_rows
from noisyor.preprocessing.shards import ROWS_PER_SHARD, Shards, Split
from noisyor.preprocessing.vocabulary import Vocabulary


@dataclass(frozen=True)
class HeldSplit(Split):
    held: tuple[Documents, ...]

    @classmethod
    def of(
        cls, documents: Documents, n_words: int, shard_rows: int = ROWS_PER_SHARD
    ) -> "HeldSplit":
        held = tuple(documents.batches(shard_rows))
        return cls((), tuple(map(len, held)), n_words, held)

    def read(self, index: int, rows: Ints | None = None) -> Documents:
        return self.held[index] if rows is None else self.held[index].take(rows)

    def part(self, first: int, stop: int) -> Split:
        return replace(cast(HeldSplit, super().part(first, stop)), held=self.held[first:stop])


def hold_shards(
    documents: Documents, vocabulary: Vocabulary, seed: int, passage_of: Ints
) -> Shards:
    """All for training, in the order that `write_shards` gives them.

    `passage_of` has the document of each row.
    """
    order = order_rows(passage_of, 0, seed)
    n_words = len(vocabulary.words)
    train = HeldSplit.of(documents.take(np.argsort(order.positions)), n_words)
    train = replace(train, n_validation=order.n_validation)
    counts, gaps = (np.bincount(d.words, minlength=n_words) for d in (documents, documents.gaps))
    return Shards(vocabulary, counts, train, train.part(0, 0), {}, gaps)
