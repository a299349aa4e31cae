"""Writing one file that appears only when it is whole, however long that takes."""

import errno
import fcntl
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from noisyor import paths, storage
from noisyor.errors import InputError, require
from noisyor.paths import AnyPath

_FOLDER = re.compile(r"\.noisyor-[0-9a-f]{16}\.staged")
_LOCK = ".lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def staged(target: AnyPath) -> Iterator[Path]:
    """A local file in a hidden folder, which becomes the target if all goes well."""
    near = target.parent if isinstance(target, Path) else Path(tempfile.gettempdir())
    folder, was_taken = near / f".noisyor-{secrets.token_hex(8)}.staged", paths.is_taken(target)
    try:
        near.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(near)
        folder.mkdir(mode=0o700)
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise _no_room(error, target) from error
        raise InputError(
            f"{target} cannot be written ({error.strerror}); write elsewhere."
        ) from error
    try:
        with _held(folder):
            yield (path := folder / target.name)
            require(
                was_taken or not paths.is_taken(target),
                f"{target} has appeared since this began; move it, or write elsewhere.",
            )
            _deliver(path, target)
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise _no_room(error, target) from error
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_bytes(target: AnyPath, content: bytes) -> None:
    with staged(target) as path:
        path.write_bytes(content)


def _no_room(error: OSError, target: AnyPath) -> OSError:
    return OSError(error.errno, os.strerror(error.errno or 0), str(target))


def _deliver(path: Path, target: AnyPath) -> None:
    if isinstance(target, Path):
        storage.sync(path)
        path.replace(target)
    else:
        with (
            path.open("rb") as source,
            target.filesystem.open_output_stream(str(target.key), compression=None) as sink,
        ):
            shutil.copyfileobj(source, sink)


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    """The system lets go of the lock when its process dies. It is named only once it is held."""
    with (folder / f"{_LOCK}.new").open("wb") as lock:
        with suppress(OSError):  # Where nobody can lock, nobody clears.
            fcntl.flock(lock, fcntl.LOCK_EX)
        Path(lock.name).replace(folder / _LOCK)
        yield


def _remove_abandoned(near: Path) -> None:
    """What killed commands left. A live command's folder is locked."""
    for folder in near.glob(".noisyor-*"):
        if _FOLDER.fullmatch(folder.name):
            with suppress(OSError), (folder / _LOCK).open("r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
