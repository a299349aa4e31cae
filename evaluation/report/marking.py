"""Finding a text's tokens where they stand in it, so that they can be coloured."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from noisyor.preprocessing.text_settings import TokenizerName
from noisyor.preprocessing.tokenizers import TOKEN_END, TOKENIZERS, Tokenizer

Part = str | tuple[str, int]  # Plain text, or a word and the topic that caused it.
_CHUNK = re.compile(r"\S+")
_CORE = re.compile(r"\w(?:.*\w)?")


def mark_words(
    texts: Sequence[str], causes: Sequence[Mapping[str, int]], tokenizer: Tokenizer
) -> list[list[Part]]:
    """Each text in parts that join to give it back. `causes` has each text's topics by spelling."""
    places: Iterable[Iterable[tuple[str, int, int]]]
    if isinstance(tokenizer, str):
        chunks = list(dict.fromkeys(chunk for text in texts for chunk in _CHUNK.findall(text)))
        tokens = _tokens_of(chunks, tokenizer)
        places = (_located(text, tokens) for text in texts)
    else:
        places = tokenizer.locate(texts)
    return [
        list(_listed(text, found) if TOKEN_END in text else _cut(text, found, own))
        for text, found, own in zip(texts, causes, places, strict=True)
    ]


def _listed(text: str, causes: Mapping[str, int]) -> Iterator[Part]:
    """A table's row, or a list of tokens, is shown with commas."""
    for place, token in enumerate(filter(None, text.split(TOKEN_END))):
        if place:
            yield ", "
        yield (token, causes[token]) if token in causes else token


def _tokens_of(chunks: list[str], tokenizer: TokenizerName) -> dict[str, list[str]]:
    if not chunks:
        return {}
    found = TOKENIZERS[tokenizer](pa.array(chunks, pa.string()))
    words = found.words.take(found.codes).to_pylist()
    ends = pairwise(np.searchsorted(found.rows, np.arange(len(chunks) + 1)).tolist())
    return {chunk: words[first:stop] for chunk, (first, stop) in zip(chunks, ends, strict=True)}


def _located(text: str, tokens: dict[str, list[str]]) -> Iterator[tuple[str, int, int]]:
    for chunk in _CHUNK.finditer(text):
        for token, first, stop in _places(chunk[0], tokens[chunk[0]]):
            yield token, chunk.start() + first, chunk.start() + stop


def _cut(
    text: str, causes: Mapping[str, int], places: Iterable[tuple[str, int, int]]
) -> Iterator[Part]:
    done = 0
    for token, start, stop in places:
        first = max(start, done)  # Pairs of characters overlap. The earlier keeps what they share.
        if token in causes and first < stop:
            yield from filter(None, [text[done:first], (text[first:stop], causes[token])])
            done = stop
    if done < len(text):
        yield text[done:]


def _places(chunk: str, tokens: list[str]) -> Iterator[tuple[str, int, int]]:
    """A token that was respelled, as by NFKC or by dropped punctuation, gets its whole chunk."""
    lower, after = chunk.lower(), 0
    core = _CORE.search(chunk)
    for token in tokens:
        first = lower.find(token.lower(), after) if len(lower) == len(chunk) else -1
        if first < 0:
            yield token, *(core.span() if core else (0, len(chunk)))
        else:
            yield token, first, first + len(token)
            after = first + max(1, len(token) - 1)
