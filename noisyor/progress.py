"""How long work tells the user what it is doing, without knowing about terminals."""

import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol


class Advance(Protocol):
    def __call__(self, amount: int, status: str = "") -> None:
        """Report `amount` more units of a task as done."""


class Progress:
    """Reports nothing. The command line passes a subclass that draws."""

    def task(
        self, title: str, total: int | None = None, done: int = 0, unit: str = ""
    ) -> AbstractContextManager[Advance]:
        """Announce a wait of `total` units, or of unknown length.

        Name the `unit` if the user knows it. Otherwise the wait is shown as a percentage.
        """
        return nullcontext(lambda amount, status="": None)

    def note(self, message: str) -> None:
        """Tell the user a fact."""

    def warn(self, message: str) -> None:
        """Tell the user of something that they may want to change."""


class Warnings(Progress):
    """Passes warnings on to a Python caller."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=4)


SILENT = Progress()
