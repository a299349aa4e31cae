"""Minibatches as a pure function of (seed, step)."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import Protocol

from noisyor.network.documents import Documents
from noisyor.seeding import Stream, generator

_CACHED_SHARDS = 4  # A small corpus is read once, and a large one takes no more memory.


class Sharded(Protocol):
    @property
    def shard_rows(self) -> tuple[int, ...]: ...

    def read(self, index: int) -> Documents: ...


def batches(split: Sharded, batch_size: int, seed: int, first_step: int = 0) -> Iterator[Documents]:
    """Cut an endless run of epochs into batches. A batch is at most the whole split."""
    size = min(batch_size, sum(split.shard_rows))
    parts: list[Documents] = []
    missing = size
    for shard, first in _epochs(split, seed, first_step * size):
        while first < len(shard):
            parts.append(shard.slice(first, first + missing))
            first, missing = first + missing, missing - len(parts[-1])
            if not missing:
                yield Documents.concatenate(parts)
                parts, missing = [], size


def _epochs(split: Sharded, seed: int, skipped: int) -> Iterator[tuple[Documents, int]]:
    """Each epoch's shards in a new order, each shuffled anew, with the first row not skipped."""
    read, sizes = lru_cache(_CACHED_SHARDS)(split.read), split.shard_rows
    first_epoch, skipped = divmod(skipped, sum(sizes))
    for epoch in count(first_epoch):
        for index in generator(seed, Stream.SHARD_ORDER, epoch).permutation(len(sizes)).tolist():
            if skipped < sizes[index]:
                order = generator(seed, Stream.ROW_ORDER, epoch, index).permutation(sizes[index])
                yield read(index).take(order), skipped
            skipped = max(0, skipped - sizes[index])
