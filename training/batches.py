"""Minibatches as a pure function of (seed, step), of which each worker reads its own share.

A large batch is several *lanes* side by side, each of which runs through its own stretch of every
epoch. A worker then opens only the shards of its lanes, and the batch does not depend on how many
workers there are.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count
from typing import Protocol

from noisyor.network.documents import Documents
from noisyor.seeding import Stream, generator

_CACHED_SHARDS = 4  # A small corpus is read once, and a large one takes no more memory.
_LANE_ROWS, _MOST_LANES = 1024, 64


class Sharded(Protocol):
    @property
    def shard_rows(self) -> tuple[int, ...]: ...

    def read(self, index: int) -> Documents: ...


def batches(
    split: Sharded, batch_size: int, seed: int, first_step: int = 0, rank: int = 0, workers: int = 1
) -> Iterator[Documents]:
    """An endless run of one worker's shares. A batch is at most the whole split."""
    sizes, read = split.shard_rows, lru_cache(_CACHED_SHARDS)(split.read)

    @lru_cache(1)  # Neighbouring lanes are often in one shard.
    def shuffled(epoch: int, index: int) -> Documents:
        order = generator(seed, Stream.ROW_ORDER, epoch, index).permutation(sizes[index])
        return read(index).take(order)

    size = min(batch_size, sum(sizes))
    n_lanes, share = min(-(-size // _LANE_ROWS), _MOST_LANES), _part(size, rank, workers)
    lanes = []
    for lane in range(n_lanes):
        rows = _part(size, lane, n_lanes)
        kept = range(
            max(share.start, rows.start) - rows.start, min(share.stop, rows.stop) - rows.start
        )
        if kept:
            stretch = _part(sum(sizes), lane, n_lanes)
            runs = _epochs(sizes, shuffled, seed, stretch, first_step * len(rows))
            lanes.append(_cut(runs, len(rows), kept))
    return map(Documents.concatenate, zip(*lanes, strict=True))


def _part(total: int, index: int, n_parts: int) -> range:
    return range(total * index // n_parts, total * (index + 1) // n_parts)


def _epochs(
    sizes: tuple[int, ...],
    shuffled: Callable[[int, int], Documents],
    seed: int,
    stretch: range,
    skipped: int,
) -> Iterator[Documents]:
    """One stretch of each epoch. An epoch has the shards in a new order, each shuffled anew."""
    first_epoch, skipped = divmod(skipped, len(stretch))
    for epoch in count(first_epoch):
        first, stop, skipped = stretch.start + skipped, stretch.stop, 0
        for index in generator(seed, Stream.SHARD_ORDER, epoch).permutation(len(sizes)).tolist():
            if first < sizes[index] and stop > 0:
                yield shuffled(epoch, index).slice(max(first, 0), stop)
            first, stop = first - sizes[index], stop - sizes[index]


def _cut(runs: Iterator[Documents], size: int, kept: range) -> Iterator[Documents]:
    parts: list[Documents] = []
    missing = size
    for run in runs:
        first = 0
        while first < len(run):
            parts.append(run.slice(first, first + missing))
            first, missing = first + missing, missing - len(parts[-1])
            if not missing:
                yield Documents.concatenate(parts).slice(kept.start, kept.stop)
                parts, missing = [], size
