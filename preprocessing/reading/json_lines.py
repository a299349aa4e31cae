"""JSON: an object, or a bare string, on each line or in one array."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from noisyor.errors import InputError
from noisyor.preprocessing.reading import json_array
from noisyor.preprocessing.reading.columns import (
    SAMPLE_ROWS,
    USUAL_NAME,
    find_column,
    joined,
    normalised,
)
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import read_lines


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    columns: dict[str, list[object]] = {}
    for _, record in islice(_records(file, settings), SAMPLE_ROWS):
        for name, value in record.items():
            columns.setdefault(name, []).append(value[:200] if isinstance(value, str) else None)
    return columns


def sample_cells(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    records = [record for _, record in islice(_records(file, settings), SAMPLE_ROWS)]
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def read_cells(
    file: SourceFile, settings: DataSettings, names: Sequence[str]
) -> Iterator[list[str]]:
    """Each value spelt as JSON."""
    keys, unseen, first = list(map(normalised, names)), set(names), None
    for _, record in _records(file, settings):
        first = first or list(record)
        loose = (
            record if record.keys() >= set(names) else {normalised(k): v for k, v in record.items()}
        )
        values = [record.get(name, loose.get(key)) for name, key in zip(names, keys, strict=True)]
        if unseen:
            unseen = {
                name for name in unseen if name not in record and normalised(name) not in loose
            }
        yield list(map(json.dumps, values))
    for name in sorted(unseen - set(settings.text_columns)) if first else ():
        find_column(first or [], name, file.path, "--keep")


def read(file: SourceFile, settings: DataSettings) -> Iterator[str]:
    columns = settings.text_columns or ("",)
    first_keys, unseen = None, set(columns)
    for number, record in _records(file, settings):
        first_keys = first_keys or list(record)
        keys = [_key_of(column, record) for column in columns]
        if unseen:
            unseen -= {column for column, key in zip(columns, keys, strict=True) if key in record}
        yield joined([_text_of(record, key, file, number) for key in dict.fromkeys(keys)])
    if first_keys and not (file.span and file.span.start):
        for column in sorted(unseen):
            find_column(first_keys, column, file.path)


def _key_of(column: str, record: dict[str, Any]) -> str:
    if column in record:
        return column
    return next((name for name in record if normalised(name) == normalised(column)), column)


def _text_of(record: dict[str, Any], key: str, file: SourceFile, number: int) -> str:
    value = record.get(key)  # Some writers leave a null's key out.
    if isinstance(value, list | dict):
        raise InputError(
            f"{file.path}, line {number}, has a list or an object in {key!r}; "
            "put a string there, or choose another field with --text-column."
        )
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    return str(value).encode(errors="replace").decode()


def _records(file: SourceFile, settings: DataSettings) -> Iterator[tuple[int, dict[str, Any]]]:
    values = json_array.items if json_array.is_array(file, settings.encoding) else _lines
    for number, record in values(file, settings.encoding):
        if isinstance(record, list):
            raise _not_a_record(file, number, "it is a list")
        is_object = isinstance(record, dict)
        yield number, record if is_object else {(*settings.text_columns, USUAL_NAME)[0]: record}


def _lines(file: SourceFile, encoding: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(file, encoding), file.first_line):
        if line.isspace():
            continue
        try:
            yield number, json.loads(line.lstrip("\ufeff"), strict=False)
        except (ValueError, RecursionError) as error:
            raise _not_a_record(file, number, getattr(error, "msg", str(error))) from error


def _not_a_record(file: SourceFile, number: int, cause: str) -> InputError:
    return InputError(
        f"{file.path}, line {number}, is not a JSON object ({cause}); write one whole object on "
        "each line, or one array of objects."
    )
