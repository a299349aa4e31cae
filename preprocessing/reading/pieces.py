"""An input as pieces that can be read independently, in any process."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

import pyarrow as pa

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading import (
    collections,
    counts,
    documents,
    examples,
    records,
    spans,
    tables,
)
from noisyor.preprocessing.reading.columns import (
    USUAL_NAME,
    are_tokens,
    choose_column,
    find_column,
    normalised,
    split_names,
)
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.formats import input_files
from noisyor.preprocessing.reading.omissions import Omissions
from noisyor.preprocessing.reading.path_columns import path_columns, with_path_columns
from noisyor.preprocessing.reading.records import Records
from noisyor.preprocessing.reading.settings import (
    COUNT_FORMATS,
    DOCUMENT_FORMATS,
    MAX_DOCUMENT_LENGTH,
    DataSettings,
    too_long,
)
from noisyor.preprocessing.reading.streams import read_lines
from noisyor.progress import SILENT, Progress

_TABLE_READERS = records.READERS | {"tfrecord": examples, "array_record": examples}
PIECE_BYTES = 16 * 2**20
_MOST_PIECES = 2048


@dataclass(frozen=True)
class Piece:
    files: tuple[SourceFile, ...]
    settings: DataSettings
    progress: Progress = SILENT
    as_text: bool = False  # Whether lists of tokens are to be joined, for a model of running text.

    def describe(self) -> str:
        """What counts as one document."""
        if self.settings.table:
            return f"a table of {len(self.settings.text_columns):,} columns"
        if reader := collections.READERS.get(self.files[0].format):
            used = set(map(normalised, self.settings.text_columns))
            others = ", ".join(name for name in reader.COLUMNS if name not in used)
            return f"one a {reader.UNIT}, with the other columns {others}"
        if self.files[0].format in _TABLE_READERS:
            names = self.settings.text_columns
            return f"column{'s' * (len(names) > 1)} {' + '.join(map(repr, names))}"
        if self.files[0].format in COUNT_FORMATS:
            named = counts.vocabulary_file(self.files[0], self.settings)
            return f"counts of the words in {named.path}" if named else "counts of numbered words"
        return "one a line" if self.files[0].format == "lines" else "one a file"


def plan_pieces(source: str, settings: DataSettings, piece_bytes: int = PIECE_BYTES) -> list[Piece]:
    """Cut and group an input's files, and settle the text column from the first that has any."""
    files = input_files(source, settings)
    settings = with_columns(files, settings)
    piece_bytes = max(piece_bytes, sum(file.size for file in files) // _MOST_PIECES)
    groups: list[list[SourceFile]] = []
    room = 0
    for file in files:
        # A table is read from its start, so that a fault's row is known.
        for part in [file] if settings.table else spans.cut(file, settings.encoding, piece_bytes):
            if part.size >= room:
                groups.append([])
                room = piece_bytes
            groups[-1].append(part)
            room -= part.size
    return [Piece(tuple(group), settings) for group in groups]


def with_columns(files: list[SourceFile], settings: DataSettings) -> DataSettings:
    given = settings.text_columns
    if settings.table:
        return settings
    for file in files:
        if file.format not in _TABLE_READERS | collections.READERS:
            break
        if sample := sample_of(file, settings):
            if not given and file.format in collections.READERS:
                return replace(settings, text_column=USUAL_NAME)
            if not given:
                vectors = normalised(settings.vector_column or "") or None
                sample = {n: cells for n, cells in sample.items() if normalised(n) != vectors}
                return replace(settings, text_column=choose_column(sample, file.path))
            names = split_names(given[0], sample) if len(given) == 1 else given
            settings = replace(settings, text_column=names)
            return replace(settings, text_column=in_full(settings.text_columns, sample, file))
    return settings


def in_full(
    names: Sequence[str], sample: Mapping[str, object], file: SourceFile
) -> tuple[str, ...]:
    """JSON's fields by their dotted names. Any later line may bring a key that the sample lacks."""
    found, known = list(names), list(sample)
    for at, name in enumerate(names if file.format == "jsonl" else ()):
        with suppress(InputError):
            found[at] = known[find_column(known, name, file.path)]
    return tuple(found)


def sample_of(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    """The first texts of each column. Plain text has none, and a collection gives only names."""
    if file.format in collections.READERS:
        return {name: [] for name in collections.READERS[file.format].COLUMNS}
    reader = _TABLE_READERS.get(file.format)
    return {} if reader is None else dict(reader.sample(file, settings))


def holds_tokens(files: list[SourceFile], settings: DataSettings) -> bool:
    """Whether the rows are lists of tokens, and not running text."""
    first = files[0]
    if settings.table or first.format not in ("jsonl", *records.COLUMNAR_FORMATS):
        return first.format in COUNT_FORMATS
    settings = with_columns(files, settings)
    sample, wanted = sample_of(first, settings), set(map(normalised, settings.text_columns))
    cells = [cell for name in sample if normalised(name) in wanted for cell in sample[name] if cell]
    return 2 * sum(map(are_tokens, cells)) > len(cells)


def read_records(piece: Piece, most_rows: int, omissions: Omissions) -> Iterator[Records]:
    """The piece's rows in one pass, in batches of bounded size. A missing text is empty."""
    return records.merged(_read_files(piece.files, piece.settings, most_rows, omissions), most_rows)


def _read_files(
    files: Sequence[SourceFile], settings: DataSettings, most_rows: int, omissions: Omissions
) -> Iterator[Records]:
    """Rows of text are batched across files, which may be many and small."""
    for kind, alike in groupby(
        files, lambda f: "documents" if f.format in DOCUMENT_FORMATS else f.format
    ):
        if settings.table or kind in records.COLUMNAR_FORMATS:
            yield from (batch for file in alike for batch in _batches_of(file, settings, most_rows))
            continue
        if kind == "documents":
            rows = _documents(list(alike), settings, omissions)
        else:
            rows = (row for file in alike for row in _rows_of(file, settings, omissions))
        for batch in records.batched(rows, lambda row: sum(map(len, row)), most_rows):
            texts, *cells = zip(*batch, strict=True)
            kept = records.as_table(cells, settings.keep, kind)
            yield Records(pa.array(texts, pa.string()), kept)


def _from_path(
    file: SourceFile, settings: DataSettings
) -> tuple[DataSettings, dict[str, str | None]]:
    """The settings for the file's own columns, and the kept cells that only its path has."""
    given = path_columns(file) if settings.keep else {}
    cells = {name: given[name] for name in settings.keep if name in given}
    if not cells:
        return settings, cells
    own = set(map(normalised, sample_of(file, settings)))
    cells = {name: cell for name, cell in cells.items() if normalised(name) not in own}
    return replace(settings, keep=tuple(n for n in settings.keep if n not in cells)), cells


def _batches_of(file: SourceFile, settings: DataSettings, most_rows: int) -> Iterator[Records]:
    own, cells = _from_path(file, settings)
    if settings.table:
        batches = tables.read(file, own)
    else:
        pairs = records.READERS[file.format].read_texts(file, own, most_rows)
        batches = (Records(_checked(texts, file), columns) for texts, columns in pairs)
    for batch in batches:
        if cells:
            columns = with_path_columns(batch.columns, len(batch.texts), settings.keep, cells)
            batch = batch._replace(columns=columns)
        yield batch


def _checked(texts: pa.Array, file: SourceFile) -> pa.Array:
    if texts.nbytes > MAX_DOCUMENT_LENGTH:
        for text in texts.to_pylist():
            _check_length(text, file)
    return texts


def _check_length(text: str, file: SourceFile) -> None:
    if len(text) > MAX_DOCUMENT_LENGTH:  # The readers have checked each cell alone.
        raise too_long(f"A row of {file.path} that starts with {text[:40]!r}")


def _documents(
    files: list[SourceFile], settings: DataSettings, omissions: Omissions
) -> Iterator[list[str]]:
    for file, text in zip(files, documents.texts_of(files, settings, omissions), strict=True):
        _check_length(text, file)
        cells = path_columns(file)
        yield [text, *(cells.get(name) or "" for name in settings.keep)]


def _rows_of(file: SourceFile, settings: DataSettings, omissions: Omissions) -> Iterator[list[str]]:
    """Each text, and then its kept cells."""
    own, cells = _from_path(file, settings)
    spell = json.dumps if file.format == "jsonl" else lambda cell: cell or ""
    added = [(at, spell(cells[name])) for at, name in enumerate(settings.keep, 1) if name in cells]
    if file.format in collections.READERS:
        rows = collections.read(file, own, omissions)
    elif file.format in records.READERS:
        rows = records.READERS[file.format].read(file, own, omissions)
    else:
        require(not own.keep, f"{file.path} has no columns to keep; leave out --keep.")
        rows = ([text] for text in _texts_of(file, own))
    for row in rows:
        _check_length(row[0], file)
        for at, cell in added:
            row.insert(at, cell)
        yield row


def _texts_of(file: SourceFile, settings: DataSettings) -> Iterator[str]:
    if file.format in COUNT_FORMATS:
        yield from counts.read(file, settings)
    elif file.format == "lines":
        yield from (line.rstrip("\r\n") for line in read_lines(file, settings.encoding))
    else:
        yield from examples.read(file, settings)
