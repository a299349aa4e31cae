"""What a report says of a model and a sample of documents, for a run or for any input."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from noisyor import __version__
from noisyor.errors import InputError, require
from noisyor.evaluation.report import page
from noisyor.evaluation.report.documents import Sample, quote_examples
from noisyor.evaluation.report.topics import describe_topics
from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.copies.in_stream import witnesses
from noisyor.preprocessing.examples import MOST_EXAMPLES, shortened
from noisyor.preprocessing.reading import records
from noisyor.progress import Progress
from noisyor.topics.grouping import Groups, group_rows, label_of
from noisyor.topics.inputs import Texts
from noisyor.topics.model import TopicModel
from noisyor.topics.prevalence import ON, Detection, Tally
from noisyor.topics.read_as import kinds_by_column
from noisyor.topics.tagging import Tagger

_MOST_CHARTED_GROUPS = 60
_LONGEST_VALUE = 200  # In characters, beside an example.
_MOST_CHARTED_CELLS = 400_000  # Topics times groups, over all columns: about 6 MB.


class Excerpt(NamedTuple):
    """Some rows of an input, whose ids are their places in it."""

    rows: Documents
    texts: Mapping[int, str] | None  # By id. None keeps them out of the report.
    columns: pd.DataFrame
    documents: Ints  # That which each row is, or is a passage of.
    source: str  # The input's name.
    is_split: bool = False  # Whether the input has the documents, and not the rows.
    read_as: Sequence[str] = ()


class Described(NamedTuple):
    content: dict[str, Any]
    private: dict[str, Any] | None  # All that comes from the texts and their columns.
    warnings: list[str]


def describe(model: TopicModel, tagger: Tagger, excerpt: Excerpt) -> Described:
    network, vocabulary, frequencies = model.network_, model.encoder, model.frequencies
    sample = Sample(excerpt.rows, tagger.tag(excerpt.rows, ON).probabilities)
    content = describe_topics(network, vocabulary, frequencies, model.topic_names_, sample.topics)
    figures = zip(model.kinds, model.figure("coherence"), model.figure("stability"), strict=True)
    for topic, values in zip(content["topics"], figures, strict=True):
        topic.update(zip(("kind", "coherence", "stability"), values, strict=True))
    content |= {
        "sampled": len(sample.documents),
        "named": sorted(model.named_topics),
        "version": __version__,
    }
    if excerpt.texts is None:
        return Described(content, None, [])
    is_listed = np.array(model.kinds) != "unused"
    is_listed |= not is_listed.any()  # The map then shows them all.
    private = quote_examples(network, vocabulary, frequencies, sample, excerpt.texts, is_listed)
    places = {row: place for place, row in enumerate(excerpt.rows.ids.tolist())}
    shown = [places[quoted["row"]] for quoted in private["documents"]]
    cells = excerpt.columns.astype(object).to_numpy()
    for quoted, place in zip(private["documents"], shown, strict=True):
        quoted["document"] = int(excerpt.documents[place]) if excerpt.is_split else quoted["row"]
        quoted["values"] = list(map(_as_label, cells[place])) if cells.size else []
    charts, warnings = _charts(tagger, sample, _with_copies_joined(model, excerpt))
    names = list(map(_as_label, excerpt.columns.columns))
    private |= {"source": _as_label(excerpt.source), "columns": names, "groups": charts}
    return Described(content, private, warnings)


def _with_copies_joined(model: TopicModel, excerpt: Excerpt) -> Excerpt:
    """A copy counts with its original's document."""
    if excerpt.texts is None or model.is_table or excerpt.columns.empty:
        return excerpt
    texts = Texts([excerpt.texts.get(row, "") for row in excerpt.rows.ids.tolist()], False)
    return excerpt._replace(documents=witnesses(texts.batches(), excerpt.documents))


def _as_label(value: object) -> str:
    return label_of(value)[:_LONGEST_VALUE]


