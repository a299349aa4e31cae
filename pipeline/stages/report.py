"""The report stage: from a run folder to `report.html`."""

from collections import defaultdict
from dataclasses import asdict, replace
from functools import partial, reduce
from hashlib import sha256
from pathlib import PurePath
from typing import Any

from noisyor import __version__, storage
from noisyor.evaluation.report import page
from noisyor.evaluation.report.curves import describe_curves
from noisyor.inference.engines import EngineChoice
from noisyor.network.network import Network
from noisyor.pipeline.stages import texts
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.stages.groups import group_kept, read_groups
from noisyor.pipeline.stages.tag import tags_of
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.examples import EXAMPLES
from noisyor.preprocessing.kept_columns import digest_of
from noisyor.progress import SILENT
from noisyor.topics.chart_groups import Grouping
from noisyor.topics.charts import Charts, draw_charts
from noisyor.topics.mentions import MentionFinder
from noisyor.topics.model import TopicModel, load
from noisyor.topics.reporting import Wording, describe
from noisyor.topics.tag_set import TaggedShard, TagSet
from noisyor.topics.typical import write_typical


def write_report(run: Run, model: TopicModel, engine: EngineChoice, pool: Pool) -> None:
    """`pool` has the places where that engine runs, should the run have no tags."""
    quotes = _quotes(run)
    if run.config.report.examples and not quotes:
        run.progress.warn(
            f"{run.folder.examples} holds no texts, so the report quotes none. `noisyor run` with "
            "the same input keeps them, and trains nothing again."
        )
    tags = tags_of(run, model, engine, pool)
    with run.progress.task("Writing the report"):
        excerpt = texts.excerpt_of(run, tags) if quotes else None
        # As tasks, so that a cluster's head does not do the work.
        draw = partial(_charts, replace(run, progress=SILENT, pool=SERIAL), model, tags)
        ((charts, warnings),) = run.pool.map(draw, [None if quotes else read_groups(run)])
        for warning in warnings:
            run.progress.warn(warning)
        data, about, stamp = run.config.data, _about_the_run(run), _stamp(run, model)
        source, are_passages = PurePath(data.train).name, bool(data.split)
        count = partial(_wording, model.network_, MentionFinder.of(model))
        counts = tags.counts, reduce(Wording.plus, run.pool.map(count, tags.of_input))
        task = partial(describe, model, *counts, charts, source=source, are_passages=are_passages)
        ((content, documents),) = run.pool.map(task, [excerpt])
        text = page.render(content | about, documents, stamp)
        if documents and any(documents.get("typical", ())):
            write_typical(run.folder.typical, model, documents["typical"])
        page.REPORT.write(run.folder.report, text.encode())


def is_outdated(run: Run) -> bool:
    """Whether there is a report that the names, the metrics or the settings have left behind."""
    folder = run.folder
    if not folder.is_done("report"):
        return False
    if not (folder.is_done("train") and folder.is_done("evaluate")):
        return True
    found = folder.report.read_bytes()
    return not page.is_whole(found) or page.stamp_of(found) != _stamp(run, load(folder.model))


def pages_to_log(run: Run) -> dict[str, str]:
    """By file name. Others may read a tracking server, so it gets no document unless asked."""
    if not run.folder.is_done("report"):
        return {}
    text = run.folder.report.read_bytes().decode()
    may_quote = run.config.report.examples and run.config.report.log_examples
    return {run.folder.report.name: text if may_quote else page.without_documents(text)}


def _quotes(run: Run) -> bool:
    return run.config.report.examples and EXAMPLES.is_complete(run.folder.examples)


def _stamp(run: Run, model: TopicModel) -> str:
    metrics, quotes = storage.read_json(run.folder.metrics), _quotes(run)
    wishes = asdict(run.config.report)  # A change in them must reach the tracker too.
    path = run.folder.chart_groups
    columns = (
        sha256(path.read_bytes()).hexdigest() if path.is_file() else digest_of(run.folder.columns)
    )
    return storage.fingerprint(__version__, model.topic_names_, metrics, quotes, wishes, columns)


def _about_the_run(run: Run) -> dict[str, Any]:
    folder, curves = run.folder, defaultdict(list)
    for point in sorted(run.history().points):
        curves[point.name].append((point.step, point.value))
    sweep = folder.shards.parent
    return {
        "title": folder.name if sweep == folder.path else f"{sweep.name}, seed {folder.name}",
        "metrics": storage.read_json(folder.metrics),
    } | describe_curves(curves, run.shards, run.config.tracking.test_rows)


def _wording(network: Network, finder: MentionFinder, shard: TaggedShard) -> Wording:
    return Wording.of(network, finder, shard.tagged_rows())


def _charts(
    run: Run, model: TopicModel, tags: TagSet, grouping: Grouping | None
) -> tuple[Charts, list[str]]:
    """With no `grouping`, the kept columns make one. Also gives warnings."""
    doubts = list[str]()
    if grouping is None:
        grouping, doubts = group_kept(run.folder.columns, run.originals(), run.config, False)
    charts, warnings = draw_charts(model, tags.rows(), grouping)
    return charts, doubts + warnings
