"""Where independent tasks run, without knowing about clusters."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from noisyor.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")


class Pool:
    """Runs tasks one by one in this process. The pipeline passes a subclass that uses Ray.

    A task must be picklable, and harmless when run twice.
    """

    @property
    def width(self) -> int:
        """About how many tasks run at once."""
        return 1

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results come in the order of the items, so that sums of floats repeat."""
        return map(task, items)

    def as_completed(
        self, task: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Result]]:
        """For long tasks, of which a slow one must not hold up the rest."""
        return ((item, task(item)) for item in items)

    def shown(
        self, task: Callable[[Item], Result], items: Sequence[Item], title: str, progress: Progress
    ) -> Iterator[Result]:
        """`map`, with a progress bar."""
        with progress.task(title, len(items) if len(items) > 1 else None) as advance:
            for result in self.map(task, items):
                yield result
                advance(1)


SERIAL = Pool()
