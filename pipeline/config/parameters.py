"""From the estimator's parameters to a run's settings, and back from a stored model."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from noisyor.errors import require
from noisyor.pipeline.config.overrides import as_flat, flatten, resolve
from noisyor.pipeline.config.settings import Config
from noisyor.topics.model import TopicModel
from noisyor.topics.parameters import from_stored

_SECTIONS = ("text.", "graph.", "train.")
# Parameters that are one setting each, just as they are.
_SETTING_OF = {
    "seed_words": "graph.seed_words",
    "codebook": "graph.codebook",
    "language": "text.language",
}


def config_of(
    parameters: Mapping[str, Any],
    seed: int,
    threads: int | None,
    of_tokens: bool,
    earlier: TopicModel | None = None,
) -> Config:
    changes, topics = as_flat(parameters["settings"]), parameters["topics"]
    for name in changes:
        require(
            name.startswith(_SECTIONS), f"settings takes text.*, graph.* and train.*, not {name!r}."
        )
    named = {setting: parameters[name] for name, setting in _SETTING_OF.items()} | {
        "preset": parameters["preset"],
        "text.tokenizer": parameters["tokenizer"] or ("given" if of_tokens else None),
        "graph.topics": topics if isinstance(topics, str | None) else np.ravel(topics).tolist(),
        "data.unobserved": parameters["unobserved"],
        "engine": parameters["engine"],
        "threads": threads,
        "seed": seed,
    }
    if earlier is not None:  # It keeps its own graph.
        named |= dict.fromkeys(["graph.topics", "graph.seed_words", "graph.codebook"])
    elif parameters["network"] is not None:
        named["network"] = "given"
    chosen = {key: value for key, value in named.items() if value is not None}
    return resolve(
        chosen | changes, has_user_structure=earlier is not None and earlier.has_user_structure
    )


def parameters_of(fitted: TopicModel, folder: str | os.PathLike[str]) -> dict[str, Any]:
    """Those that would fit it again."""
    is_text, landmarks = (
        fitted.encoder.tokenizer not in ("given", "table"),
        fitted.encoder.landmarks,
    )
    described = {
        "topics": fitted.network_.structure.layers,
        "preset": fitted.origin.get("preset", "default"),
        "tokenizer": fitted.encoder.tokenizer if is_text else None,
        "unobserved": fitted.origin.get("unobserved", False),
    }
    if landmarks is not None and landmarks.encoder and not landmarks.encoder.is_object:
        described["embeddings"] = landmarks.encoder.name
    if "estimator" in fitted.origin:
        described |= from_stored(fitted.origin["estimator"], folder)
    elif "made_from" in fitted.origin:
        if fitted.origin["made_from"].get("graph.topics") == "auto":
            described["topics"] = "auto"
        described |= _of_a_run(fitted.origin["made_from"], described)
    return described


def _of_a_run(made_from: dict[str, Any], described: dict[str, Any]) -> dict[str, Any]:
    """The parameters that stand for a run's settings."""
    named = {"preset": described["preset"], "text.tokenizer": described["tokenizer"]}
    usual = flatten(resolve({name: value for name, value in named.items() if value}))
    own = ("text.tokenizer", "text.embeddings", "graph.topics", *_SETTING_OF.values())
    changed = {
        name: value
        for name, value in made_from.items()
        if name.startswith(_SECTIONS) and name not in own and value != usual.get(name, value)
    }
    found = {name: made_from.get(setting) or None for name, setting in _SETTING_OF.items()}
    return found | {"random_state": made_from.get("seed"), "settings": changed or None}
