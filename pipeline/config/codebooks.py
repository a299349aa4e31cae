"""A codebook, from a file or from Python, in the form that a run's settings hold."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from noisyor.errors import InputError, require
from noisyor.pipeline.config.yaml_files import parse_yaml
from noisyor.preprocessing.graph.codebook import MOST_BYTES, MOST_CATEGORIES
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.reading.columns import listed, normalised
from noisyor.preprocessing.reading.files import SourceFile, find_files
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.reading.streams import read_lines

_HEADINGS = {
    "name": ("name", "category", "label", "topic", "theme", "code"),
    "description": ("description", "definition"),
    "words": ("words", "keywords", "seed words", "seed_words", "terms"),
}
_AS_SAVED = (
    "save the codebook as a workbook, or in UTF-8 with a header and a row for each category."
)
_BETWEEN_WORDS = re.compile(r"[,;|\n\u3001\uff0c\uff1b]")


def as_codebook(source: Any) -> list[list[str]]:
    """Each category's name, its description, and then its words."""
    place = "The codebook"
    if isinstance(source, str | os.PathLike):
        place = os.fspath(source)
        try:
            source = _read(place)
        except InputError as error:  # The readers' remedies are flags for the documents.
            cause, _, remedy = str(error).rpartition("; ")
            if "--" not in remedy and "data." not in remedy:
                raise
            raise InputError(f"{cause}; {_AS_SAVED}") from error
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        source = source.to_dict("records")
    if isinstance(source, Mapping):
        found = [_named(name, said, place) for name, said in source.items()]
    else:
        require(
            isinstance(source, list | tuple),
            f"{place} must give each category's name, as in {{'Price': 'it costs too much'}}.",
        )
        found = [_listed(item, place) for item in source]
    found = [category for category in found if any(category)]  # A sheet may have blank rows.
    require(found, f"{place} holds no category; add some.")
    return found


def _named(name: Any, said: Any, place: str) -> list[str]:
    """A text is a description, and a list is words."""
    if not isinstance(said, Mapping):
        said = {"description" if isinstance(said, str) else "words": said}
    for key in said:
        require(
            normalised(str(key)) in (*_HEADINGS["description"], *_HEADINGS["words"]),
            f"{place} gives {str(name)[:40]!r} the field {str(key)[:40]!r}; a category has a "
            "description, words, or both.",
        )
    return _record({**said, "name": name}, place)


def _listed(item: Any, place: str) -> list[str]:
    if isinstance(item, list | tuple):  # As it is stored.
        return [_text(cell, place) for cell in item]
    if isinstance(item, Mapping) and len(item) == 1 and not _headings(list(item)):
        return _named(*next(iter(item.items())), place)
    return _record(item if isinstance(item, Mapping) else {"name": item}, place)


def _headings(names: list[Any]) -> dict[str, Any]:
    """Which of the names stands for each field."""
    keys = {normalised(str(name)): name for name in names}
    choices = {field: [keys[h] for h in own if h in keys] for field, own in _HEADINGS.items()}
    return {field: found[0] for field, found in choices.items() if found}


def _record(row: Mapping[Any, Any], place: str) -> list[str]:
    cells = {field: row[key] for field, key in _checked_headings(list(row), place).items()}
    words: Any = cells.get("words")
    if isinstance(words, str | Mapping) or not hasattr(words, "__iter__"):
        words = _BETWEEN_WORDS.split(_text(words, place, keeps_lines=True))
    texts = (_text(cell, place) for cell in (cells["name"], cells.get("description"), *words))
    return [next(texts), next(texts), *filter(None, texts)]


def _checked_headings(names: list[Any], place: str) -> dict[str, Any]:
    """Other columns are the user's notes, unless one may be a field under another name."""
    found = _headings(names)
    require(
        "name" in found and (len(found) > 1 or len(names) == 1),
        f"{place} has the columns {listed([*map(str, names)])}; head them name, and description "
        "or words or both.",
    )
    return found


def _text(cell: Any, place: str, keeps_lines: bool = False) -> str:
    if (
        cell is None
        or type(cell).__name__ == "NAType"
        or (isinstance(cell, float) and cell != cell)
    ):
        return ""
    require(
        isinstance(cell, str | int | float),
        f"{place} holds {str(cell)[:40]!r} where a text should be; mend it.",
    )
    text = str(cell).encode(errors="replace").decode()
    return text if keeps_lines else " ".join(text.split())


def _read(source: str) -> Any:
    is_yaml = source.lower().endswith((".yaml", ".yml", ".json"))
    files = find_files(source, "lines" if is_yaml else None)
    require(len(files) == 1, f"{source} is {len(files):,} files; a codebook is one.")
    if is_yaml:
        text = "".join(_bounded(read_lines(files[0], "utf-8"), source))
        return parse_yaml(text, source, "codebook") or []
    require(
        files[0].format in ("csv", "tsv", "sheet"),
        f"{source} is no codebook; give a CSV file, a workbook or YAML.",
    )
    return list(_rows(files[0], _settings_for(files[0])))


def _settings_for(file: SourceFile) -> DataSettings:
    """The header is the row that has a heading for the names, perhaps below a title."""
    for heading in _HEADINGS["name"]:
        settings = DataSettings(text_column=heading, skip_footer=False)
        with suppress(InputError):
            if heading in map(normalised, records.sample(file, settings)):
                return settings
    return DataSettings(text_column="1", header=1)


def _rows(file: SourceFile, settings: DataSettings) -> Iterator[dict[str, Any]]:
    names = [name for name in records.sample(file, settings) if name.strip()]
    if not names:
        return
    headings, n_rows = _checked_headings(names, file.path), 0
    for table in records.read_columns(file, settings, list(headings.values())):
        rows = table.rename_columns(list(headings)).to_pylist()
        n_rows += sum(any(row.values()) for row in rows)
        if n_rows > MOST_CATEGORIES:
            raise _too_large(file.path)
        yield from rows


def _bounded(lines: Iterator[str], source: str) -> Iterator[str]:
    length = 0
    for line in lines:
        if (length := length + len(line)) > 2 * MOST_BYTES:
            raise _too_large(source)
        yield line


def _too_large(source: str) -> InputError:
    return InputError(
        f"{source} is past a codebook's limit of {MOST_CATEGORIES:,} categories and "
        f"{MOST_BYTES // 1000} kB; check that it is the right file."
    )
