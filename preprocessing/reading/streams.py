"""A file's bytes, unpacked, and its lines, decoded."""

import codecs
import io
import lzma
import re
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading import archives
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, too_long
from noisyor.stores import raise_if_passing

_BUFFER_BYTES = 4 * 2**20  # Each read of an object store is a request.
_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": "bz2",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"\x04\x22\x4d\x18": "lz4",
    rb"\xfd7zXZ\x00": "xz",
}
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip archive or an Office file; let its name end in .zip, .docx or .xlsx, or "
    "save it as one of those or as a PDF",
    rb"\xd0\xcf\x11\xe0": "an old Office file or an Outlook message; save it as .docx, .xlsx, .eml "
    "or PDF",
    rb"!BDN": "an Outlook data file; convert it to mbox, as `readpst` does",
    rb"%PDF-": "a PDF; let its name end in .pdf",
    rb"PAR1\x15": "a Parquet file; add --set data.format=parquet",
    rb"ARROW1\0|\xff{4}": "an Arrow file; add --set data.format=arrow",
    rb"SQLite format 3\0": "a database; export its table as CSV",
    rb"(?s:.{257})ustar[ \0]": "a tar archive; unpack it, and name the folder",
}
MOST_COPIED = 4 * 10**9  # Bytes of a packed file that can be read only once it is unpacked.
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
def _advising(file: SourceFile) -> Iterator[None]:
    """A failure to read the file becomes advice."""
    try:
        yield
    except (OSError, EOFError, lzma.LZMAError, pa.ArrowException, *archives.FAULTS) as error:
        raise_if_passing(file.path, error)
        raise InputError(
            f"{file.path} cannot be read as {file.format} ({str(error).strip()}); "
            "check that it is whole, readable and in that format."
        ) from error


@contextmanager
def open_raw(file: SourceFile) -> Iterator[pa.NativeFile]:
    """The whole file as it is stored, if it lies in no archive."""
    with _advising(file), file.filesystem.open_input_file(file.path) as raw:
        yield raw


def _compression(head: bytes) -> str | None:
    return next((name for magic, name in _COMPRESSIONS.items() if re.match(magic, head)), None)


def is_packed(file: SourceFile) -> bool:
    """Then it can be read only from its start."""
    if file.archive:
        return True
    with open_raw(file) as raw:
        return bool(raw.size() and _compression(raw.read_at(10, 0)))


@contextmanager
def open_bytes(file: SourceFile) -> Iterator[io.BufferedReader]:
    """The content of the file or its span, unpacked if its first bytes say that it is packed."""
    stream: Any
    with _advising(file), ExitStack() as stack:
        if file.archive:
            archive = archives.opened(file.filesystem, file.archive)
            stream = archives.open_member(archive, archive.infolist()[file.member], file.path)
            head = stack.enter_context(stream).peek(10)
        else:
            raw = stack.enter_context(open_raw(file))
            span = range(raw.size()) if file.span is None else file.span
            size = min(len(span) + 1, _BUFFER_BYTES)
            stream = pa.BufferedInputStream(raw.get_stream(span.start, len(span)), size)
            head = raw.read_at(10, 0) if raw.size() else b""
        if codec := _compression(head):
            stream = lzma.open(stream) if codec == "xz" else pa.CompressedInputStream(stream, codec)  # noqa: SIM115
        with io.BufferedReader(stream) as buffered:
            yield buffered


@contextmanager
def open_seekable(file: SourceFile) -> Iterator[Any]:
    """For a format that is read from its end."""
    with _advising(file), ExitStack() as stack:
        if is_packed(file):
            yield stack.enter_context(pa.OSFile(stack.enter_context(on_disk(file))))
        else:
            yield stack.enter_context(open_raw(file))


@contextmanager
def on_disk(file: SourceFile) -> Iterator[str]:
    """The path of the whole file on this machine, unpacked."""
    packed = is_packed(file)
    if not packed and file.filesystem.type_name == "local":
        yield file.path
        return
    with tempfile.NamedTemporaryFile() as copy:
        with open_bytes(replace(file, span=None)) as stream:
            while block := stream.read(_BUFFER_BYTES):
                copy.write(block)
                require(
                    not packed or copy.tell() <= MOST_COPIED,
                    f"{file.path} unpacks past the limit of {MOST_COPIED // 10**9} GB for a packed "
                    f"{file.format} file; unpack it first.",
                )
        copy.flush()
        yield copy.name


def marked_encoding(head: bytes) -> str | None:
    return next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)


def read_start(file: SourceFile, encoding: str, n_bytes: int) -> str:
    """Enough to recognise a format by, whatever its encoding. Its lines end in LF."""
    with open_bytes(file) as stream:
        head = stream.read(n_bytes)
    text = head.decode(marked_encoding(head) or encoding, "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(
    file: SourceFile, encoding: str, longest: int = MAX_DOCUMENT_LENGTH + 3
) -> Generator[str, None, None]:
    """Lines with their endings. Only LF, CR and CRLF end one. A byte order mark wins.

    With a smaller `longest`, a long line comes in parts and is not refused.
    """
    with open_bytes(file) as buffered:
        head = b"" if file.span and file.span.start else buffered.peek(300)
        for magic, advice in _NOT_TEXT.items():
            require(not re.match(magic, head), f"{file.path} is {advice}.")
        encoding = marked_encoding(head) or encoding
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
                        "encoding, such as --encoding cp1252, or latin-1, which takes any bytes."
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
