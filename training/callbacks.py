"""What goes on beside training. A callback reads the state, and never changes what is learned."""

from contextlib import ExitStack
from typing import Any, NamedTuple

from noisyor.inference.interface import Engine
from noisyor.network.network import Network
from noisyor.progress import SILENT, Advance, Progress
from noisyor.training.adam import AdamState
from noisyor.training.costs import Lap
from noisyor.training.search.state import SearchState
from noisyor.training.settings import TrainSettings
from noisyor.training.steps import Step

_PERCENT = 100
_MOST_BAR_UPDATES = 200  # Each waits for a device.


class FitState(NamedTuple):
    """All that a checkpoint holds."""

    search: SearchState
    adam: AdamState | None = None  # None until the search has ended.

    @property
    def network(self) -> Network:
        """The search's. Adam's parameters are in its own state."""
        return self.search.network


class Callback:
    def on_start(self, state: FitState, devices: list[str]) -> None:
        """`devices` describes each rank's engine."""

    def after_round(self, state: FitState) -> None:
        pass

    def before_steps(self, state: FitState, engine: Engine[Any]) -> None:
        pass

    def needs_moments(self, step: Step) -> bool:
        """Whether `after_step` must see every rank's moments. At a phase's end it always does."""
        return False

    def after_lap(self, state: FitState, lap: Lap) -> None:
        """It comes before `after_round`, and before an `after_step` that sees all the moments."""

    def after_step(self, state: FitState, step: Step) -> None:
        pass

    def on_end(self) -> None:
        """Also after a failure."""


class ProgressBars(Callback):
    def __init__(
        self, progress: Progress, settings: TrainSettings, with_notes: bool = True
    ) -> None:
        self._note = (progress if with_notes else SILENT).note
        self._progress, self._settings, self._open = progress, settings, ExitStack()
        self._advance: Advance = lambda amount, status="": None
        self._shown = 0

    def on_start(self, state: FitState, devices: list[str]) -> None:
        self._note(f"Engine: {devices[0]}.")
        search, most = state.search, self._settings.search.rounds
        if most and not search.is_final:
            if search.n_rounds:
                self._note(f"Resuming the search after round {search.n_rounds}.")
            self._begin("Searching for the structure", _PERCENT, 0)

    def after_round(self, state: FitState) -> None:
        search = state.search
        step = max(0, int(_PERCENT * search.progress) - self._shown)
        self._shown += step
        where = f"round {search.n_rounds}, {search.n_rows:,} documents"
        self._advance(step, f"{where}, Elbo {search.elbos[-1]:.2f}")
        if search.is_final:
            self._open.close()
            n_edges = search.network.structure.n_edges
            self._note(
                f"Search: {search.n_rounds} rounds, the last on {search.n_rows:,} documents, and "
                f"{n_edges:,} edges."
            )

    def before_steps(self, state: FitState, engine: Engine[Any]) -> None:
        assert state.adam is not None
        self._shown, total = state.adam.step, self._settings.steps
        if self._shown:
            self._note(f"Resuming from step {self._shown:,} of {total:,}.")
        self._begin("Training", total, self._shown, "steps")

    def after_step(self, state: FitState, step: Step) -> None:
        done, total = step.state.step, self._settings.steps
        if done % max(1, total // _MOST_BAR_UPDATES) == 0 or done == total:
            elbo = float(step.elbo) / step.state.batch_rows
            self._advance(
                done - self._shown, f"{step.phase.name.replace('_', '-')} Elbo {elbo:.2f}"
            )
            self._shown = done

    def on_end(self) -> None:
        self._open.close()

    def _begin(self, title: str, total: int, done: int, unit: str = "") -> None:
        self._open.close()
        self._advance = self._open.enter_context(self._progress.task(title, total, done, unit))
