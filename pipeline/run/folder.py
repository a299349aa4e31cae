"""A run's folder: what lies where, and who may write to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from noisyor import paths, storage
from noisyor.errors import InputError, require
from noisyor.evaluation.report.page import REPORT
from noisyor.network.files import GRAPH, MODEL
from noisyor.outputs import Format, Mark, in_the_way
from noisyor.paths import AnyPath
from noisyor.pipeline.config.overrides import (
    RUN_SETTINGS,
    Flat,
    read_yaml,
    resolve,
    to_yaml,
)
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.run import leftovers, locks
from noisyor.pipeline.run.metrics import METRICS, are_whole
from noisyor.preprocessing.examples import EXAMPLES
from noisyor.preprocessing.kept_columns import COLUMNS
from noisyor.preprocessing.meaning.store import VECTORS
from noisyor.preprocessing.shards import SHARDS
from noisyor.progress import SILENT, Progress
from noisyor.stores import raise_if_passing
from noisyor.topics.model import STAGED, discard_model
from noisyor.topics.tag_set import TAGS
from noisyor.topics.typical import TYPICAL, TYPICAL_FILE
from noisyor.training.checkpoints import CHECKPOINT, checkpoint_folders

Stage = Literal["prepare", "graph", "train", "evaluate", "report"]
STAGES: tuple[Stage, ...] = ("prepare", "graph", "train", "evaluate", "report")
CHART_GROUPS = Mark(rb'^\{\s*"format": "chart groups"')
TRACKING = Mark(rb'"finished": (true|false),\s*"format_version"|"format_version": 1,\s*"run_id"')


class RunFolder:
    def __init__(self, address: str | AnyPath, shards: AnyPath | None = None) -> None:
        """A sweep's member is given the `shards` that it shares."""
        self.path = path = paths.absolute(paths.as_path(address))
        self.name = path.resolve().name if isinstance(path, Path) else path.name
        self.config = path / "config.yaml"
        self.shards = shards or path / "shards"
        self._is_member = shards is not None
        self.examples = self.shards.parent / "examples"
        self.columns = self.shards.parent / "kept-columns"
        self.chart_groups = self.shards.parent / "chart-groups.json"
        self.vectors = self.shards.parent / "vectors"
        self.graph = path / "graph"
        self.checkpoints = path / "checkpoints"
        self.model = path / "model"
        self.tags = path / "tags"
        self.metrics = path / "metrics.json"
        self.report = path / "report.html"
        self.typical = path / TYPICAL_FILE
        self.mlflow = path / "mlflow.json"
        self.seeds = path / "seeds"
        self.scratch = storage.temporary_in(path)  # It goes when this run ends, or the next starts.

    def member(self, seed: int) -> "RunFolder":
        return RunFolder(self.seeds / str(seed), self.shards)

    def stored_seeds(self) -> list[int]:
        names = (place.name for place in paths.children(self.seeds))
        seeds = sorted({int(name) for name in names if name.isdecimal()})
        return [seed for seed in seeds if self.member(seed).is_a_run()]

    def members(self) -> list["RunFolder"]:
        return list(map(self.member, self.stored_seeds()))

    def is_a_run(self) -> bool:
        return RUN_SETTINGS.is_on(self.config)

    def _files(self) -> list[tuple[Mark, AnyPath]]:
        return [
            (RUN_SETTINGS, self.config),
            (METRICS, self.metrics),
            (REPORT, self.report),
            (TYPICAL, self.typical),
            (TRACKING, self.mlflow),
            *([] if self._is_member else [(CHART_GROUPS, self.chart_groups)]),
        ]

    def _folders(self) -> list[tuple[Format, AnyPath]]:
        data = [(SHARDS, self.shards), (EXAMPLES, self.examples), (COLUMNS, self.columns)]
        return [
            *(() if self._is_member else [*data, (VECTORS, self.vectors)]),
            (GRAPH, self.graph),
            *((CHECKPOINT, place) for place in checkpoint_folders(self.checkpoints)),
            (MODEL, self.model),
            (MODEL, self.model / STAGED),
            (TAGS, self.tags),
        ]

    def own_files(self) -> Iterator[AnyPath]:
        """All that a run here may delete or replace."""
        for folder in (self, *self.members()):
            yield from (path for mark, path in folder._files() if mark.is_on(path))
            for kind, place in folder._folders():
                yield from (place / name for name in kind.own_files(place))

    def check_usable(self) -> None:
        """A run begins only where none of its names is taken."""
        require(
            self.path.is_dir() or not self.path.exists(),
            f"{self.path} is a file; --out names a folder.",
        )
        require(
            not (isinstance(self.path, Path) and "working_dir_files" in self.path.parts),
            f"{self.path} lies in a job's copy of its working folder, which Ray deletes; give "
            "--out an absolute path elsewhere, or s3://BUCKET/PREFIX.",
        )
        if not self.is_a_run():
            places = [place for _, place in (*self._files(), *self._folders())]
            for taken in (*places, self.checkpoints, self.seeds):
                require(
                    not paths.is_taken(taken),
                    f"{taken} was not written by a run; choose another --out.",
                )

    def check_names(self) -> None:
        """Refuse, before any work, to need a name that a file of the user's has."""
        above = (self.path.parent, self.path) if self._is_member else ()
        for place in (*above, self.checkpoints):
            if paths.blocks_a_folder(place):
                raise in_the_way(place)
        for mark, path in self._files():
            mark.check(path)
        for kind, place in self._folders():
            kind.check(place)
        if not self.is_a_run():  # Then a model here, or a report, is one that the user put there.
            for path in self.own_files():
                raise InputError(f"{path} was not written by a run; choose another --out.")

    def tidy(self) -> None:
        """After a run that was killed. The caller holds the lock."""
        for place in (*paths.children(self.path), *paths.children(self.path / "shards")):
            if storage.is_temporary(place.name):
                paths.remove_tree(place) if place.is_dir() else place.unlink()
        if self.is_a_run():
            leftovers.remove_temporaries(self.path)
            for kind, place in self._folders():
                leftovers.adopt(kind, place)

    def check_unlinked(self) -> None:
        """What lies behind a link may be another run's."""
        for place in (*(place for _, place in self._folders()), self.checkpoints, self.seeds):
            require(
                not paths.is_link(place),
                f"{place} is a link, which --overwrite does not follow; remove the link.",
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
                raise_if_passing(self.path, error)
                raise InputError(
                    f"{self.path} cannot be written to ({error.strerror or error}); choose another "
                    "--out."
                ) from error
            try:
                for folder in (self, *self.members()):
                    folder.tidy()
                    folder.check_names()
                yield
            finally:
                with suppress(OSError):
                    paths.remove_tree(self.scratch)
                    if is_new and isinstance(lock, Path) and paths.children(self.path) == [lock]:
                        lock.unlink()
                        paths.remove_if_empty(self.path)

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

    def lasting_settings(self) -> Flat:
        """What holds until it is changed: the run's first defaults, and a wish for no examples."""
        stored = read_yaml(self.config) if self.is_a_run() else {}
        lasting = {name: value for name, value in stored.items() if name == "defaults"}
        is_private = stored.get("report.examples") is False
        return lasting | ({"report.examples": False} if is_private else {})

    def write_config(self, config: Config) -> None:
        RUN_SETTINGS.write(self.config, to_yaml(config).encode())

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

    def discard_from(self, stage: Stage, progress: Progress = SILENT) -> None:
        """Delete the outputs of this stage and of later ones, latest first."""
        index = STAGES.index(stage)
        REPORT.discard(self.report)
        TYPICAL.discard(self.typical)
        if index <= STAGES.index("evaluate"):
            METRICS.discard(self.metrics)
        if index <= STAGES.index("train"):
            TRACKING.discard(self.mlflow)
            TAGS.discard(self.tags)
            discard_model(self.model, progress)
            for checkpoint in reversed(checkpoint_folders(self.checkpoints)):
                CHECKPOINT.discard(checkpoint)
            paths.remove_if_empty(self.checkpoints)
        if index <= STAGES.index("graph"):
            GRAPH.discard(self.graph)
            for member in self.members():
                member.discard_from("graph", progress)
                RUN_SETTINGS.discard(member.config)
                paths.remove_if_empty(member.path)
            paths.remove_if_empty(self.seeds)
        if index == 0 and not self._is_member:
            self.discard_shards()

    def discard_shards(self) -> None:
        """The examples are rows of the shards, and go with them."""
        EXAMPLES.discard(self.examples)
        COLUMNS.discard(self.columns)
        CHART_GROUPS.discard(self.chart_groups)
        SHARDS.discard(self.shards)

    def discard_texts(self) -> None:
        """Delete all that quotes a document. The examples go last, as the sign of the rest."""
        COLUMNS.discard(self.columns)
        if SHARDS.is_complete(self.shards):  # Until then, a stopped run goes on from them.
            VECTORS.discard(self.vectors)
        if EXAMPLES.own_files(self.examples):
            for folder in (self, *self.members()):
                folder.discard_from("report")
            EXAMPLES.discard(self.examples)
