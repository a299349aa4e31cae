"""Thai words, by PyThaiNLP. Where ICU meets a word that it lacks, it also cuts up the next ones."""

import os
import re
import threading
from collections.abc import Callable
from functools import cache

from noisyor.preprocessing.unicode_words import whole_segments, with_whole_letters, words_by

_LETTERS = re.compile("([\u0e01-\u0e45\u0e47-\u0e4e]+)")  # Without the sign of repetition.
# People stretch a word's last letter. Three consonants alike may be where two words meet.
_STRETCHED = re.compile("([\u0e30-\u0e4e])\\1+|(.)\\2{3,}|(.)\\3\\3$")
_READ_ONLY = "PYTHAINLP_READ_ONLY"
_TURN = threading.Lock()


def has_thai(word: str) -> bool:
    return bool(_LETTERS.search(word))


def thai_words_of(chunk: str) -> tuple[str, ...]:
    """As `whole_words_of`, which still parts the other scripts."""
    return words_by(_segments, chunk)


def _segments(run: str) -> list[str]:
    found = list[str]()
    for part in filter(None, _LETTERS.split(run)):
        if has_thai(part):
            with _TURN:
                plain = _STRETCHED.sub(r"\1\2\3", with_whole_letters(part))
                found += _segmenter()(plain, safe_mode=True)  # It is linear in a long run.
        else:
            found += whole_segments(part)
    return found


@cache
def _segmenter() -> Callable[..., list[str]]:
    """Unless it is told not to, the import makes a folder in the user's home."""
    is_ours = _READ_ONLY not in os.environ
    os.environ.setdefault(_READ_ONLY, "1")
    try:
        from pythainlp.tokenize.newmm import segment
    finally:
        if is_ours:
            del os.environ[_READ_ONLY]
    return segment
