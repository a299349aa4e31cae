"""Any input, read and tagged once, as far as comparisons and reports need it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from noisyor.evaluation.report.documents import Sample
from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.copies.in_stream import witnesses
from noisyor.spool import Arrays, Budget, Spool
from noisyor.topics.excerpts import Excerpt, Reservoir, documents_by_name
from noisyor.topics.main_topic import MainTopics
from noisyor.topics.tag_set import Counts
from noisyor.topics.tagged_rows import StoredRows, TaggedRows
from noisyor.topics.tagging import ON, THRESHOLD, Tagger

_HELD_BYTES = 32 * 2**20


class Batch(NamedTuple):
    rows: Documents
    texts: pa.ChunkedArray
    columns: pd.DataFrame
    documents: Ints  # That which each row is, or is a passage of.


class TaggedInput(NamedTuple):
    rows: StoredRows
    counts: Counts
    main_topics: Ints  # Of each row, if they were asked for.
    columns: pd.DataFrame
    documents: Ints
    # Copies can be found only once the number of rows is known, so the texts wait, packed.
    texts: list[Callable[[], Arrays]]

    def witnesses(self, column: str | None = None) -> Ints:
        """Each row's document or, for a copy, its original's. `column` names the documents."""
        streams = (pa.ipc.open_stream(pa.py_buffer(load()[0])) for load in self.texts)
        texts = (batch["text"] for stream in streams for batch in stream)
        return witnesses(texts, documents_by_name(self.columns, column, self.documents))


def tag_input(
    tagger: Tagger,
    batches: Iterable[Batch],
    has_copies: bool,
    reservoir: Reservoir | None = None,
    main_topics: MainTopics | None = None,
) -> TaggedInput:
    """`has_copies` is false where rows are never copies, as in a table, or none are looked for."""
    stored, documents = StoredRows(), list[Ints]([np.zeros(0, np.int64)])
    counts, main = Counts.empty(tagger.network.structure.n_hidden), [np.zeros(0, np.int32)]
    spool, texts, columns, first = Spool(Budget(_HELD_BYTES)), [], [], 0
    for batch in batches:
        rows = replace(batch.rows, ids=first + np.arange(len(batch.rows)))
        tags, first = tagger.tag(rows, THRESHOLD), first + len(rows)
        if main_topics is not None:
            main.append(main_topics.choose(rows, tags.probabilities).astype(np.int32))
        topics = tags.above(ON).probabilities
        stored.add(TaggedRows(rows, on := topics > 0))
        counts = counts.plus(Counts.of(tagger.network, on))
        columns.append(batch.columns)
        documents.append(batch.documents)
        if has_copies:
            texts.append(spool.keep(_packed(batch.texts)))
        if reservoir is not None:
            quotes = batch.texts.to_pylist()
            reservoir.add(Excerpt(Sample(rows, topics), quotes, batch.columns, batch.documents))
    return TaggedInput(
        stored,
        counts,
        np.concatenate(main),
        pd.concat(columns or [pd.DataFrame()], ignore_index=True),
        np.concatenate(documents),
        texts,
    )


def _packed(texts: pa.ChunkedArray) -> Ints:
    table, content = pa.table({"text": texts}), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(content, table.schema, options=options) as writer:
        writer.write_table(table)
    return np.frombuffer(content.getvalue(), np.uint8)
