"""How one model reads text. It is stored, so what a field means must never change."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from noisyor.preprocessing.standard import debris
from noisyor.preprocessing.standard.phrases import ROUNDS, Phrases
from noisyor.preprocessing.standard.repeats import without_repeats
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

    def __post_init__(self) -> None:
        pairs = (*self.phrases, *self.collocations)
        if not (all(0 < key < 2**53 for key in self.repeats) and all(map(all, pairs))):
            raise ValueError("a passage's hash or a phrase is out of range")

    @cached_property
    def _tables(self) -> tuple[pa.Array, Phrases]:
        return pa.array(self.repeats, pa.uint64()), Phrases.of(self.phrases)

    def read(self, texts: pa.Array) -> Stream:
        cleaned = debris.without_debris(texts, self.drop_markup, self.drop_links)
        return self._as_terms(read_stream(cleaned, self.segment))

    def locate(self, text: str) -> list[tuple[str, int, int]]:
        """The terms of a short text, each with where it starts and stops."""
        cleaned, origins = debris.trace(text, self.drop_markup, self.drop_links)
        stream = self._as_terms(read_stream(pa.array([cleaned]), self.segment, with_spans=True))
        is_first_byte = np.frombuffer(cleaned.encode(), np.uint8) & 0xC0 != 0x80
        places = origins[np.r_[0, np.cumsum(is_first_byte)][stream.spans]]
        return list(
            zip(stream.words.take(stream.codes).to_pylist(), *places.T.tolist(), strict=True)
        )

    def _as_terms(self, stream: Stream) -> Stream:
        repeats, phrases = self._tables
        stream = without_repeats(stream, repeats)
        for _ in range(ROUNDS if self.phrases else 0):
            stream = phrases.join(stream)
        return stream
