"""Where training's time goes: to an engine's kernels, to the host, or to waiting for others."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.interface import AnyArray, Engine
from noisyor.network.arrays import Floats
from noisyor.training.process_group import ProcessGroup


class Costs(NamedTuple):
    """Of a stretch of training, by rank. The first three add up to its length."""

    kernel_seconds: Floats
    host_seconds: Floats
    waiting_seconds: Floats
    cpu_seconds: Floats  # Of all its threads. A rank that waits for another sleeps.
    bytes_sent: Floats


class Lap(NamedTuple):
    """A stretch within one phase."""

    phase: str
    n_documents: int
    costs: Costs


class Stopwatch:
    """The kernels' time is that in which some thread is in a timed call."""

    def __init__(self, group: ProcessGroup) -> None:
        self._group, self._lock = group, threading.Lock()
        self._open_calls, self._in_kernels = 0, 0.0
        self._last = self._reading()

    def engine(self, engine: Engine[Any]) -> Engine[Any]:
        timed: Any = _TimedEngine(engine, self)
        return timed  # type: ignore[no-any-return]

    def scalar(self, value: AnyArray) -> AnyArray:
        """Reading one that a device has yet to compute is waiting for the kernels."""
        return value if isinstance(value, float) else _TimedScalar(value, self)

    def call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """If it returns a function, that does the rest of the work, and is timed too."""
        self._count(1)
        try:
            result = function(*arguments, **options)
        finally:
            self._count(-1)
        return partial(self.call, result) if callable(result) else result

    def lap(self, phase: str, n_documents: int) -> Lap:
        """Since the last one. Every rank must call it."""
        before, self._last = self._last, self._reading()
        return Lap(phase, n_documents, self._group.all_gather(Costs(*(self._last - before))))

    def _count(self, change: int) -> None:
        with self._lock:
            if not self._open_calls or not self._open_calls + change:
                self._in_kernels -= change * time.perf_counter()
            self._open_calls += change

    def _reading(self) -> Floats:
        kernels, waiting = self._in_kernels, self._group.seconds_waiting
        host = time.perf_counter() - kernels - waiting
        return np.array([[kernels, host, waiting, time.process_time(), self._group.bytes_sent]]).T


class _Timed:
    """Stands in for an object, and times its methods."""

    def __init__(self, inner: Any, watch: Stopwatch) -> None:
        self._inner, self._watch = inner, watch

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._inner, name)
        return partial(self._watch.call, found) if callable(found) else found


class _TimedEngine(_Timed):
    @property
    def statistics(self) -> _Timed:
        return _Timed(self._inner.statistics, self._watch)

    def rewired(self, structure: Any) -> "_TimedEngine":
        return _TimedEngine(self._inner.rewired(structure), self._watch)


class _TimedScalar(_Timed):
    def __float__(self) -> float:
        return float(self._watch.call(float, self._inner))
