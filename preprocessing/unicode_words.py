"""The words in a chunk of text that has no white space."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

_UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}]"
)
_SPACED = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = rf"((?:{_UNSPACED}\p{{M}}*)+)|({_SPACED}[{_SPACED}\p{{M}}\u200c\u200d]*)"
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_INVISIBLE = dict.fromkeys([0x00AD, 0x2060, 0xFE0E, 0xFE0F])  # Soft hyphens and the like.
_LONGEST_CACHED = 40
# NFKC takes the Thai and Lao vowel AM apart, and two Lao letters. People also type them in parts.
_WHOLE_LETTERS = (
    (re.compile("\u0e4d([\u0e48-\u0e4b]?)\u0e32"), "\\1\u0e33"),
    (re.compile("\u0ecd([\u0ec8-\u0ecb]?)\u0eb2"), "\\1\u0eb3"),
    (re.compile("\u0e40\u0e40"), "\u0e41"),
    (re.compile("\u0eab\u0e99"), "\u0edc"),
    (re.compile("\u0eab\u0ea1"), "\u0edd"),
)
_THAI_OR_LAO = re.compile("[\u0e00-\u0eff]")
# No word begins with a silenced consonant, so such a piece ends the one before it.
_SILENT_END = re.compile(" (?=[\u0e01-\u0e2e]{1,2}[\u0e34\u0e38]?\u0e4c)")
_REPETITION = re.compile("[\u0e46\u0ec6]")  # It says the word before it twice.


def is_unspaced(word: str) -> bool:
    """Whether the word starts in a script that is written without spaces."""
    return unicodedata.name(word[0], "").startswith(_UNSPACED_SCRIPTS)


def words_of(chunk: str) -> tuple[str, ...]:
    """Runs of letters, digits and marks, in NFKC and lower case."""
    return words_by(_pairs, chunk)


def segmented_words_of(chunk: str) -> tuple[str, ...]:
    """As `words_of`, but ICU's dictionaries part the scripts that have no spaces."""
    return words_by(_segments, chunk)


def whole_words_of(chunk: str) -> tuple[str, ...]:
    """As `segmented_words_of`, but Thai and Lao are spelt as ICU's dictionaries spell them."""
    return words_by(whole_segments, chunk)


def words_by(part: Callable[[str], list[str]], chunk: str) -> tuple[str, ...]:
    """As `words_of`, but `part` gives the words of a run in a script that has no spaces."""
    return (_cached_words if len(chunk) <= _LONGEST_CACHED else _words)(chunk, part)


def with_whole_letters(text: str) -> str:
    for parts, letter in _WHOLE_LETTERS:
        text = parts.sub(letter, text)
    return text


def whole_segments(run: str) -> list[str]:
    if not _THAI_OR_LAO.search(run):
        return _segments(run)
    parts = _REPETITION.split(with_whole_letters(run))
    return _SILENT_END.sub("", " ".join(word for part in parts for word in _segments(part))).split()


def _pairs(run: str) -> list[str]:
    """With no spaces to go by, overlapping pairs stand in for words."""
    return ["".join(pair) for pair in pairwise(_patterns()[1].findall(run))] or [run]


def _segments(run: str) -> list[str]:
    from icu4py.breakers import WordBreaker

    return list(WordBreaker(run, "und"))


@cache
def _patterns() -> tuple[Any, Any]:
    """A word, and a character. Made late, so that shards can be read where `regex` is lacking."""
    import regex

    return regex.compile(_WORD, regex.V1), regex.compile(r"\P{M}\p{M}*")


def _words(chunk: str, part: Callable[[str], list[str]]) -> tuple[str, ...]:
    # A capital I with a dot would otherwise keep the dot as a mark.
    plain = (
        unicodedata.normalize("NFKC", chunk.translate(_INVISIBLE)).replace("\u0130", "i").lower()
    )
    words: list[str] = []
    for unspaced, word in _patterns()[0].findall(plain):
        words += [word.rstrip("\u200c\u200d")] if word else part(unspaced)
    return tuple(words)


_cached_words = lru_cache(maxsize=2**17)(_words)
