"""A file of stop words."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from noisyor.errors import InputError, require
from noisyor.paths import local_path
from noisyor.preprocessing.reading.files import find_files
from noisyor.preprocessing.reading.streams import read_lines

# The words are stored among a run's settings, whose file has a limit too.
MOST_LISTED_WORDS, MOST_LISTED_BYTES = 50_000, 400_000
_MOST_FILES = 10_000
_COMMENT = re.compile(r"(^|\s)[#|].*")  # Snowball's lists use the bar.
_WORD = re.compile(r'[^\s,;"\[\]]+')


def read_word_list(source: str) -> tuple[str, ...]:
    """Words parted by white space, commas or semicolons. Each once, and sorted."""
    words: set[str] = set()
    n_bytes = 0
    for line in _lines(source):
        for match in _WORD.finditer(_COMMENT.sub("", line)):
            words.add(match[0])
            n_bytes += len(match[0].encode())
            require(
                len(words) <= MOST_LISTED_WORDS and n_bytes <= MOST_LISTED_BYTES,
                f"{source} is past the limit of {MOST_LISTED_WORDS:,} stop words or "
                f"{MOST_LISTED_BYTES // 1000} kB; check that it is the right file.",
            )
    require(words, f"{source} holds no words; write one stop word on each line.")
    return tuple(sorted(words))


def _refuse_a_large_folder(source: str) -> None:
    """Listing all of a home folder, named by mistake, can take minutes."""
    if source and os.path.isdir(folder := local_path(source)):  # noqa: PTH112 (it never raises)
        require(
            not any(islice(folder.rglob("*"), _MOST_FILES, None)),
            f"{source} is a folder of more than {_MOST_FILES:,} files; name one.",
        )


def _lines(source: str) -> Iterator[str]:
    try:
        _refuse_a_large_folder(source)
        for file in find_files(source, "lines"):
            yield from read_lines(file, "utf-8")
    except InputError as error:  # The readers' remedies are flags for the documents.
        cause = str(error).rpartition("; ")[0]
        raise InputError(f"{cause}; --stop-words takes a plain text file in UTF-8.") from error
