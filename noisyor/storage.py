"""Files that are written whole or not at all, and checked as they are read."""

import codecs
import hashlib
import json
import os
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from noisyor.errors import InputError
from noisyor.paths import AnyPath
from noisyor.stores import raise_if_passing

Manifest = dict[str, Any]
Schema = TypeVar("Schema")
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=2**53)]
_TEMPORARY = re.compile(r"\.noisyor-[0-9a-f]{16}\.partial")


class DamageError(InputError):
    """A stored file is not as it was written."""


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's listing, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def temporary_in(folder: AnyPath) -> AnyPath:
    """A name for a file or a folder that nobody else can have chosen."""
    return folder / f".noisyor-{secrets.token_hex(8)}.partial"


def is_temporary(name: str) -> bool:
    """Unless somebody is writing to its folder, a killed writer left it."""
    return _TEMPORARY.fullmatch(name) is not None


def write_atomically(path: AnyPath, content: bytes, is_lasting: bool = True) -> None:
    """`path` holds its old content or all of the new: if `is_lasting`, after a crash too."""
    if not isinstance(path, Path):
        path.write_bytes(content)
        return
    # A task that was given up for dead may still be writing the same file.
    partial = path.with_name(temporary_in(path.parent).name)
    try:
        partial.write_bytes(content)
        if is_lasting:
            sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if is_lasting:
        sync(path.parent)


def as_json(content: object) -> bytes:
    # With an indent, the standard library writes a vocabulary in Python, and not in C.
    compact = json.dumps(content, ensure_ascii=False, allow_nan=False).encode()
    return msgspec.json.format(compact, indent=1) + b"\n"


def write_json(path: AnyPath, content: object) -> None:
    write_atomically(path, as_json(content))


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
    """A store that does not answer has damaged nothing, and that is raised at once."""
    raise_if_passing(path, cause)
    return DamageError(f"{path} is damaged ({cause}); restore it from a copy, or make it again.")


def fingerprint(*parts: object) -> str:
    """A stable digest of plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
