"""The sample of an input that a report rests on."""

import glob
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from noisyor.errors import require
from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.paths import local_path
from noisyor.preprocessing.examples import MOST_EXAMPLES, shortened
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.reading.columns import find_column
from noisyor.preprocessing.reading.rows import FILE_COLUMN
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.topics.grouping import label_of


class Excerpt(NamedTuple):
    """Some rows of an input, in its order."""

    ids: Ints  # Their places in it.
    texts: list[str]
    columns: pd.DataFrame
    documents: Ints  # That which each row is, or is a passage of.
    data: DataSettings  # How the input was read.


class Batch(NamedTuple):
    rows: Documents
    texts: list[str]
    columns: pd.DataFrame
    documents: Ints


def excerpt_of(batches: Iterable[Batch], data: DataSettings) -> tuple[Documents, Excerpt, int]:
    """A uniform sample of a stream, as words and as it was read, and the stream's length."""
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
    excerpt = Excerpt(kept.rows.ids, kept.texts, kept.columns, kept.documents, data)
    return kept.rows, excerpt, count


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
