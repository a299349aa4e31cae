"""Which files an input names, and in what format each is."""

import glob
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

import pyarrow as pa
from pyarrow import fs

from noisyor.errors import InputError, require
from noisyor.paths import identity, local_path
from noisyor.preprocessing.reading import archives
from noisyor.preprocessing.reading.archives import Archive
from noisyor.preprocessing.reading.settings import DOCUMENT_FORMATS, FileFormat
from noisyor.stores import open_uri, raise_if_passing

_COMPRESSED = {".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd", ".lz4", ".snappy"}
_LITTER = {"_SUCCESS", "_metadata", "_common_metadata", "__MACOSX", "Thumbs.db", "desktop.ini"}
_SUFFIXES: dict[str, FileFormat] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "sheet"),
    **dict.fromkeys([".ris", ".nbib", ".enw", ".ciw"], "tagged"),
    **dict.fromkeys([".ldac", ".lda-c"], "ldac"),
    ".mtx": "mm",
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "arrow"),
    **dict.fromkeys([".mbox", ".mbx", ".eml", ".emlx"], "mail"),
    **dict.fromkeys([".vtt", ".srt", ".sbv"], "subtitles"),
    **dict.fromkeys([".docx", ".docm", ".dotx"], "docx"),
    ".pdf": "pdf",
    ".tfrecord": "tfrecord",
    ".array_record": "array_record",
}


@dataclass(frozen=True)
class SourceFile:
    filesystem: fs.FileSystem
    path: str
    size: int
    format: FileFormat
    span: range | None = None  # Only these bytes, or in Parquet only these row groups.
    first_line: int = 1
    modified: int | None = None  # In nanoseconds.
    archive: Archive | None = None  # The zip that holds it. Its path then goes on from the zip's.
    member: int = 0  # Its place there.

    @property
    def stored(self) -> tuple[str, int]:
        """The path and the size that the file system knows."""
        return (self.archive.path, self.archive.size) if self.archive else (self.path, self.size)

    @property
    def identity(self) -> str:
        path = self.stored[0]
        return identity(Path(path)) if self.filesystem.type_name == "local" else path


def find_files(source: str, declared: FileFormat | None) -> list[SourceFile]:
    """The files of a path, folder, zip archive, glob or URI, in a fixed order.

    A text file that is named alone holds a document on each line. Each text file in a folder or a
    glob is one document.
    """
    require(source, "No input was given; name a file, a folder or a glob.")
    try:
        filesystem, found, alone = _list(source)
        files = [file for info in found for file in _files_in(filesystem, info)]
    except (OSError, pa.ArrowException) as error:
        raise_if_passing(source, error)
        raise InputError(f"{source} cannot be opened ({error}); check the path.") from error
    require(files, f"{source} holds no files; check the path.")
    text: FileFormat = "lines" if alone and len(files) == 1 else "documents"
    return [
        replace(file, format=_format_of(file.path, declared) or text)
        for file in sorted(files, key=lambda file: file.path)
    ]


def _files_in(filesystem: fs.FileSystem, info: fs.FileInfo) -> list[SourceFile]:
    """The file itself, or an archive's members."""
    file = SourceFile(filesystem, info.path, info.size, "documents", modified=info.mtime_ns)
    if not info.path.lower().endswith(".zip"):
        return [file]
    archive = Archive(info.path, info.size, info.mtime_ns)
    try:
        members = archives.opened(filesystem, archive).infolist()
    except archives.FAULTS as error:
        raise InputError(
            f"{info.path} cannot be unpacked ({error}); check that it is whole."
        ) from error
    return [
        replace(
            file, path=f"{info.path}/{m.filename}", size=m.file_size, archive=archive, member=at
        )
        for at, m in enumerate(members)
        if not m.filename.endswith("/") and _is_wanted(PurePosixPath(m.filename).parts)
    ]


def _list(source: str) -> tuple[fs.FileSystem, list[fs.FileInfo], bool]:
    if "://" in source:
        filesystem, path = _open_uri(source)
        if "*" in path:
            return filesystem, _matches(filesystem, path), False
    else:
        filesystem, path = fs.LocalFileSystem(), str(local_path(source))
        if not os.path.lexists(path) and glob.has_magic(path):
            matches = filesystem.get_file_info(glob.glob(path, recursive=True))  # noqa: PTH207
            return filesystem, [info for info in matches if info.is_file], False
    info = filesystem.get_file_info(path)
    require(info.type != fs.FileType.NotFound, f"{source} does not exist; check the path.")
    if info.type == fs.FileType.Directory:
        listing = filesystem.get_file_info(fs.FileSelector(path, recursive=True))
        return filesystem, [item for item in listing if _is_content(item, path)], False
    require(info.is_file, f"{source} can be read only once, like a pipe; save it to a file.")
    return filesystem, [info], True


def _open_uri(source: str) -> tuple[fs.FileSystem, str]:
    """People write a key as it is, with its spaces, accents and `#`."""
    place, mark, options = source.partition("?")
    return open_uri(quote(unquote(place), safe="/:@*") + mark + options)


def _matches(filesystem: fs.FileSystem, pattern: str) -> list[fs.FileInfo]:
    """In a URI, `*` and `**/` are the only wildcards."""
    folder = pattern.partition("*")[0].rpartition("/")[0]
    expression = re.escape(pattern).replace(r"\*\*/", "(.+/)?").replace(r"\*", "[^/]*")
    selector = fs.FileSelector(folder, allow_not_found=True, recursive=True)
    return [
        info
        for info in filesystem.get_file_info(selector)
        if re.fullmatch(expression, info.path) and _is_content(info, folder)
    ]


def _is_content(info: fs.FileInfo, folder: str) -> bool:
    return bool(info.is_file) and _is_wanted(PurePosixPath(info.path).relative_to(folder).parts)


def _is_wanted(parts: tuple[str, ...]) -> bool:
    """Leave out what systems drop into folders: .git, .DS_Store, _SUCCESS and the like."""
    if len(parts) > 2 and parts[-2] in ("cur", "new"):  # Maildir's folders are named as `.Sent`.
        parts = (*parts[:-3], parts[-1])
    return not any(part.startswith((".", "~$")) or part in _LITTER for part in parts)


def _format_of(path: str, declared: FileFormat | None) -> FileFormat | None:
    """A Word file or a PDF is a document too."""
    name = PurePosixPath(re.sub(r"-\d+-of-\d+$", "", path.lower()))
    found = _SUFFIXES.get(
        name.with_suffix("").suffix if name.suffix in _COMPRESSED else name.suffix
    )
    return found if declared == "documents" and found in DOCUMENT_FORMATS else declared or found
