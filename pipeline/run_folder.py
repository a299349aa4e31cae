"""A run's folder: what lies where, who may write to it, and what in it is stale."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import filelock

from noisyor import storage
from noisyor.errors import InputError, require
from noisyor.network.files import GRAPH, MODEL
from noisyor.pipeline.config import Config
from noisyor.pipeline.overrides import Flat, flatten, is_run_settings, read_yaml, resolve, to_yaml
from noisyor.preprocessing.shards import SHARDS
from noisyor.training.checkpoints import CHECKPOINT, list_checkpoints

Stage = Literal["prepare", "graph", "train", "evaluate"]
STAGES: tuple[Stage, ...] = ("prepare", "graph", "train", "evaluate")
_SETTINGS_OF: dict[Stage, set[str]] = {
    "prepare": {"seed", "text"},
    "graph": {"graph"},
    "train": {"engine", "train"},
    "evaluate": set(),
}


def origin(stage: Stage, config: Config, documents: str) -> Flat:
    """Everything that a stage's output follows from. Each output's manifest records it."""
    sections = set().union(*(_SETTINGS_OF[each] for each in STAGES[: STAGES.index(stage) + 1]))
    settings = {k: v for k, v in flatten(config).items() if k.split(".")[0] in sections}
    return settings | {"documents": documents}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser()
        self.name = path.resolve().name
        self.config = path / "config.yaml"
        self.shards = path / "shards"
        self.graph = path / "graph"
        self.checkpoints = path / "checkpoints"
        self.model = path / "model"
        self.metrics = path / "metrics.json"
        self.mlflow = path / "mlflow.json"

    def check_usable(self) -> None:
        """Refuse a folder in which a run would replace something of the user's."""
        require(
            self.path.is_dir() or not self.path.exists(),
            f"{self.path} is a file; --out names a folder.",
        )
        if not (self.config.is_file() and is_run_settings(self.config)):
            names = (self.config, self.shards, self.graph, self.checkpoints, self.model)
            for taken in filter(Path.exists, (*names, self.metrics, self.mlflow)):
                raise InputError(f"{taken} was not written by a run; choose another --out.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock if the process dies."""
        lock = filelock.FileLock(self.path / ".lock")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except filelock.Timeout as error:
            raise InputError(
                f"Another run is using {self.path}; wait for it, or choose another --out."
            ) from error
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be written to ({error.strerror}); choose another --out."
            ) from error
        try:
            yield
        finally:
            lock.release()

    def read_config(self) -> Config:
        require(
            self.config.is_file() and SHARDS.is_complete(self.shards),
            f"{self.path} has no shards; start with `noisyor prepare INPUT --out {self.path}`.",
        )
        return resolve(read_yaml(self.config))

    def write_config(self, config: Config) -> None:
        storage.write_atomically(self.config, to_yaml(config).encode())

    def is_done(self, stage: Stage) -> bool:
        if stage == "evaluate":
            return self.metrics.is_file()
        kinds = {"prepare": (SHARDS, self.shards), "graph": (GRAPH, self.graph)}
        kind, folder = kinds.get(stage, (MODEL, self.model))
        return kind.is_complete(folder)

    def stored_origin(self, stage: Stage) -> Flat | None:
        """What the stage's output, or its checkpoint, was made from. None if it has neither."""
        places = {
            "prepare": [(SHARDS, self.shards)],
            "graph": [(GRAPH, self.graph)],
            "train": [(MODEL, self.model)]
            + [(CHECKPOINT, folder) for folder in list_checkpoints(self.checkpoints)],
        }
        for kind, folder in places.get(stage, []):
            if kind.is_complete(folder):
                return dict(kind.read(folder, "made_from")["made_from"])
        return None

    def first_stale(self, config: Config, documents: str) -> tuple[Stage, str] | None:
        """The first stage whose output came from something else, and a word on what differs."""
        for stage in STAGES:
            stored, wanted = self.stored_origin(stage), origin(stage, config, documents)
            for key in wanted if stored else []:
                if (before := stored.get(key)) != wanted[key]:  # type: ignore[union-attr]
                    changed = f"{key} = {str(before)[:60]}, not {str(wanted[key])[:60]}"
                    return stage, "other documents" if key == "documents" else changed
        return None

    def discard_from(self, stage: Stage) -> None:
        """Delete the outputs of this stage and of later ones, latest first."""
        index = STAGES.index(stage)
        self.metrics.unlink(missing_ok=True)
        if index <= STAGES.index("train"):
            self.mlflow.unlink(missing_ok=True)
            MODEL.discard(self.model)
            for checkpoint in list_checkpoints(self.checkpoints):
                CHECKPOINT.discard(checkpoint)
            if self.checkpoints.exists():
                shutil.rmtree(self.checkpoints)
        if index <= STAGES.index("graph"):
            GRAPH.discard(self.graph)
        if index == 0:
            SHARDS.discard(self.shards)
