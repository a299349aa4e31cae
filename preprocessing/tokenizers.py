"""Texts to tokens. A stored model names its tokenizer, so what a name means must never change."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.inference.numba_engine.compiler import standalone
from noisyor.network.arrays import Bools, Ints
from noisyor.preprocessing.extras import require_tfds_extra
from noisyor.preprocessing.text_settings import TokenizerName
from noisyor.preprocessing.unicode_words import words_of

if TYPE_CHECKING:
    from noisyor.preprocessing.standard.rules import Rules

Tokenizer: TypeAlias = "TokenizerName | Rules"  # The standard one is what it has learned.
# How a list of tokens, or a table's row, is written as a text.
TOKEN_END, NOT_RECORDED = "\x1f", "\x1e"

_ASCII_WORD_BYTES = np.array(
    [ord(chr(byte).lower() if byte < 128 and chr(byte).isalnum() else " ") for byte in range(256)],
    np.uint8,
)


class Tokens(NamedTuple):
    """A batch's tokens in reading order: token `i` is `words[codes[i]]`, in row `rows[i]`."""

    rows: Ints
    codes: Ints
    words: pa.Array

    def where(self, kept: Bools) -> "Tokens":
        return Tokens(self.rows[kept], self.codes[kept], self.words)

    def first(self, most: int | None) -> "Tokens":
        """At most so many of each row's."""
        if most is None:
            return self
        row_starts = np.searchsorted(self.rows, np.arange(self.rows.max(initial=0) + 1))
        return self.where(np.arange(len(self.rows)) - row_starts[self.rows] < most)

    def distinct(self) -> "Tokens":
        """Each row's codes once, in ascending order."""
        rows, codes = (np.require(each, np.int32, ["C", "W"]) for each in (self.rows, self.codes))
        return Tokens(*_distinct(rows, codes, len(self.words)), self.words)


@standalone
def _distinct(rows: Any, codes: Any, n_words: int) -> tuple[Any, Any]:
    """Two counting sorts: by code, and then by row."""
    n_rows = rows[-1] + 1 if len(rows) else 0
    last_row, is_new = np.full(n_words, -1, np.int32), np.empty(len(rows), np.bool_)
    by_code, by_row = np.zeros(n_words + 1, np.int64), np.zeros(n_rows + 1, np.int64)
    for at in range(len(rows)):
        is_new[at] = new = last_row[codes[at]] != rows[at]
        last_row[codes[at]] = rows[at]
        by_code[codes[at] + 1] += new
        by_row[rows[at] + 1] += new
    by_code, by_row = np.cumsum(by_code), np.cumsum(by_row)
    holders = np.empty(by_code[-1], np.int32)
    found_rows, found_codes = np.empty_like(holders), np.empty_like(holders)
    for at in range(len(rows)):
        if is_new[at]:
            holders[by_code[codes[at]]] = rows[at]
            by_code[codes[at]] += 1
    code = 0
    for at, row in enumerate(holders):
        while at >= by_code[code]:
            code += 1
        found_rows[by_row[row]], found_codes[by_row[row]] = row, code
        by_row[row] += 1
    return found_rows, found_codes


def _paper(texts: pa.Array) -> Tokens:
    """Keras's `TextVectorization`: ASCII lower case, no ASCII punctuation, split on ASCII space."""
    chunks = _flatten(pc.ascii_split_whitespace(pc.ascii_lower(texts)))
    cleaned = pc.replace_substring_regex(chunks.words, r"[[:punct:]]", "")
    encoded = pc.dictionary_encode(cleaned)
    kept = np.asarray(pc.binary_length(cleaned))[chunks.codes] > 0
    codes = np.asarray(encoded.indices)[chunks.codes[kept]]
    return Tokens(chunks.rows[kept], codes, encoded.dictionary)


def _unicode(texts: pa.Array) -> Tokens:
    chunks = _flatten(pc.utf8_split_whitespace(texts))
    # Arrow cuts the ASCII chunks, since Python would hold up the other threads.
    is_ascii = pc.string_is_ascii(chunks.words)
    others = _each(words_of, chunks.words.filter(pc.invert(is_ascii)))
    spaced = pc.replace_with_mask(
        _ascii_words(chunks.words), pc.invert(is_ascii), pc.binary_join(others, " ")
    )
    return _within(chunks, pc.ascii_split_whitespace(spaced))


def _ascii_words(chunks: pa.Array) -> pa.Array:
    """In lower case, with a space for every byte that is no letter or digit."""
    _, offsets, data = chunks.buffers()
    translated = pa.py_buffer(_ASCII_WORD_BYTES[np.frombuffer(data or b"", np.uint8)])
    return pa.Array.from_buffers(chunks.type, len(chunks), [None, offsets, translated])


def _tftext(texts: pa.Array) -> Tokens:
    check_tokenizer("tftext")
    from noisyor.preprocessing.script_words import script_runs, words_of_run

    runs = _flatten(script_runs(texts))
    return _within(runs, _each(words_of_run, runs.words))


def joined_tokens(tokens: Iterable[str]) -> str:
    return TOKEN_END.join(token.replace(TOKEN_END, " ") for token in tokens) + TOKEN_END


def _given(texts: pa.Array, otherwise: str) -> Tokens:
    """Tokens just as they are. A text that `joined_tokens` did not write is cut at `otherwise`."""
    is_joined = pc.match_substring(texts, TOKEN_END)
    if not pc.all(is_joined).as_py():
        cut = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), otherwise, TOKEN_END)
        texts = pc.if_else(is_joined, texts, cut)
    tokens = _flatten(pc.split_pattern(texts, TOKEN_END))
    return _without_empty(tokens)


def check_tokenizer(name: TokenizerName) -> None:
    if name == "tftext":
        require_tfds_extra("The tftext tokenizer", "tensorflow_text")


def _each(words_of: Callable[[str], tuple[str, ...]], chunks: pa.Array) -> pa.Array:
    return pa.array(map(words_of, chunks.to_pylist()), pa.list_(pa.string()))


def _within(chunks: Tokens, lists: pa.Array) -> Tokens:
    """The tokens of the chunks, given a list of them for each distinct chunk."""
    inner = _without_empty(_flatten(lists))
    starts = np.searchsorted(inner.rows, np.arange(len(lists) + 1))
    coded = pa.LargeListArray.from_arrays(starts, inner.codes).take(chunks.codes)
    rows = chunks.rows[np.asarray(pc.list_parent_indices(coded))]
    return Tokens(rows, np.asarray(pc.list_flatten(coded)), inner.words)


def _without_empty(tokens: Tokens) -> Tokens:
    return tokens.where(np.asarray(pc.binary_length(tokens.words))[tokens.codes] > 0)


def _flatten(lists: pa.Array) -> Tokens:
    encoded = pc.dictionary_encode(pc.list_flatten(lists))
    rows = np.asarray(pc.list_parent_indices(lists))
    return Tokens(rows, np.asarray(encoded.indices), encoded.dictionary)


TOKENIZERS: dict[TokenizerName, Callable[[pa.Array], Tokens]] = {
    "unicode": _unicode,
    "paper": _paper,
    "tftext": _tftext,
    "given": partial(_given, otherwise=r"\s+"),
    "table": partial(_given, otherwise=r"\s*,\s*"),
}


def tokens_of(texts: pa.Array, tokenizer: Tokenizer) -> Tokens:
    if isinstance(tokenizer, str):
        return TOKENIZERS[tokenizer](texts)
    stream = tokenizer.read(texts)
    return Tokens(stream.rows, stream.codes, stream.words)
