"""What the run that made a model knows, and the model does not."""

from noisyor import paths, storage
from noisyor.preprocessing import seen_words
from noisyor.preprocessing.shards import SHARDS
from noisyor.preprocessing.taught import TAUGHT_FIELD
from noisyor.topics.model import TopicModel


def taught_texts(model: TopicModel, address: str) -> str:
    """Their filter, or nothing if the model at `address` does not lie in the run that made it."""
    run = paths.as_path(address)
    run = run.parent if run.is_file() else run
    if run.name == "model" and not (run / "shards").is_dir():
        run = run.parent
    shards = (run.parent.parent if run.parent.name == "seeds" else run) / "shards"
    if SHARDS.manifest not in SHARDS.own_files(shards):
        return ""
    manifest = SHARDS.read(shards, "made_from")
    if manifest["made_from"].get("documents") != model.origin.get("made_from", {}).get("documents"):
        return ""
    taught = str(manifest.get(TAUGHT_FIELD, ""))
    try:
        seen_words.bits_of([], taught)
    except ValueError as error:
        raise storage.damaged(shards / SHARDS.manifest, str(error)) from error
    return taught
