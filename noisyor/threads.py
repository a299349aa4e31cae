"""This process's cores, and threads for work that releases the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache

import joblib

from noisyor.pool import Item, Pool, Result


def usable_cores() -> int:
    """Within the process's affinity, and its container's quota."""
    return int(joblib.cpu_count())


def default_threads() -> int:
    """The usual variables if one is set (Ray sets the second), or else every usable core."""
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        if os.environ.get(name, "").isdecimal():
            return max(1, int(os.environ[name]))
    return usable_cores()


@cache
def _executor(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "noisyor")


os.register_at_fork(after_in_child=_executor.cache_clear)  # Threads do not survive a fork.


class Threads(Pool):
    """A task must not wait for another `map` of its own."""

    def __init__(self, count: int | None = None) -> None:
        self.count = count or default_threads()

    @property
    def width(self) -> int:
        return self.count

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        if self.count == 1:
            yield from map(task, items)
            return
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(self.start(task, item))
                if len(pending) > 2 * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            wait([future for future in pending if not future.cancel()])

    def start(self, task: Callable[..., Result], *arguments: object) -> Future[Result]:
        return _executor(self.count).submit(task, *arguments)

    def together(self, work: Callable[[int], object], most: int | None = None) -> None:
        """Call `work` with each thread's number. It must draw its tasks from a shared list.

        A helper that has not begun when the caller is done is not waited for.
        """
        count = self.count if most is None else min(most, self.count)
        helpers = [self.start(work, thread) for thread in range(1, count)]
        try:
            work(0)
        finally:
            for helper in [each for each in helpers if not each.cancel()]:
                helper.result()
