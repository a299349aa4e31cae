"""Training states on disk. The newest two are kept."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import optax

from noisyor import paths, storage
from noisyor.errors import InputError
from noisyor.paths import AnyPath
from noisyor.progress import SILENT, Progress
from noisyor.storage import Manifest
from noisyor.training.step import Learner, TrainState

CHECKPOINT = storage.Format("checkpoint", 1)
_ARRAYS = "state.safetensors"
_KEPT = 2


def save_checkpoint(root: AnyPath, state: TrainState, fields: Manifest) -> None:
    parameters, adam = state.learner
    arrays = {
        "parameters": np.asarray(parameters),
        "first_moment": np.asarray(adam.mu),
        "second_moment": np.asarray(adam.nu),
    }
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise diverged(state.step)
    folder = root / f"step-{state.step:09d}"
    CHECKPOINT.discard(folder)
    folder.mkdir(parents=True)
    header = {
        "step": state.step,
        "key": state.key,
        "adam_steps": int(adam.count),
        "state_sha256": storage.write_arrays(folder / _ARRAYS, arrays),
    }
    CHECKPOINT.finish(folder, header | fields)
    if isinstance(root, Path):
        storage.sync(root)
    kept = [other for other in list_checkpoints(root) if other.name <= folder.name][:_KEPT]
    for other in set(_folders(root)) - set(kept):
        CHECKPOINT.discard(other)


def diverged(step: int) -> InputError:
    return InputError(
        f"Training stopped being finite by step {step:,}, and the last good checkpoint is kept; "
        "lower train.learning_rate."
    )


def list_checkpoints(root: AnyPath) -> list[AnyPath]:
    """The whole checkpoints, newest first."""
    return list(filter(CHECKPOINT.is_complete, reversed(_folders(root))))


def _folders(root: AnyPath) -> list[AnyPath]:
    return [place for place in paths.children(root) if place.name.startswith("step-")]


def load_checkpoint(
    root: AnyPath, progress: Progress = SILENT
) -> tuple[TrainState, Manifest] | None:
    """The newest checkpoint whose arrays are sound, with its manifest."""
    for folder in list_checkpoints(root):
        manifest = CHECKPOINT.read(folder, "step", "key", "adam_steps", "state_sha256")
        try:
            arrays = storage.read_arrays(folder / _ARRAYS, manifest["state_sha256"])
        except InputError:
            progress.warn(f"{folder} is damaged, so training goes back to before it.")
            continue
        adam = optax.ScaleByAdamState(
            jnp.array(manifest["adam_steps"], jnp.int32),
            jnp.array(arrays["first_moment"]),
            jnp.array(arrays["second_moment"]),
        )
        learner = Learner(jnp.array(arrays["parameters"]), adam)
        return TrainState(manifest["step"], manifest["key"], learner), manifest
    return None
