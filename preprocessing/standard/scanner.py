"""One compiled pass over a batch's bytes, which finds the runs of letters and what parts them."""

import unicodedata
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from noisyor.inference.numba_engine.compiler import inlined, standalone
from noisyor.network.arrays import Ints

# What lies before a run, as bits. A line break alone may fall inside a phrase.
PUNCTUATION, NEW_PASSAGE = 1, 2
# The other bits say how the run is written. With neither of the first two, it is a number.
CAPITALS, SMALL_LETTERS, AFTER_APOSTROPHE = 4, 8, 16
_SPACE, _WORD, _APOSTROPHE, _STOP = 0, 4, 5, 6  # The other classes of characters.
_BOTH = PUNCTUATION | NEW_PASSAGE
_PLANES = 4  # The later ones hold no letters.
_SPECIAL = {
    " \t\u00a0\u2009\u202f\u3000-\u2010\u2011": _SPACE,
    "\n\r\f\v\x85\u2028\u2029": NEW_PASSAGE,
    "|\u00a9\u3002\uff01\uff1f\u0964": _BOTH,
    "\u00ad\u200c\u200d\u2060": _WORD,
    "'\u2019": _APOSTROPHE,
    ".!?": _STOP,
}
_DOT, _PLUS, _HASH, _AND, _CLOSE, _QUOTE, _N, _O, _T = b".+#&)'not"
_LONGEST_BEFORE_AND, _LONGEST_AFTER_AND = 3, 2  # Letters, as in AT&T and R&D.


class Runs(NamedTuple):
    texts: pa.Array  # With ASCII in lower case.
    rows: Ints
    gaps: Ints
    spans: Ints  # (runs, 2), in bytes from the start of the row


def scan(texts: pa.Array, ampersands: bool, contractions: bool) -> Runs:
    """The flags are those of `Spelling`."""
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset).copy()
    content = np.r_[np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]], np.zeros(4, np.uint8)]
    found = _scan(content, ends - ends[0], *_tables(), ampersands, contractions)
    letters, starts, rows, gaps, spans = found
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(letters)]
    return Runs(pa.Array.from_buffers(pa.string(), len(rows), buffers), rows, gaps, spans)


