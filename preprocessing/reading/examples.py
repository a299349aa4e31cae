"""The files of a TFDS data set: `tf.train.Example`s in TFRecord or ArrayRecord.

TensorFlow's own reader would add 800 MB to every task, and cannot open PyArrow's file systems.
"""

import shutil
import struct
import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import count, islice
from typing import Any

from pyarrow import fs

from noisyor.errors import InputError, require
from noisyor.preprocessing.extras import require_tfds_extra
from noisyor.preprocessing.reading.columns import SAMPLE_ROWS, find_columns, joined
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long
from noisyor.preprocessing.reading.streams import open_bytes

_MAX_RECORD_BYTES = 16 * MAX_DOCUMENT_LENGTH  # A record has other features beside its text.
_RECORDS_AT_ONCE = 256


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    columns: dict[str, list[object]] = {}
    with closing(_features(file)) as records:
        for features in islice(records, SAMPLE_ROWS):
            for name in sorted(features):
                texts = features[name].bytes_list.value[:1]
                columns.setdefault(name, []).extend(t[:800].decode(errors="replace") for t in texts)
    return columns


def read(file: SourceFile, settings: DataSettings) -> Iterator[str]:
    chosen: list[str] = []
    for number, features in enumerate(_features(file), 1):
        if not chosen:
            names = sorted(features)
            chosen = [names[i] for i in find_columns(names, settings.text_columns, file.path)]
        place = f"{file.path}, record {number},"
        yield joined(_text_of(features[name], name, place, settings.encoding) for name in chosen)


def _text_of(feature: Any, name: str, place: str, encoding: str) -> str:
    values = feature.bytes_list.value
    if len(values) > 1 or feature.WhichOneof("kind") not in (None, "bytes_list"):
        raise InputError(f"{place} has no single text in {name!r}; choose with --text-column.")
    try:
        text: str = values[0].decode(encoding) if values else ""
    except UnicodeDecodeError as error:
        raise InputError(
            f"{place} is not valid {encoding}; give its encoding with --encoding."
        ) from error
    if len(text) > MAX_DOCUMENT_LENGTH:
        raise too_long(place)
    return text


def _features(file: SourceFile) -> Generator[Any, None, None]:
    require_tfds_extra(f"Reading {file.format}", "tensorflow_datasets", "google_crc32c")
    from google.protobuf.message import DecodeError
    from tensorflow_datasets.proto import tf_example_pb2

    records = _tfrecords(file) if file.format == "tfrecord" else _array_records(file)
    for number, record in enumerate(records, 1):
        try:
            yield tf_example_pb2.Example.FromString(record).features.feature
        except DecodeError as error:
            raise _damaged(file, number) from error


def _tfrecords(file: SourceFile) -> Iterator[bytes]:
    """A record is its length, that length's checksum, its bytes, and their checksum."""
    import google_crc32c

    def checked(stream: Any, size: int, number: int) -> bytes:
        content: bytes = stream.read(size)
        crc = google_crc32c.value(content)
        masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
        if len(content) != size or stream.read(4) != struct.pack("<I", masked):
            raise _damaged(file, number)
        return content

    with open_bytes(file) as stream:
        for number in count(1):
            if not stream.peek(1):
                return
            (size,) = struct.unpack("<Q", checked(stream, 8, number))
            if size > _MAX_RECORD_BYTES:
                raise too_long(f"{file.path}, record {number},")
            yield checked(stream, size, number)


def _array_records(file: SourceFile) -> Iterator[bytes]:
    from array_record.python.array_record_module import ArrayRecordReader

    with tempfile.NamedTemporaryFile() as copy:
        path = file.path
        if not isinstance(file.filesystem, fs.LocalFileSystem):  # The reader takes local paths.
            with open_bytes(file) as stream:
                shutil.copyfileobj(stream, copy)
            copy.flush()
            path = copy.name
        reader, first = ArrayRecordReader(path), 0
        require(reader.ok(), str(_damaged(file, 1)))
        try:
            for first in range(0, reader.num_records(), _RECORDS_AT_ONCE):
                yield from reader.read(first, min(first + _RECORDS_AT_ONCE, reader.num_records()))
            reader.close()
        except RuntimeError as error:
            raise _damaged(file, first + 1) from error


def _damaged(file: SourceFile, number: int) -> InputError:
    return InputError(
        f"{file.path}, record {number}, is damaged; delete the data set, and prepare it again."
    )
