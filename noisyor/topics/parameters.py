"""An estimator's parameters in a model's manifest, as Python literals, which keep their types."""

import ast
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from noisyor import storage
from noisyor.paths import as_path
from noisyor.storage import Manifest

# A user's network is in the model itself.
_KEPT = [
    "topics",
    "preset",
    "tokenizer",
    "seed_words",
    "unobserved",
    "output",
    "threshold",
    "settings",
    "engine",
    "n_jobs",
    "random_state",
    "verbose",
    "language",
    "grow",
    "codebook",
]


def as_stored(parameters: Mapping[str, Any], origin: Manifest) -> dict[str, str]:
    """A generator is stored as the seed that it gave the fit."""
    kept = {name: parameters[name] for name in _KEPT}
    if isinstance(kept["random_state"], np.random.RandomState):
        kept["random_state"] = origin.get("seed")
    return {name: repr(_plain(value)) for name, value in kept.items()}


def from_stored(stored: Any, folder: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return {name: ast.literal_eval(stored[name]) for name in _KEPT if name in stored}
    except (TypeError, ValueError, SyntaxError, MemoryError, RecursionError) as error:
        raise storage.damaged(
            as_path(folder), "its estimator's parameters cannot be read"
        ) from error


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, str | os.PathLike):
        return str(value)
    if hasattr(value, "__iter__"):
        return (tuple if isinstance(value, tuple) else list)(map(_plain, value))
    return value
