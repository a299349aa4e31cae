"""Whether a stage's output came from the documents and the settings that are asked for now."""

from dataclasses import dataclass
from typing import Any

from noisyor import storage
from noisyor.network.files import GRAPH, load_network, network_digest
from noisyor.pipeline.config.overrides import Flat, flatten, resolve
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.run.folder import STAGES, RunFolder, Stage
from noisyor.preprocessing.shards import SHARDS, Shards
from noisyor.topics.model import TopicModel, load, load_without_names
from noisyor.training.checkpoints import newest_manifest

_SETTINGS_OF: dict[Stage, set[str]] = {
    "prepare": {"text"},
    "graph": {"seed", "graph"},
    "train": {"engine", "train"},
    "evaluate": set(),
    "report": set(),
}
_STEPS = ("train.max_product_steps", "train.variational_steps")


def origin(stage: Stage, config: Config, documents: str) -> Flat:
    """Everything that a stage's output follows from. Each output's manifest records it."""
    sections = set().union(*(_SETTINGS_OF[each] for each in STAGES[: STAGES.index(stage) + 1]))
    settings = {k: v for k, v in flatten(config).items() if k.split(".")[0] in sections}
    return {"split seed": config.split_seed} | settings | {"documents": documents}


@dataclass(frozen=True)
class _Stamp:
    made_from: dict[str, Any]


def _stored_origin(folder: RunFolder, stage: Stage) -> Flat | None:
    """What the stage's output, or its checkpoint, was made from. None if it has neither."""
    if stage not in ("prepare", "graph", "train"):
        return None
    if not folder.is_done(stage):
        manifest = newest_manifest(folder.checkpoints) if stage == "train" else None
        return manifest and manifest.get("made_from")
    if stage == "prepare":
        path, manifest = folder.shards, Shards.open(folder.shards).manifest
        SHARDS.read(path, "seconds", "text_columns")
    elif stage == "graph":
        path, manifest = folder.graph, load_network(folder.graph, GRAPH, "seconds")[1]
    else:
        path, manifest = folder.model, load_without_names(folder.model).origin
        manifest.setdefault("made_from", {})  # The estimator's models have none.
    return storage.checked(manifest, _Stamp, path).made_from


def documents_of(folder: RunFolder) -> str:
    """The digest of what a prepared folder was made from."""
    return str((_stored_origin(folder, "prepare") or {}).get("documents"))


def _are_more_steps(stored: Flat, config: Config) -> bool:
    before, wanted = [stored.get(key) for key in _STEPS], [flatten(config)[key] for key in _STEPS]
    pairs = zip(before, wanted, strict=True)
    return before != wanted and all(isinstance(old, int) and old <= new for old, new in pairs)


def wants_more_steps(folder: RunFolder, config: Config) -> bool:
    """Whether its model is finished, and the settings ask for more of Adam's steps."""
    return folder.is_done("train") and _are_more_steps(
        _stored_origin(folder, "train") or {}, config
    )


def _is_edited(folder: RunFolder, config: Config) -> bool:
    """Whether the model's network is no longer the one that training ended with."""
    model = load_without_names(folder.model)
    if trained := model.origin.get("trained_network"):
        return bool(trained != network_digest(model.network_))
    return "previous_ids" in model.origin and not config.grow  # Formats 1 and 2.


def scored_digest(model: TopicModel) -> str:
    """Of all that the scores follow from. Coherence is of the topics that are shown."""
    return storage.fingerprint(network_digest(model.network_), model.kinds)


def has_scores_of_another_model(folder: RunFolder) -> bool:
    if not (folder.is_done("train") and folder.is_done("evaluate")):
        return False
    metrics, model = storage.read_json(folder.metrics), load(folder.model)
    if "model_fingerprint" in metrics:
        return bool(metrics["model_fingerprint"] != scored_digest(model))
    structure = model.network_.structure  # Earlier releases recorded only its sizes.
    sizes = [metrics.get("layers"), metrics.get("edges")]
    return sizes != [list(structure.layers), structure.n_edges]


def first_stale(
    folder: RunFolder, config: Config, documents: str, may_go_on: bool = True
) -> tuple[Stage, str] | None:
    """The first stage whose output came from something else, and a word on what differs.

    If `may_go_on`, training that has a checkpoint is not stale for having fewer steps.
    """
    # A setting that is newer than the run had the value that does what was done then.
    implied = flatten(resolve({"defaults": config.defaults}))
    for stage in STAGES:
        try:
            stored = _stored_origin(folder, stage)
        except storage.DamageError as error:
            return stage, f"a file that is now damaged ({str(error).rpartition(';')[0]})"
        if stage == "train" and folder.is_done(stage) and not stored:
            return stage, "a model that it did not train"
        wanted = origin(stage, config, documents)
        is_longer = may_go_on and stage == "train" and _are_more_steps(stored or {}, config)
        if is_longer and folder.is_done(stage) and _is_edited(folder, config):
            return stage, "a model that has been edited, and more steps would undo the edits"
        if is_longer and newest_manifest(folder.checkpoints):
            wanted = {key: value for key, value in wanted.items() if key not in _STEPS}
        for key in wanted if stored else []:
            if (before := (implied | (stored or {})).get(key)) != wanted[key]:
                changed = f"{key} = {str(before)[:60]}, not {str(wanted[key])[:60]}"
                others = "other rows or edges" if config.network else "other documents"
                return stage, others if key == "documents" else changed
    if config.seeds and folder.is_done("graph"):
        return "graph", "one seed, not a sweep"
    if not config.seeds and folder.stored_seeds():
        return "graph", "--seeds"
    return None
