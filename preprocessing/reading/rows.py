"""A piece's texts with the columns that travel beside them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noisyor.errors import require
from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.reading.columns import find_column
from noisyor.preprocessing.reading.passages import split_text
from noisyor.preprocessing.reading.pieces import Piece, in_full, read_records

FILE_COLUMN = "file"  # What can be kept where each file is a document.
_ROWS_AT_ONCE = 8192


class Rows(NamedTuple):
    texts: pa.Array
    documents: Ints  # Each text's, counted in the piece. Passages share one.
    columns: pa.Table
    cells: Documents | None = None  # A binary table's rows, of which `texts` lists the names.


def with_kept_names(piece: Piece) -> Piece:
    """Check the names of the columns to keep, and spell them as the first file does."""
    settings, first = piece.settings, piece.files[0]
    names = (*settings.keep, *filter(None, [settings.document]))
    if names and first.format == "documents":
        require(
            set(names) == {FILE_COLUMN},
            f"Of a folder of documents, only {FILE_COLUMN} can be kept.",
        )
    elif names:
        sample = records.sample(first, replace(settings, keep=names))
        if first.format in ("jsonl", "tagged"):  # There, any record may bring a new name.
            names = in_full(names, sample, first)
        elif found := list(sample):
            names = tuple(
                found[find_column(found, name, first.path, "--keep")].strip() for name in names
            )
    document = settings.document and names[-1]
    return replace(
        piece, settings=replace(settings, keep=tuple(dict.fromkeys(names)), document=document)
    )


def read_piece(piece: Piece) -> Iterator[pa.Array]:
    """Its texts alone."""
    bare = replace(piece, settings=replace(piece.settings, keep=(), document=None))
    return (rows.texts for rows in read_rows(bare))


def read_rows(piece: Piece, most_rows: int | None = None) -> Iterator[Rows]:
    """The piece's texts, or their passages, in order and in batches of bounded size."""
    most_rows = most_rows or _ROWS_AT_ONCE
    split, numbers = piece.settings.split, DocumentNumbers(piece.settings.document)
    for texts, columns, cells in read_records(piece, most_rows):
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
