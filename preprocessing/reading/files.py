"""Which files an input names, and in what format each is."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

import pyarrow as pa
from pyarrow import fs

from noisyor.errors import InputError, require
from noisyor.paths import identity, local_path
from noisyor.preprocessing.reading.settings import FileFormat

_COMPRESSED = {".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd", ".lz4", ".snappy"}
_TABLES: dict[str, FileFormat] = {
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

    @property
    def identity(self) -> str:
        return identity(Path(self.path)) if self.filesystem.type_name == "local" else self.path


def find_files(source: str, declared: FileFormat | None) -> list[SourceFile]:
    """The files of a path, folder, glob or URI, in a fixed order.

    A text file that is named alone holds a document on each line. Each text file in a folder or a
    glob is one document.
    """
    require(source, "No input was given; name a file, a folder or a glob.")
    try:
        filesystem, found, alone = _list(source)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{source} cannot be opened ({error}); check the path.") from error
    require(found, f"{source} holds no files; check the path.")
    text: FileFormat = "lines" if alone else "documents"
    files = [
        SourceFile(
            filesystem,
            info.path,
            info.size,
            declared or _table_format(info.path) or text,
            modified=info.mtime_ns,
        )
        for info in sorted(found, key=lambda info: info.path)
    ]
    tables = [file for file in files if file.format != text]
    if 0 < len(tables) < len(files):
        other = next(file for file in files if file.format == text)
        raise InputError(
            f"{source} mixes tables ({tables[0].path}) with other files ({other.path}); "
            "choose among them with a quoted glob, such as 'folder/*.csv'."
        )
    return files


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
    opened: tuple[fs.FileSystem, str] = fs.FileSystem.from_uri(
        quote(unquote(place), safe="/:@*") + mark + options
    )
    return opened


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
    """Leave out what systems drop into folders: .git, .DS_Store, _SUCCESS and the like."""
    parts = PurePosixPath(info.path).relative_to(folder).parts
    litter = {"_SUCCESS", "_metadata", "_common_metadata", "__MACOSX", "Thumbs.db", "desktop.ini"}
    return bool(info.is_file) and not any(
        part.startswith((".", "~$")) or part in litter for part in parts
    )


def _table_format(path: str) -> FileFormat | None:
    name = PurePosixPath(re.sub(r"-\d+-of-\d+$", "", path.lower()))
    return _TABLES.get(name.with_suffix("").suffix if name.suffix in _COMPRESSED else name.suffix)
