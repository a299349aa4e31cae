"""A file's messages, as bytes.

The standard library's `mailbox` opens only an unpacked file on a local disk, and bounds nothing.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

from noisyor.errors import InputError
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.omissions import Omission, Omissions
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH
from noisyor.preprocessing.reading.streams import marked_encoding, open_bytes, read_lines

MOST_BYTES, MOST_LINES, MOST_PARTS = 200_000_000, 500_000, 1000
_DEEPEST = 100
_FIELD = rb"[!-9;-~]{1,76}:"
# A text's own line may begin with "From" too, so an envelope has a time, and a header follows it.
ENVELOPE = re.compile(rb"From [^\n]{0,300}\d:\d\d[^\n]{0,100}\n" + _FIELD)
_ANY_ENVELOPE = re.compile(rb"From [^\n]{0,400}\n" + _FIELD)
_HEADERS = re.compile(
    rb"(?:From [^\n]*+\n|\d++ *\r?\n)?((?:" + _FIELD + rb"[^\n]*+\n(?:[ \t][^\n]*+\n)*+)++)"
)
_NAMES_OF_MAIL = re.compile(
    rb"^(from|to|date|subject|message-id|received|return-path|delivered-to|mime-version"
    rb"|newsgroups|organization|content-type):",
    re.IGNORECASE | re.MULTILINE,
)
_CONTENT_TYPE = re.compile(rb"content-type:\s*(\w*)", re.IGNORECASE)
_BASE64 = re.compile(rb"[A-Za-z0-9+/=]{40,}+\r?\n?")
_ATTACHED = (b"application", b"image", b"audio", b"video")


class RawMessage(NamedTuple):
    content: bytes  # Without the data of its attachments.
    place: str
    is_recoded: bool  # Whether an editor saved the file as Unicode, whatever its messages state.


def count_headers(start: bytes) -> int:
    """How many of mail's usual headers a file begins with."""
    found = _HEADERS.match(re.sub(rb"\r(?!\n)", b"\n", start).lstrip() + b"\n")
    return len({name.lower() for name in _NAMES_OF_MAIL.findall(found[1])}) if found else 0


def messages(file: SourceFile, omissions: Omissions) -> Iterator[RawMessage]:
    with open_bytes(file) as stream:
        start = stream.peek(4096)
        is_recoded = not (file.span and file.span.start) and bool(marked_encoding(start))
        lines: Iterator[bytes] = iter(partial(stream.readline, MAX_DOCUMENT_LENGTH + 1), b"")
        if is_recoded or (b"\r" in start and b"\n" not in start):
            encoding = "utf-8" if is_recoded else "latin-1"
            ended = (line.rstrip("\r\n") + "\n" for line in read_lines(file, encoding))
            lines = (line.encode(encoding) for line in ended)
        first = next(
            (line for _, line in zip(range(100), lines, strict=False) if line.strip()), b""
        )
        if first.strip().isdigit() and len(first) < 20:  # Apple Mail's length, before its notes.
            lines = _up_to(lines, int(first))
            first = next(lines, b"")
        if not first.startswith(b"From ") and not re.match(_FIELD, first):
            if first:
                omissions.add(Omission.OTHER_FILES, file.path)
            return
        for content, place in _cut(chain([first], lines), file):
            yield RawMessage(content, place, is_recoded)


def _up_to(lines: Iterator[bytes], n_bytes: int) -> Iterator[bytes]:
    for line in lines:
        if n_bytes <= 0:
            return
        yield line[:n_bytes]
        n_bytes -= len(line)


def _cut(lines: Iterator[bytes], file: SourceFile) -> Iterator[tuple[bytes, str]]:
    envelope, message = None, None
    offset = file.span.start if file.span else 0
    for line, following in pairwise(chain(lines, [b""])):
        if message is None:
            if line.startswith(b"From "):
                envelope = ENVELOPE if ENVELOPE.match(line + following) else _ANY_ENVELOPE
            message = _Message(f"{file.path}, at byte {offset:,}" if offset else file.path)
        elif envelope and line.startswith(b"From ") and envelope.match(line + following):
            yield b"".join(message.lines), message.place
            offset += message.n_bytes
            message = _Message(f"{file.path}, at byte {offset:,}")
        message.add(line)
    if message:
        yield b"".join(message.lines), message.place


class _Message:
    """The lines of one, within the limits. Attachments are most of a mailbox, and are skipped."""

    def __init__(self, place: str) -> None:
        self.place, self.lines, self.n_bytes = place, list[bytes](), 0
        self._n_held = self._n_lines = self._n_parts = self._n_containers = 0
        self._is_attached = False

    def add(self, line: bytes) -> None:
        self.n_bytes += len(line)
        if not (self._is_attached and _BASE64.fullmatch(line)):
            self.lines.append(line)
            self._n_held += len(line)
            self._n_lines += line.count(b"\r") or 1  # The parser ends a line at either.
            if line.startswith(b"--"):
                self._is_attached = False
            elif found := _CONTENT_TYPE.match(line):
                kind = found[1].lower()
                self._is_attached = kind in _ATTACHED
                self._n_parts += 1
                self._n_containers += kind in (b"multipart", b"message", b"")
        if (
            self.n_bytes > MOST_BYTES
            or self._n_held > MAX_DOCUMENT_LENGTH
            or self._n_lines > MOST_LINES
            or self._n_parts > MOST_PARTS
            or self._n_containers > _DEEPEST
        ):
            raise InputError(
                f"The message in {self.place} is past the limit of {MOST_BYTES // 10**6} MB, "
                f"{MOST_PARTS:,} parts, {_DEEPEST} of them nested, or {MOST_LINES:,} lines and "
                f"{MAX_DOCUMENT_LENGTH // 10**6} MB of text; take it out."
            )
