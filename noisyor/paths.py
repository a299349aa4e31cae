"""Paths on a disk, in S3 or in Google Cloud Storage, with the few operations that all have."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeAlias
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from noisyor.errors import InputError, require
from noisyor.stores import open_uri, raise_if_passing

_SECRET_PARAMETERS = ("key", "secret", "token", "password", "sig", "credential")


@cache
def _filesystem(prefix: str, bucket: str, options: str) -> fs.FileSystem:
    try:
        return open_uri(f"{prefix}{bucket}" + f"?{options}" * bool(options))[0]
    except (OSError, pa.ArrowException) as error:
        raise_if_passing(prefix + bucket, error)
        raise InputError(
            f"{prefix}{bucket} cannot be opened ({error}); check the address."
        ) from error


@dataclass(frozen=True, order=True)
class StorePath:
    """An object, or the prefix of some. Writing one is atomic, and folders need no making."""

    key: PurePosixPath  # From the bucket on.
    options: str  # The query of PyArrow's URIs, such as `endpoint_override=...`.
    prefix: str = "s3://"  # All that stands before the bucket.

    def __truediv__(self, name: str) -> "StorePath":
        return replace(self, key=self.key / name)

    def __str__(self) -> str:
        return f"{self.prefix}{self.key}" + f"?{self.options}" * bool(self.options)

    @property
    def filesystem(self) -> fs.FileSystem:
        return _filesystem(self.prefix, self.key.parts[0], self.options)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def parent(self) -> "StorePath":
        return replace(self, key=self.key.parent)

    def _type(self) -> fs.FileType:
        return self.filesystem.get_file_info(str(self.key)).type

    def exists(self) -> bool:
        return bool(self._type() != fs.FileType.NotFound)

    def is_file(self) -> bool:
        return bool(self._type() == fs.FileType.File)

    def is_dir(self) -> bool:
        return bool(self._type() == fs.FileType.Directory)

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        pass

    def iterdir(self) -> Iterator["StorePath"]:
        listing = self.filesystem.get_file_info(
            fs.FileSelector(str(self.key), allow_not_found=True)
        )
        return (self / PurePosixPath(info.path).name for info in listing)

    def read_bytes(self) -> bytes:
        with open_file(self) as file:
            return bytes(file.read())

    def write_bytes(self, content: bytes) -> None:
        with self.filesystem.open_output_stream(str(self.key), compression=None) as stream:
            stream.write(content)

    def unlink(self, missing_ok: bool = False) -> None:
        if not missing_ok or self.is_file():
            self.filesystem.delete_file(str(self.key))


AnyPath: TypeAlias = Path | StorePath


def local_path(address: str | os.PathLike[str]) -> Path:
    """As in a shell, a leading `~` stays part of the name unless it names a home folder."""
    require("\0" not in os.fspath(address), f"{address!r} holds a null character; check the path.")
    return Path(os.path.expanduser(address))  # noqa: PTH111 (pathlib's raises for `~notes.txt`)


def as_path(address: str | os.PathLike[str] | AnyPath) -> AnyPath:
    if not isinstance(address, str) or "://" not in address:
        return address if isinstance(address, StorePath) else local_path(address)
    refuse_credentials(address)
    parts = urlsplit(address, allow_fragments=False)
    if parts.scheme == "file":
        return Path(unquote(parts.path))
    user, mark, bucket = parts.netloc.rpartition("@")
    require(
        parts.scheme in ("s3", "gs", "gcs") and bucket,
        f"{address} cannot hold a folder; use a path, s3://BUCKET/PREFIX or gs://BUCKET/PREFIX.",
    )
    key = PurePosixPath(bucket + unquote(parts.path))
    return StorePath(key, parts.query, f"{parts.scheme}://{user}{mark}")


def absolute(place: AnyPath) -> AnyPath:
    return place.absolute() if isinstance(place, Path) else place


def refuse_credentials(address: str) -> None:
    """Addresses are stored and logged. This message must not quote one."""
    if "://" in address:
        scheme, _, rest = address.partition("://")
        rest = rest.removeprefix("anonymous@")  # As PyArrow names a public bucket of Google's.
        # A secret key may hold a slash, which hides it from a URL parser.
        has_user = "@" in rest and ":" in rest.partition("@")[0]
        has_user |= "@" in rest.partition("/")[0] and not scheme.startswith("abfs")
        names = " ".join(parse_qs(rest.partition("?")[2])).lower()
        require(
            not has_user and not any(word in names for word in _SECRET_PARAMETERS),
            "An address holds credentials, which would be stored and logged; put them in the "
            "environment.",
        )


def children(folder: AnyPath) -> list[AnyPath]:
    """In order of name. A folder that does not exist has none."""
    may_be_there = isinstance(folder, StorePath) or folder.is_dir()  # To ask a store is slow.
    found: list[AnyPath] = list(folder.iterdir()) if may_be_there else []
    return sorted(found, key=lambda place: place.name)


def open_file(place: AnyPath) -> pa.NativeFile:
    """For reading at any offset."""
    if isinstance(place, Path):
        return pa.OSFile(str(place))
    return place.filesystem.open_input_file(str(place.key))


def is_taken(place: AnyPath) -> bool:
    """A link that leads nowhere takes its name too."""
    return os.path.lexists(place) if isinstance(place, Path) else place.exists()


def is_local_folder(place: AnyPath) -> bool:
    return isinstance(place, Path) and place.is_dir()


def blocks_a_folder(place: AnyPath) -> bool:
    """In a store, an object may share its name with a prefix."""
    return isinstance(place, Path) and is_taken(place) and not place.is_dir()


def is_link(place: AnyPath) -> bool:
    return isinstance(place, Path) and place.is_symlink()


def identity(place: AnyPath) -> str:
    """The same for every way to spell a file that exists."""
    if isinstance(place, StorePath):
        return str(place.key)
    facts = place.stat()
    return f"{facts.st_dev}:{facts.st_ino}"


def is_inside(place: AnyPath, folder: AnyPath) -> bool:
    if isinstance(place, StorePath):
        return isinstance(folder, StorePath) and place.key.is_relative_to(folder.key)
    return isinstance(folder, Path) and place.resolve().is_relative_to(folder.resolve())


def remove_if_empty(folder: AnyPath) -> None:
    if isinstance(folder, Path):
        with suppress(OSError):
            folder.rmdir()
    elif folder.is_dir() and not children(folder):
        remove_tree(folder)


def remove_tree(folder: AnyPath) -> None:
    """Only for a folder with a temporary name, in which nothing can be the user's."""
    if not folder.exists():
        return
    if isinstance(folder, Path):
        shutil.rmtree(folder)
    else:
        with suppress(FileNotFoundError):  # In Google's store, it goes with its last object.
            folder.filesystem.delete_dir(str(folder.key))


@contextmanager
def on_disk(place: AnyPath) -> Iterator[Path]:
    """A file, or a folder of files, for a library that takes only local paths."""
    if isinstance(place, Path):
        yield place
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / place.name
        if place.is_dir():
            copy.mkdir()
        fs.copy_files(str(place.key), str(copy), source_filesystem=place.filesystem)
        yield copy
