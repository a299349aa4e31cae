"""The one reading of a run's input. Its rows go to the scratch folder, and its digest is made."""

import hashlib
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor import paths, storage
from noisyor.errors import InputError, require
from noisyor.network.arrays import Ints
from noisyor.paths import AnyPath
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing import holdout
from noisyor.preprocessing.corpus import Batch, Corpus, Input
from noisyor.preprocessing.digest import Digest
from noisyor.preprocessing.kept_columns import KeptColumns, KeptPart, as_kept
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.reading.omissions import Omissions
from noisyor.preprocessing.reading.path_columns import FILE_COLUMN
from noisyor.preprocessing.reading.pieces import PIECE_BYTES, Piece, plan_pieces
from noisyor.preprocessing.reading.rows import (
    DocumentNumbers,
    read_rows,
    with_kept_names,
)
from noisyor.preprocessing.reading.settings import DOCUMENT_FORMATS, DataSettings
from noisyor.preprocessing.reading.spans import with_line_numbers
from noisyor.preprocessing.spills import Segment, spill
from noisyor.preprocessing.tokenizers import TOKEN_END
from noisyor.progress import SILENT, Progress

_BATCH_ROWS = 32_768
_LONG_BYTES = 2500
_OPENING = 400


class Survey(NamedTuple):
    corpus: Corpus
    digest: str  # Of the texts and their split, whatever files they lie in.
    text_columns: tuple[str, ...]  # Or a table's columns.
    kept: KeptColumns


class _Part(NamedTuple):
    """What was found in one piece."""

    batches: list[Batch]
    digest: Digest
    opening: str  # Of the first text that is not blank.
    # Each row's, if rows are passages: a number in the piece, or a negative hash of its name.
    documents: Ints
    kept: list[Segment]
    omissions: Omissions


def survey_corpus(
    settings: DataSettings,
    seed: int,
    scratch: AnyPath,
    progress: Progress = SILENT,
    pool: Pool = SERIAL,
    piece_bytes: int = PIECE_BYTES,
) -> Survey:
    """Bad input is met here, before any long work."""

    def read(index: int, pieces: list[Piece]) -> list[_Part]:
        source, named = settings.sources[index], list(enumerate(pieces))
        task = partial(_read_numbered, scratch=scratch, source=index)
        parts = list(pool.shown(task, named, f"Reading {source}", progress))
        _describe(source, pieces[0], parts, 1 if index else 2 + (settings.test is None), progress)
        return parts

    pieces = _plan(settings, piece_bytes)
    parts, tested, own = read(0, pieces), None, pieces[0].settings
    whole = _digest_of(parts)
    if not (settings.split or settings.vector_column) and TOKEN_END not in _opening_of(parts):
        warn_if_long(whole.n_rows, whole.n_bytes, progress)
    if settings.test is not None:  # It is not split, and none of its columns is kept.
        bare = replace(settings, whole_documents=False, keep=(), document=None)
        tested = read(1, plan_pieces(settings.test, bare, piece_bytes))
    inputs = _as_input(parts), _as_input(tested) if tested else None
    corpus = replace(
        Corpus.of(*inputs, settings.held_out, seed, scratch, pool.width, piece_bytes),
        is_table=bool(settings.table),
        tests_itself=settings.test == settings.train,
        documents=_documents(parts) if own.holds_out_documents else None,
    )
    digests: list[object] = [[corpus.n_train, seed, whole]]
    if corpus.documents is not None:
        digests.append([hashlib.sha256(corpus.documents.astype("<i8").tobytes()).hexdigest()])
    if tested:
        digests.append([0, seed, _digest_of(tested)])
    firsts = np.cumsum([0, *(part.digest.n_rows for part in parts)]).tolist()
    kept = [KeptPart(n, firsts[n], part.kept) for n, part in enumerate(parts) if _keeps(own)]
    return Survey(
        corpus, storage.fingerprint(digests), own.text_columns, KeptColumns(own.keep, kept)
    )


def keep_only_rows(scratch: AnyPath) -> None:
    """Delete all from a survey's scratch folder but the training input's batches."""
    for place in paths.children(scratch):
        if not fnmatchcase(place.name, "0-*.input"):
            paths.remove_tree(place) if place.is_dir() else place.unlink()


def _plan(settings: DataSettings, piece_bytes: int) -> list[Piece]:
    """The training input's pieces. Where each file is a document, its name is kept."""
    pieces = plan_pieces(settings.train, settings, piece_bytes)
    named = with_kept_names(pieces[0]).settings
    if pieces[0].files[0].format in DOCUMENT_FORMATS:
        named = replace(named, keep=tuple(dict.fromkeys((*named.keep, FILE_COLUMN))))
    return [replace(piece, settings=named) for piece in pieces]


