"""The documents that a report may quote: a sample, and the first few that have each topic."""

import glob
from collections.abc import Sequence
from pathlib import PurePath, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from noisyor.evaluation.report.documents import Sample
from noisyor.network.arrays import Bools, Ints, concatenated_ranges
from noisyor.paths import local_path
from noisyor.preprocessing.examples import MOST_EXAMPLES, shortened
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.reading.columns import find_column
from noisyor.preprocessing.reading.path_columns import FILE_COLUMN
from noisyor.topics.grouping import label_of
from noisyor.topics.tag_set import TaggedShard
from noisyor.topics.tagging import ON

_EXAMPLES_A_TOPIC = 3  # However rare it is.


class Excerpt(NamedTuple):
    """Some rows of an input, in its order. Their ids are their places in it."""

    sample: Sample
    texts: list[str]
    columns: pd.DataFrame
    documents: Ints  # That which each row is, or is a passage of.

    def take(self, rows: Ints) -> "Excerpt":
        columns = self.columns.iloc[rows] if len(self.columns.columns) else self.columns
        texts = [self.texts[row] for row in rows.tolist()]
        return Excerpt(self.sample.take(rows), texts, columns, self.documents[rows])


def _with_rare_topics(on: sparse.csr_array, is_chosen: Bools, needed: Ints) -> Ints:
    """The chosen rows and, for each topic, as many of its first rows as are `needed`."""
    topics = np.flatnonzero(needed > 0)
    by_topic, is_kept = on[:, topics].tocsc(), is_chosen.copy()
    counts = np.minimum(np.diff(by_topic.indptr), needed[topics])
    is_kept[by_topic.indices[concatenated_ranges(by_topic.indptr[:-1], counts)]] = True
    return np.flatnonzero(is_kept)


def sample_of_shards(shards: Sequence[TaggedShard], rows: Ints, adds_rare: bool) -> Sample:
    """The `rows` with those ids. If `adds_rare`, others join them for the topics that they lack."""
    parts, needed = list[Sample](), np.full(shards[0].n_topics, _EXAMPLES_A_TOPIC * adds_rare)
    n_left = len(rows)
    for shard in shards:
        ids, topics = shard.topics()
        is_chosen, on = np.isin(ids, rows), topics >= ON
        places = _with_rare_topics(on, is_chosen, needed)
        needed -= np.bincount(on.indices, minlength=len(needed))
        if len(places):
            parts.append(Sample(shard.rows.read(0, places), topics[places].multiply(on[places])))
        if (n_left := n_left - int(is_chosen.sum())) <= 0 and (needed <= 0).all():
            break
    found = Sample.concatenate(parts)
    return found.take(np.argsort(found.documents.ids))


class Reservoir:
    """An excerpt of a stream. Each row draws a key, and the lowest keys count as the first rows."""

    def __init__(self) -> None:
        self._random, self._keys = np.random.default_rng(0), np.zeros(0)
        self._kept: Excerpt | None = None  # In the order of the keys.

    def add(self, batch: Excerpt) -> None:
        parts = [batch] if self._kept is None else [self._kept, batch]
        keys = np.r_[self._keys, self._random.random(len(batch.texts))]
        whole = Excerpt(
            Sample.concatenate([part.sample for part in parts]),
            [text for part in parts for text in part.texts],
            pd.concat([part.columns for part in parts], ignore_index=True),
            np.concatenate([part.documents for part in parts]),
        )
        order, topics = np.argsort(keys, kind="stable"), whole.sample.topics
        needed = np.full(topics.shape[1], _EXAMPLES_A_TOPIC)
        is_sampled = np.arange(len(order)) < MOST_EXAMPLES
        chosen = order[_with_rare_topics(topics[order], is_sampled, needed)]
        kept, is_new = whole.take(chosen), (chosen >= len(self._keys)).tolist()
        texts = [shortened(t) if new else t for t, new in zip(kept.texts, is_new, strict=True)]
        self._kept, self._keys = kept._replace(texts=texts), keys[chosen]

    def excerpt(self) -> Excerpt:
        assert self._kept is not None
        return self._kept.take(np.argsort(self._kept.sample.documents.ids))


def as_columns(table: pa.Table) -> pd.DataFrame:
    return records.without_json(table).to_pandas(integer_object_nulls=True, ignore_metadata=True)


def documents_by_name(columns: pd.DataFrame, name: str | None, documents: Ints) -> Ints:
    """Rows that agree in the column `name` are one document's, wherever they lie."""
    if not name:
        return documents
    column = columns.iloc[:, find_column(list(columns), name, "The input", "--document")]
    named = pd.factorize(column.map(label_of).replace("", None))[0]
    return np.where(named < 0, -1 - np.arange(len(named)), named)


def with_relative_paths(columns: pd.DataFrame, source: str) -> pd.DataFrame:
    """The paths of a folder's documents start inside `source`, which is the input's address."""
    if FILE_COLUMN not in columns or pd.api.types.infer_dtype(columns[FILE_COLUMN]) != "string":
        return columns
    _, is_uri, place = source.partition("://")
    root = PurePosixPath(unquote(place.partition("?")[0])) if is_uri else local_path(source)
    inside = columns[FILE_COLUMN].map(lambda path: _relative(path, root), na_action="ignore")
    return columns.assign(**{FILE_COLUMN: inside})


def _relative(path: str, root: PurePath) -> str:
    """`root` is a folder or a glob. Any other text stays as it is."""
    parts, count = PurePath(path).parts, 0
    while count < min(len(parts), len(root.parts)) and parts[count] == root.parts[count]:
        count += 1
    is_inside = count == len(root.parts) or glob.has_magic(root.parts[count])
    return "/".join(parts[min(count, len(parts) - 1) :]) if count and is_inside else path
