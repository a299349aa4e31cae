"""A piece's texts with the columns that travel beside them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noisyor.errors import require
from noisyor.network.arrays import Ints
from noisyor.preprocessing.reading import records, tables
from noisyor.preprocessing.reading.columns import find_column
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.passages import split_text
from noisyor.preprocessing.reading.pieces import Piece, in_full, read_documents

FILE_COLUMN = "file"  # What can be kept where each file is a document.
_ROWS_AT_ONCE = 8192


class Rows(NamedTuple):
    texts: pa.Array
    documents: Ints  # Each text's, counted in the piece. Passages share one.
    columns: pa.Table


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


def read_rows(piece: Piece) -> Iterator[Rows]:
    """The texts of `read_piece`. The columns are read in a second pass that stays in step."""
    split, named, n_documents = piece.settings.split, piece.settings.document, 0
    last: object = object()
    for texts, columns in _documents(piece):
        places, is_new = range(len(texts)), np.ones(len(texts), bool)
        if named:
            values = [last, *columns[named].to_pylist()]
            is_new, last = np.array([a != b for a, b in pairwise(values)]), values[-1]
        documents = n_documents - 1 + np.cumsum(is_new)
        pairs = (
            zip(places, texts, strict=True)
            if split is None
            else (
                (place, passage) for place in places for passage in split_text(texts[place], split)
            )
        )
        for batch in records.batched(pairs, lambda pair: len(pair[1]), _ROWS_AT_ONCE):
            homes = np.array([place for place, _ in batch])
            passages = pa.array([text for _, text in batch], pa.string())
            kept = columns.take(homes) if columns.num_columns else columns
            yield Rows(passages, documents[homes], kept)
        n_documents += int(is_new.sum())


def _documents(piece: Piece) -> Iterator[tuple[list[str], pa.Table]]:
    settings = piece.settings
    if settings.keep and piece.files[0].format != "documents":
        for file in piece.files:
            yield from _with_columns(file, piece)
        return
    pairs = ((text, file.path) for file in piece.files for text in read_documents(file, settings))
    for batch in records.batched(pairs, lambda pair: len(pair[0]), _ROWS_AT_ONCE):
        texts, paths = map(list, zip(*batch, strict=True))
        yield texts, pa.table({FILE_COLUMN: paths} if settings.keep else {})


def _with_columns(file: SourceFile, piece: Piece) -> Iterator[tuple[list[str], pa.Table]]:
    settings, texts = piece.settings, read_documents(file, piece.settings)
    found = tables.as_found(file, settings) if settings.table else settings
    for table in records.read_columns(file, found, settings.keep):
        for batch in records.batched(islice(texts, len(table)), len, _ROWS_AT_ONCE):
            yield batch, table[: len(batch)]
            table = table[len(batch) :]
        if len(table):
            raise OSError("The input changed while it was being read")
    if next(texts, None) is not None:
        raise OSError("The input changed while it was being read")
