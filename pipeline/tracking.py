"""Logging to MLflow. The run folder is the record, so a failure here only warns."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from noisyor import __version__, storage
from noisyor.pipeline import environment
from noisyor.pipeline.config import Config
from noisyor.pipeline.overrides import flatten
from noisyor.pipeline.run_folder import RunFolder
from noisyor.progress import Progress

_SECONDS_BETWEEN_SENDS = 5
_SECONDS_FOR_LAST_SEND = 60
_MOST_METRICS_AT_ONCE, _LONGEST_PARAMETER = 1000, 6000  # MLflow's limits.


class Point(NamedTuple):
    name: str
    step: int
    value: float
    milliseconds: int  # Since 1970.


def points(step: int, values: dict[str, float]) -> list[Point]:
    now = int(time.time() * 1000)
    return [Point(name, step, float(value), now) for name, value in values.items()]


class Tracker:
    """Logs nothing."""

    def log(self, new: Iterable[Point]) -> None:
        """Queue points, and return at once. A point that the run already has is dropped."""

    def finish(self, texts: dict[str, str]) -> None:
        """Send what is queued, the model, the metrics and `texts` by file name; end the run."""

    def pause(self, status: str) -> None:
        """Send what is queued, and leave a run that a later command may continue."""


def open_tracker(folder: RunFolder, config: Config, engine: str, progress: Progress) -> Tracker:
    if not config.tracking.enabled:
        return Tracker()
    with progress.task("Opening MLflow (a new database takes a few seconds)"):
        try:
            return MlflowTracker(folder, config, engine, progress)
        except Exception as error:
            progress.warn(
                f"MLflow cannot be reached ({_describe(error)}), so this run goes on without it. "
                "Running the same command again later sends the results."
            )
            return Tracker()


def is_published(folder: RunFolder) -> bool:
    return folder.mlflow.is_file() and storage.read_json(folder.mlflow).get("finished") is True


class MlflowTracker(Tracker):
    """Sends points in batches from a thread, so that training never waits for the server."""

    def __init__(self, folder: RunFolder, config: Config, engine: str, progress: Progress) -> None:
        environment.apply_defaults()
        import mlflow

        self._folder, self._progress = folder, progress
        self._entities = mlflow.entities
        # MLflow would prefer an old ./mlruns, where a bare `mlflow ui` prefers this database.
        uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
        self._client = mlflow.MlflowClient(uri)
        self._known: set[tuple[str, int]] = set()
        self._run_id = self._continue_run() or self._create_run(config, engine)
        self._remember(finished=False)
        self._pending: list[Point] = []
        self._warned = False
        self._stopping = threading.Event()
        self._last_words: Callable[[], None] = lambda: None
        self._sender = threading.Thread(target=self._send_until_stopped, daemon=True)
        self._sender.start()

    def _continue_run(self) -> str | None:
        from mlflow.exceptions import MlflowException

        if not self._folder.mlflow.is_file():
            return None
        run_id: str = storage.read_json(self._folder.mlflow)["run_id"]
        try:
            run = self._client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":  # Another server, or a new database.
                return None
            raise
        if run.info.lifecycle_stage != "active":
            return None
        self._client.update_run(run_id, "RUNNING")
        for name in run.data.metrics:
            self._known.update(
                (name, m.step) for m in self._client.get_metric_history(run_id, name)
            )
        return run_id

    def _create_run(self, config: Config, engine: str) -> str:
        from mlflow.exceptions import MlflowException

        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "noisyor"
        try:
            experiment_id = self._client.create_experiment(name)
        except MlflowException:
            experiment = self._client.get_experiment_by_name(name)
            if experiment is None:
                raise
            experiment_id = experiment.experiment_id
        tags = {"noisyor.version": __version__, "noisyor.engine": engine}
        run = self._client.create_run(experiment_id, tags=tags, run_name=self._folder.name)
        parameters = [
            self._entities.Param(key, str(value)[:_LONGEST_PARAMETER])
            for key, value in flatten(config).items()
        ]
        self._client.log_batch(run.info.run_id, params=parameters)
        self._client.log_artifact(run.info.run_id, str(self._folder.config))
        return str(run.info.run_id)

    def _remember(self, finished: bool) -> None:
        record = {"format_version": 1, "run_id": self._run_id, "finished": finished}
        storage.write_json(self._folder.mlflow, record)

    def log(self, new: Iterable[Point]) -> None:
        for point in new:
            if (point.name, point.step) not in self._known:
                self._known.add((point.name, point.step))
                self._pending.append(point)

    def finish(self, texts: dict[str, str]) -> None:
        def publish() -> None:
            for name, text in texts.items():
                self._client.log_text(self._run_id, text, name)
            self._client.log_artifact(self._run_id, str(self._folder.metrics))
            self._client.log_artifacts(self._run_id, str(self._folder.model), "model")
            self._client.set_terminated(self._run_id)
            self._remember(finished=True)

        self._stop(publish)

    def pause(self, status: str) -> None:
        self._stop(lambda: self._client.set_terminated(self._run_id, status))

    def _stop(self, last_words: Callable[[], None]) -> None:
        if self._stopping.is_set():
            return
        self._last_words = last_words
        self._stopping.set()
        with self._progress.task("Sending to MLflow"):
            self._sender.join(_SECONDS_FOR_LAST_SEND)
        if self._sender.is_alive():
            self._warn(f"no answer in {_SECONDS_FOR_LAST_SEND} seconds")

    def _send_until_stopped(self) -> None:
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(_SECONDS_BETWEEN_SENDS)
            try:
                while batch := self._pending[:_MOST_METRICS_AT_ONCE]:
                    self._client.log_batch(self._run_id, list(map(self._metric, batch)))
                    del self._pending[: len(batch)]
                if stopping:
                    self._last_words()
            except Exception as error:
                self._warn(_describe(error))

    def _metric(self, point: Point) -> Any:
        return self._entities.Metric(point.name, point.value, point.milliseconds, point.step)

    def _warn(self, cause: str) -> None:
        if not self._warned:
            self._warned = True
            self._progress.warn(
                f"Logging to MLflow failed ({cause}). The results are safe in {self._folder.path}, "
                "and running the same command again sends whatever is missing."
            )


def _describe(error: Exception) -> str:
    """The start of the message, without the password that an address may hold."""
    return re.sub(r"://[^/\s]*@", "://", " ".join(str(error).split()))[:200] or type(error).__name__
