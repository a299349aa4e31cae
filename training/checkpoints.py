"""Training's states on disk, after each round of the search and between Adam's steps.

Each is whole in itself, and the newest two are kept.
"""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from noisyor import paths, storage
from noisyor.errors import require
from noisyor.network.files import GRAPH, load_network, network_from, network_parts
from noisyor.outputs import Format, checksummed
from noisyor.paths import AnyPath
from noisyor.progress import SILENT, Progress
from noisyor.storage import Count, Manifest, Positive
from noisyor.training.adam import AdamState, Moments
from noisyor.training.callbacks import Callback, FitState
from noisyor.training.history import History, Point, diverged
from noisyor.training.search.state import SearchState
from noisyor.training.steps import Step

_ARRAYS = "state.safetensors"
# In format 1, a round of the search was stored as a graph.
CHECKPOINT = Format(
    "checkpoint", 3, (_ARRAYS, "weights.safetensors"), listed=checksummed, former_name=GRAPH.name
)
_FOLDER = re.compile(r"search-[0-9]{3,}|step-[0-9]{9,}")
_MOMENTS = ("adam_parameters", "first_moment", "second_moment")
_KEPT = 2


@dataclass(frozen=True)
class CheckpointSettings:
    """One is written when either has passed, and at the end of each round and each phase."""

    every_steps: int = 1000
    every_seconds: float = 30.0

    def __post_init__(self) -> None:
        require(self.every_steps >= 1, "every_steps must be at least 1.")
        require(self.every_seconds > 0, "every_seconds must be above 0.")


_Key = Annotated[int, Meta(ge=0, lt=2**32)]


@dataclass(frozen=True)
class _StoredHistory:
    points: list[Point]
    seconds: float
    resumed_from_step: Count
    devices: list[str]


@dataclass(frozen=True)
class _StoredSearch:
    elbos: list[float]
    is_final: bool
    ends: list[Count]
    scores: list[float] = field(default_factory=list)  # Format 2 has neither of these.
    is_settled: bool = False


@dataclass(frozen=True)
class _StoredAdam:
    step: Count
    key: _Key
    batch_rows: Positive


@dataclass(frozen=True)
class _Manifest:
    state_sha256: str
    history: _StoredHistory
    search: _StoredSearch
    adam: _StoredAdam | None
    made_from: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _RoundOfFormat1:
    elbos: list[float]
    is_final: bool
    seconds: float
    points: list[Point]
    made_from: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _StepOfFormat1:
    state_sha256: str
    history: _StoredHistory
    step: Count
    key: _Key
    made_from: dict[str, Any] = field(default_factory=dict)


class Checkpoint(NamedTuple):
    state: FitState
    history: History


class Checkpointer(Callback):
    """`fields` go into each manifest."""

    def __init__(
        self, root: AnyPath, settings: CheckpointSettings, history: History, fields: Manifest
    ) -> None:
        self._root, self._settings, self._history, self._fields = root, settings, history, fields
        self._saved, self._is_due = time.monotonic(), False

    def after_round(self, state: FitState) -> None:
        save_checkpoint(self._root, Checkpoint(state, self._history), self._fields)
        self._saved = time.monotonic()

    def needs_moments(self, step: Step) -> bool:
        done, limits = step.state.step, self._settings
        is_late = time.monotonic() - self._saved >= limits.every_seconds
        self._is_due = is_late or done == step.phase.stop_step or done % limits.every_steps == 0
        return self._is_due

    def after_step(self, state: FitState, step: Step) -> None:
        if self._is_due:
            self.after_round(state)


def save_checkpoint(root: AnyPath, checkpoint: Checkpoint, fields: Manifest) -> None:
    (search, adam), history = checkpoint
    arrays, header = network_parts(search.network)
    header |= {"search": search.to_json(), "history": history.to_json(), "adam": None}
    if adam is not None:
        arrays |= dict(zip(_MOMENTS, map(np.asarray, adam.moments), strict=True))
        header["adam"] = {"step": adam.step, "key": adam.key, "batch_rows": adam.batch_rows}
        if not all(np.isfinite(arrays[name]).all() for name in _MOMENTS):
            raise diverged(adam.step)
    folder = root / (f"step-{adam.step:09d}" if adam else f"search-{search.n_rounds:03d}")
    CHECKPOINT.begin(folder)
    header["state_sha256"] = storage.write_arrays(folder / _ARRAYS, arrays)
    CHECKPOINT.finish(folder, header | fields)
    if isinstance(root, Path):
        storage.sync(root)
    kept = [other for other in list_checkpoints(root) if other.name <= folder.name][:_KEPT]
    for other in set(checkpoint_folders(root)) - set(kept):
        CHECKPOINT.discard(other)


