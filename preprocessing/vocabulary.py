"""Choosing which words to keep, and turning texts into binary documents."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.errors import InputError, require
from noisyor.network.arrays import Bools, Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing import stop_words
from noisyor.preprocessing.bags import Bags
from noisyor.preprocessing.tokenizers import (
    NOT_RECORDED,
    TOKENIZERS,
    TokenizerName,
    Tokens,
    is_unspaced,
)


@dataclass(frozen=True)
class TextSettings:
    tokenizer: TokenizerName = "unicode"
    vocabulary_size: int = 10_000
    max_tokens: int | None = None
    min_documents: int = 2
    max_share: float = 0.8
    stop_words: Literal["english", "none"] | tuple[str, ...] = "english"
    min_length: int = 2
    keep_numbers: bool = False
    extra_stop_words: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        require(self.vocabulary_size >= 2, "vocabulary_size must be at least 2.")
        require(self.max_tokens is None or self.max_tokens >= 1, "max_tokens must be at least 1.")
        require(self.min_documents >= 1, "min_documents must be at least 1.")
        require(0 < self.max_share <= 1, "max_share must be above 0 and at most 1.")
        require(self.min_length >= 1, "min_length must be at least 1.")


# Keras keeps two of the paper's 10,000 slots for padding and for unknown words.
PAPER_TEXT = TextSettings("paper", 9_998, 500, 1, 1.0, "none", 1, True)
# Whoever brings their own tokens has chosen them.
GIVEN_TEXT = TextSettings("given", stop_words="none", min_length=1, keep_numbers=True)


@dataclass(frozen=True)
class Vocabulary:
    """All that it takes to turn a text into a row."""

    tokenizer: TokenizerName
    words: tuple[str, ...]
    max_tokens: int | None

    @cached_property
    def _lookup(self) -> pa.Array:
        gaps = [NOT_RECORDED + word for word in self.words] if self.tokenizer == "table" else []
        return pa.array([*self.words, *gaps], pa.string())

    def encode(self, texts: pa.Array, first_id: int = 0) -> Documents:
        """Which words each text holds, among its first `max_tokens` tokens, known or not."""
        return self.encode_counting(texts, first_id)[0]

    def encode_counting(self, texts: pa.Array, first_id: int = 0) -> tuple[Documents, Ints]:
        """The rows, and how many of each text's tokens are not in the vocabulary."""
        tokens = self._coded(TOKENIZERS[self.tokenizer](texts))
        unknown = np.bincount(tokens.rows[tokens.codes < 0], minlength=len(texts))
        return self._documents(tokens.first(self.max_tokens), len(texts), first_id), unknown

    def encode_bags(self, bags: Bags, first_id: int = 0) -> Documents:
        """They must have been made with this tokenizer and `max_tokens`."""
        return self._documents(self._coded(bags.tokens), bags.n_rows, first_id)

    def _coded(self, tokens: Tokens) -> Tokens:
        """By the vocabulary's columns, with -1 for an unknown word."""
        columns = np.asarray(pc.index_in(tokens.words, self._lookup).fill_null(-1))
        return Tokens(tokens.rows, columns[tokens.codes], self._lookup)

    def _documents(self, tokens: Tokens, n_rows: int, first_id: int) -> Documents:
        def gathered(chosen: Bools, offset: int) -> Documents:
            rows, codes, _ = tokens.where(chosen).distinct()
            starts = np.searchsorted(rows, np.arange(n_rows + 1, dtype=rows.dtype))
            return Documents(first_id + np.arange(n_rows), starts, codes - offset)

        is_gap = tokens.codes >= len(self.words)
        gaps = gathered(is_gap, len(self.words)) if self.tokenizer == "table" else None
        return replace(gathered((tokens.codes >= 0) & ~is_gap, 0), unobserved=gaps)


def choose_vocabulary(counts: pa.Table, n_documents: int, settings: TextSettings) -> Vocabulary:
    """The commonest words that pass the filters. Ties go in descending byte order, as in Keras."""
    documents = np.asarray(counts["documents"])
    rare = documents < settings.min_documents
    common = documents > settings.max_share * n_documents
    measure = "tokens" if settings.tokenizer == "paper" else "documents"
    ranked = counts.filter(~rare & ~common).sort_by(
        [(measure, "descending"), ("word", "descending")]
    )
    stopped, words = _stop_words(settings), []
    for scalar in ranked["word"]:
        word = scalar.as_py()
        long_enough = len(word) >= settings.min_length or is_unspaced(word)
        if long_enough and word not in stopped and (settings.keep_numbers or not word.isnumeric()):
            words.append(word)
            if len(words) == settings.vocabulary_size:
                break
    if len(words) < 2:
        causes = {
            "too rare (lower text.min_documents)": rare.sum(),
            "too common (raise text.max_share)": (common & ~rare).sum(),
            "stop words, numbers or too short (see text.stop_words, text.keep_numbers and "
            "text.min_length)": len(ranked) - len(words),
        }
        found = ", ".join(f"{count:,} are {cause}" for cause, count in causes.items() if count)
        raise InputError(
            f"Training needs 2 words, and {len(words)} of the {len(counts):,} in "
            f"{n_documents:,} documents are usable: {found or 'check the text column'}."
        )
    return Vocabulary(settings.tokenizer, tuple(words), settings.max_tokens)


def _stop_words(settings: TextSettings) -> frozenset[str]:
    named = stop_words.ENGLISH if settings.stop_words == "english" else frozenset()
    listed = [*(settings.extra_stop_words or ())]
    if not isinstance(settings.stop_words, str):
        listed += settings.stop_words
    if not listed:
        return named
    return named.union(
        TOKENIZERS[settings.tokenizer](pa.array(listed, pa.string())).words.to_pylist()
    )
