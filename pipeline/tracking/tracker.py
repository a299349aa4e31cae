"""Logging to MLflow. The run folder is the record, so a failure here only warns."""

import importlib
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from noisyor import __version__, paths, storage
from noisyor.errors import InputError, require
from noisyor.pipeline.config.overrides import flatten, to_yaml
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.run.folder import TRACKING, RunFolder
from noisyor.pipeline.tracking.uri import TrackingUri, describe_failure
from noisyor.progress import Progress
from noisyor.topics.model import load
from noisyor.training.callbacks import Callback, FitState
from noisyor.training.history import History, Point
from noisyor.training.steps import Step

_SECONDS_BETWEEN_SENDS = 5
_SECONDS_FOR_LAST_SEND = 60
_MOST_METRICS_AT_ONCE, _MOST_TAGS_AT_ONCE, _LONGEST_PARAMETER = 1000, 100, 6000  # MLflow's limits.
_FINAL_SCORE = re.compile(r"layer_|test_(?!sample_)")
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}  # For the UI's layout.


class Tracker:
    """Logs nothing."""

    is_open = False
    run_id: str | None = None
    uri: TrackingUri | None = None

    def log(self, new: Iterable[Point], tags: dict[str, str] | None = None) -> None:
        """Queue points and tags, and return at once. A point that the run has is dropped."""

    def finish(self, curves: Sequence[Point], tags: dict[str, str], texts: dict[str, str]) -> None:
        """Send whatever the run lacks, its files, and `texts` by file name; end the run."""

    def pause(self, status: str | None = None) -> None:
        """Send what is queued, and leave a run that another process may continue."""


class LiveCurves(Callback):
    """Passes the history's points on as they come."""

    def __init__(self, tracker: Tracker, history: History, tags: dict[str, str]) -> None:
        self._tracker, self._history, self._tags, self._sent = tracker, history, tags, 0

    def on_start(self, state: FitState, devices: list[str]) -> None:
        self._tracker.log([], self._tags | device_tags(devices))
        self.after_round(state)

    def after_round(self, state: FitState) -> None:
        self._tracker.log(self._history.points[self._sent :])
        self._sent = len(self._history.points)

    def after_step(self, state: FitState, step: Step) -> None:
        self.after_round(state)


def device_tags(devices: list[str]) -> dict[str, str]:
    return {f"noisyor.device.{rank}": name for rank, name in enumerate(devices)}


def open_tracker(
    folder: RunFolder, config: Config, progress: Progress, uri: TrackingUri | None
) -> Tracker:
    if uri is None:
        return Tracker()
    with progress.task("Opening MLflow (a new database takes a few seconds)"):
        try:
            return MlflowTracker(folder, config, progress, uri)
        except InputError as error:
            progress.warn(f"{error} This run goes on without MLflow.")
            return Tracker()
        except Exception as error:
            progress.warn(
                f"MLflow cannot be reached ({describe_failure(error)}), so this run goes on "
                "without it. Running the same command again later sends whatever is missing."
            )
            return Tracker()


@dataclass(frozen=True)
class _Record:
    run_id: Annotated[str, Meta(pattern=r"^[\w-]+$")]
    finished: bool
    format_version: int = 1


def _record(folder: RunFolder) -> _Record | None:
    """A damaged one costs only the link to the earlier MLflow run."""
    try:
        return storage.checked(storage.read_json(folder.mlflow), _Record, folder.mlflow)
    except storage.DamageError:
        return None


def is_published(folder: RunFolder) -> bool:
    return folder.mlflow.is_file() and (record := _record(folder)) is not None and record.finished


def unpublish(folder: RunFolder) -> None:
    """There will be more to send to the same run."""
    if is_published(folder):
        record = storage.read_json(folder.mlflow) | {"finished": False}
        TRACKING.write(folder.mlflow, storage.as_json(record))


