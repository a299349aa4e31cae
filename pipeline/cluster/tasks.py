"""A `Pool` of Ray tasks."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import ray

from noisyor.pool import Item, Pool, Result

_RETRIES = 5  # After the loss of a worker or a node.


def settle(home: str | None, on_gpu: bool) -> None:
    """What a process of Ray's does before any of our work."""
    import jax

    if home is not None:
        os.environ["HOME"] = home
    if not on_gpu:  # Its node's GPUs are other workers'.
        jax.config.update("jax_platforms", "cpu")


@ray.remote(num_cpus=1, max_retries=_RETRIES, retry_exceptions=[OSError])  # type: ignore[untyped-decorator]
def _call(task: Callable[[Item], Result], item: Item, home: str | None) -> Result:
    if home is not None:
        os.environ["HOME"] = home
    return task(item)


def fetch(reference: Any) -> Any:
    """A task's result, or its own exception in place of Ray's wrapper."""
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.RayError as error:
        raise OSError(f"A Ray task was lost ({str(error).splitlines()[0]})") from error


class RayPool(Pool):
    def __init__(self, home: str | None, is_shared: bool, at_once: int | None = None) -> None:
        self._home, self._at_once = home, at_once
        # A head with no CPUs may be all that an autoscaling cluster has so far.
        self._least_width = 2 if is_shared else 1

    @property
    def width(self) -> int:
        return max(self._least_width, int(ray.cluster_resources().get("CPU", 0)))

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Only a few results exist at a time, however many items there are."""
        shared, most = ray.put(task), self._at_once or 2 * self.width
        pending: deque[Any] = deque()
        try:
            for item in items:
                if len(pending) >= most:
                    yield fetch(pending.popleft())
                    most = self._at_once or 2 * self.width
                pending.append(_call.remote(shared, item, self._home))
            while pending:
                yield fetch(pending.popleft())
        finally:
            for reference in pending if ray.is_initialized() else ():
                ray.cancel(reference)
