"""An input as pieces that can be read independently, in any process."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from noisyor.preprocessing.reading import delimited, examples, json_lines, parquet, spans, tables
from noisyor.preprocessing.reading.columns import choose_column, split_names
from noisyor.preprocessing.reading.files import SourceFile, find_files
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long
from noisyor.preprocessing.reading.streams import read_lines

_TABLE_READERS = {
    "csv": delimited,
    "tsv": delimited,
    "jsonl": json_lines,
    "parquet": parquet,
    "tfrecord": examples,
    "array_record": examples,
}
PIECE_BYTES = 16 * 2**20
_MOST_PIECES = 2048
_BATCH_LENGTH, _BATCH_ROWS = 4_000_000, 32_768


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
        return "one a line" if self.files[0].format == "lines" else "one a file"


def plan_pieces(source: str, settings: DataSettings, piece_bytes: int = PIECE_BYTES) -> list[Piece]:
    """Cut and group an input's files, and settle the text column from the first that has any."""
    files = find_files(source, settings.format)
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
    if len(given) > 1 or (given and "," not in given[0]):
        return settings
    for file in files:
        if file.format not in _TABLE_READERS:
            break
        if sample := _TABLE_READERS[file.format].sample(file, settings):
            found = split_names(given[0], sample) if given else choose_column(sample, file.path)
            return replace(settings, text_column=found)
    return settings


def sample_of(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    """The first texts of each column. Plain text has none."""
    reader = _TABLE_READERS.get(file.format)
    return {} if reader is None else dict(reader.sample(file, settings))


def read_piece(piece: Piece) -> Iterator[pa.Array]:
    """The piece's texts, in order, in batches of bounded size. A missing text is empty."""
    batch, length = [], 0
    for file in piece.files:
        for text in _read_file(file, piece.settings):
            batch.append(text)
            length += len(text)
            if length >= _BATCH_LENGTH or len(batch) >= _BATCH_ROWS:
                yield pa.array(batch, pa.string())
                batch, length = [], 0
    if batch:
        yield pa.array(batch, pa.string())


def _read_file(file: SourceFile, settings: DataSettings) -> Iterator[str]:
    if settings.table:
        yield from tables.read(file, settings)
    elif file.format in _TABLE_READERS:
        for text in _TABLE_READERS[file.format].read(file, settings):
            if len(text) > MAX_DOCUMENT_LENGTH:  # The readers have checked each cell alone.
                raise too_long(f"A row of {file.path} that starts with {text[:40]!r}")
            yield text
    elif file.format == "lines":
        yield from (line.rstrip("\r\n") for line in read_lines(file, settings.encoding))
    else:
        lines, length = [], 0
        for line in read_lines(file, settings.encoding):
            lines.append(line)
            length += len(line)
            if length > MAX_DOCUMENT_LENGTH:
                raise too_long(f"{file.path} (--set data.format=lines reads a document a line)")
        yield "".join(lines)
