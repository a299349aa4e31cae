"""A file of stop words."""

import re

from noisyor.errors import require
from noisyor.preprocessing.reading.files import find_files
from noisyor.preprocessing.reading.streams import read_lines

# The words are stored among a run's settings, whose file has a limit too.
MOST_LISTED_WORDS, MOST_LISTED_BYTES = 50_000, 400_000
_COMMENT = re.compile(r"(^|\s)[#|].*")  # Snowball's lists use the bar.
_WORD = re.compile(r'[^\s,;"\[\]]+')


def read_word_list(source: str, encoding: str = "utf-8") -> tuple[str, ...]:
    """Words parted by white space, commas or semicolons. Each once, and sorted."""
    words: set[str] = set()
    n_bytes = 0
    for file in find_files(source, "lines"):
        for line in read_lines(file, encoding):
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
