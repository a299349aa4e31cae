"""Finished trials, each a folder: `trials/CASE/METHOD/SEED`."""

import re
from pathlib import Path

from noisyor import __version__, paths, storage
from noisyor.errors import require
from noisyor.experiments.shape import Outcome, Trial
from noisyor.outputs import Format, Mark, in_the_way

_ARRAYS = "arrays.safetensors"
TRIAL = Format("trial", 1, (_ARRAYS,))
CAPTION = "Means ± standard errors."
_TABLE = Mark(rb"^.*\. " + re.escape(CAPTION.encode()) + rb"\n")
RECORD_FILE = "mlflow.json"  # Of the experiment's run in MLflow, and of each trial's.
RECORD = Mark(rb'^\{\s*"format_version": 1,\s*"(parent|run_id)"')


class ResultFolder:
    def __init__(self, path: Path, version: int) -> None:
        self.path, self._version = path, version
        self._table, self._figure = path / "table.md", path / "figure.png"

    def claim(self) -> None:
        """Make the folder, unless something else has its name."""
        trials = self.path / "trials"
        is_blocked = any(place.is_file() for place in (self.path, *self.path.parents))
        require(
            not is_blocked and (trials.is_dir() or not any(self.path.glob("*"))),
            f"{self.path} is in use for something else; choose another --out.",
        )
        self._check_summary()
        RECORD.check(self.path / RECORD_FILE)
        trials.mkdir(parents=True, exist_ok=True)

    def _check_summary(self) -> None:
        """The table is written first, and stands for its figure."""
        _TABLE.check(self._table)
        if paths.is_taken(self._figure) and not _TABLE.is_on(self._table):
            raise in_the_way(self._figure)

    def save_summary(self, table: str, figure: bytes) -> list[Path]:
        self._check_summary()
        _TABLE.write(self._table, f"{table}\n".encode())
        storage.write_atomically(self._figure, figure)
        return [self._table, self._figure]

    def place(self, trial: Trial) -> Path:
        return self.path / "trials" / trial.case / trial.method / str(trial.seed)

    def save(self, trial: Trial, outcome: Outcome, data: str) -> None:
        place = self.place(trial)
        TRIAL.begin(place)
        RECORD.discard(place / RECORD_FILE)
        fields = {
            "noisyor_version": __version__,
            "experiment_version": self._version,
            "data": data,
            "measures": {name: float(value) for name, value in outcome.measures.items()},
            "arrays": storage.write_arrays(place / _ARRAYS, outcome.arrays),
        }
        TRIAL.finish(place, fields)

    def finished(self) -> dict[Trial, storage.Manifest]:
        """Those of an earlier version of the experiment do not count."""
        found = {}
        for place in sorted(self.path.glob("trials/*/*/*")):
            if place.name.isdecimal() and TRIAL.is_complete(place):
                manifest = TRIAL.read(place, "experiment_version", "data", "measures", "arrays")
                if manifest["experiment_version"] == self._version:
                    found[Trial(place.parts[-3], place.parts[-2], int(place.name))] = manifest
        return found

    def outcomes(self) -> dict[Trial, Outcome]:
        return {
            trial: Outcome(
                kept["measures"], storage.read_arrays(self.place(trial) / _ARRAYS, kept["arrays"])
            )
            for trial, kept in sorted(self.finished().items())
        }
