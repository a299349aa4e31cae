"""What goes on beside the training loop: curves, the progress bar and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import jax

from noisyor.evaluation.elbo import Scores
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.tracking.tracker import Point, Tracker, points
from noisyor.progress import Advance
from noisyor.training.checkpoints import diverged
from noisyor.training.loop import Step
from noisyor.training.step import TrainState

_CURVE_POINTS = 200
_SECONDS_BETWEEN_POINTS = 10  # For an engine or a batch so slow that the bar would stand still.


@dataclass
class History:
    """Kept in each checkpoint, so that a resumed run has its whole curves."""

    points: list[Point] = field(default_factory=list)
    seconds: float = 0.0
    resumed_from_step: int = 0
    devices: list[str] = field(default_factory=list)  # Each rank's, since the last start.

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "History":
        curve = [Point(*point) for point in stored["points"]]
        return cls(curve, stored["seconds"], stored["resumed_from_step"], stored["devices"])


@dataclass
class Monitor:
    config: Config
    history: History
    tracker: Tracker
    score_test_sample: Callable[[TrainState], Scores]
    save: Callable[[TrainState], None]

    def follow(self, steps: Iterator[Step], advance: Advance) -> None:
        """Drive the loop. Sums are read only at a curve's points, so a device never waits."""
        total, limits = self.config.train.steps, self.config.checkpoints
        interval = max(1, total // _CURVE_POINTS)
        window: list[tuple[Any, Any]] = []
        opened = saved = time.perf_counter()
        for step in steps:
            done, now = step.state.step, time.perf_counter()
            window.append((step.elbo, step.topics_on))
            must_save = (
                done == step.phase.stop_step
                or done % limits.every_steps == 0
                or now - saved >= limits.every_seconds
            )
            must_test = self._is_test_step(done)
            is_slow = now - opened >= _SECONDS_BETWEEN_POINTS
            if must_save or must_test or is_slow or done % interval == 0:
                elbo = self._record(step, window, opened, must_test)
                if must_save:
                    self.save(step.state)
                    saved = time.perf_counter()
                advance(len(window), f"{step.phase.name.replace('_', '-')} Elbo {elbo:.2f}")
                window = []
                self.history.seconds += time.perf_counter() - now
                opened = time.perf_counter()

    def _is_test_step(self, done: int) -> bool:
        share = self.config.tracking.test_points / self.config.train.steps
        return int(done * share + 1e-9) > int((done - 1) * share + 1e-9)

    def _record(
        self, step: Step, window: list[tuple[Any, Any]], opened: float, must_test: bool
    ) -> float:
        done, n_rows = step.state.step, step.n_rows * len(window)
        sums = zip(*jax.device_get(window), strict=True)
        elbo, topics_on = (math.fsum(values) / n_rows for values in sums)
        if not math.isfinite(elbo):
            raise diverged(done)
        seconds = time.perf_counter() - opened
        self.history.seconds += seconds
        values = {
            "train_elbo": elbo,
            "train_topics_on": topics_on,
            "update_seconds": seconds / len(window),
            "documents_per_second": n_rows / seconds,
        }
        if must_test:
            values["test_sample_elbo"] = self.score_test_sample(step.state).elbo
        new = points(done, values)
        self.history.points += new
        self.tracker.log(new)
        return elbo
