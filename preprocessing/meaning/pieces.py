"""Cutting a text into the pieces that an encoder reads. A stored model's tags depend on these cuts.

One vector blurs a text's several subjects, and an encoder ignores all that lies past its window.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Callable

_LENGTH_UNIT = 40  # A text of `n * n` times so many characters has `n` pieces.
_SENTENCE_END = re.compile(r"[.!?\u2026\u061f\u0964][\"')\u201d\u2019]* |[\u3002\uff01\uff1f] ?")
_SPACE = re.compile(" ")


def cut(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Runs of whole sentences, which together hold all of the text. A blank text has none.

    A short text is its own piece. Pieces grow with the text, as far as the encoder's window allows.
    """
    count = math.isqrt(len(text) // _LENGTH_UNIT)
    if count < 2 and fits(text):
        return [text] if text.strip() else []
    text = " ".join(text.split())
    return [part for piece in _parts(text, count, _SENTENCE_END) for part in _fitting(piece, fits)]


def sentences(text: str) -> list[str]:
    """A very short one stays with its neighbour, since its stop may be an abbreviation's."""
    return _parts(text, len(text) // (2 * _LENGTH_UNIT), _SENTENCE_END)


def _fitting(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text]
    choices = (_parts(text, 2, ends) for ends in (_SENTENCE_END, _SPACE))
    middle = len(text) // 2
    halves = next((each for each in choices if len(each) > 1), [text[:middle], text[middle:]])
    return [part for half in halves for part in _fitting(half, fits)]


def _parts(text: str, count: int, ends: re.Pattern[str]) -> list[str]:
    """Up to `count`, of about one length. None is cut off that is under a quarter of that."""
    size = len(text) / max(count, 1)
    places, cuts = [found.end() for found in ends.finditer(text)], [0]
    for goal in (size * number for number in range(1, count if places else 0)):
        after = bisect_left(places, goal)
        place = min(places[max(after - 1, 0) : after + 1], key=lambda each: abs(each - goal))
        if cuts[-1] + size / 4 <= place <= len(text) - size / 4:
            cuts.append(place)
    parts = (text[first:stop].strip() for first, stop in zip(cuts, [*cuts[1:], None], strict=True))
    return list(filter(None, parts))
