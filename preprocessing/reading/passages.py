"""Cutting a long document into passages."""

import re
from typing import Literal

_BLANK_LINE = re.compile(r"\n\s*\n|\r\s*\r|\u2029|(?:<br\s*/?>\s*){2,}|</p>", re.IGNORECASE)
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?:[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+)\s*")


def split_text(text: str, split: Literal["paragraphs"] | int) -> list[str]:
    """Blank lines part paragraphs, or line breaks where there are none. There is at least one."""
    text = text.strip()
    if isinstance(split, int):
        cuts = [
            word.start() for count, word in enumerate(_WORD.finditer(text)) if not count % split
        ]
        parts = [text[first:stop] for first, stop in zip(cuts, [*cuts[1:], None], strict=False)]
    else:
        parts = _BLANK_LINE.split(text)
        parts = parts if len(parts) > 1 else re.split(r"[\r\n]+", text)
    return [part.strip() for part in parts if part.strip()] or [""]
