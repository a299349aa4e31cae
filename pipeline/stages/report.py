"""The report stage: from a run folder to `report.html`."""

from collections import defaultdict
from dataclasses import asdict
from functools import partial
from typing import Any

from noisyor import __version__, paths, storage
from noisyor.evaluation.report import page
from noisyor.evaluation.report.curves import gains
from noisyor.evaluation.report.documents import infer_topics, quote_examples
from noisyor.evaluation.report.topics import describe_topics
from noisyor.inference.engines import EngineChoice
from noisyor.paths import AnyPath
from noisyor.pipeline.stages.context import Run
from noisyor.pool import Pool
from noisyor.preprocessing.examples import EXAMPLES, MOST_EXAMPLES, read_examples
from noisyor.preprocessing.shards import Split
from noisyor.topics.model import TopicModel, load


def write_report(run: Run, engine: EngineChoice, pool: Pool) -> None:
    model, examples = load(run.folder.model), _examples(run)
    if examples is None and run.config.report.examples:
        run.progress.warn(
            f"{run.folder.examples} holds no texts, so the report quotes none. `noisyor run` with "
            "the same input keeps them, and trains nothing again."
        )
    with run.progress.task("Writing the report"):
        # As a task, so that a cluster's head does not do the work.
        read = partial(_read_sample, engine, model, examples)
        ((content, documents),) = pool.map(read, [run.shards.train.part(0, 1)])
        text = page.render(content | _about_the_run(run), documents, _stamp(run, model))
        storage.write_atomically(run.folder.report, text.encode())


def is_outdated(run: Run) -> bool:
    """Whether there is a report that the names, the metrics or the settings have left behind."""
    folder = run.folder
    if not folder.is_done("report"):
        return False
    if not (folder.is_done("train") and folder.is_done("evaluate")):
        return True
    with paths.open_file(folder.report) as file:
        return page.stamp_of(file.read(page.HEAD_BYTES)) != _stamp(run, load(folder.model))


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
    return storage.fingerprint(__version__, model.topic_names_, metrics, quotes, wishes)


def _about_the_run(run: Run) -> dict[str, Any]:
    folder, curves = run.folder, defaultdict(list)
    for point in sorted(run.history().points):
        curves[point.name].append((point.step, point.value))
    sweep = folder.shards.parent
    return {
        "title": folder.name if sweep == folder.path else f"{sweep.name}, seed {folder.name}",
        "version": __version__,
        "metrics": storage.read_json(folder.metrics),
        "curves": gains(curves, run.shards, run.config.tracking.test_rows),
    }


def _read_sample(
    choice: EngineChoice, model: TopicModel, examples: AnyPath | None, shard: Split
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    network, words, frequencies = model.network_, model.encoder, model.frequencies
    engine = choice.make(network.structure)
    sample = infer_topics(engine, network, shard.read(0).slice(0, MOST_EXAMPLES))
    content = describe_topics(network, words.words, frequencies, model.topic_names_, sample.shares)
    figures = zip(model.kinds, model.figure("coherence"), model.figure("stability"), strict=True)
    for topic, values in zip(content["topics"], figures, strict=True):
        topic.update(zip(("kind", "coherence", "stability"), values, strict=True))
    content |= {"sampled": len(sample.documents), "named": sorted(model.named_topics)}
    if examples is None:
        return content, None
    return content, quote_examples(network, words, frequencies, sample, read_examples(examples))