def list_checkpoints(root: AnyPath) -> list[AnyPath]:
    """Those that were written to the end, newest first."""
    return list(filter(CHECKPOINT.is_complete, reversed(checkpoint_folders(root))))


def checkpoint_folders(root: AnyPath) -> list[AnyPath]:
    return [each for each in paths.children(root) if _FOLDER.fullmatch(each.name)]


def newest_manifest(root: AnyPath) -> Manifest | None:
    """Of the newest checkpoint whose manifest can be read."""
    for folder in list_checkpoints(root):
        try:
            return _read_manifest(folder)
        except storage.DamageError:
            continue
    return None


def load_checkpoint(
    root: AnyPath, graph: AnyPath, format_1_batch_rows: int, progress: Progress = SILENT
) -> Checkpoint | None:
    """The newest that is sound. The other arguments stand in for what format 1 did not store."""
    for folder in list_checkpoints(root):
        try:
            manifest = _read_manifest(folder)
            if manifest["format_version"] == 1:
                return _from_format_1(folder, manifest, graph, format_1_batch_rows)
            return _from_arrays(folder, manifest)
        except storage.DamageError:
            progress.warn(f"{folder} is damaged, so training goes back to before it.")
    return None


def _read_manifest(folder: AnyPath) -> Manifest:
    found = storage.read_json(folder / CHECKPOINT.manifest)
    is_graph = isinstance(found, dict) and found.get("format") == GRAPH.name
    manifest = (GRAPH if is_graph else CHECKPOINT).read(folder)
    is_old = manifest["format_version"] == 1
    schema = _RoundOfFormat1 if is_graph else _StepOfFormat1 if is_old else _Manifest
    storage.checked(manifest, schema, folder / CHECKPOINT.manifest)
    return manifest


def _from_arrays(folder: AnyPath, manifest: Manifest) -> Checkpoint:
    arrays = storage.read_arrays(folder / _ARRAYS, manifest["state_sha256"])
    if bool(manifest["adam"]) != (_MOMENTS[0] in arrays):
        raise storage.damaged(folder, "its manifest is of another phase")
    search = SearchState.from_json(network_from(arrays, manifest, folder), manifest["search"])
    adam = None
    if stored := manifest["adam"]:
        moments = Moments(*(arrays[name] for name in _MOMENTS))
        adam = AdamState(stored["step"], stored["key"], stored["batch_rows"], moments)
    return Checkpoint(FitState(search, adam), History.from_json(manifest["history"]))


def _from_format_1(
    folder: AnyPath, manifest: Manifest, graph: AnyPath, batch_rows: int
) -> Checkpoint:
    """A step's checkpoint left the structure and the search's curves to the last round's."""
    rounds = [each for each in list_checkpoints(folder.parent) if each.name.startswith("search-")]
    is_round = manifest["format"] == GRAPH.name
    source = folder if is_round else (*rounds, graph)[0]
    search = SearchState(load_network(source, GRAPH)[0])
    history = History() if is_round else History.from_json(manifest["history"])
    if rounds:
        searched = _read_manifest(source)
        search = search._replace(elbos=tuple(searched["elbos"]), is_final=searched["is_final"])
        history.points += map(Point._make, searched["points"])
        history.seconds += searched["seconds"]
    if is_round:
        return Checkpoint(FitState(search), history)
    arrays = storage.read_arrays(folder / _ARRAYS, manifest["state_sha256"])
    moments = Moments(arrays["parameters"], arrays["first_moment"], arrays["second_moment"])
    adam = AdamState(manifest["step"], manifest["key"], batch_rows, moments)
    return Checkpoint(FitState(search._replace(is_final=True), adam), history)
