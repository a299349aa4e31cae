"""A file's bytes, unpacked, and its lines, decoded."""

import codecs
import io
import lzma
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, too_long

_BUFFER_BYTES = 4 * 2**20  # Each read of an object store is a request.
_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": "bz2",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"\x04\x22\x4d\x18": "lz4",
    rb"\xfd7zXZ\x00": "xz",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Office file; unpack it, or for a spreadsheet add --set "
    "data.format=sheet",
    b"\xd0\xcf\x11\xe0": "an Office file; save it as text, or for a spreadsheet add --set "
    "data.format=sheet",
    b"%PDF-": "a PDF; extract its text first",
    b"PAR1\x15": "a Parquet file; add --set data.format=parquet",
}
_BYTE_ORDER_MARKS = {  # UTF-32's mark starts with UTF-16's, so it comes first.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# A decoder works on blocks. Marking bad bytes, and not raising, lets us name the line.
_UNDECODABLE = "\udc80"
codecs.register_error("noisyor.mark", lambda error: (_UNDECODABLE, error.end))


@contextmanager
def open_raw(file: SourceFile) -> Iterator[pa.NativeFile]:
    """The whole file as it is stored. A failure to read it becomes advice."""
    try:
        with file.filesystem.open_input_file(file.path) as raw:
            yield raw
    except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
        raise InputError(
            f"{file.path} cannot be read as {file.format} ({str(error).strip()}); "
            "check that it is whole, readable and in that format."
        ) from error


def compression_of(raw: pa.NativeFile) -> str | None:
    head = raw.read_at(10, 0) if raw.size() else b""
    return next((name for magic, name in _COMPRESSIONS.items() if re.match(magic, head)), None)


@contextmanager
def open_bytes(file: SourceFile) -> Iterator[io.BufferedReader]:
    """The content of the file or its span, unpacked if its first bytes say that it is packed."""
    with open_raw(file) as raw:
        span = range(raw.size()) if file.span is None else file.span
        size = min(len(span) + 1, _BUFFER_BYTES)
        stream: Any = pa.BufferedInputStream(raw.get_stream(span.start, len(span)), size)
        if codec := compression_of(raw):
            stream = lzma.open(stream) if codec == "xz" else pa.CompressedInputStream(stream, codec)  # noqa: SIM115
        with io.BufferedReader(stream) as buffered:
            yield buffered


def read_lines(
    file: SourceFile, encoding: str, longest: int = MAX_DOCUMENT_LENGTH + 3
) -> Generator[str, None, None]:
    """Lines with their endings. Only LF, CR and CRLF end one. A byte order mark wins.

    With a smaller `longest`, a long line comes in parts and is not refused.
    """
    with open_bytes(file) as buffered:
        head = b"" if file.span and file.span.start else buffered.peek(8)
        for magic, advice in _NOT_TEXT.items():
            require(not head.startswith(magic), f"{file.path} is {advice}.")
        encoding = next((e for m, e in _BYTE_ORDER_MARKS.items() if head.startswith(m)), encoding)
        with io.TextIOWrapper(buffered, encoding, "noisyor.mark", newline="") as text:
            number = file.first_line
            while line := text.readline(longest):
                if len(line) > MAX_DOCUMENT_LENGTH + 2:
                    raise too_long(f"{file.path}, line {number},")
                if "\0" in line and _is_binary(line):
                    raise InputError(
                        f"{file.path}, line {number}, is not text; leave the file out, or if it "
                        "is UTF-16 add --encoding utf-16-le."
                    )
                if _UNDECODABLE in line:
                    raise InputError(
                        f"{file.path}, line {number}, is not valid {encoding}; give the file's "
                        "encoding, such as --encoding cp1252."
                    )
                yield line
                number += line[-1] in "\r\n"


def _is_binary(line: str) -> bool:
    """Scraped text has a stray NUL now and then. Binary files and UTF-16 are full of them."""
    return line.count("\0") > max(2, len(line) // 10)


def read_head(file: SourceFile, encoding: str, length: int) -> list[str]:
    """The first lines, up to the one that passes `length` characters."""
    head = []
    with closing(read_lines(file, encoding)) as lines:
        for line in lines:
            head.append(line)
            length -= len(line)
            if length < 0:
                break
    return head
