"""A piece's texts with the columns that travel beside them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.errors import require
from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.meaning.columns import read_vectors
from noisyor.preprocessing.meaning.vectors import Points
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.reading.columns import find_column, normalised
from noisyor.preprocessing.reading.omissions import Omissions
from noisyor.preprocessing.reading.passages import split_text
from noisyor.preprocessing.reading.path_columns import path_columns
from noisyor.preprocessing.reading.pieces import Piece, in_full, read_records, sample_of
from noisyor.preprocessing.tokenizers import TOKEN_END

_ROWS_AT_ONCE = 8192


class Rows(NamedTuple):
    texts: pa.Array
    documents: Ints  # Each text's, counted in the piece. Passages share one.
    columns: pa.Table
    cells: Documents | None = None  # A binary table's rows, of which `texts` lists the names.
    vectors: Points | None = None  # From the settings' `vector_column`.


def with_kept_names(piece: Piece, flags: Mapping[str, str] | None = None) -> Piece:
    """Check the names of the columns to keep, and spell them as the first file does.

    `flags` says what gave a name, if that was not --keep or --document.
    """
    settings, first = piece.settings, piece.files[0]
    names = (*settings.keep, *filter(None, [settings.document]))
    if names:
        flags = dict.fromkeys(names[len(settings.keep) :], "--document") | dict(flags or {})
        sample = sample_of(first, replace(settings, keep=names))
        own = set(map(normalised, sample))
        added = [name for name in path_columns(first) if normalised(name) not in own]
        found = [*sample, *added]
        if first.format in ("jsonl", "tagged"):  # There, any record may bring a new name.
            names = in_full(names, dict.fromkeys(found), first)
        elif sample or first.format not in records.READERS:  # A table's first file may be empty.
            require(
                found, f"{first.path} has no columns; use a CSV, spreadsheet, JSON or Parquet file."
            )
            places = (find_column(found, n, first.path, flags.get(n, "--keep")) for n in names)
            names = tuple(found[place].strip() for place in places)
    document = settings.document and names[-1]
    return replace(
        piece, settings=replace(settings, keep=tuple(dict.fromkeys(names)), document=document)
    )


def read_piece(piece: Piece) -> Iterator[pa.Array]:
    """Its texts alone."""
    bare = replace(piece, settings=replace(piece.settings, keep=(), document=None))
    return (rows.texts for rows in read_rows(bare))


def read_rows(
    piece: Piece, most_rows: int | None = None, omissions: Omissions | None = None
) -> Iterator[Rows]:
    """The piece's texts, or their passages, in order and in batches of bounded size.

    What is left out is counted in `omissions`, or else the piece's `progress` is told at the end.
    """
    if piece.settings.vector_column:
        yield from _with_vectors(piece, piece.settings.vector_column, most_rows, omissions)
        return
    counted = omissions or Omissions()
    most_rows = most_rows or _ROWS_AT_ONCE
    split, numbers = piece.settings.split, DocumentNumbers(piece.settings.document)
    for texts, columns, cells in read_records(piece, most_rows, counted):
        if piece.as_text:
            texts = pc.replace_substring(texts, TOKEN_END, " ")
        documents = numbers.of(columns, len(texts))
        if split is None:
            yield Rows(texts, documents, columns, cells)
            continue
        pairs = (
            (place, passage)
            for place, text in enumerate(texts.to_pylist())
            for passage in split_text(text, split)
        )
        for batch in records.batched(pairs, lambda pair: len(pair[1]), most_rows):
            homes = np.array([place for place, _ in batch])
            passages = pa.array([text for _, text in batch], pa.string())
            kept = columns.take(homes) if columns.num_columns else columns
            yield Rows(passages, documents[homes], kept)
    if omissions is None:
        counted.report(piece.progress)


def _with_vectors(
    piece: Piece, column: str, most_rows: int | None, omissions: Omissions | None
) -> Iterator[Rows]:
    own = replace(piece.settings, vector_column=None)
    alone = replace(piece, settings=replace(own, keep=(column,), document=None))
    (name,) = with_kept_names(alone, {column: "data.vector_column"}).settings.keep
    wider = replace(own, keep=tuple(dict.fromkeys((*own.keep, name))))
    for rows in read_rows(replace(piece, settings=wider), most_rows, omissions):
        vectors = read_vectors(rows.columns[name].to_pylist(), rows.texts.to_pylist(), name)
        kept = rows.columns.select(own.keep) if own.keep else pa.table({})
        yield rows._replace(columns=kept, vectors=vectors)


class DocumentNumbers:
    """Counts documents through a piece's batches. Neighbours that agree in `column` are one."""

    def __init__(self, column: str | None) -> None:
        self._column, self._count = column, 0
        self._last: object = object()

    def of(self, columns: pa.Table, n_rows: int) -> Ints:
        is_new = np.ones(n_rows, bool)
        if self._column:
            values = [self._last, *columns[self._column].to_pylist()]
            is_new, self._last = np.array([a != b for a, b in pairwise(values)]), values[-1]
        numbers: Ints = self._count - 1 + np.cumsum(is_new)
        self._count += int(is_new.sum())
        return numbers