class MlflowTracker(Tracker):
    """Sends points in batches from a thread, so that training never waits for the server."""

    is_open = True

    def __init__(
        self, folder: RunFolder, config: Config, progress: Progress, uri: TrackingUri
    ) -> None:
        self._folder, self._progress, self.uri = folder, progress, uri
        self._client = uri.connect()
        self._entities = importlib.import_module("mlflow.entities")
        self.run_id = self._continue_run() or self._create_run(config, uri.parent)
        self._remember(finished=False)  # At once, so that no later failure leaves an orphan.
        self._settings = to_yaml(config)
        self._log_parameters(config)
        self._known = self._logged()
        self._pending: list[Point] = []
        # A parameter cannot change, and a run can be given more steps.
        self._tags = [("noisyor.steps", str(config.train.steps))]
        self._warned = False
        self._stopping = threading.Event()
        self._last_words: Callable[[], object] = lambda: None
        self._sender = threading.Thread(target=self._send_until_stopped, daemon=True)
        self._sender.start()

    def _continue_run(self) -> str | None:
        from mlflow.exceptions import MlflowException

        if not self._folder.mlflow.is_file() or (record := _record(self._folder)) is None:
            return None
        run_id = record.run_id
        try:
            run = self._client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":  # Another server, or a new database.
                return None
            raise
        if run.info.lifecycle_stage != "active":
            return None
        self._client.update_run(run_id, "RUNNING")
        return run_id

    def _logged(self) -> set[tuple[str, int]]:
        return {
            (name, metric.step)
            for name in self._client.get_run(self.run_id).data.metrics
            for metric in self._client.get_metric_history(self.run_id, name)
        }

    def _experiment(self, name: str) -> str:
        from mlflow.exceptions import MlflowException

        if found := self._client.get_experiment_by_name(name):
            require(
                found.lifecycle_stage == "active",
                f"The MLflow experiment {name!r} was deleted. Restore it with `mlflow experiments "
                f"restore -x {found.experiment_id}`, or add --set tracking.experiment=NAME.",
            )
            return str(found.experiment_id)
        try:
            return str(self._client.create_experiment(name, tags=_EXPERIMENT_TAGS))
        except MlflowException:  # Another run may have just made it.
            if found := self._client.get_experiment_by_name(name):
                return str(found.experiment_id)
            raise

    def _create_run(self, config: Config, parent: str | None) -> str:
        wishes = config.tracking
        name = wishes.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "noisyor"
        tags = wishes.tags | {"noisyor.version": __version__}
        if parent:
            tags["mlflow.parentRunId"] = parent
        run_name = wishes.run_name or self._folder.name
        run = self._client.create_run(self._experiment(name), tags=tags, run_name=run_name)
        return str(run.info.run_id)

    def _log_parameters(self, config: Config) -> None:
        logged = self._client.get_run(self.run_id).data.params
        parameters = [
            self._entities.Param(key, str(value)[:_LONGEST_PARAMETER])
            for key, value in flatten(config).items()
            if not key.startswith("tracking.tags.") and key not in logged
        ]
        self._client.log_batch(self.run_id, params=parameters)

    def _remember(self, finished: bool) -> None:
        record = asdict(_Record(str(self.run_id), finished))
        TRACKING.write(self._folder.mlflow, storage.as_json(record))

    def log(self, new: Iterable[Point], tags: dict[str, str] | None = None) -> None:
        self._tags += (tags or {}).items()
        for point in new:
            if (point.name, point.step) not in self._known:
                self._known.add((point.name, point.step))
                self._pending.append(point)

    def finish(self, curves: Sequence[Point], tags: dict[str, str], texts: dict[str, str]) -> None:
        def publish() -> None:
            self._known = self._logged()  # A worker may have sent more since.
            latest = self._client.get_run(self.run_id).data.metrics
            for name, point in {each.name: each for each in curves}.items():
                # An edited model is scored again at the same step.
                if _FINAL_SCORE.match(name) and latest.get(name) != point.value:
                    self._known.discard((name, point.step))
            self.log(curves, tags)
            self._send_queued()
            try:
                self._log_files(texts)
            finally:  # The artifacts' store may fail where the server does not.
                self._client.set_terminated(self.run_id)
            self._remember(finished=True)

        self._stop(publish)

    def _log_files(self, texts: dict[str, str]) -> None:
        for name, text in ({self._folder.config.name: self._settings} | texts).items():
            self._client.log_text(self.run_id, text, name)
        with paths.on_disk(self._folder.metrics) as path:
            self._client.log_artifact(self.run_id, str(path))
        if self._folder.is_done("train"):
            self._log_model()

    def _log_model(self) -> None:
        from noisyor.pipeline.tracking.serving import write_mlflow_model

        with tempfile.TemporaryDirectory() as scratch:
            target = write_mlflow_model(load(self._folder.model), Path(scratch))
            self._client.log_artifacts(self.run_id, str(target), "model")

    def pause(self, status: str | None = None) -> None:
        self._stop(lambda: status and self._client.set_terminated(self.run_id, status))

    def _stop(self, last_words: Callable[[], object]) -> None:
        if self._stopping.is_set():
            return
        self._last_words = last_words
        self._stopping.set()
        with self._progress.task("Sending to MLflow"):
            self._sender.join(_SECONDS_FOR_LAST_SEND)
        if self._sender.is_alive():
            self._warn(f"no answer in {_SECONDS_FOR_LAST_SEND} seconds")

    def _send_until_stopped(self) -> None:
        try:
            self._client.log_text(self.run_id, self._settings, self._folder.config.name)
        except Exception as error:
            self._warn(describe_failure(error))
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(_SECONDS_BETWEEN_SENDS)
            try:
                self._send_queued()
                if stopping:
                    self._last_words()
            except Exception as error:
                self._warn(describe_failure(error))

    def _send_queued(self) -> None:
        """What fails to go stays queued, and so goes when an outage ends."""
        while tags := self._tags[:_MOST_TAGS_AT_ONCE]:
            distinct = [self._entities.RunTag(*tag) for tag in dict(tags).items()]
            self._client.log_batch(self.run_id, tags=distinct)
            del self._tags[: len(tags)]
        while batch := self._pending[:_MOST_METRICS_AT_ONCE]:
            self._client.log_batch(self.run_id, list(map(self._metric, batch)))
            del self._pending[: len(batch)]

    def _metric(self, point: Point) -> Any:
        return self._entities.Metric(point.name, point.value, point.milliseconds, point.step)

    def _warn(self, cause: str) -> None:
        if not self._warned:
            self._warned = True
            self._progress.warn(
                f"Logging to MLflow failed ({cause}). The results are safe in {self._folder.path}, "
                "and running the same command again sends whatever is missing."
            )
