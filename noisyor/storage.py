"""Versioned folders whose manifest is written last, so that a crash leaves nothing half true."""

import codecs
import hashlib
import json
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from noisyor import paths
from noisyor.errors import InputError, require
from noisyor.paths import AnyPath

Manifest = dict[str, Any]
Schema = TypeVar("Schema")
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=2**53)]


class DamageError(InputError):
    """A stored file is not as it was written."""


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's listing, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: AnyPath, content: bytes) -> None:
    """Afterwards, or after a crash, `path` holds either its old content or all of the new."""
    if not isinstance(path, Path):
        path.write_bytes(content)
        return
    # A task that was given up for dead may still be writing the same file.
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        partial.write_bytes(content)
        sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync(path.parent)


def write_json(path: AnyPath, content: object) -> None:
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    write_atomically(path, f"{text}\n".encode())


def read_json(path: AnyPath) -> Any:
    try:
        return msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except (FileNotFoundError, IsADirectoryError, ValueError, RecursionError) as error:
        raise damaged(path, str(error)) from error


def checked(found: object, schema: type[Schema], path: AnyPath) -> Schema:
    """What was read from `path`, as the type that describes it. Other keys are left out."""
    try:
        return msgspec.convert(found, schema)
    except msgspec.ValidationError as error:
        raise damaged(path, str(error)[:200]) from error


def write_arrays(path: AnyPath, arrays: Mapping[str, NDArray[Any]]) -> str:
    """Write a safetensors file, and return its checksum for the manifest."""
    content = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
    write_atomically(path, content)
    return hashlib.sha256(content).hexdigest()


def read_arrays(path: AnyPath, checksum: str) -> dict[str, NDArray[Any]]:
    try:
        content = path.read_bytes()
        arrays = safetensors.numpy.load(content)
    except (FileNotFoundError, KeyError, safetensors.SafetensorError) as error:
        raise damaged(path, str(error)) from error
    if hashlib.sha256(content).hexdigest() != checksum:
        raise damaged(path, "its checksum is not the one recorded beside it")
    return arrays


def damaged(path: AnyPath, cause: str) -> DamageError:
    return DamageError(f"{path} is damaged ({cause}); restore it from a copy, or make it again.")


def fingerprint(*parts: object) -> str:
    """A stable digest of plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Format:
    """One kind of stored folder."""

    name: str
    version: int
    manifest: str = "manifest.json"

    def is_complete(self, folder: AnyPath) -> bool:
        return (folder / self.manifest).is_file()

    def finish(self, folder: AnyPath, fields: Manifest) -> None:
        """Write the manifest. Call it once everything else in the folder is on disk."""
        header = {"format": self.name, "format_version": self.version}
        write_json(folder / self.manifest, header | fields)

    def read(self, folder: AnyPath, *required: str) -> Manifest:
        path = folder / self.manifest
        require(path.is_file(), f"{folder} is not a {self.name} folder: it has no {self.manifest}.")
        found = read_json(path)
        if not isinstance(found, dict) or found.get("format") != self.name:
            raise damaged(path, f"it does not describe a {self.name}")
        version = found.get("format_version")
        if not isinstance(version, int) or version < 1:
            raise damaged(path, "it has no format version")
        require(
            version <= self.version,
            f"{path} has format version {version}, and this release reads up to "
            f"{self.version}; upgrade noisyor.",
        )
        for key in required:
            if key not in found:
                raise damaged(path, f"it lacks {key!r}")
        return found

    def discard(self, folder: AnyPath) -> None:
        """Delete the folder, manifest first, so that no partial deletion counts as whole."""
        if folder.exists():
            (folder / self.manifest).unlink(missing_ok=True)
            paths.remove_tree(folder)
