"""Shards that are never written, for data that is in memory already."""

from dataclasses import dataclass, replace
from typing import cast

from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.shards import ROWS_PER_SHARD, Split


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
