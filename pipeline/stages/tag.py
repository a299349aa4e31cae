"""The end of the third stage: every document's tags, and the model's figures that count them."""

from noisyor.evaluation.figures import stability
from noisyor.inference.engines import EngineChoice
from noisyor.network.files import MODEL
from noisyor.pipeline.stages.context import Run
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.shards import Shards
from noisyor.storage import Manifest
from noisyor.topics.model import TopicModel
from noisyor.topics.novelty import held_out_novelty
from noisyor.topics.tag_set import TagSet, tag_shards
from noisyor.topics.tagging import ON


def tag(run: Run, model: TopicModel, engine: EngineChoice, pool: Pool) -> TagSet:
    """`pool` has the places where that engine runs. What is done already is not done again."""
    tags, data = tags_of(run, model, engine, pool), run.config.data
    figures = counted_figures(model, run.shards, tags, data.test != data.train, run.pool)
    if model.origin | figures != model.origin and MODEL.is_complete(run.folder.model):
        # Only the manifest changes, so no crash can lose the model or the user's names.
        MODEL.finish(run.folder.model, MODEL.read(run.folder.model) | figures)
    model.origin |= figures
    return tags


def tags_of(run: Run, model: TopicModel, engine: EngineChoice, pool: Pool) -> TagSet:
    """Shards of formats 1 and 2 lack some of the documents, so their tags are not kept."""
    folder = run.folder.tags if run.shards.has_every_row else run.folder.scratch / "tags"
    return tag_shards(model.network_, run.shards, engine, folder, pool, run.progress)


def counted_figures(
    model: TopicModel, shards: Shards, tags: TagSet, is_held_out: bool, pool: Pool = SERIAL
) -> Manifest:
    """For the model's manifest. `is_held_out` says whether the test rows are new to it."""
    figures: Manifest = {"shares": tags.counts.shares.tolist()}
    figures["main_shares"] = tags.main_shares(model.main_topics(), pool).tolist()
    known = model.figure("stability")
    if "coherence" in model.origin and None in known:  # A topic keeps that of its first documents.
        on = tags.train[0].topics()[1] >= ON
        found = stability(model.network_, model.frequencies, shards.train.read(0), on)
        figures["stability"] = [b if a is None else a for a, b in zip(known, found, strict=True)]
    if is_held_out and "held_out_novelty" not in model.origin:
        figures |= held_out_novelty(model, shards, tags)
    return figures
