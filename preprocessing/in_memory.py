"""Shards that are never written, for data that is in memory already."""

from dataclasses import dataclass, replace

import numpy as np

from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.prepare import ROWS_PER_SHARD
from noisyor.preprocessing.shards import Shards, Split
from noisyor.preprocessing.shuffle import shuffled_positions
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
        return replace(self, shard_rows=self.shard_rows[first:stop], held=self.held[first:stop])


def hold_shards(documents: Documents, vocabulary: Vocabulary, seed: int) -> Shards:
    """All for training, in the order that `write_shards` gives them."""
    order = np.argsort(shuffled_positions(np.arange(len(documents)), len(documents), seed))
    n_words = len(vocabulary.words)
    train = HeldSplit.of(documents.take(order), n_words)
    counts, gaps = (np.bincount(d.words, minlength=n_words) for d in (documents, documents.gaps))
    return Shards(vocabulary, counts, train, train.part(0, 0), {}, gaps)
