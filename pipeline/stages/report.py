"""The report stage: from a run folder to `report.html`."""

from collections import defaultdict
from dataclasses import asdict
from functools import partial
from hashlib import sha256
from pathlib import PurePath
from typing import Any

from noisyor import __version__, storage
from noisyor.evaluation.report import page
from noisyor.evaluation.report.curves import gains, has_validation
from noisyor.inference.engines import EngineChoice
from noisyor.paths import AnyPath
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.stages.context import Run
from noisyor.pipeline.stages.texts import read_excerpt, read_groups
from noisyor.pool import Pool
from noisyor.preprocessing.examples import EXAMPLES, MOST_EXAMPLES, read_examples
from noisyor.preprocessing.kept_columns import digest_of
from noisyor.preprocessing.shards import Split
from noisyor.topics.charts import NO_GROUPING, Grouping, group_columns
from noisyor.topics.model import TopicModel, load
from noisyor.topics.reporting import Described, describe
from noisyor.topics.tagging import Tagger


def write_report(run: Run, engine: EngineChoice, pool: Pool) -> None:
    model, examples = load(run.folder.model), _examples(run)
    if examples is None and run.config.report.examples:
        run.progress.warn(
            f"{run.folder.examples} holds no texts, so the report quotes none. `noisyor run` with "
            "the same input keeps them, and trains nothing again."
        )
    grouping = NO_GROUPING if examples else read_groups(run)
    with run.progress.task("Writing the report"):
        # As a task, so that a cluster's head does not do the work.
        read = partial(
            _describe_sample, engine, model, examples, run.folder.columns, grouping, run.config
        )
        ((content, documents, warnings),) = pool.map(read, [run.shards.train.part(0, 1)])
        for warning in warnings:
            run.progress.warn(warning)
        text = page.render(content | _about_the_run(run), documents, _stamp(run, model))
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


def _examples(run: Run) -> AnyPath | None:
    is_kept = run.config.report.examples and EXAMPLES.is_complete(run.folder.examples)
    return run.folder.examples if is_kept else None


def _stamp(run: Run, model: TopicModel) -> str:
    metrics, quotes = storage.read_json(run.folder.metrics), _examples(run) is not None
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
        "total": run.shards.train.n_rows,
        "metrics": storage.read_json(folder.metrics),
        "curves": gains(curves, run.shards, run.config.tracking.test_rows),
        "validated": has_validation(run.shards),
    }


def _describe_sample(
    choice: EngineChoice,
    model: TopicModel,
    examples: AnyPath | None,
    kept: AnyPath,
    grouping: Grouping,
    config: Config,
    shard: Split,
) -> Described:
    """With `examples`, the `kept` columns take the place of the `grouping`."""
    rows, excerpt, doubts = shard.sample(MOST_EXAMPLES), None, list[str]()
    if examples is not None:
        stored = read_examples(examples)
        texts = {row: stored.get(row, "") for row in rows.ids.tolist()}
        excerpt = read_excerpt(texts, kept, config)
        grouping, doubts = group_columns(excerpt, config.report.read_as, model.is_table, False)
    tagger, source = Tagger(model.network_, choice=choice), PurePath(config.data.train).name
    found = describe(model, tagger, rows, source, grouping, excerpt)
    return found._replace(warnings=doubts + found.warnings)
