"""JSON's records: objects or bare strings, by line or in an array. Dots name nested fields."""

import json
import math
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Any

from noisyor.errors import InputError
from noisyor.preprocessing.reading import json_documents
from noisyor.preprocessing.reading.columns import (
    SAMPLE_ROWS,
    USUAL_NAME,
    are_tokens,
    find_column,
    is_prose,
    joined,
    normalised,
)
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.json_documents import Item
from noisyor.preprocessing.reading.json_texts import text_of_list
from noisyor.preprocessing.reading.omissions import Omissions
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import read_lines

_DEEPEST = 8
_MOST_SAMPLED = 50 * SAMPLE_ROWS  # Items, of all of a file's arrays.
_ABSENT = object()
Flags = dict[str, str | None]


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    """A lone object's own fields count only if it has a text, or none of its arrays has."""
    found: dict[bool, dict[str, list[object]]] = {False: {}, True: {}}
    counts = Counter[str | None]()
    with closing(_items(file, settings)) as items:
        for number, item in enumerate(items):
            counts[item.array] += 1
            if counts[item.array] <= SAMPLE_ROWS:
                for name, value in _leaves(_as_record(item, file, settings), "", 0):
                    cells = found[bool(item.array)].setdefault(name, [])
                    cells.append(value[:200] if isinstance(value, str) else value)
            if max(counts[None], counts[""]) >= SAMPLE_ROWS or number > _MOST_SAMPLED:
                break
    own, listed = found[False], found[True]
    if settings.text_columns:
        return own | listed
    has_text = USUAL_NAME in map(normalised, own) and not isinstance(
        own.get(USUAL_NAME, [0])[0], list
    )
    is_wrapper = any(len(cells) > 1 and is_prose(cells) for cells in listed.values())
    return (
        listed
        if listed and not has_text and (is_wrapper or not any(map(is_prose, own.values())))
        else own
    )


def _leaves(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, object]]:
    for key, value in record.items():
        if isinstance(value, dict) and value and depth < _DEEPEST:
            yield from _leaves(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, value


def read_cells(
    file: SourceFile, settings: DataSettings, names: Sequence[str]
) -> Iterator[list[str]]:
    """Each value spelt as JSON."""
    flags: Flags = {name: None for name in names if name not in settings.text_columns}
    for _, values in _values(file, settings, names, flags):
        yield list(map(json.dumps, values))


def read(file: SourceFile, settings: DataSettings, omissions: Omissions) -> Iterator[list[str]]:
    """The kept values are spelt as JSON."""
    names = tuple({normalised(name): name for name in settings.text_columns or ("",)}.values())
    flags: Flags = dict.fromkeys(settings.keep) | dict.fromkeys(names, "--text-column")
    with_strings = set[str]()
    for line, values in _values(file, settings, (*names, *settings.keep), flags):
        named = list(zip(values, names, strict=False))
        with_strings.update(name for value, name in named if isinstance(value, str) and value)
        text = joined([_text_of(v, name, name in with_strings, file, line) for v, name in named])
        yield [text, *map(json.dumps, values[len(names) :])]


def _values(
    file: SourceFile, settings: DataSettings, names: Sequence[str], flags: Flags
) -> Iterator[tuple[int, list[Any]]]:
    """`flags` has the names that must be there, and what named each.

    Some writers leave a null's key out, so a name is refused only if no record has it.
    """
    unseen, first = set(flags), None
    for line, record in _records(file, settings):
        first = first or record
        values = [_field(record, name) for name in names]
        if unseen:
            unseen -= {n for n, value in zip(names, values, strict=True) if value is not _ABSENT}
        yield line, [None if value is _ABSENT else value for value in values]
    for name in sorted(unseen) if first and not (file.span and file.span.start) else ():
        known = [leaf for leaf, _ in _leaves(first or {}, "", 0)]
        nearest = known[find_column(known, name, file.path, flags[name])]
        raise InputError(f"{file.path} has no field {name!r}; name it in full, as {nearest!r}.")


def _field(record: dict[str, Any], name: str) -> Any:
    if name in record:
        return record[name]
    wanted = normalised(name)
    for key, value in record.items():
        if (spelt := normalised(key)) == wanted:
            return value
        is_inside = wanted.startswith(f"{spelt}.") and isinstance(value, dict)
        if is_inside and (found := _field(value, wanted[len(spelt) + 1 :])) is not _ABSENT:
            return found
    return _ABSENT


def _text_of(value: object, name: str, has_strings: bool, file: SourceFile, line: int) -> str:
    """Among strings, a list of tokens is a slip."""
    if isinstance(value, list) and not (has_strings and are_tokens(value)):
        value = value if (text := text_of_list(value)) is None else text
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can spell half a surrogate pair.
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    found = "a list or an object" if isinstance(value, list | dict) else json.dumps(value)[:40]
    raise InputError(
        f"{file.path}, line {line}, has {found} in {name!r}; put a string there, or choose another "
        "field with --text-column."
    )


def _records(file: SourceFile, settings: DataSettings) -> Iterator[tuple[int, dict[str, Any]]]:
    """The items of the array that holds the text, or else the whole values."""
    column = normalised((*settings.text_columns, USUAL_NAME)[0])
    is_wrapper = False
    for item in _items(file, settings):
        if item.array:
            if f"{column}.".startswith(f"{normalised(item.array)}."):
                is_wrapper = True
                yield item.line, _as_record(item, file, settings)
        elif is_wrapper or (item.array is None and _wraps_nothing(item.value, column)):
            is_wrapper = False
        else:
            yield item.line, _as_record(item, file, settings)


def _wraps_nothing(value: object, column: str) -> bool:
    """As the last page of a web service's replies does."""
    if "." not in column or not isinstance(value, dict):
        return False
    leaves = _leaves(value, "", 0)
    return any(cell == [] and column.startswith(f"{normalised(name)}.") for name, cell in leaves)


def _as_record(item: Item, file: SourceFile, settings: DataSettings) -> dict[str, Any]:
    if item.array:
        return {item.array: item.value}
    if isinstance(item.value, list) and item.value and not are_tokens(item.value):
        raise _not_a_record(file, item.line, "it is a list")
    is_object = isinstance(item.value, dict)
    return item.value if is_object else {(*settings.text_columns, USUAL_NAME)[0]: item.value}


def _items(file: SourceFile, settings: DataSettings) -> Generator[Item, None, None]:
    if json_documents.is_document(file, settings.encoding):
        yield from json_documents.items(file, settings.encoding)
        return
    for number, line in enumerate(read_lines(file, settings.encoding), file.first_line):
        if not line.isspace():
            try:
                yield Item(number, "", json.loads(line.lstrip("\ufeff"), strict=False))
            except (ValueError, RecursionError) as error:
                raise _not_a_record(file, number, getattr(error, "msg", str(error))) from error


def _not_a_record(file: SourceFile, number: int, cause: str) -> InputError:
    return InputError(
        f"{file.path}, line {number}, is not a JSON object ({cause}); write one whole object on "
        "each line, or one array of objects."
    )
