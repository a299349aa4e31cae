"""A sheet of an Excel or OpenDocument workbook."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading import capped
from noisyor.preprocessing.reading.columns import SAMPLE_ROWS, listed, texts_joined
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.grids import Grid
from noisyor.preprocessing.reading.omissions import Omission, Omissions
from noisyor.preprocessing.reading.remembered import remembered
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import open_bytes

MOST_BYTES = 100_000_000
ERROR = "\x1d"  # For a cell that shows one. It is white space, and XML cannot hold it.


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    def first_rows() -> list[list[str]]:
        with closing(_rows(file, settings)) as rows:
            return list(islice(rows, SAMPLE_ROWS))

    return Grid.of(remembered(file, settings.sheet, first_rows), file.path, settings, " ").sample()


def read(file: SourceFile, settings: DataSettings, omissions: Omissions) -> Iterator[list[str]]:
    def counted() -> Iterator[list[str]]:
        for row in read_cells(file, settings, settings.text_columns, settings.keep):
            if ERROR in row:
                omissions.add(Omission.ERROR_CELLS, file.path, count=row.count(ERROR))
            yield ["" if cell == ERROR else cell for cell in row]

    return texts_joined(counted(), len(settings.keep))


def read_cells(
    file: SourceFile, settings: DataSettings, names: Sequence[str], kept: Sequence[str] = ()
) -> Iterator[list[str]]:
    with closing(_rows(file, settings)) as rows:
        first = list(islice(rows, SAMPLE_ROWS))
        every = enumerate((row for part in (first, rows) for row in part), 1)
        yield from Grid.of(first, file.path, settings, " ").cells(every, names, kept)


def _rows(file: SourceFile, settings: DataSettings) -> Generator[list[str], None, None]:
    with open_bytes(file) as stream:
        content = stream.read(MOST_BYTES + 1)
    require(len(content) <= MOST_BYTES, _past_the_limit(file))
    with capped.running("sheet", settings.sheet or "") as script:
        script.send(len(content).to_bytes(8) + content)
        if choices := json.loads(script.replies.readline() or "null"):
            problem = f"no sheet {settings.sheet!r}" if settings.sheet else "several sheets"
            raise InputError(
                f"{file.path} has {problem}; choose one of {listed(choices)} with --sheet."
            )
        for line in script.replies:
            if line.endswith(b"\n"):
                yield [ERROR if cell is None else cell for cell in json.loads(line)]
        if cause := script.failure():
            require(cause != "limit", _past_the_limit(file))
            raise InputError(
                f"{file.path} cannot be read as a spreadsheet ({cause}); check that it is whole "
                "and has no password, or save it as CSV."
            )


def _past_the_limit(file: SourceFile) -> str:
    return (
        f"{file.path} is past the limit for a spreadsheet, of {MOST_BYTES // 10**6} MB on disk and "
        f"{capped.MOST_MEMORY // 10**6} MB in memory; save the sheet as CSV."
    )