def _charts(tagger: Tagger, sample: Sample, excerpt: Excerpt) -> tuple[list[Any], list[str]]:
    charts, warnings, detection, room = [], [], None, _MOST_CHARTED_CELLS
    levels = tagger.network.exposure.level_of(excerpt.rows.lengths)
    try:
        kinds = kinds_by_column(excerpt.read_as, list(excerpt.columns))
    except InputError as error:
        return [], [f"{error} The report has no charts."]
    for name, values in excerpt.columns.items():
        try:
            groups = group_rows(values, f"The column {name}", read_as=kinds.get(name))
        except InputError as error:
            warnings.append(f"{error} The report has no chart of it.")
            continue
        n_groups, n_topics = len(groups.labels), sample.topics.shape[1]
        if not 1 < n_groups <= _MOST_CHARTED_GROUPS:
            continue  # Such as an id, which only says where an example came from.
        warnings += groups.warnings
        if n_groups * n_topics > room:
            warnings.append(f"The report has no room for charts of {name}; keep fewer columns.")
            continue
        room, detection = room - n_groups * n_topics, detection or Detection.of(tagger)
        tally = Tally(detection, n_groups)
        tally.add(sample.topics, levels, groups.codes, excerpt.documents)
        charts.append({"name": _as_label(name)} | _chart(tally, groups))
    return charts, warnings


def _chart(tally: Tally, groups: Groups) -> dict[str, Any]:
    """The tables are by topic and then group, in thousandths."""
    estimate = tally.estimate()
    others, excess = estimate.others()
    tables = {"share": estimate.shares, "low": estimate.lows, "high": estimate.highs}
    return {
        "labels": list(map(_as_label, groups.labels)),
        "positions": None if groups.positions is None else groups.positions.tolist(),
        "step": groups.step,
        "sizes": estimate.n_rows.tolist(),
        "trend": estimate.contrasts(groups.positions)[1].round(1).tolist(),
        "excess": np.rint(10 * excess.T).astype(int).tolist(),  # In tenths.
    } | {
        name: np.rint(1000 * table.T).astype(int).tolist()
        for name, table in (tables | {"others": others}).items()
    }


class Batch(NamedTuple):
    rows: Documents
    texts: list[str]
    columns: pd.DataFrame
    documents: Ints


def excerpt_of(batches: Iterable[Batch], source: str) -> tuple[Excerpt, int]:
    """A uniform sample of a stream, in its order, and the stream's length."""
    random, keys, count = np.random.default_rng(0), np.zeros(0), 0
    kept: Batch | None = None
    for batch in batches:
        rows = replace(batch.rows, ids=count + np.arange(len(batch.rows)))
        keys, count = np.r_[keys, random.random(len(rows))], count + len(rows)
        earlier = [] if kept is None else [kept]
        parts = [*earlier, batch._replace(rows=rows, texts=list(map(shortened, batch.texts)))]
        chosen = np.sort(np.argsort(keys, kind="stable")[:MOST_EXAMPLES])
        texts, keys = [text for part in parts for text in part.texts], keys[chosen]
        columns = pd.concat([part.columns for part in parts], ignore_index=True)
        kept = Batch(
            Documents.concatenate([part.rows for part in parts]).take(chosen),
            [texts[place] for place in chosen],
            columns.iloc[chosen] if len(columns.columns) else columns,
            np.concatenate([part.documents for part in parts])[chosen],
        )
    require(kept is not None and count, "There are no documents to report on.")
    assert kept is not None
    by_row = dict(zip(kept.rows.ids.tolist(), kept.texts, strict=True))
    return Excerpt(kept.rows, by_row, kept.columns, kept.documents, source), count


def as_columns(table: pa.Table) -> pd.DataFrame:
    return records.without_json(table).to_pandas(integer_object_nulls=True, ignore_metadata=True)


def report_on(
    model: TopicModel,
    tagger: Tagger,
    batches: Iterable[Batch],
    title: str,
    progress: Progress,
    is_split: bool = False,
    read_as: Sequence[str] = (),
) -> bytes:
    """The page, for documents that the model may never have seen. It says nothing of training."""
    excerpt, count = excerpt_of(batches, title)
    content, private, warnings = describe(
        model, tagger, excerpt._replace(is_split=is_split, read_as=read_as)
    )
    for warning in warnings:
        progress.warn(warning)
    return page.render(content | {"title": excerpt.source, "total": count}, private, "0").encode(
        errors="replace"
    )
