"""Texts to tokens. A stored model names its tokenizer, so what a name means must never change."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.network.arrays import Ints
from noisyor.preprocessing.extras import require_tfds_extra

TokenizerName = Literal["unicode", "paper", "tftext", "given", "table"]
# How a list of tokens, or a table's row, is written as a text.
TOKEN_END, NOT_RECORDED = "\x1f", "\x1e"

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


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
    # Imported here, so that shards can be read on a machine that lacks `regex`.
    from noisyor.preprocessing.unicode_words import words_of

    return _words_of_chunks(pc.utf8_split_whitespace(texts), words_of)


def _tftext(texts: pa.Array) -> Tokens:
    check_tokenizer("tftext")
    from noisyor.preprocessing.script_words import script_runs, words_of_run

    return _words_of_chunks(script_runs(texts), words_of_run)


def joined_tokens(tokens: Iterable[str]) -> str:
    return TOKEN_END.join(token.replace(TOKEN_END, " ") for token in tokens) + TOKEN_END


def _given(texts: pa.Array, otherwise: str) -> Tokens:
    """Tokens just as they are. A text that `joined_tokens` did not write is cut at `otherwise`."""
    is_joined = pc.match_substring(texts, TOKEN_END)
    if not pc.all(is_joined).as_py():
        cut = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), otherwise, TOKEN_END)
        texts = pc.if_else(is_joined, texts, cut)
    tokens = _flatten(pc.split_pattern(texts, TOKEN_END))
    kept = np.asarray(pc.binary_length(tokens.words))[tokens.codes] > 0
    return Tokens(tokens.rows[kept], tokens.codes[kept], tokens.words)


def check_tokenizer(name: TokenizerName) -> None:
    if name == "tftext":
        require_tfds_extra("The tftext tokenizer", "tensorflow_text")


def _words_of_chunks(by_text: pa.Array, words_of: Callable[[str], tuple[str, ...]]) -> Tokens:
    """Python sees each distinct chunk only once."""
    chunks = _flatten(by_text)
    lists = list(map(words_of, chunks.words.to_pylist()))
    tokens = _flatten(pa.array(lists, pa.large_list(pa.string())).take(chunks.codes))
    return tokens._replace(rows=chunks.rows[tokens.rows])


def is_unspaced(word: str) -> bool:
    """Whether the word starts in a script that is written without spaces."""
    return unicodedata.name(word[0], "").startswith(_UNSPACED_SCRIPTS)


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
