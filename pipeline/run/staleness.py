"""Whether a stage's output came from the documents and the settings that are asked for now."""

from noisyor.network.files import GRAPH, MODEL
from noisyor.pipeline.config.overrides import Flat, flatten, resolve
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.run.folder import STAGES, RunFolder, Stage
from noisyor.preprocessing.shards import SHARDS
from noisyor.training.checkpoints import newest_manifest

_SETTINGS_OF: dict[Stage, set[str]] = {
    "prepare": {"text"},
    "graph": {"seed", "graph"},
    "train": {"engine", "train"},
    "evaluate": set(),
    "report": set(),
}


def origin(stage: Stage, config: Config, documents: str) -> Flat:
    """Everything that a stage's output follows from. Each output's manifest records it."""
    sections = set().union(*(_SETTINGS_OF[each] for each in STAGES[: STAGES.index(stage) + 1]))
    settings = {k: v for k, v in flatten(config).items() if k.split(".")[0] in sections}
    return {"split seed": config.split_seed} | settings | {"documents": documents}


def _stored_origin(folder: RunFolder, stage: Stage) -> Flat | None:
    """What the stage's output, or its checkpoint, was made from. None if it has neither."""
    outputs = {
        "prepare": (SHARDS, folder.shards),
        "graph": (GRAPH, folder.graph),
        "train": (MODEL, folder.model),
    }
    if stage in outputs and folder.is_done(stage):
        kind, path = outputs[stage]
        return dict(kind.read(path, "made_from")["made_from"])
    manifest = newest_manifest(folder.checkpoints) if stage == "train" else None
    return manifest and manifest.get("made_from")


def first_stale(folder: RunFolder, config: Config, documents: str) -> tuple[Stage, str] | None:
    """The first stage whose output came from something else, and a word on what differs."""
    # A setting that is newer than the run had the value that does what was done then.
    implied = flatten(resolve({"defaults": config.defaults}))
    for stage in STAGES:
        stored, wanted = _stored_origin(folder, stage), origin(stage, config, documents)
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