def _keeps(settings: DataSettings) -> bool:
    return bool(settings.keep or settings.split)


def _read_numbered(numbered: tuple[int, Piece], scratch: AnyPath, source: int) -> _Part:
    number, piece = numbered
    read = partial(_read, scratch=scratch, name=f"{source}-{number}", keeps=not source)
    try:
        return read(piece)
    except InputError:  # Meet the fault again, knowing its line in the whole file.
        return read(replace(piece, files=tuple(map(with_line_numbers, piece.files))))


def _read(piece: Piece, scratch: AnyPath, name: str, keeps: bool) -> _Part:
    settings, digest, opening = piece.settings, Digest(), ""
    batches, kept, documents = list[Batch](), list[Segment](), list[Ints]([np.zeros(0, np.int64)])
    neighbours, omissions = DocumentNumbers(settings.document), Omissions()
    piece = replace(piece, settings=replace(settings, document=None))
    for rows in read_rows(piece, _BATCH_ROWS, omissions):
        contents, stem = rows.texts.cast(pa.binary()).to_pylist(), f"{name}.{digest.n_rows}"
        whole = (
            contents if rows.vectors is None else [*map(add, contents, map(bytes, rows.vectors))]
        )
        digest = digest.followed_by(Digest.of(whole))
        opening = opening or next(filter(bytes.strip, contents), b"")[:_OPENING].decode(
            errors="ignore"
        )
        content = rows.texts if rows.cells is None else rows.cells
        batches.append(Batch.of(content, scratch, f"{stem}.input", rows.vectors))
        if keeps and _keeps(settings):
            joined = neighbours.of(rows.columns, len(content)) if settings.document else None
            table = as_kept(rows.documents if joined is None else joined, rows.columns)
            kept += spill(scratch, f"{stem}.kept", [table])
        if settings.holds_out_documents:
            documents.append(_keys(rows.documents, rows.columns, settings.document))
    return _Part(batches, digest, opening, np.concatenate(documents), kept, omissions)


def _keys(numbers: Ints, columns: pa.Table, named: str | None) -> Ints:
    """A name joins rows wherever they lie in the input. A blank one joins none."""
    if not named:
        return numbers
    names = records.texts_of(columns, columns.column_names.index(named))
    cells = pc.dictionary_encode(names.fill_null(""))
    hashes = np.array([_hash(name.strip()) for name in cells.dictionary.to_pylist()])
    keys = hashes[np.asarray(cells.indices)]
    return np.where(keys, keys, numbers)


def _hash(name: str) -> int:
    """Negative, or 0 for no name."""
    digest = hashlib.blake2b(name.encode(), digest_size=8).digest()
    return ~(int.from_bytes(digest) >> 1) if name else 0


def _as_input(parts: list[_Part]) -> Input:
    return Input([batch for part in parts for batch in part.batches])


def _digest_of(parts: list[_Part]) -> Digest:
    return reduce(Digest.followed_by, (part.digest for part in parts))


def _opening_of(parts: list[_Part]) -> str:
    return next((part.opening for part in parts if part.opening), "")


def _documents(parts: list[_Part]) -> Ints:
    keys, first = [], 0
    for part in parts:
        keys.append(np.where(part.documents < 0, part.documents, first + part.documents))
        first += part.digest.n_rows
    return holdout.numbered(np.concatenate(keys))


def _describe(
    source: str, piece: Piece, parts: list[_Part], needed: int, progress: Progress
) -> None:
    n_rows, omissions = sum(part.digest.n_rows for part in parts), Omissions()
    for part in parts:
        omissions.update(part.omissions)
    omissions.report(progress)
    require(
        n_rows >= needed,
        f"{source} holds {n_rows} document{'s' * (n_rows != 1)}, and at least {needed} are "
        "needed; add documents, cut long ones with --split paragraphs, or see data.format.",
    )
    what = "documents" if piece.settings.split is None else "passages of documents"
    start = " ".join(_opening_of(parts).replace(TOKEN_END, " ").split())
    shown = (
        "" if piece.settings.table else f" The first is {start[:60] + '...' * (len(start) > 60)!r}."
    )
    progress.note(f"{source}: {n_rows:,} {what}, {piece.describe()}.{shown}")


def warn_if_long(n_rows: int, n_bytes: int, progress: Progress) -> None:
    """A long document has most words of most topics, so it takes many to tell topics apart."""
    length = n_bytes / n_rows
    if length > _LONG_BYTES and n_rows < length / 10:
        progress.warn(
            f"There are only {n_rows:,} documents, of {length / 1000:,.0f} kB on average. Topics "
            "are better learned from many short ones: cut them, as --split paragraphs or --split "
            "200 does."
        )
