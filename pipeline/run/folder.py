"""A run's folder: what lies where, and who may write to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from noisyor import paths, storage
from noisyor.errors import InputError, require
from noisyor.network.files import GRAPH, MODEL
from noisyor.paths import AnyPath
from noisyor.pipeline.config.overrides import (
    Flat,
    is_run_settings,
    read_yaml,
    resolve,
    to_yaml,
)
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.run import locks
from noisyor.pipeline.run.metrics import are_whole
from noisyor.preprocessing.examples import EXAMPLES
from noisyor.preprocessing.kept_columns import COLUMNS
from noisyor.preprocessing.shards import SHARDS
from noisyor.progress import SILENT, Progress
from noisyor.training.checkpoints import CHECKPOINT, list_checkpoints

Stage = Literal["prepare", "graph", "train", "evaluate", "report"]
STAGES: tuple[Stage, ...] = ("prepare", "graph", "train", "evaluate", "report")


class RunFolder:
    def __init__(self, address: str | AnyPath, shards: AnyPath | None = None) -> None:
        """A sweep's member is given the `shards` that it shares."""
        self.path = path = paths.absolute(paths.as_path(address))
        self.name = path.resolve().name if isinstance(path, Path) else path.name
        self.config = path / "config.yaml"
        self.shards = shards or path / "shards"
        self.examples = self.shards.parent / "examples"
        self.columns = self.shards.parent / "kept-columns"
        self.graph = path / "graph"
        self.checkpoints = path / "checkpoints"
        self.model = path / "model"
        self.metrics = path / "metrics.json"
        self.report = path / "report.html"
        self.mlflow = path / "mlflow.json"
        self.seeds = path / "seeds"
        self.scratch = path / ".noisyor-scratch"  # Emptied whenever a run starts or ends.

    def member(self, seed: int) -> "RunFolder":
        return RunFolder(self.seeds / str(seed), self.shards)

    def stored_seeds(self) -> list[int]:
        return [int(place.name) for place in paths.children(self.seeds) if place.name.isdecimal()]

    def check_usable(self) -> None:
        """Refuse a folder in which a run would replace something of the user's."""
        require(
            self.path.is_dir() or not self.path.exists(),
            f"{self.path} is a file; --out names a folder.",
        )
        if not (self.config.is_file() and is_run_settings(self.config)):
            folders = (self.shards, self.examples, self.graph, self.checkpoints, self.model)
            files = (self.config, self.metrics, self.report, self.mlflow)
            for taken in (*files, *folders, self.seeds):
                require(
                    not taken.exists(), f"{taken} was not written by a run; choose another --out."
                )

    @contextmanager
    def locked(self, progress: Progress = SILENT) -> Iterator[None]:
        """A folder that was made only for the lock is taken away again."""
        lock, is_new = self.path / ".lock", not self.path.exists()
        with ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locks.hold(lock, progress))
            except locks.BusyError as error:
                raise InputError(
                    f"Another run is using {self.path}; wait for it, or choose another --out."
                ) from error
            except OSError as error:
                raise InputError(
                    f"{self.path} cannot be written to ({error.strerror or error}); choose another "
                    "--out."
                ) from error
            try:
                paths.remove_tree(self.scratch)
                yield
            finally:
                with suppress(OSError):
                    paths.remove_tree(self.scratch)
                    if is_new and isinstance(lock, Path) and paths.children(self.path) == [lock]:
                        paths.remove_tree(self.path)

    def read_config(self) -> Config:
        sweep = self.path.parent.parent
        require(
            self.path.parent.name != "seeds"
            or not SHARDS.is_complete(sweep / "shards")
            or self.shards.is_dir(),
            f"{self.path} is one seed of a sweep; use --out {sweep}.",
        )
        require(
            self.config.is_file() and SHARDS.is_complete(self.shards),
            f"{self.path} has no shards; start with `noisyor prepare INPUT --out {self.path}`.",
        )
        return resolve(read_yaml(self.config))

    def kept_defaults(self) -> Flat:
        """The setting that keeps a run to the defaults that it began with."""
        if not (self.path.is_dir() and self.config.is_file() and is_run_settings(self.config)):
            return {}
        return {name: value for name, value in read_yaml(self.config).items() if name == "defaults"}

    def write_config(self, config: Config) -> None:
        storage.write_atomically(self.config, to_yaml(config).encode())

    def is_done(self, stage: Stage) -> bool:
        if stage == "evaluate":  # Damaged scores are made again.
            return are_whole(self.metrics)
        if stage == "report":
            return self.report.is_file()
        kinds = {"prepare": (SHARDS, self.shards), "graph": (GRAPH, self.graph)}
        kind, folder = kinds.get(stage, (MODEL, self.model))
        return kind.is_complete(folder)

    def has_measures(self, config: Config) -> bool:
        """Whether the metrics hold what these settings request."""
        wanted = asdict(config.evaluation)
        return bool(storage.read_json(self.metrics).get("evaluation", wanted) == wanted)

    def discard_from(self, stage: Stage) -> None:
        """Delete the outputs of this stage and of later ones, latest first."""
        index = STAGES.index(stage)
        self.report.unlink(missing_ok=True)
        if index <= STAGES.index("evaluate"):
            self.metrics.unlink(missing_ok=True)
        if index <= STAGES.index("train"):
            self.mlflow.unlink(missing_ok=True)
            MODEL.discard(self.model)
            for checkpoint in list_checkpoints(self.checkpoints):
                CHECKPOINT.discard(checkpoint)
            paths.remove_tree(self.checkpoints)
        if index <= STAGES.index("graph"):
            GRAPH.discard(self.graph)
            for seed in self.stored_seeds():
                self.member(seed).discard_from("graph")
            paths.remove_tree(self.seeds)
        if index == 0 and self.shards.parent == self.path:
            self.discard_shards()

    def discard_shards(self) -> None:
        """The examples are rows of the shards, and go with them."""
        EXAMPLES.discard(self.examples)
        COLUMNS.discard(self.columns)
        SHARDS.discard(self.shards)

    def discard_texts(self) -> None:
        """Delete all that quotes a document. The examples go last, as the sign of the rest."""
        COLUMNS.discard(self.columns)
        if self.examples.exists():
            for folder in (self, *map(self.member, self.stored_seeds())):
                folder.discard_from("report")
            EXAMPLES.discard(self.examples)
