"""Counts of words, as LDA-C, UCI's `docword` or Matrix Market. A row is a list of tokens."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import PurePosixPath

import numpy as np
from scipy import sparse

from noisyor.errors import InputError, require
from noisyor.network.arrays import Ints
from noisyor.preprocessing.reading.files import SourceFile, find_files
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import read_lines
from noisyor.preprocessing.tokenizers import joined_tokens

MOST_ENTRIES, MOST_WORDS, _MOST_WORD_BYTES = 100_000_000, 5_000_000, 200_000_000
_LINES_AT_ONCE = 100_000
_LDAC_ROW = re.compile(r"\s*(\d{1,9})((?:\s+\d{1,9}:\d+(?:\.\d*)?)*+)\s*", re.ASCII)
_BANNER = re.compile(
    r"%%MatrixMarket\s+matrix\s+coordinate\s+(real|integer|pattern)\s+general", re.I
)


def vocabulary_file(file: SourceFile, settings: DataSettings) -> SourceFile | None:
    """The one that was named, or that lies beside the counts under a usual name."""
    if settings.vocabulary is not None:
        return find_files(settings.vocabulary, "lines")[0]
    path = PurePosixPath(file.path)
    name = path.name.removesuffix(".gz")
    stem = PurePosixPath(name).stem
    usual = [f"{name}.vocab", f"{stem}.vocab", f"{stem}.vocab.txt", f"{stem}.tokens", "vocab.txt"]
    usual[:0] = [name.replace("docword", "vocab")] * ("docword" in name)
    beside = file.filesystem.get_file_info([str(path.with_name(each)) for each in usual])
    found = next((info for info in beside if info.is_file), None)
    return found and replace(file, path=found.path, size=found.size, format="lines")


def read(file: SourceFile, settings: DataSettings) -> Iterator[str]:
    """With no vocabulary, a word is its number in the file."""
    named = vocabulary_file(file, settings)
    words = None if named is None else _read_words(named, settings.encoding)
    is_ldac = file.format == "ldac"
    rows = _ldac_rows(file, settings) if is_ldac else _matrix_rows(file, settings, words)
    for number, columns in enumerate(rows, 1):
        if words is None:
            yield joined_tokens(str(column + (not is_ldac)) for column in columns)
            continue
        require(
            max(columns, default=-1) < len(words),
            f"{file.path}, row {number}, has a word past the {len(words):,} of its vocabulary; "
            "name the right file with data.vocabulary.",
        )
        yield joined_tokens(words[column] for column in columns)


def _read_words(file: SourceFile, encoding: str) -> list[str]:
    words, length = [], 0
    for line in read_lines(file, encoding):
        words.append(line.strip())
        length += len(line)
        require(
            len(words) <= MOST_WORDS and length <= _MOST_WORD_BYTES,
            f"{file.path} is past the limit of {MOST_WORDS:,} words or 200 MB; check the file.",
        )
    while words and not words[-1]:
        words.pop()
    require(
        not any("\t" in word for word in words[:100]),
        f"{file.path} has several columns; write one word on each line, in the order of their ids.",
    )
    return words


def _ldac_rows(file: SourceFile, settings: DataSettings) -> Iterator[list[int]]:
    for number, line in enumerate(read_lines(file, settings.encoding), 1):
        if line.isspace():
            continue
        found = _LDAC_ROW.fullmatch(line)
        pairs = [pair.partition(":") for pair in found[2].split()] if found else []
        require(
            found and int(found[1]) == len(pairs),
            f"{file.path}, line {number}, is not LDA-C, as in `2 0:1 7:3`; mend it, or set "
            "data.format.",
        )
        yield [int(word) for word, _, count in pairs if float(count)]


def _matrix_rows(
    file: SourceFile, settings: DataSettings, words: list[str] | None
) -> Iterator[list[int]]:
    lines = read_lines(file, settings.encoding)
    has_counts = True
    if file.format == "mm":
        banner = _BANNER.match(next(lines, ""))
        require(
            banner, f"{file.path} is no general Matrix Market matrix of coordinates; save it so."
        )
        has_counts = banner is not None and banner[1].lower() != "pattern"
    filled = (line for line in lines if not line.isspace() and line[0] != "%")
    sizes = " ".join(islice(filled, 1 if file.format == "mm" else 3)).split()
    require(
        len(sizes) == 3 and all(re.fullmatch(r"[0-9]{1,18}", size) for size in sizes),
        f"{file.path} does not start with its numbers of rows, words and entries; check the file.",
    )
    n_rows, n_columns, n_entries = map(int, sizes)
    require(
        max(n_rows, n_columns, n_entries) <= MOST_ENTRIES,
        f"{file.path} is past the limit of {MOST_ENTRIES:,} rows, words or entries; save it as "
        "LDA-C, which is streamed.",
    )
    cells = _entries(filled, has_counts, (n_rows, n_columns), n_entries, file.path)
    matrix = sparse.coo_array((np.ones(cells.shape[1], bool), tuple(cells)), (n_rows, n_columns))
    if words is not None and len(words) != n_columns:
        require(
            len(words) == n_rows,
            f"{file.path} has {n_rows:,} rows and {n_columns:,} columns, and its vocabulary has "
            f"{len(words):,} words; name the right file with data.vocabulary.",
        )
        matrix = matrix.T  # R's term-document matrices have a word in each row.
    rows = matrix.tocsr()
    return (rows.indices[first:stop].tolist() for first, stop in pairwise(rows.indptr))


def _entries(
    lines: Iterable[str], has_counts: bool, shape: tuple[int, int], n_entries: int, path: str
) -> Ints:
    """(2, entries): the rows and columns of the positive ones, from 0."""
    parts, n_read = [np.zeros((0, 2), np.int32)], 0
    while n_read <= n_entries and (batch := [line[:200] for line in islice(lines, _LINES_AT_ONCE)]):
        try:
            found = np.loadtxt(batch, ndmin=2, comments=None)
        except ValueError as error:
            raise InputError(
                f"{path} has an entry that is not numbers ({error}); mend it."
            ) from error
        cells, n_read = found[:, :2], n_read + len(found)
        require(
            found.shape[1] == 2 + has_counts
            and (found >= 0).all()
            and ((cells >= 1) & (cells <= shape) & (cells == cells.round())).all(),
            f"{path} has an entry that is negative, or outside its {shape[0]:,} rows and "
            f"{shape[1]:,} columns, which count from 1; mend it.",
        )
        parts.append(cells[found[:, -1] > 0].astype(np.int32) - 1)
    require(
        n_read == n_entries,
        f"{path} lacks the {n_entries:,} entries that it states; check that it is whole.",
    )
    return np.concatenate(parts).T
