"""An input as pieces that can be read independently, in any process."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

import pyarrow as pa

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading import counts, examples, parquet, records, spans, tables
from noisyor.preprocessing.reading.columns import choose_column, find_column, split_names
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.formats import input_files
from noisyor.preprocessing.reading.records import Records
from noisyor.preprocessing.reading.settings import (
    COUNT_FORMATS,
    MAX_DOCUMENT_LENGTH,
    DataSettings,
    too_long,
)
from noisyor.preprocessing.reading.streams import read_lines

_TABLE_READERS = records.READERS | {"tfrecord": examples, "array_record": examples}
PIECE_BYTES = 16 * 2**20
_MOST_PIECES = 2048


@dataclass(frozen=True)
class Piece:
    files: tuple[SourceFile, ...]
    settings: DataSettings

    def describe(self) -> str:
        """What counts as one document."""
        if self.settings.table:
            return f"a table of {len(self.settings.text_columns):,} columns"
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
        if file.format not in _TABLE_READERS:
            break
        if sample := _TABLE_READERS[file.format].sample(file, settings):
            if not given:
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
    """The first texts of each column. Plain text has none."""
    reader = _TABLE_READERS.get(file.format)
    return {} if reader is None else dict(reader.sample(file, settings))


def read_records(piece: Piece, most_rows: int) -> Iterator[Records]:
    """The piece's rows in one pass, in batches of bounded size. A missing text is empty."""
    return records.merged(_read_files(piece.files, piece.settings, most_rows), most_rows)


def _read_files(
    files: Sequence[SourceFile], settings: DataSettings, most_rows: int
) -> Iterator[Records]:
    for kind, alike in groupby(files, lambda file: file.format):
        if settings.table:
            yield from (batch for file in alike for batch in tables.read(file, settings))
        elif kind == "parquet":
            for file in alike:
                for texts, columns in parquet.read_texts(file, settings, most_rows):
                    yield Records(_checked(texts, file), columns)
        else:
            rows = (row for file in alike for row in _rows_of(file, settings))
            for batch in records.batched(rows, lambda row: sum(map(len, row)), most_rows):
                texts, *cells = zip(*batch, strict=True)
                kept = records.as_table(cells, settings.keep, kind)
                yield Records(pa.array(texts, pa.string()), kept)


def _checked(texts: pa.Array, file: SourceFile) -> pa.Array:
    if texts.nbytes > MAX_DOCUMENT_LENGTH:
        for text in texts.to_pylist():
            _check_length(text, file)
    return texts


def _check_length(text: str, file: SourceFile) -> None:
    if len(text) > MAX_DOCUMENT_LENGTH:  # The readers have checked each cell alone.
        raise too_long(f"A row of {file.path} that starts with {text[:40]!r}")


def _rows_of(file: SourceFile, settings: DataSettings) -> Iterator[list[str]]:
    """Each text, and then its kept cells."""
    if file.format in records.READERS:
        for row in records.READERS[file.format].read(file, settings):
            _check_length(row[0], file)
            yield row
    elif file.format == "documents":
        yield [_whole_text(file, settings), *[file.path] * len(settings.keep)]
    else:
        require(not settings.keep, f"{file.path} has no columns to keep; leave out --keep.")
        yield from ([text] for text in _texts_of(file, settings))


def _texts_of(file: SourceFile, settings: DataSettings) -> Iterator[str]:
    if file.format in COUNT_FORMATS:
        yield from counts.read(file, settings)
    elif file.format == "lines":
        yield from (line.rstrip("\r\n") for line in read_lines(file, settings.encoding))
    else:
        for text in examples.read(file, settings):
            _check_length(text, file)
            yield text


def _whole_text(file: SourceFile, settings: DataSettings) -> str:
    lines, length = [], 0
    for line in read_lines(file, settings.encoding):
        lines.append(line)
        length += len(line)
        if length > MAX_DOCUMENT_LENGTH:
            raise too_long(f"{file.path} (--set data.format=lines reads a document a line)")
    return "".join(lines)
