"""The first rows of a file that must be read whole to give them. A run asks for them often."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypeVar

from noisyor.preprocessing.reading.files import SourceFile

Sample = TypeVar("Sample")
_MOST_FILES = 4
_samples: dict[tuple[object, ...], Any] = {}


def remembered(file: SourceFile, part: str | None, read: Callable[[], Sample]) -> Sample:
    """What `read` gave for this part of the file, unless the file has changed since."""
    key = (file.identity, file.path, file.size, file.modified, file.format, part)
    found: Sample | None = _samples.get(key)
    if found is None:
        found = read()
        if len(_samples) >= _MOST_FILES:
            _samples.clear()
        _samples[key] = found
    return deepcopy(found)
