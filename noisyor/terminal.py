"""Progress on standard error: bars on a terminal, and plain lines in a log."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from noisyor.progress import Advance, Progress

_SECONDS_BETWEEN_LINES = 10
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def printable(text: str) -> str:
    """Spell control characters out, so that a user's text cannot drive the terminal."""
    return text.translate(_CONTROLS)


def _how_far(reached: int, total: int, unit: str) -> str:
    return f"{reached:,}/{total:,} {unit}" if unit else f"{100 * reached // max(total, 1)}%"


class _Reached(bars.ProgressColumn):
    def render(self, task: bars.Task) -> Text:
        return Text(_how_far(int(task.completed), int(task.total or 0), task.fields["unit"]))


class Terminal(Progress):
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(stderr=True)

    def note(self, message: str) -> None:
        self._print(message)

    def warn(self, message: str) -> None:
        self._print(f"Warning: {message}", "yellow")

    def task(
        self, title: str, total: int | None = None, done: int = 0, unit: str = ""
    ) -> AbstractContextManager[Advance]:
        show = self._bar if self._console.is_interactive else self._lines
        return show(printable(title), total, done, unit)

    def _print(self, message: str, style: str = "") -> None:
        self._console.print(Text(printable(message), style), soft_wrap=True)

    @contextmanager
    def _bar(self, title: str, total: int | None, done: int, unit: str) -> Iterator[Advance]:
        columns: list[bars.ProgressColumn] = [
            bars.SpinnerColumn(),
            bars.TextColumn("{task.description}", markup=False),
        ]
        if total is None:
            columns.append(bars.TimeElapsedColumn())
        else:
            columns += [
                bars.BarColumn(20),
                _Reached(),
                bars.TimeRemainingColumn(compact=True),
                bars.TextColumn("left  {task.fields[status]}", markup=False),
            ]
        # Drawing takes the interpreter from the training loop, so it is kept rare.
        with bars.Progress(
            *columns,
            console=self._console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=math.inf,
        ) as display:
            task = display.add_task(title, total=total, completed=done, status="", unit=unit)
            yield lambda amount, status="": display.update(task, advance=amount, status=status)

    @contextmanager
    def _lines(self, title: str, total: int | None, done: int, unit: str) -> Iterator[Advance]:
        self._print(f"{title}...")
        printed, reached = time.monotonic(), done
        first: tuple[float, int] | None = None  # The first unit pays for compiling.

        def advance(amount: int, status: str = "") -> None:
            nonlocal printed, reached, first
            reached += amount
            now = time.monotonic()
            if total and reached > done:
                first = first or (now, reached)
            if total and first and now - printed >= _SECONDS_BETWEEN_LINES:
                line = f"{title}: {_how_far(reached, total, unit)}"
                if reached > first[1]:
                    seconds = (now - first[0]) * (total - reached) / (reached - first[1])
                    line += f", {timedelta(seconds=round(seconds))} left"
                self._print(f"{line}  {status}".rstrip())
                printed = now

        yield advance
