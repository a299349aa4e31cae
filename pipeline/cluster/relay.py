"""Showing a worker's progress on the driver's terminal."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from noisyor.progress import Advance, Progress


@ray.remote(num_cpus=0)
class _Mailbox:
    def __init__(self) -> None:
        self._messages: list[tuple[Any, ...]] = []

    def post(self, *message: Any) -> None:
        self._messages.append(message)

    def collect(self) -> list[tuple[Any, ...]]:
        messages, self._messages = self._messages, []
        return messages


class RemoteProgress(Progress):
    """The worker's end. It never waits for the driver."""

    def __init__(self, mailbox: Any) -> None:
        self._mailbox = mailbox

    @contextmanager
    def task(
        self, title: str, total: int | None = None, done: int = 0, unit: str = ""
    ) -> Iterator[Advance]:
        self._mailbox.post.remote("open", title, total, done, unit)
        try:
            yield lambda amount, status="": self._post("advance", amount, status)
        finally:
            self._post("close")

    def note(self, message: str) -> None:
        self._post("note", message)

    def warn(self, message: str) -> None:
        self._post("warn", message)

    def _post(self, *message: Any) -> None:
        self._mailbox.post.remote(*message)


class Relay(ExitStack):
    """The driver's end. Leaving it closes a bar that a dead worker left open."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self._mailbox = _Mailbox.options(scheduling_strategy=here).remote()  # type: ignore[attr-defined]
        self._progress = progress
        self._advance: Advance | None = None
        self.remote = RemoteProgress(self._mailbox)

    def deliver(self) -> None:
        for kind, *arguments in ray.get(self._mailbox.collect.remote()):
            if kind in ("open", "close"):
                self.close()
                opened = kind == "open" and self._progress.task(*arguments)
                self._advance = self.enter_context(opened) if opened else None
            elif kind != "advance":
                getattr(self._progress, kind)(*arguments)
            elif self._advance:
                self._advance(*arguments)
