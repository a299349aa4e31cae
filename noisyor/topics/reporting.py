"""What a report says of a model and its documents, for a run or for any input."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from noisyor import __version__
from noisyor.errors import InputError, require
from noisyor.evaluation.report import page
from noisyor.evaluation.report.documents import quote_examples
from noisyor.evaluation.report.topics import describe_topics
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.progress import Progress
from noisyor.topics.charts import NO_GROUPING, as_label, draw_charts, group_columns
from noisyor.topics.excerpts import Excerpt, Reservoir
from noisyor.topics.model import TopicModel
from noisyor.topics.read_as import kinds_by_column
from noisyor.topics.tag_set import Counts
from noisyor.topics.tagged_input import Batch, tag_input
from noisyor.topics.tagging import Tagger


class Described(NamedTuple):
    content: dict[str, Any]
    private: dict[str, Any] | None  # All that comes from the texts and their columns.


def describe(
    model: TopicModel,
    counts: Counts,
    charts: list[dict[str, Any]],
    excerpt: Excerpt | None,
    source: str,
    are_passages: bool,
) -> Described:
    """`source` is the input's name. With no `excerpt`, the report quotes nothing."""
    network, names = model.network_, model.topic_names_
    content = describe_topics(
        network, model.encoder, model.frequencies, names, counts.having, counts.within
    )
    figures = zip(model.kinds, model.figure("coherence"), model.figure("stability"), strict=True)
    for topic, values in zip(content["topics"], figures, strict=True):
        topic.update(zip(("kind", "coherence", "stability"), values, strict=True))
    content |= {
        "total": counts.n_documents,
        "named": sorted(model.named_topics),
        "version": __version__,
    }
    if excerpt is None and not charts:
        return Described(content, None)
    quoted = {"documents": []} if excerpt is None else _quotations(model, excerpt, are_passages)
    return Described(content, quoted | {"source": as_label(source), "groups": charts})


def _quotations(model: TopicModel, excerpt: Excerpt, are_passages: bool) -> dict[str, Any]:
    is_listed = np.array(model.kinds) != "unused"
    is_listed |= not is_listed.any()  # The map then shows them all.
    found = quote_examples(
        model.network_, model.encoder, model.frequencies, excerpt.sample, excerpt.texts, is_listed
    )
    cells = excerpt.columns.astype(object).to_numpy()
    places = np.searchsorted(excerpt.sample.documents.ids, [q["row"] for q in found["documents"]])
    for quoted, place in zip(found["documents"], places.tolist(), strict=True):
        quoted["document"] = int(excerpt.documents[place]) if are_passages else quoted["row"]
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
    data, reservoir = data or DataSettings(), Reservoir() if examples else None
    stream = iter(batches)
    first = list(islice(stream, 1))
    has_charts = any(len(batch.columns.columns) for batch in first)
    found = tag_input(tagger, chain(first, stream), has_charts and not model.is_table, reservoir)
    require(found.counts.n_documents, "There are no documents to report on.")
    grouping, doubts = NO_GROUPING, list[str]()
    if has_charts:
        try:
            kinds = kinds_by_column(read_as, list(found.columns))
        except InputError as error:
            doubts = [f"{error} The report has no charts."]
        else:
            columns, witnesses = dict(found.columns.items()), found.witnesses(data.document)
            grouping, doubts = group_columns(columns, witnesses, kinds, not examples)
    charts, warnings = draw_charts(model, found.rows, grouping)
    for warning in doubts + warnings:
        progress.warn(warning)
    excerpt = reservoir.excerpt() if reservoir else None
    content, private = describe(model, found.counts, charts, excerpt, title, bool(data.split))
    return page.render(content | {"title": title}, private, "0").encode(errors="replace")
