"""Minibatches as a pure function of (seed, step), of which each worker takes the rows that it owns.

So a batch does not depend on how many workers there are. A large one is several *lanes* side by
side, each of which runs through its own stretch of every epoch, so that it mixes several shards.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from noisyor.network.arrays import Ints, starts_of
from noisyor.network.documents import Documents
from noisyor.seeding import Stream, generator
from noisyor.training.ownership import OwnedShards

_LANE_ROWS = 1024
_MOST_LANES = 64  # Each holds a shuffled copy of a shard.


class _Run(NamedTuple):
    """Consecutive places in an epoch's order."""

    own: Documents  # This worker's rows among them.
    own_before: Ints  # For each place and for the end, how many of those come before it.


def batches(
    shards: OwnedShards, batch_size: int, seed: int, first_step: int = 0
) -> Iterator[Documents]:
    """An endless run of one worker's shares. A batch is at most the whole corpus."""
    sizes = shards.shard_rows

    @lru_cache(1)  # Neighbouring lanes are often in one shard.
    def shuffled(epoch: int, index: int) -> _Run:
        order = generator(seed, Stream.ROW_ORDER, epoch, index).permutation(sizes[index])
        is_own = shards.owns(index, np.arange(sizes[index]))
        rows = starts_of(is_own)[order[is_own[order]]]
        return _Run(shards.read(index).take(rows), starts_of(is_own[order]))

    size = min(batch_size, shards.n_rows)
    n_lanes, lanes = min(-(-size // _LANE_ROWS), _MOST_LANES), []
    for lane in range(n_lanes):
        n_rows, stretch = len(_part(size, lane, n_lanes)), _part(shards.n_rows, lane, n_lanes)
        lanes.append(_cut(_epochs(sizes, shuffled, seed, stretch, first_step * n_rows), n_rows))
    return map(Documents.concatenate, zip(*lanes, strict=True))


def _part(total: int, index: int, n_parts: int) -> range:
    return range(total * index // n_parts, total * (index + 1) // n_parts)


def _epochs(
    sizes: tuple[int, ...],
    shuffled: Callable[[int, int], _Run],
    seed: int,
    stretch: range,
    skipped: int,
) -> Iterator[_Run]:
    """One stretch of each epoch. An epoch has the shards in a new order, each shuffled anew."""
    first_epoch, skipped = divmod(skipped, len(stretch))
    for epoch in count(first_epoch):
        first, stop, skipped = stretch.start + skipped, stretch.stop, 0
        for index in generator(seed, Stream.SHARD_ORDER, epoch).permutation(len(sizes)).tolist():
            if first < sizes[index] and stop > 0:
                own, before = shuffled(epoch, index)
                yield _Run(own, before[max(first, 0) : stop + 1])
            first, stop = first - sizes[index], stop - sizes[index]


def _cut(runs: Iterator[_Run], size: int) -> Iterator[Documents]:
    parts: list[Documents] = []
    missing = size
    for own, before in runs:
        first = 0
        while first < len(before) - 1:
            stop = min(first + missing, len(before) - 1)
            parts.append(own.slice(before[first], before[stop]))
            first, missing = stop, missing - (stop - first)
            if not missing:
                yield Documents.concatenate(parts)
                parts, missing = [], size
