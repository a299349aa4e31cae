"""Training's curves. Each checkpoint keeps them, so that a resumed run has them whole."""

import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from noisyor.errors import InputError
from noisyor.inference.interface import Engine
from noisyor.network.network import Network
from noisyor.training.adam import trained_network
from noisyor.training.callbacks import Callback, FitState
from noisyor.training.costs import Lap
from noisyor.training.steps import Step

_CURVE_POINTS = 200
_SECONDS_BETWEEN_POINTS = 10  # For an engine or a batch so slow that the curve would stand still.
_TIMES = ("kernel_seconds", "host_seconds", "waiting_seconds")
_COST = re.compile(r"\w+_(kernel|host|waiting|cpu)_seconds|\w+_(bytes_sent|documents_\w+)")


class Point(NamedTuple):
    name: str
    step: int
    value: float
    milliseconds: int  # Since 1970.


def points(step: int, values: dict[str, float]) -> list[Point]:
    now = int(time.time() * 1000)
    return [Point(name, step, float(value), now) for name, value in values.items()]


@dataclass
class History:
    points: list[Point] = field(default_factory=list)
    seconds: float = 0.0
    resumed_from_step: int = 0
    devices: list[str] = field(default_factory=list)  # Each rank's, since the last start.

    def latest(self) -> dict[str, float]:
        return {point.name: point.value for point in self.points}

    def costs(self) -> dict[str, float]:
        """Where training's time has gone, over all its starts."""
        return {name: value for name, value in self.latest().items() if _COST.fullmatch(name)}

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "History":
        curve = [Point(*point) for point in stored["points"]]
        return cls(curve, stored["seconds"], stored["resumed_from_step"], stored["devices"])


def diverged(step: int) -> InputError:
    return InputError(
        f"Training stopped being finite by step {step:,}, and the last good checkpoint is kept; "
        "lower train.learning_rate."
    )


class Recorder(Callback):
    """Adds to a `History`. Sums are read only at a curve's points, so a device seldom waits."""

    def __init__(
        self,
        history: History,
        n_steps: int,
        n_tests: int,
        has_validation: bool,
        score_test_sample: Callable[[Engine[Any], Network], float],
    ) -> None:
        self._history, self._n_steps, self._n_tests = history, n_steps, n_tests
        self._score_test_sample = score_test_sample
        self._search_curve = "search_validation_elbo" if has_validation else "search_train_elbo"
        self._window: list[tuple[Any, Any]] = []
        self._clocked = self._opened = time.perf_counter()

    def on_start(self, state: FitState, devices: list[str]) -> None:
        self._history.devices = devices
        self._history.resumed_from_step = state.adam.step if state.adam else 0

    def after_round(self, state: FitState) -> None:
        search, structure = state.search, state.network.structure
        values = {
            self._search_curve: search.elbos[-1],
            "search_edges": structure.n_edges,
            "search_documents": search.n_rows,
        }
        self._add(search.n_rounds, values)

    def after_lap(self, state: FitState, lap: Lap) -> None:
        """Totals so far: the phase's, as means over the ranks, and then each rank's own."""
        earlier, phase, costs = self._history.latest(), lap.phase, lap.costs._asdict()

        def totals(added: dict[str, Any]) -> dict[str, float]:
            return {name: earlier.get(name, 0) + value for name, value in added.items()}

        values = totals({f"{phase}_{name}": costs[name].mean() for name in _TIMES})
        seconds = sum(values.values())
        values |= totals({f"{phase}_documents_read": lap.n_documents})
        values[f"{phase}_documents_per_second"] = values[f"{phase}_documents_read"] / seconds
        for name in ("cpu_seconds", "bytes_sent"):
            ranks = totals({f"rank_{rank}_{name}": own for rank, own in enumerate(costs[name])})
            values |= ranks | {f"busiest_rank_{name}": max(ranks.values())}
        self._add(state.search.n_rounds + (state.adam.step if state.adam else 0), values)

    def before_steps(self, state: FitState, engine: Engine[Any]) -> None:
        self._engine, self._opened = engine, time.perf_counter()

    def after_step(self, state: FitState, step: Step) -> None:
        done, now = step.state.step, time.perf_counter()
        self._window.append((step.elbo, step.topics_on))
        share = self._n_tests / self._n_steps
        must_test = int(done * share + 1e-9) > int((done - 1) * share + 1e-9)
        is_due = done % max(1, self._n_steps // _CURVE_POINTS) == 0 or done == step.phase.stop_step
        if not (must_test or is_due or now - self._opened >= _SECONDS_BETWEEN_POINTS):
            return
        n_rows = step.state.batch_rows * len(self._window)
        elbo, topics_on = (
            math.fsum(map(float, s)) / n_rows for s in zip(*self._window, strict=True)
        )
        if not math.isfinite(elbo):
            raise diverged(done)
        seconds = time.perf_counter() - self._opened
        values = {
            "train_elbo": elbo,
            "train_topics_on": topics_on,
            "update_seconds": seconds / len(self._window),
            "documents_per_second": n_rows / seconds,
        }
        if must_test:
            network = trained_network(state.network, step.state)
            values["test_sample_elbo"] = self._score_test_sample(self._engine, network)
        self._add(done, values)
        self._window, self._opened = [], self._clocked

    def _add(self, step: int, values: dict[str, float]) -> None:
        now = time.perf_counter()
        self._history.points += points(step, values)
        self._history.seconds, self._clocked = self._history.seconds + now - self._clocked, now
