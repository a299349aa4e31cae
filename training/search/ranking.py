"""Choosing the best of each group, and the best of all the ranks' values."""

import numpy as np

from noisyor.inference.numba_engine.compiler import standalone
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.training.process_group import ProcessGroup


def best_within(groups: Ints, scores: Floats, count: int) -> Bools:
    """The `count` highest of each group. Ties go to the earlier."""
    numbers = groups.astype(np.int64) - (groups.min() if len(groups) else 0)
    n_groups, own = int(numbers.max(initial=0)) + 1, np.require(scores, np.float64, ["C", "W"])
    return _best_within(numbers, own, n_groups, count)


def best_overall(group: ProcessGroup, scores: Floats, count: int) -> Bools:
    """Which of this rank's scores are among the `count` highest of all the ranks'."""
    if group.all_reduce(np.array([len(scores)]))[0] <= count:
        return np.ones(len(scores), bool)
    parts = group.all_to_all([scores] * group.size)
    everyones, first = np.concatenate(parts), sum(map(len, parts[: group.rank]))
    is_best = np.zeros(len(everyones), bool)
    if count:
        least = np.partition(everyones, -count)[-count]
        is_best = everyones > least
        is_best[np.flatnonzero(everyones == least)[: count - is_best.sum()]] = True
    return is_best[first : first + len(scores)]


@standalone
def _best_within(groups: Ints, scores: Floats, n_groups: int, count: int) -> Bools:
    """Each group keeps a heap, whose root is the worst that it has."""
    sizes, starts = np.zeros(n_groups, np.int64), np.zeros(n_groups + 1, np.int64)
    for group in groups:
        starts[group + 1] += 1
    for group in range(n_groups):
        starts[group + 1] = starts[group] + min(starts[group + 1], count)
    heaps = np.empty(starts[-1], np.int64)

    def is_worse(one: int, other: int) -> bool:
        return bool(scores[one] < scores[other] or (scores[one] == scores[other] and one > other))

    for item in range(len(groups)):
        root, at = starts[groups[item]], sizes[groups[item]]
        if at < count:
            sizes[groups[item]] += 1
            while at and is_worse(item, heaps[root + (at - 1) // 2]):
                heaps[root + at], at = heaps[root + (at - 1) // 2], (at - 1) // 2
            heaps[root + at] = item
        elif is_worse(heaps[root], item):
            at, below = 0, 1
            while below < count:
                below += below + 1 < count and is_worse(
                    heaps[root + below + 1], heaps[root + below]
                )
                if is_worse(item, heaps[root + below]):
                    break
                heaps[root + at], at, below = heaps[root + below], below, 2 * below + 1
            heaps[root + at] = item
    is_best = np.zeros(len(groups), np.bool_)
    for item in heaps:
        is_best[item] = True
    return is_best
