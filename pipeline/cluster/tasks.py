"""The one way that work is scheduled on Ray, apart from training: a `Pool` of tasks."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

import ray

from noisyor.pool import Item, Pool, Result

_RETRIES = 5  # After the loss of a worker or a node.
_ITEMS_IN_A_GROUP = 32


@dataclass(frozen=True)
class Placement:
    """What a process of Ray's is given."""

    home: str | None  # The user's, if Ray was started with another.
    on_gpu: bool = False
    threads: int = 1

    @property
    def bundle(self) -> dict[str, float]:
        return {"CPU": self.threads} | ({"GPU": 1} if self.on_gpu else {})

    def take(self) -> None:
        """Call it before any work."""
        if self.home is not None:
            os.environ["HOME"] = self.home
        if not self.on_gpu:  # Ray does not hide its node's GPUs, which are other workers'.
            os.environ.update(CUDA_VISIBLE_DEVICES="", JAX_PLATFORMS="cpu")
            if "jax" in sys.modules:
                sys.modules["jax"].config.update("jax_platforms", "cpu")


def has_gpus() -> bool:
    return bool(ray.cluster_resources().get("GPU", 0) >= 1)


def _call(task: Callable[[Item], Result], item: Item, placement: Placement) -> Result:
    placement.take()
    return task(item)


_on_cpus = ray.remote(retry_exceptions=[OSError])(_call)
# A process keeps the first GPU that it used, so each task needs a new one. Ray sees to that only
# for GPUs that the decorator names. The variable keeps out processes that have hidden their GPUs.
_on_a_gpu = ray.remote(
    num_gpus=1,
    max_calls=1,
    retry_exceptions=[OSError],
    runtime_env={"env_vars": {"NOISYOR_GPU_TASK": "1"}},
)(lambda *arguments: _call(*arguments))


def _fetch(reference: Any) -> Any:
    """A task's result, or its own exception in place of Ray's wrapper."""
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.RayError as error:
        raise OSError(f"A Ray task was lost ({str(error).splitlines()[0]})") from error


class RayPool(Pool):
    def __init__(
        self,
        placement: Placement,
        is_shared: bool,
        at_once: int | None = None,
        retries: int = _RETRIES,
    ) -> None:
        self._placement, self._at_once, self._retries = placement, at_once, retries
        # A head with no CPUs may be all that an autoscaling cluster has so far.
        self._least_width = 2 if is_shared else 1

    @property
    def width(self) -> int:
        there = ray.cluster_resources()
        room = min(there.get(name, 0) // amount for name, amount in self._placement.bundle.items())
        return self._at_once or max(self._least_width, int(room))

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return (result for _, result in self._run(task, items, in_order=True))

    def as_completed(
        self, task: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Result]]:
        return self._run(task, items, in_order=False)

    def _run(
        self, task: Callable[[Item], Result], items: Iterable[Item], in_order: bool
    ) -> Iterator[tuple[Item, Result]]:
        """Only a few results exist at a time, however many items there are."""
        kind = _on_a_gpu if self._placement.on_gpu else _on_cpus
        remote = kind.options(num_cpus=self._placement.threads, max_retries=self._retries).remote
        shared, most, pending = ray.put(task), self._at_once or 2 * self.width, dict[Any, Item]()

        def next_result() -> tuple[Item, Result]:
            ended = next(iter(pending)) if in_order else ray.wait(list(pending))[0][0]
            return pending.pop(ended), _fetch(ended)

        try:
            for item in items:
                if len(pending) >= most:
                    yield next_result()
                    most = self._at_once or 2 * self.width
                pending[remote(shared, item, self._placement)] = item
            while pending:
                yield next_result()
        finally:
            for reference in pending if ray.is_initialized() else ():
                ray.cancel(reference)


class InGroups(Pool):
    """Several items to a task, for GPUs, where each task starts a process and an engine."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    @property
    def width(self) -> int:
        return self._pool.width

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        rest = iter(items)
        groups: Iterator[list[Item]] = iter(lambda: list(islice(rest, _ITEMS_IN_A_GROUP)), [])
        return chain.from_iterable(self._pool.map(partial(_each, task), groups))


def _each(task: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return list(map(task, items))
