"""CSV and TSV, as people and spreadsheets write them."""

from collections.abc import Iterator, Sequence

from noisyor.errors import InputError
from noisyor.preprocessing.reading.columns import texts_joined
from noisyor.preprocessing.reading.dialects import HEAD_LENGTH, Dialect, StrayQuotes, sniff
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.grids import Grid
from noisyor.preprocessing.reading.omissions import Omissions
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import read_head, read_lines


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    return _layout(file, settings)[1].sample()


def read(file: SourceFile, settings: DataSettings, omissions: Omissions) -> Iterator[list[str]]:
    rows = read_cells(file, settings, settings.text_columns, settings.keep)
    return texts_joined(rows, len(settings.keep))


def read_cells(
    file: SourceFile, settings: DataSettings, names: Sequence[str], kept: Sequence[str] = ()
) -> Iterator[list[str]]:
    dialect, grid = _layout(file, settings)
    rows = dialect.rows(read_lines(file, settings.encoding), file.path)
    if settings.quoted is None and dialect.quote and not settings.table:
        rows = _unmerged(rows, grid)
    return grid.cells(rows, names, kept)


def _layout(file: SourceFile, settings: DataSettings) -> tuple[Dialect, Grid]:
    head = read_head(file, settings.encoding, HEAD_LENGTH)
    dialect = sniff(head, settings, "\t,;|" if file.format == "tsv" else ",;\t|")
    return dialect, Grid.of(dialect.first_rows(head), file.path, settings, dialect.separator)


def _unmerged(rows: Iterator[tuple[int, list[str]]], grid: Grid) -> Iterator[tuple[int, list[str]]]:
    strays = StrayQuotes(grid.first_rows, len(grid.header.names), grid.separator)
    for line, row in rows:
        if strays.are_in(row):
            raise InputError(
                f"{grid.path}, line {line}, opens a quote that takes in lines which look like "
                "rows; add --set data.quoted=false if they are, or data.quoted=true if they are "
                "one cell."
            )
        yield line, row
