"""The publishers' files: from the user's folder, or else fetched once and checked."""

import hashlib
import http.client
import urllib.error
import urllib.request
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from noisyor import storage
from noisyor.errors import InputError
from noisyor.progress import Progress

_MOST_BYTES = 2**24
_SECONDS = 30


class Source(NamedTuple):
    path: str  # Under a data folder.
    url: str
    sha256: str


def cache_folder() -> Path:
    return user_cache_path("noisyor") / "data"


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def obtain(source: Source, data: Path | None, progress: Progress) -> bytes:
    """A file in `data` is the user's own choice, so its checksum may be any."""
    if data is not None and (data / source.path).is_file():
        return (data / source.path).read_bytes()
    cached = cache_folder() / source.path
    if cached.is_file() and checksum(content := cached.read_bytes()) == source.sha256:
        return content
    remedy = f"get a copy, put it at DIR/{source.path}, and add --data DIR."
    with progress.task(f"Fetching {source.url}"):
        try:
            with urllib.request.urlopen(source.url, timeout=_SECONDS) as answer:
                content = bytes(answer.read(_MOST_BYTES))
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError):
                error.close()
            raise InputError(f"{source.url} cannot be fetched ({error}); {remedy}") from error
    if checksum(content) != source.sha256:
        raise InputError(f"What came from {source.url} has the wrong checksum; {remedy}")
    cached.parent.mkdir(parents=True, exist_ok=True)
    storage.write_atomically(cached, content)
    return content


def unreadable(source: Source, error: Exception) -> InputError:
    return InputError(
        f"{source.path} in the data folder is not in its publisher's format ({error}); replace it "
        f"with {source.url}."
    )
