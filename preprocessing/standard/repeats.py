"""Passages that many documents repeat: signatures, copyright lines and the like.

A passage is a sentence or a line. It is known by a hash of its words, so a model quotes none.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.inference.numba_engine.compiler import standalone
from noisyor.network.arrays import Bools, Ints
from noisyor.preprocessing.standard.scanner import NEW_PASSAGE
from noisyor.preprocessing.standard.stream import Stream

# Of a passage, with as few neighbours as it takes. People write shorter ones alike without copying.
_FEWEST_WORDS = 6
_FEWEST_CLOSING_WORDS, _LEAST_CLOSING_SHARE = 3, 0.01  # "Sent from my phone."
_FEWEST_DOCUMENTS, _LEAST_SHARE = 4, 2e-4
# Stored models hold these hashes, so none of the three may change.
_PRIME, _CLOSING, _BITS = (
    np.uint64(0x100000001B3),
    np.uint64(0x9E3779B97F4A7C15),
    np.uint64(2**53 - 1),
)


class Repeat(NamedTuple):
    key: int
    n_documents: int
    words: str


class _Windows(NamedTuple):
    firsts: Ints  # Passages, like the next.
    stops: Ints
    keys: Ints
    is_closing: Bools


class _Passages(NamedTuple):
    starts: Ints  # Their first tokens, and then the end.
    rows: Ints
    hashes: Ints

    @classmethod
    def of(cls, stream: Stream) -> "_Passages":
        starts = np.r_[np.flatnonzero(stream.gaps & NEW_PASSAGE), len(stream.codes)]
        _, offsets, data = stream.words.buffers()
        ends = np.frombuffer(offsets, np.int32, len(stream.words) + 1).astype(np.int64)
        letters = np.frombuffer(data or b"", np.uint8).astype(np.uint64)
        words = _hash_spans(letters, ends[:-1], ends[1:])
        words[_is_number(stream)] = 1  # A notice is the same in any year.
        hashes = _hash_spans(words.take(stream.codes), starts[:-1], starts[1:])
        return cls(starts, stream.rows[starts[:-1]], hashes)

    def windows(self) -> _Windows:
        """Each passage with enough of those after it, and of those before, and each closing one."""
        each, starts = np.arange(len(self.rows)), self.starts
        ahead = np.searchsorted(starts, starts[:-1] + _FEWEST_WORDS)
        short = np.flatnonzero(ahead > each + 1)
        behind = np.searchsorted(starts, starts[short + 1] - _FEWEST_WORDS, "right") - 1
        firsts, stops = np.r_[each, behind], np.r_[ahead, short + 1]
        rows = np.r_[self.rows, -1]
        is_whole = (firsts >= 0) & (rows[firsts] == rows[stops - 1])
        lasts = np.flatnonzero(np.diff(rows) != 0)
        firsts, stops = np.r_[firsts[is_whole], lasts], np.r_[stops[is_whole], lasts + 1]
        is_closing = np.arange(len(firsts)) >= is_whole.sum()
        keys = (_hash_spans(self.hashes, firsts, stops) ^ _CLOSING * is_closing) & _BITS | 1
        return _Windows(firsts, stops, keys, is_closing)


def _is_number(stream: Stream) -> Bools:
    return np.asarray(pc.ascii_is_decimal(stream.words).to_numpy(zero_copy_only=False))


@standalone
def _hash_spans(values: Any, firsts: Any, stops: Any) -> Any:
    hashes = np.zeros(len(firsts), np.uint64)
    for span in range(len(hashes)):
        state = _CLOSING
        for at in range(firsts[span], stops[span]):
            state = (state ^ values[at]) * _PRIME
            state ^= state >> np.uint64(29)
        hashes[span] = state
    return hashes


def find_repeats(stream: Stream, n_documents: int) -> list[Repeat]:
    """The commonest first. Copies of a whole document count once."""
    passages = _Passages.of(stream)
    if not len(passages.rows):
        return []
    firsts = np.flatnonzero(np.diff(passages.rows, prepend=-1))
    originals = np.unique(np.add.reduceat(passages.hashes, firsts), return_index=True)[1]
    is_counted = np.isin(passages.rows, passages.rows[firsts[originals]])
    windows = passages.windows()
    starts, stops = passages.starts[windows.firsts], passages.starts[windows.stops]
    is_dated = _is_number(stream)[stream.codes[starts]]  # "2020 IEEE".
    at = np.flatnonzero(
        is_counted[windows.firsts] & (stops - starts + is_dated >= _FEWEST_CLOSING_WORDS)
    )
    table = pa.table({"key": windows.keys[at], "row": stream.rows[starts[at]], "at": at})
    counts = table.group_by("key", use_threads=False).aggregate(
        [("row", "count_distinct"), ("at", "min")]
    )
    least = max(_FEWEST_DOCUMENTS, _LEAST_SHARE * n_documents)
    words, found = stream.words.to_pylist(), []
    for each in counts.filter(pc.field("row_count_distinct") >= least).to_pylist():
        count, window = each["row_count_distinct"], each["at_min"]
        if not windows.is_closing[window] or count >= _LEAST_CLOSING_SHARE * n_documents:
            codes = stream.codes[starts[window] : stops[window]][:20].tolist()
            found.append(Repeat(each["key"], count, " ".join(words[code] for code in codes)))
    return sorted(found, key=lambda each: (-each.n_documents, -len(each.words), each.key))


def without_repeats(stream: Stream, known: pa.Array) -> Stream:
    """A document that would have nothing left stays whole."""
    if not len(known) or not len(stream.codes):
        return stream
    passages = _Passages.of(stream)
    windows, size = passages.windows(), len(passages.starts)
    is_known = pc.is_in(windows.keys, known).to_numpy(zero_copy_only=False)
    opened, closed = (np.bincount(ends[is_known], minlength=size) for ends in windows[:2])
    is_repeat = np.cumsum(opened - closed)[:-1] > 0
    if not is_repeat.any():
        return stream
    is_repeat &= np.bincount(passages.rows, ~is_repeat)[passages.rows] > 0
    return stream.where(np.repeat(~is_repeat, np.diff(passages.starts)))
