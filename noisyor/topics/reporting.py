"""What a report says of a model and its documents, for a run or for any input."""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from noisyor import __version__
from noisyor.errors import InputError, require
from noisyor.evaluation.report import page
from noisyor.evaluation.report.documents import quote_examples
from noisyor.evaluation.report.topics import describe_topics
from noisyor.evaluation.report.word_index import WordDocuments, WordIndex
from noisyor.network.arrays import Bools, Ints
from noisyor.network.network import Network
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.progress import Progress
from noisyor.topics.chart_groups import NO_GROUPING, as_label, group_columns
from noisyor.topics.charts import Charts, draw_charts
from noisyor.topics.excerpts import Excerpt, Reservoir
from noisyor.topics.mentions import MentionFinder
from noisyor.topics.model import TopicModel
from noisyor.topics.read_as import kinds_by_column
from noisyor.topics.tag_set import Counts
from noisyor.topics.tagged_input import Batch, tag_input
from noisyor.topics.tagged_rows import TaggedRows
from noisyor.topics.tagging import Tagger


class Described(NamedTuple):
    content: dict[str, Any]
    private: dict[str, Any] | None  # All that comes from the texts and their columns.


class Wording(NamedTuple):
    """What the page counts of the documents' words."""

    documents: WordDocuments
    mentions: Ints  # (topics,)

    @classmethod
    def of(cls, network: Network, finder: MentionFinder, batch: TaggedRows) -> "Wording":
        cases = finder.find(batch.rows).cases
        mentions = np.bincount(cases.indices, minlength=cases.shape[1])
        return cls(WordDocuments.of(network, batch.rows, batch.on), mentions)

    def plus(self, other: "Wording") -> "Wording":
        return Wording(self.documents.plus(other.documents), self.mentions + other.mentions)


def describe(
    model: TopicModel,
    counts: Counts,
    wording: Wording,
    charts: Charts,
    excerpt: Excerpt | None,
    source: str,
    are_passages: bool,
) -> Described:
    """`source` is the input's name. With no `excerpt`, the report quotes nothing."""
    network, vocabulary, words = model.network_, model.encoder, wording.documents
    facts: dict[str, Sequence[Any]] = {
        "name": model.topic_names_,
        "kind": model.kinds,
        "having": counts.having.tolist(),
        "mentions": wording.mentions.tolist(),
    } | {name: model.figure(name) for name in ("coherence", "stability")}
    index = WordIndex.of(network, words, counts.having)
    languages = vocabulary.rules.languages if vocabulary.rules else ()
    named = list(model.named_topics)
    content = describe_topics(network, vocabulary, model.frequencies, facts, named)
    content |= {
        "total": counts.n_documents,
        "counts": words.alone.tolist(),
        "index": index.as_lists(network.n_visible),
        "language": languages[0] if len(languages) == 1 else "",
        "version": __version__,
    }
    if excerpt is None and not any(charts):
        return Described(content, None)
    quoted: dict[str, Any] = {"documents": []}
    if excerpt is not None:
        is_lone = np.array(["isLone" in topic for topic in content["topics"]])
        is_listed = (np.array(facts["kind"]) != "unused") & ~is_lone
        is_listed |= not is_listed.any()  # The map then shows them all.
        quoted = _quotations(model, excerpt, is_listed, index, are_passages)
    for quote in quoted["documents"]:
        quote["groups"] = [int(codes.take(quote["row"], mode="clip")) for codes in charts.codes]
    quoted |= {"source": as_label(source), "groups": charts.groups, "uncharted": charts.uncharted}
    return Described(content, quoted)


def _quotations(
    model: TopicModel, excerpt: Excerpt, is_listed: Bools, index: WordIndex, are_passages: bool
) -> dict[str, Any]:
    facts = model.network_, model.encoder, model.frequencies
    found = quote_examples(*facts, excerpt.sample, excerpt.texts, is_listed, index)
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
    count = partial(Wording.of, model.network_, MentionFinder.of(model))
    counted = found.counts, reduce(Wording.plus, map(count, found.rows)), charts
    content, private = describe(model, *counted, excerpt, title, bool(data.split))
    return page.render(content | {"title": title}, private, "0").encode(errors="replace")
