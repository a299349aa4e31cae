"""JSON that is not a record on each line: an array of records, or an object that holds some.

It is read an item at a time. Streaming libraries refuse the NaN that pandas writes, bound no
string, and do not know the line of a fault.
"""

import json
import re
from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import closing, suppress
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple

from noisyor.errors import InputError
from noisyor.preprocessing.reading.columns import are_tokens
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, too_long
from noisyor.preprocessing.reading.streams import read_lines

_BLOCK = 2**16  # In characters. The whole array may be one line.
_MARK = re.compile(r"\S")
_DECODER = json.JSONDecoder(strict=False)
_DEEPEST = 4
_MOST_HELD = 2 * MAX_DOCUMENT_LENGTH  # Characters of an object, beside its long arrays.
_HELD_OF_AN_ARRAY = 100_000


class Item(NamedTuple):
    line: int
    array: str | None  # Its dotted name. None for a whole value, whose long arrays are emptied.
    value: Any
    holder: Mapping[str, Any] = MappingProxyType({})  # The fields before its array, in one object.


def is_document(file: SourceFile, encoding: str) -> bool:
    """Whether the file is to be read by `items`, and not by lines."""
    if file.span:  # A document is never cut.
        return False
    with closing(read_lines(file, encoding, MAX_DOCUMENT_LENGTH)) as lines:
        head = [line.rstrip() for line in islice(filter(str.strip, lines), 2)]
    if not head or head[0].lstrip()[0] not in "[{":
        return False
    if len(head) == 2 and all(map(_is_list_of_tokens, head)):
        return False
    return head[0].lstrip()[0] == "[" or len(head) == 1 or not head[0].endswith("}")


def _is_list_of_tokens(line: str) -> bool:
    with suppress(ValueError, RecursionError):
        return line.strip() == "[]" or (len(line) < 2**20 and are_tokens(json.loads(line)))
    return False


def items(
    file: SourceFile, encoding: str, entered: Collection[str] = ()
) -> Generator[Item, None, None]:
    """The objects in the arrays `entered` are not items, but hold further arrays of items."""
    with closing(read_lines(file, encoding, _BLOCK)) as blocks:
        text = _Window(blocks, file.path, entered)
        if text.peek() == "[":
            yield from _array(text, "", {})
            if text.peek():
                raise text.fault("more follows the array")
        while text.peek():
            line, text.n_held = text.line, 0
            yield Item(line, None, (yield from _object(text, "", 1)))


def _array(text: "_Window", name: str, holder: dict[str, Any]) -> Generator[Item, None, list[Any]]:
    text.take("[")
    held, before = [], text.n_held
    while text.peek() != "]":
        if name in text.entered and text.peek() == "{":
            yield from _object(text, f"{name}.", _DEEPEST)
            text.n_held = before
        else:
            item = Item(text.line, name, text.value(), holder)
            yield item
            if text.n_held - before <= _HELD_OF_AN_ARRAY:
                held.append(item.value)
        if text.peek() != "]":
            text.take(",")
    text.take("]")
    if text.n_held - before > _HELD_OF_AN_ARRAY:
        text.n_held, held = before, []
    return held


def _object(text: "_Window", prefix: str, depth: int) -> Generator[Item, None, dict[str, Any]]:
    text.take("{")
    fields: dict[str, Any] = {}
    while text.peek() != "}":
        if text.peek() != '"':
            raise text.fault("a name is missing")
        key = text.value()
        text.take(":")
        if text.peek() == "[":
            fields[key] = yield from _array(text, prefix + key, fields)
        elif text.peek() == "{" and depth < _DEEPEST:
            fields[key] = yield from _object(text, f"{prefix}{key}.", depth + 1)
        else:
            fields[key] = text.value()
        if text.n_held > _MOST_HELD:
            raise too_long(f"The object up to line {text.line} of {text.path}")
        if text.peek() != "}":
            text.take(",")
    text.take("}")
    return fields


class _Window:
    """The part of a file that is being parsed."""

    def __init__(self, blocks: Iterator[str], path: str, entered: Collection[str]) -> None:
        self._blocks, self.path, self.entered = blocks, path, entered
        self._text, self._at, self.line = "", 0, 1
        self.n_held = 0  # The cost of the values that were read, in characters.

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
                    self.n_held += end - self._at + 32
                    self._move_to(end)
                    return value

    def fault(self, cause: str) -> InputError:
        return InputError(
            f"{self.path}, line {self.line}, is not valid JSON ({cause}); write one whole array, "
            "or one whole object on each line."
        )

    def _move_to(self, at: int) -> None:
        self.line += self._text.count("\n", self._at, at)
        self._at = at

    def _widen(self) -> bool:
        """Double what is held, so that a long value is parsed only a few times."""
        parts, added = [self._text[self._at :]], 0
        if len(parts[0]) > MAX_DOCUMENT_LENGTH:
            raise too_long(f"{self.path}, line {self.line},")
        for block in self._blocks:
            parts.append(block)
            added += len(block)
            if added >= max(_BLOCK, len(parts[0])):
                break
        if added:
            self._text, self._at = "".join(parts), 0
        return added > 0
