"""The words in a chunk of text that has no white space."""

import unicodedata
from functools import lru_cache
from itertools import pairwise

import regex

_UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}]"
)
_SPACED = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = regex.compile(
    rf"((?:{_UNSPACED}\p{{M}}*)+)|({_SPACED}[{_SPACED}\p{{M}}\u200c\u200d]*)", regex.V1
)
_CHARACTER = regex.compile(r"\P{M}\p{M}*")
_INVISIBLE = dict.fromkeys([0x00AD, 0x2060, 0xFE0E, 0xFE0F])  # Soft hyphens and the like.
_LONGEST_CACHED = 40


def words_of(chunk: str) -> tuple[str, ...]:
    """Runs of letters, digits and marks, in NFKC and lower case."""
    return _cached_words(chunk) if len(chunk) <= _LONGEST_CACHED else _words(chunk)


def _words(chunk: str) -> tuple[str, ...]:
    # A capital I with a dot would otherwise keep the dot as a mark.
    plain = (
        unicodedata.normalize("NFKC", chunk.translate(_INVISIBLE)).replace("\u0130", "i").lower()
    )
    words: list[str] = []
    for unspaced, word in _WORD.findall(plain):
        if word:
            words.append(word.rstrip("\u200c\u200d"))
        else:  # With no spaces to go by, overlapping pairs stand in for words.
            words.extend(["".join(p) for p in pairwise(_CHARACTER.findall(unspaced))] or [unspaced])
    return tuple(words)


_cached_words = lru_cache(maxsize=2**17)(_words)
