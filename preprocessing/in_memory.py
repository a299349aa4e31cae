"""Shards that are never written, for data that is in memory already."""

from dataclasses import dataclass, replace

import numpy as np

from noisyor.network.documents import Documents
from noisyor.preprocessing.prepare import ROWS_PER_SHARD
from noisyor.preprocessing.shards import Shards, Split
from noisyor.preprocessing.shuffle import shuffled_positions
from noisyor.preprocessing.vocabulary import Vocabulary


@dataclass(frozen=True)
class HeldSplit(Split):
    held: tuple[Documents, ...]

    def read(self, index: int) -> Documents:
        return self.held[index]

    def part(self, first: int, stop: int) -> Split:
        return replace(self, shard_rows=self.shard_rows[first:stop], held=self.held[first:stop])


def hold_shards(documents: Documents, vocabulary: Vocabulary, seed: int) -> Shards:
    """All for training, in the order that `write_shards` gives them."""
    order = np.argsort(shuffled_positions(np.arange(len(documents)), len(documents), seed))
    held, n_words = tuple(documents.take(order).batches(ROWS_PER_SHARD)), len(vocabulary.words)
    train = HeldSplit((), tuple(map(len, held)), n_words, held)
    counts, gaps = (np.bincount(d.words, minlength=n_words) for d in (documents, documents.gaps))
    return Shards(vocabulary, counts, train, train.part(0, 0), {}, gaps)
