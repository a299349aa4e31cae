"""Object stores' file systems, and their faults that pass."""

import re
from typing import Any

from pyarrow import fs

_S3_ATTEMPTS = 5  # With growing waits. PyArrow's own policy never asks again after a 503.
_GCS_SECONDS = 60  # PyArrow's own would wait for a quarter of an hour.
# PyArrow raises a plain `OSError` for all of these, so only its words tell them from damage.
_PASSING = re.compile(
    r"AWS Error (?:SERVICE_UNAVAILABLE|SLOW_DOWN|THROTTLING|INTERNAL_FAILURE|NETWORK_CONNECTION"
    r"|REQUEST_TIMEOUT|UNKNOWN \(HTTP status (?:5\d\d|408|429)\))"
    r"|google::cloud::Status\((?:UNAVAILABLE|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|INTERNAL)"
)


class StoreError(OSError):
    """A store did not answer, which is no fault of the file. Ray runs such a task again."""


def raise_if_passing(path: object, cause: object) -> None:
    """Call it before a failure to read is blamed on the file."""
    if isinstance(cause, StoreError):
        raise cause
    if _PASSING.search(str(cause)):
        raise StoreError(f"The store of {path} does not answer ({str(cause).strip()})")


class _PatientS3(fs.S3FileSystem):  # type: ignore[misc]
    """PyArrow leaves the policy out when it pickles a file system for a task."""

    def __init__(self, options: dict[str, Any]) -> None:
        policy = fs.AwsStandardS3RetryStrategy(max_attempts=_S3_ATTEMPTS)
        super().__init__(**options | {"retry_strategy": policy})
        self._options = options

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _PatientS3, (self._options,)


def open_uri(uri: str) -> tuple[fs.FileSystem, str]:
    """`FileSystem.from_uri`, with a store's requests tried again for a while."""
    if uri.startswith(("gs://", "gcs://")) and "retry_limit_seconds=" not in uri:
        uri += f"{'&' if '?' in uri else '?'}retry_limit_seconds={_GCS_SECONDS}"
    filesystem, path = fs.FileSystem.from_uri(uri)
    if isinstance(filesystem, fs.S3FileSystem):
        filesystem = _PatientS3(filesystem.__reduce__()[1][0])
    return filesystem, path
