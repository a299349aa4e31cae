"""What a report says of a model and a sample of documents, for a run or for any input."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from noisyor import __version__
from noisyor.evaluation.report import page
from noisyor.evaluation.report.documents import Sample, quote_examples
from noisyor.evaluation.report.topics import describe_topics
from noisyor.network.documents import Documents
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.progress import Progress
from noisyor.topics.charts import Grouping, as_label, draw_charts, group_columns
from noisyor.topics.excerpts import Batch, Excerpt, excerpt_of
from noisyor.topics.model import TopicModel
from noisyor.topics.tagging import ON, Tagger


class Described(NamedTuple):
    content: dict[str, Any]
    private: dict[str, Any] | None  # All that comes from the texts and their columns.
    warnings: list[str]


def describe(
    model: TopicModel,
    tagger: Tagger,
    rows: Documents,
    source: str,
    grouping: Grouping,
    excerpt: Excerpt | None,
) -> Described:
    """`source` is the input's name. With no `excerpt`, the report quotes nothing."""
    network, vocabulary, frequencies = model.network_, model.encoder, model.frequencies
    sample = Sample(rows, tagger.tag(rows, ON).probabilities)
    content = describe_topics(network, vocabulary, frequencies, model.topic_names_, sample.topics)
    figures = zip(model.kinds, model.figure("coherence"), model.figure("stability"), strict=True)
    for topic, values in zip(content["topics"], figures, strict=True):
        topic.update(zip(("kind", "coherence", "stability"), values, strict=True))
    content |= {
        "sampled": len(sample.documents),
        "named": sorted(model.named_topics),
        "version": __version__,
    }
    charts, warnings = draw_charts(tagger, sample, grouping)
    if excerpt is None and not charts:
        return Described(content, None, warnings)
    quoted = {"documents": []} if excerpt is None else _quotations(model, sample, excerpt)
    return Described(content, quoted | {"source": as_label(source), "groups": charts}, warnings)


def _quotations(model: TopicModel, sample: Sample, excerpt: Excerpt) -> dict[str, Any]:
    is_listed = np.array(model.kinds) != "unused"
    is_listed |= not is_listed.any()  # The map then shows them all.
    texts = dict(zip(excerpt.ids.tolist(), excerpt.texts, strict=True))
    found = quote_examples(
        model.network_, model.encoder, model.frequencies, sample, texts, is_listed
    )
    cells = excerpt.columns.astype(object).to_numpy()
    for quoted in found["documents"]:
        place = np.searchsorted(excerpt.ids, quoted["row"])
        quoted["document"] = int(excerpt.documents[place]) if excerpt.data.split else quoted["row"]
        quoted["values"] = list(map(as_label, cells[place])) if cells.size else []
    return found | {"columns": list(map(as_label, excerpt.columns.columns))}


def report_on(
    model: TopicModel,
    tagger: Tagger,
    batches: Iterable[Batch],
    title: str,
    progress: Progress,
    data: DataSettings | None = None,
    read_as: Sequence[str] = (),
    examples: bool = True,
) -> bytes:
    """The page, for documents that the model may never have seen. It says nothing of training."""
    rows, excerpt, count = excerpt_of(batches, data or DataSettings())
    grouping, doubts = group_columns(excerpt, read_as, model.is_table, not examples)
    content, private, warnings = describe(
        model, tagger, rows, title, grouping, excerpt if examples else None
    )
    for warning in doubts + warnings:
        progress.warn(warning)
    text = page.render(content | {"title": title, "total": count}, private, "0")
    return text.encode(errors="replace")
