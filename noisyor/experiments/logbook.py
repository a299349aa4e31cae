"""An experiment in MLflow: one run with the table and the figure, and a nested run for each trial.

The folder is the record. Whatever MLflow lacks of it is sent by the next command.
"""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from noisyor import __version__, storage
from noisyor.experiments.results import RECORD, RECORD_FILE, ResultFolder
from noisyor.experiments.shape import Trial
from noisyor.pipeline.tracking.uri import TrackingUri, describe_failure
from noisyor.progress import Progress

_EXPERIMENT = "noisyor-reproduce"


class Logbook:
    def __init__(self, folder: ResultFolder, settings: dict[str, str], progress: Progress) -> None:
        self._folder, self._settings, self._progress = folder, settings, progress
        self._has_failed, self._parent = False, ""
        self._client: Any = None

    def update(self, files: Iterable[Path] = ()) -> None:
        if self._has_failed:
            return
        try:
            self._update(files)
        except Exception as error:
            self._has_failed = True
            self._progress.warn(
                f"Logging to MLflow failed ({describe_failure(error)}). The results are safe in "
                f"{self._folder.path}, and running the command again sends whatever is missing."
            )

    def _update(self, files: Iterable[Path]) -> None:
        if not self._parent:
            with self._progress.task("Opening MLflow (a new database takes a few seconds)"):
                self._open()
        for trial, manifest in self._folder.finished().items():
            record = self._folder.place(trial) / RECORD_FILE
            RECORD.check(record)
            if not RECORD.is_on(record) or storage.read_json(record).get("parent") != self._parent:
                self._send(trial, manifest["measures"])
                RECORD.write(record, storage.as_json({"format_version": 1, "parent": self._parent}))
        for path in files:
            self._client.log_artifact(self._parent, str(path))
        self._client.set_terminated(self._parent)

    def _open(self) -> None:
        self._client = client = TrackingUri.from_environment().connect()
        found = client.get_experiment_by_name(_EXPERIMENT)
        self._experiment = found.experiment_id if found else client.create_experiment(_EXPERIMENT)
        record = self._folder.path / RECORD_FILE
        if RECORD.is_on(record):  # Its run may be of another server, or deleted.
            wanted = f"attributes.run_id = '{int(storage.read_json(record)['run_id'], 16):032x}'"
            for run in client.search_runs([self._experiment], wanted):
                self._parent = run.info.run_id
        if not self._parent:
            self._parent = self._start(self._folder.path.name, {})
            RECORD.write(record, storage.as_json({"format_version": 1, "run_id": self._parent}))

    def _start(self, name: str, tags: dict[str, str]) -> str:
        tags = tags | {"noisyor.version": __version__}
        return str(self._client.create_run(self._experiment, tags=tags, run_name=name).info.run_id)

    def _send(self, trial: Trial, measures: dict[str, float]) -> None:
        from mlflow.entities import Metric, Param

        name, now = f"{trial.case} {trial.method} seed-{trial.seed}", int(time.time() * 1000)
        run_id = self._start(name, {"mlflow.parentRunId": self._parent})
        self._client.log_batch(
            run_id,
            [Metric(key, value, now, 0) for key, value in measures.items()],
            [Param(key, str(value)) for key, value in (self._settings | trial._asdict()).items()],
        )
        self._client.set_terminated(run_id)
