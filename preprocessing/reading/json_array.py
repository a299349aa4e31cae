"""One JSON array of records, as pandas and most web services write it, read an item at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from noisyor.errors import InputError
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, too_long
from noisyor.preprocessing.reading.streams import read_lines

_BLOCK = 2**16  # In characters. The whole array may be one line.
_MARK = re.compile(r"\S")
_DECODER = json.JSONDecoder(strict=False)


def is_array(file: SourceFile, encoding: str) -> bool:
    if file.span:  # An array is never cut.
        return False
    with closing(read_lines(file, encoding, _BLOCK)) as blocks:
        return next((block.lstrip()[0] for block in blocks if not block.isspace()), "") == "["


def items(file: SourceFile, encoding: str) -> Iterator[tuple[int, Any]]:
    """Each with the line on which it starts."""
    with closing(read_lines(file, encoding, _BLOCK)) as blocks:
        text = _Window(blocks, file.path)
        text.take("[")
        while text.peek() != "]":
            yield text.line, text.value()
            if text.peek() != "]":
                text.take(",")
        text.take("]")
        if text.peek():
            raise text.fault("more follows the array")


class _Window:
    """The part of a file that is being parsed."""

    def __init__(self, blocks: Iterator[str], path: str) -> None:
        self._blocks, self._path = blocks, path
        self._text, self._at, self.line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while not (found := _MARK.search(self._text, self._at)):
            self._move_to(len(self._text))
            if not self._widen():
                return ""
        self._move_to(found.start())
        return found[0]

    def take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self.fault(f"{mark!r} is missing")
        self._move_to(self._at + 1)

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except (ValueError, RecursionError) as error:
                # Only a value that the window cuts short may be mended by reading on.
                cause, at = getattr(error, "msg", str(error)), getattr(error, "pos", 0)
                is_cut = cause.startswith("Unterminated") or at > len(self._text) - 16
                if not (is_cut and self._widen()):
                    raise self.fault(cause) from error
            else:
                if end < len(self._text) - 2 or not self._widen():  # A number may go on.
                    self._move_to(end)
                    return value

    def fault(self, cause: str) -> InputError:
        return InputError(
            f"{self._path}, line {self.line}, is not valid JSON ({cause}); write one whole array, "
            "or one whole object on each line."
        )

    def _move_to(self, at: int) -> None:
        self.line += self._text.count("\n", self._at, at)
        self._at = at

    def _widen(self) -> bool:
        """Double what is held, so that a long value is parsed only a few times."""
        parts, added = [self._text[self._at :]], 0
        if len(parts[0]) > MAX_DOCUMENT_LENGTH:
            raise too_long(f"{self._path}, line {self.line},")
        for block in self._blocks:
            parts.append(block)
            added += len(block)
            if added >= max(_BLOCK, len(parts[0])):
                break
        if added:
            self._text, self._at = "".join(parts), 0
        return added > 0
