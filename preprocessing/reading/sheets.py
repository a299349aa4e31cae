"""A sheet of an Excel or OpenDocument workbook."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading.columns import SAMPLE_ROWS, listed, texts_joined
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.grids import Grid
from noisyor.preprocessing.reading.remembered import remembered
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import open_bytes

MOST_BYTES, MOST_MEMORY = 100_000_000, 900_000_000
_SCRIPT = Path(__file__).with_name("sheet_process.py")


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    def first_rows() -> list[list[str]]:
        with closing(_rows(file, settings)) as rows:
            return list(islice(rows, SAMPLE_ROWS))

    return Grid.of(remembered(file, settings.sheet, first_rows), file.path, settings, " ").sample()


def read(file: SourceFile, settings: DataSettings) -> Iterator[list[str]]:
    rows = read_cells(file, settings, settings.text_columns, settings.keep)
    return texts_joined(rows, len(settings.keep))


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
    command = [sys.executable, "-P", str(_SCRIPT), str(MOST_MEMORY), settings.sheet or ""]
    with (
        tempfile.TemporaryFile() as faults,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=faults
        ) as process,
    ):
        assert process.stdin
        assert process.stdout
        try:
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(content)
            if choices := json.loads(process.stdout.readline() or "null"):
                problem = f"no sheet {settings.sheet!r}" if settings.sheet else "several sheets"
                raise InputError(
                    f"{file.path} has {problem}; choose one of {listed(choices)} with --sheet."
                )
            yield from (json.loads(line) for line in process.stdout if line.endswith(b"\n"))
            if process.wait():
                faults.seek(0)
                raise _failure(file, faults.read(10_000).decode(errors="replace"))
        finally:
            process.kill()


def _past_the_limit(file: SourceFile) -> str:
    return (
        f"{file.path} is past the limit for a spreadsheet, of {MOST_BYTES // 10**6} MB on disk and "
        f"{MOST_MEMORY // 10**6} MB in memory; save the sheet as CSV."
    )


def _failure(file: SourceFile, printed: str) -> InputError:
    if "memory" in printed.lower():
        return InputError(_past_the_limit(file))
    cause = printed.strip().rpartition("\n")[2].removeprefix("damaged: ")[:200]
    return InputError(
        f"{file.path} cannot be read as a spreadsheet ({cause}); check that it is whole and has no "
        "password, or save it as CSV."
    )