@cache
def _tables() -> tuple[Ints, Ints]:
    """Each character's class, and its case. A script that has no case counts as small letters."""
    points = np.arange(_PLANES << 16, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    categories = np.frombuffer("".join(map(unicodedata.category, points)).encode(), "S2")
    kinds = categories.astype("S1")
    classes, cases = np.full(0x110000, PUNCTUATION, np.uint8), np.zeros(0x110000, np.uint8)
    classes[: len(kinds)][np.isin(kinds, [b"L", b"N", b"M"])] = _WORD
    cases[: len(kinds)][kinds == b"L"] = SMALL_LETTERS
    cases[: len(kinds)][categories == b"Lu"] = CAPITALS
    for characters, kind in _SPECIAL.items():
        classes[list(map(ord, characters))] = kind
    return classes, cases


@inlined
def _is_letter(byte: int) -> bool:
    return 97 <= (byte | 32) <= 122


@inlined
def _is_alphanumeric(byte: int) -> bool:
    return _is_letter(byte) or 48 <= byte <= 57


@inlined
def _decode(content: Any, at: int) -> tuple[int, int]:
    point = int(content[at])
    if point < 128:
        return point, 1
    size = 2 if point < 0xE0 else 3 if point < 0xF0 else 4
    point &= 0x7F >> size
    for step in range(1, size):
        point = point << 6 | content[at + step] & 63
    return min(point, 0x10FFFF), size


@inlined
def _follows_apostrophe(content: Any, classes: Any, after: int, at: int) -> bool:
    """Whether only an apostrophe, perhaps after a dot or a bracket, lies from `after` to `at`."""
    if after < 0:
        return False
    after += content[after] == _DOT or content[after] == _CLOSE
    point, size = _decode(content, after)
    return bool(classes[point] == _APOSTROPHE and after + size == at)


@inlined
def _are_initials(content: Any, first: int, at: int, end: int) -> bool:
    """Whether a few letters stand on each side of the ampersand at `at`, and nothing more."""
    stop = at + 1
    while stop < end and stop - at <= _LONGEST_AFTER_AND and _is_letter(content[stop]):
        stop += 1
    if stop == at + 1 or (stop < end and (_is_alphanumeric(content[stop]) or content[stop] == 59)):
        return False  # With a semicolon it is an entity.
    is_short = at - first <= _LONGEST_BEFORE_AND and _is_letter(content[at - 1])
    # "You&me" is two words, but a search for "at&t" is typed so.
    return is_short and (stop == at + 2 or content[stop - 1] < 97)


@standalone
def _scan(
    content: Any, ends: Any, classes: Any, cases: Any, ampersands: bool, contractions: bool
) -> Any:
    most = len(content) // 2 + len(ends)
    letters, starts = np.empty(len(content), np.uint8), np.zeros(most + 1, np.int32)
    rows, gaps = np.empty(most, np.int32), np.empty(most, np.uint8)
    spans, count, filled = np.empty((most, 2), np.int32), 0, 0
    for row in range(len(ends) - 1):
        at, end, gap = int(ends[row]), int(ends[row + 1]), _BOTH
        after = -2  # Where the last run ended.
        while at < end:
            point, size = _decode(content, at)
            kind = classes[point]
            if kind != _WORD:
                at += size
                is_end = kind == _STOP and content[at] <= 32
                gap |= _BOTH if is_end else PUNCTUATION if kind > _WORD else kind
                continue
            first, is_negation, case = at, False, 0
            if gap & PUNCTUATION and _follows_apostrophe(content, classes, after, at):
                gap |= AFTER_APOSTROPHE
            while at < end:
                byte = content[at]
                if _is_alphanumeric(byte):
                    letters[filled] = byte | 32
                    filled, at, case = filled + 1, at + 1, case | cases[byte]
                    continue
                point, size = _decode(content, at)
                if classes[point] == _WORD:
                    for step in range(size):
                        letters[filled + step] = content[at + step]
                    filled, at, case = filled + size, at + size, case | cases[point]
                    continue
                if byte == 32:
                    break
                last, length = letters[filled - 1], filled - starts[count]
                following = content[at + size] if at + size < end else 0
                is_lone = at + size + 1 >= end or not _is_alphanumeric(content[at + size + 1])
                is_initial = _is_letter(last) and (length == 1 or letters[filled - 2] == _DOT)
                if classes[point] == _APOSTROPHE:
                    is_negation = last == _N and following | 32 == _T and is_lone  # Won't.
                    joins, byte = length == 1 and last == _O and not is_lone, _QUOTE  # O'Neill.
                    joins &= _is_letter(following)
                elif byte == _DOT:  # U.S.
                    joins = is_initial and _is_letter(following) and is_lone
                elif byte == _PLUS:  # C++, like the next.
                    joins = (length == 1 and is_initial and following == _PLUS) or (
                        length == 2 and last == _PLUS
                    )
                elif byte == _AND:
                    joins = ampersands and _are_initials(content, first, at, end)
                else:
                    joins = byte == _HASH and length == 1 and is_initial
                if not joins:
                    break
                letters[filled] = byte
                filled, at = filled + 1, at + size
            if is_negation:
                filled, at = starts[count], at + size + 1
                if not contractions:
                    gap |= PUNCTUATION
                    continue
                letters[filled], letters[filled + 1], letters[filled + 2] = _N, _O, _T
                filled += 3
            gap |= SMALL_LETTERS if case & SMALL_LETTERS else case
            rows[count], gaps[count], starts[count + 1], after = row, gap, filled, at
            spans[count, 0], spans[count, 1] = first - ends[row], at - ends[row]
            count, gap = count + 1, 0
    return letters[:filled], starts[: count + 1], rows[:count], gaps[:count], spans[:count]
