"""Texts as hashed words. Case, punctuation, links and mentions make no difference."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.inference.numba_engine.compiler import inlined, standalone
from noisyor.network.arrays import Bools, Ints, starts_of

_LINKS = r"https?://[!-~]*|www\.[!-~]*|(^rt )?@\w+"
_GOLDEN, _FIRST, _SECOND = (  # Of SplitMix64.
    np.uint64(0x9E3779B97F4A7C15),
    np.uint64(0xBF58476D1CE4E5B9),
    np.uint64(0x94D049BB133111EB),
)


@inlined
def mix(state: Any, value: Any) -> Any:
    """A hash of 64 bits, of a hash and a number."""
    bits = (np.uint64(state) + _GOLDEN) * _SECOND ^ np.uint64(value)
    bits = (bits ^ bits >> np.uint64(30)) * _FIRST
    bits = (bits ^ bits >> np.uint64(27)) * _SECOND
    return bits ^ bits >> np.uint64(31)


class Words(NamedTuple):
    starts: Ints  # Each text's first word, and then the end.
    hashes: Ints
    is_number: Bools

    @classmethod
    def of(cls, texts: pa.Array) -> "Words":
        plain = pc.replace_substring_regex(pc.utf8_lower(texts), _LINKS, " ")
        _, offsets, data = plain.buffers()
        ends = np.frombuffer(offsets, np.int32, len(plain) + 1).copy()
        content = np.frombuffer(data or b"", np.uint8).copy()
        starts, most = np.zeros(len(ends), np.int64), len(content) // 2 + len(ends)
        hashes, is_number = np.empty(most, np.uint64), np.empty(most, bool)
        _fill_words(starts, hashes, is_number, content, ends)
        return cls(starts, hashes[: starts[-1]], is_number[: starts[-1]])

    @classmethod
    def concatenate(cls, parts: Sequence["Words"]) -> "Words":
        columns = zip(*((part.lengths, part.hashes, part.is_number) for part in parts), strict=True)
        lengths, hashes, is_number = map(np.concatenate, columns)
        return cls(starts_of(lengths), hashes, is_number)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    def of_texts(self, is_kept: Bools) -> "Words":
        kept = is_kept.repeat(self.lengths)
        starts = np.r_[0, np.cumsum(self.lengths[is_kept])]
        return Words(starts, self.hashes[kept], self.is_number[kept])


@standalone
def _fill_words(starts: Any, hashes: Any, is_number: Any, content: Any, ends: Any) -> None:
    count, nothing = 0, np.uint64(0)
    for row in range(len(ends) - 1):
        at, end, word = np.int64(ends[row]), ends[row + 1], nothing
        is_open, has_letters = False, False
        while at <= end:
            byte = content[at] if at < end else 32
            size = 1 if byte < 0x80 else 2 if byte < 0xE0 else 3 if byte < 0xF0 else 4
            # By UTF-8's first byte, C2 and E2 are signs. Thai and the scripts from E3 on may have
            # no spaces, so each of their characters is a word.
            is_letter = 97 <= byte <= 122 or 48 <= byte <= 57 or (byte > 0xC2 and byte != 0xE2)
            is_alone = byte > 0xE2 or (byte == 0xE0 and content[at + 1] >= 0xB8)
            if word and (is_alone or not (is_letter and is_open)):
                hashes[count], is_number[count] = word, not has_letters
                count, word, has_letters = count + 1, nothing, False
            for step in range(size if is_letter else 0):
                word, has_letters = mix(word, content[at + step]), has_letters or byte > 57
            at, is_open = at + size, not is_alone
        starts[row + 1] = count
