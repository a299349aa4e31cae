"""Zip archives, which are read as folders without being unpacked."""

import io
import zipfile
import zlib
from typing import IO, NamedTuple

from pyarrow import fs

from noisyor.errors import require

# What `zipfile` raises for a damaged archive.
FAULTS = (zipfile.BadZipFile, zlib.error, NotImplementedError, UnicodeDecodeError, OverflowError)
_BUFFER_BYTES = 2**18
_ENCRYPTED = 1


class Archive(NamedTuple):
    path: str
    size: int
    modified: int | None


# Its directory lists every member, so to open it anew for each would take quadratic time.
_last_opened: dict[tuple[str, Archive], zipfile.ZipFile] = {}


def opened(filesystem: fs.FileSystem, archive: Archive) -> zipfile.ZipFile:
    key = (filesystem.type_name, archive)
    if (found := _last_opened.get(key)) is None:
        raw = filesystem.open_input_file(archive.path)
        found = zipfile.ZipFile(io.BufferedReader(raw, _BUFFER_BYTES))
        _last_opened.clear()
        _last_opened[key] = found
    return found


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, place: str) -> IO[bytes]:
    """The other methods of compression are unpacked by `zipfile` with no bound on memory."""
    require(not member.flag_bits & _ENCRYPTED, f"{place} has a password; unpack it first.")
    require(
        member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED),
        f"{place} is packed by another method than deflate; unpack it first.",
    )
    if member.header_offset < 0:
        raise zipfile.BadZipFile("a member lies before the archive's start")
    return archive.open(member)
