"""Bibliographies in which each line starts with a tag: RIS, Web of Science, MEDLINE and EndNote."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from noisyor.errors import InputError
from noisyor.preprocessing.reading.columns import SAMPLE_ROWS, listed, texts_joined
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.omissions import Omissions
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long
from noisyor.preprocessing.reading.streams import read_lines

# The tag that opens a record, and how any tag is written in that kind of file.
_KINDS = {
    "TY": re.compile(r"([A-Z][A-Z0-9])\s\s[-\u2013](?:\s|$)"),  # As a word processor leaves it too.
    "PMID": re.compile(r"(?=.{4}-)([A-Z]{2,4}) *-(?: |$)"),
    "%0": re.compile(r"(%\S)(?: |$)"),
    "PT": re.compile(r"([A-Z][A-Z0-9])(?: |$)"),
}
_OPENING = re.compile(r"(TY)\s\s[-\u2013]|(PMID)- |(%0) |(PT) ")
_CLOSING = ("ER", "EF")
_LISTED_BY_LINE = ("AU", "AF", "CR", "C1")  # In Web of Science. Its other lines are wrapped text.
_MOST_LINES_BEFORE = 100


def sample(file: SourceFile, settings: DataSettings) -> dict[str, list[object]]:
    records = list(islice(_records(file, settings), SAMPLE_ROWS))
    tags = dict.fromkeys(tag for record in records for tag in record)
    return {tag: [record.get(tag, "") for record in records] for tag in tags}


def read(file: SourceFile, settings: DataSettings, omissions: Omissions) -> Iterator[list[str]]:
    rows = read_cells(file, settings, (*settings.text_columns, *settings.keep))
    return texts_joined(rows, len(settings.keep))


def read_cells(
    file: SourceFile, settings: DataSettings, names: Sequence[str]
) -> Iterator[list[str]]:
    tags, seen = [name.strip().upper() for name in names], dict[str, str]()
    for record in _records(file, settings):
        seen |= record
        yield [record.get(tag, "") for tag in tags]
    for tag in tags if seen else ():
        if tag not in seen:
            raise InputError(f"{file.path} has no tag {tag!r}; choose among {listed(list(seen))}.")


def _records(file: SourceFile, settings: DataSettings) -> Iterator[dict[str, str]]:
    """A tag that comes again adds to its value, after a semicolon."""
    opening, tag, length, record = "", "", 0, dict[str, list[str]]()
    for number, ended in enumerate(read_lines(file, settings.encoding), 1):
        line = ended.lstrip("\ufeff").rstrip()  # Files that were joined have a mark each.
        if not opening and (found := _OPENING.match(line)):
            opening = found[found.lastindex or 0]
        if not opening:
            if line and number > _MOST_LINES_BEFORE:
                break
            length += len(line)
            continue
        found = _KINDS[opening].match(line)
        if found and found[1] in (opening, *_CLOSING):
            if record:
                yield {name: "".join(parts)[2:] for name, parts in record.items()}
            record, length = {opening: []} if found[1] == opening else {}, 0
        if not record or not line:
            continue
        if (length := length + len(line) + 2) > MAX_DOCUMENT_LENGTH:
            raise too_long(f"{file.path}, line {number},")
        if found:
            tag = found[1]
            record.setdefault(tag, []).append("; " + line[found.end() :].strip())
        else:
            is_item = opening == "PT" and tag in _LISTED_BY_LINE
            record[tag].append(("; " if is_item else " ") + line.strip())
    if record:
        yield {name: "".join(parts)[2:] for name, parts in record.items()}
    if not opening and length:
        raise InputError(
            f"{file.path} holds no RIS, Web of Science, MEDLINE or EndNote record; check the file, "
            "or set data.format."
        )
