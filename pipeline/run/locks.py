"""One writer for a folder. A lock outlives its holder by seconds at most."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path

import filelock

from noisyor.outputs import Mark
from noisyor.paths import AnyPath, StorePath
from noisyor.progress import Progress

_SECONDS_BETWEEN_BEATS, _SILENT_SECONDS = 2.0, 12.0
_LEASE = Mark(rb"^[0-9a-f]{64}( [0-9]+)?$")  # On a disk, a lock is an empty file.


class BusyError(Exception):
    """A live process holds the lock."""


def hold(path: AnyPath, progress: Progress) -> AbstractContextManager[None]:
    with suppress(FileNotFoundError):  # Its holder has just left.
        _LEASE.check(path)
    return _file_lock(path) if isinstance(path, Path) else _lease(path, progress)


@contextmanager
def _file_lock(path: Path) -> Iterator[None]:
    lock = filelock.FileLock(path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise BusyError from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _lease(path: StorePath, progress: Progress) -> Iterator[None]:
    """A store has no locks, so the holder keeps rewriting an object. No clocks are compared."""

    def read() -> bytes:
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return b""

    if seen := read():
        with progress.task(f"Seeing whether the last user of {path.parent} is still there"):
            deadline = time.monotonic() + _SILENT_SECONDS
            while (now := read()) and time.monotonic() < deadline:
                if now != seen:
                    raise BusyError
                time.sleep(_SECONDS_BETWEEN_BEATS / 4)
    token, done = secrets.token_hex().encode(), threading.Event()
    path.write_bytes(token)
    time.sleep(_SECONDS_BETWEEN_BEATS / 2)  # Of two that start together, the later writer wins.
    if read() != token:
        raise BusyError

    def beat() -> None:
        for number in count():
            if done.wait(_SECONDS_BETWEEN_BEATS):
                return
            with suppress(OSError):
                path.write_bytes(b"%s %d" % (token, number))

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        done.set()
        heart.join()
        with suppress(OSError):
            path.unlink()
