"""Arrow's files and streams, which Feather and Hugging Face's `save_to_disk` also write."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from noisyor.errors import InputError
from noisyor.preprocessing.reading import arrays, capped
from noisyor.preprocessing.reading.columns import find_columns, require_one_each
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.remembered import remembered
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import on_disk


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    return _start(file)[1]


def _start(file: SourceFile) -> tuple[pa.Schema, dict[str, list[object]]]:
    def read() -> tuple[pa.Schema, dict[str, list[object]]]:
        with _open(file, []) as batches:
            return batches.schema, arrays.sample(batches.schema, batches)

    return remembered(file, None, read)


def read_columns(file: SourceFile, names: Sequence[str], n_rows: int) -> Iterator[pa.Table]:
    places = find_columns(_start(file)[0].names, names, file.path)
    require_one_each(places, names, file.path)
    for columns in _batches(file, places, n_rows):
        yield pa.Table.from_arrays(columns, list(names))


def read_texts(
    file: SourceFile, settings: DataSettings, n_rows: int
) -> Iterator[tuple[pa.Array, pa.Table]]:
    """With their kept columns."""
    places = arrays.places_to_read(_start(file)[0], settings, file.path)
    return arrays.texts_and_kept(_batches(file, places, n_rows), settings, file.path)


def _batches(file: SourceFile, places: list[int], n_rows: int) -> Iterator[list[pa.Array]]:
    with _open(file, places) as batches:
        for batch in batches:
            for first in range(0, len(batch), n_rows):
                yield batch.slice(first, n_rows).columns


@contextmanager
def _open(file: SourceFile, places: list[int]) -> Iterator[pa.RecordBatchReader]:
    """Arrow unpacks a batch whole, whatever its size, and trusts the offsets in it."""
    with on_disk(file) as path, capped.running("arrow", path) as script:
        script.send(json.dumps(places).encode() + b"\n")
        try:
            yield pa.ipc.open_stream(script.replies)
        except (pa.ArrowException, OSError) as error:
            script.replies.close()
            raise _refusal(file, script.failure() or str(error)) from error
        if not script.replies.read(1) and (cause := script.failure()):
            raise _refusal(file, cause)


def _refusal(file: SourceFile, cause: str) -> InputError:
    if cause == "limit":
        return InputError(
            f"{file.path} has a batch that unpacks past the limit of "
            f"{capped.MOST_MEMORY // 10**6} MB; save it as Parquet, or without compression."
        )
    return InputError(
        f"{file.path} cannot be read as Arrow ({cause.rpartition('Invalid: ')[2]}); check that it "
        "is whole, and not of Feather's version 1."
    )
