"""Texts to tokens. A stored model names its tokenizer, so what a name means must never change."""

import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from noisyor.network.arrays import Ints

TokenizerName = Literal["unicode", "paper"]

_UNSPACED = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&\p{L}]"
_SPACED = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = regex.compile(
    rf"((?:{_UNSPACED}\p{{M}}*)+)|({_SPACED}[{_SPACED}\p{{M}}\u200c\u200d]*)", regex.V1
)
_CHARACTER = regex.compile(r"\P{M}\p{M}*")
_INVISIBLE = dict.fromkeys([0x00AD, 0x2060, 0xFE0E, 0xFE0F])  # Soft hyphens and the like.
UNSPACED_SCRIPT = regex.compile(_UNSPACED, regex.V1)


class Tokens(NamedTuple):
    """A batch's tokens in reading order: token `i` is `words[codes[i]]`, in row `rows[i]`."""

    rows: Ints
    codes: Ints
    words: pa.Array


def _paper(texts: pa.Array) -> Tokens:
    """Keras's `TextVectorization`: ASCII lower case, no ASCII punctuation, split on ASCII space."""
    chunks = _flatten(pc.ascii_split_whitespace(pc.ascii_lower(texts)))
    cleaned = pc.replace_substring_regex(chunks.words, r"[[:punct:]]", "")
    encoded = pc.dictionary_encode(cleaned)
    kept = np.asarray(pc.binary_length(cleaned))[chunks.codes] > 0
    codes = np.asarray(encoded.indices)[chunks.codes[kept]]
    return Tokens(chunks.rows[kept], codes, encoded.dictionary)


def _unicode(texts: pa.Array) -> Tokens:
    """Runs of letters, digits and marks, in NFKC and lower case.

    Arrow splits on white space, and Python sees each distinct chunk only once.
    """
    chunks = _flatten(pc.utf8_split_whitespace(texts))
    lists = [
        _cached_words(chunk) if len(chunk) < 40 else _words(chunk)
        for chunk in chunks.words.to_pylist()
    ]
    tokens = _flatten(pa.array(lists, pa.large_list(pa.string())).take(chunks.codes))
    return tokens._replace(rows=chunks.rows[tokens.rows])


def _words(chunk: str) -> tuple[str, ...]:
    # A capital I with a dot would otherwise keep the dot as a mark.
    plain = unicodedata.normalize("NFKC", chunk.translate(_INVISIBLE)).replace("\u0130", "i").lower()
    words: list[str] = []
    for unspaced, word in _WORD.findall(plain):
        if word:
            words.append(word.rstrip("\u200c\u200d"))
        else:  # With no spaces to go by, overlapping pairs stand in for words.
            words.extend(["".join(p) for p in pairwise(_CHARACTER.findall(unspaced))] or [unspaced])
    return tuple(words)


_cached_words = lru_cache(maxsize=2**17)(_words)


def _flatten(lists: pa.Array) -> Tokens:
    encoded = pc.dictionary_encode(pc.list_flatten(lists))
    rows = np.asarray(pc.list_parent_indices(lists))
    return Tokens(rows, np.asarray(encoded.indices), encoded.dictionary)


TOKENIZERS: dict[TokenizerName, Callable[[pa.Array], Tokens]] = {
    "unicode": _unicode,
    "paper": _paper,
}
