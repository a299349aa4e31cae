"""The words in a chunk of text that has no white space."""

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


def is_unspaced(word: str) -> bool:
    """Whether the word starts in a script that is written without spaces."""
    return unicodedata.name(word[0], "").startswith(_UNSPACED_SCRIPTS)


def words_of(chunk: str) -> tuple[str, ...]:
    """Runs of letters, digits and marks, in NFKC and lower case."""
    return (_cached_words if len(chunk) <= _LONGEST_CACHED else _words)(chunk, _pairs)


def segmented_words_of(chunk: str) -> tuple[str, ...]:
    """As `words_of`, but ICU's dictionaries part the scripts that have no spaces."""
    return (_cached_words if len(chunk) <= _LONGEST_CACHED else _words)(chunk, _segments)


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
