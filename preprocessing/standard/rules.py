"""How one model reads text. It is stored, so what a field means must never change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from noisyor.preprocessing.standard import debris
from noisyor.preprocessing.standard.capitals import with_capitals
from noisyor.preprocessing.standard.negation import Negation
from noisyor.preprocessing.standard.phrases import ROUNDS, Phrases
from noisyor.preprocessing.standard.repeats import without_repeats
from noisyor.preprocessing.standard.spelling import Spelling
from noisyor.preprocessing.standard.stream import Stream, read_stream


@dataclass(frozen=True)
class Rules:
    drop_markup: bool
    drop_links: bool
    segment: bool
    languages: tuple[str, ...] = ()
    repeats: tuple[int, ...] = ()
    phrases: tuple[tuple[str, str], ...] = ()
    collocations: tuple[tuple[str, str], ...] = ()  # Read as two words, and joined in a name.
    spelling: Spelling = Spelling()
    function_words: tuple[str, ...] | None = None  # None stands for the languages' public lists.
    capitals: tuple[str, ...] = ()  # In lower case. Written in capitals, each is another word.
    negation: Negation | None = None
    compounds: tuple[tuple[tuple[str, str], ...], ...] = ()  # Pieces of words, round by round.

    def __post_init__(self) -> None:
        pairs = (*self.phrases, *self.collocations, *chain(*self.compounds))
        if not (all(0 < key < 2**53 for key in self.repeats) and all(map(all, pairs))):
            raise ValueError("a passage's hash or a phrase is out of range")

    @cached_property
    def _tables(self) -> tuple[pa.Array, Phrases]:
        return pa.array(self.repeats, pa.uint64()), Phrases.of(self.phrases)

    @cached_property
    def _compounds(self) -> list[Phrases]:
        return list(map(Phrases.of, self.compounds))

    @property
    def _debris(self) -> tuple[bool, bool, bool]:
        return self.drop_markup, self.drop_links, self.spelling.ampersands

    @property
    def plain(self) -> "Rules":
        """These rules without what was learned from a corpus's words. Each token is one word."""
        return replace(self, repeats=(), phrases=(), capitals=(), negation=None)

    def read(self, texts: pa.Array) -> Stream:
        cleaned = debris.without_debris(texts, *self._debris)
        return self._as_terms(read_stream(cleaned, self.segment, self.spelling))

    def locate(self, texts: Sequence[str]) -> list[list[tuple[str, int, int]]]:
        """The terms of some short texts, each with where it starts and stops."""
        flags = self._debris
        read = debris.without_debris(pa.array(texts, pa.string()), *flags).to_pylist()
        traced = [
            (text, None) if text == cleaned else debris.trace(text, *flags)
            for text, cleaned in zip(texts, read, strict=True)
        ]
        cleaned = pa.array([text for text, _ in traced], pa.string())
        stream = self._as_terms(read_stream(cleaned, self.segment, self.spelling, with_spans=True))
        terms, found = stream.words.take(stream.codes).to_pylist(), []
        ends = pairwise(np.searchsorted(stream.rows, np.arange(len(texts) + 1)).tolist())
        assert stream.spans is not None
        for (_, origins), (first, stop) in zip(traced, ends, strict=True):
            places = stream.spans[first:stop]
            places = places if origins is None else origins[places]
            found.append(list(zip(terms[first:stop], *places.T.tolist(), strict=True)))
        return found

    def _as_terms(self, stream: Stream) -> Stream:
        repeats, phrases = self._tables
        stream = with_capitals(without_repeats(stream, repeats), self.capitals)
        for pieces in self._compounds:
            stream = pieces.join(stream)
        for _ in range(ROUNDS if self.phrases else 0):
            stream = phrases.join(stream)
        return self.negation.join(stream) if self.negation else stream
