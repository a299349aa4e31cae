"""The words and numbers of a text file, read in blocks, with the line of any that is wrong."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from noisyor.errors import InputError, require
from noisyor.network.arrays import Floats

MAX_CHARACTERS = 2**29
_BLOCK = 2**18
_LONGEST_TOKEN = 1000
_COMMENT = re.compile(r"#[^\n]*")


class Tokens:
    """Only white space separates tokens, and `#` starts a comment."""

    def __init__(self, stream: IO[str], name: str) -> None:
        self._stream, self._name = stream, name
        self._text = self._unfinished = ""
        self._tokens: list[str] = []
        self._position = self._characters = 0
        self._first_line = 1  # Of `_text`, which is the last block that held a token.
        self._next_line = 1

    def error(self, problem: str) -> InputError:
        """Blame the token that was taken last."""
        counts = np.cumsum([len(line.split()) for line in self._text.split("\n")])
        line = self._first_line + np.searchsorted(counts, self._position)
        return InputError(f"{self._name}, line {line}: {problem}")

    def has_more(self) -> bool:
        while self._position == len(self._tokens):
            text = self._read_block()
            if text is None:
                return False
            if tokens := text.split():
                self._text, self._first_line = text, self._next_line
                self._tokens, self._position = tokens, 0
            self._next_line += text.count("\n")
        return True

    def word(self, what: str) -> str:
        return self._take(1, what)[0]

    def whole(self, what: str, low: int, high: int) -> int:
        token = self.word(what)
        if not (token.isascii() and token.isdigit() and len(token) <= _LONGEST_TOKEN):
            raise self.error(f"expected {what}, a whole number, and found {token[:40]!r}.")
        if not low <= int(token) <= high:
            allowed = f"{low:,}" if low == high else f"from {low:,} to {high:,}"
            raise self.error(f"{what} must be {allowed}, not {token[:40]}.")
        return int(token)

    def weights(self, count: int, what: str) -> Floats:
        """Numbers that are finite and not negative. Memory is taken only as they arrive."""
        parts = []
        while count:
            tokens = self._take(count, what)
            try:
                values = np.array(tokens, np.float64)
            except ValueError:
                values = np.array([_number_or_nan(token) for token in tokens])
            is_sound = (values >= 0) & (values < np.inf)
            if not is_sound.all():
                first = int(is_sound.argmin())
                self._position -= len(tokens) - first - 1
                raise self.error(
                    f"{what} must be finite numbers of 0 or more (not logs), "
                    f"and one is {tokens[first][:40]!r}."
                )
            parts.append(values)
            count -= len(tokens)
        return np.concatenate(parts)

    def _take(self, most: int, what: str) -> list[str]:
        if not self.has_more():
            raise self.error(f"the file ends before {what}; check that it is whole.")
        tokens = self._tokens[self._position : self._position + most]
        self._position += len(tokens)
        return tokens

    def _read_block(self) -> str | None:
        """Text without comments, that ends between two tokens."""
        block = self._stream.read(_BLOCK)
        self._characters += len(block)
        require(
            self._characters <= MAX_CHARACTERS,
            f"{self._name} holds more than {MAX_CHARACTERS:,} characters, which is the limit.",
        )
        text, self._unfinished = self._unfinished + block, ""
        if block and "#" in text.rpartition("\n")[2]:
            self._unfinished = "#"
        elif block and not text[-1].isspace():
            self._unfinished = text.rsplit(maxsplit=1)[-1]
            text = text.removesuffix(self._unfinished)
            if len(self._unfinished) > _LONGEST_TOKEN:  # Let it through, to be refused.
                text, self._unfinished = text + "?" + self._unfinished, ""
        return _COMMENT.sub("", text) if block or text else None


def _number_or_nan(token: str) -> float:
    try:
        return float(token)
    except ValueError:
        return np.nan


@contextmanager
def open_tokens(path: Path) -> Iterator[Tokens]:
    """A plain or gzipped file, whatever its name."""
    try:
        with path.open("rb") as stored:
            content = gzip.GzipFile(fileobj=stored) if stored.peek(2)[:2] == b"\x1f\x8b" else stored
            is_wide = content.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            with io.TextIOWrapper(content, "utf-16" if is_wide else "utf-8-sig", "replace") as text:
                yield Tokens(text, str(path))
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path} cannot be read ({cause}); name a whole file, plain or gzipped."
        ) from error
