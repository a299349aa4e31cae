"""What a text file holds, whatever it is called, and whether the settings apply to that."""

import re
from dataclasses import replace

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading.files import SourceFile, find_files
from noisyor.preprocessing.reading.settings import COUNT_FORMATS, DataSettings, FileFormat
from noisyor.preprocessing.reading.streams import read_head

_HEAD_LENGTH = 4096
_WEB_OF_SCIENCE_TABLE = r"PT\t[A-Z0-9]{2}\t"
_OPENINGS: dict[str, FileFormat] = {
    r"%%MatrixMarket": "mm",
    r"\d+\n\d+\n\d+\n\d+ \d+ \d+\n": "uci",
    r"(?:0\n)*(?:\d+(?: \d+:\d+)+\n(?:0\n)*)+\Z": "ldac",
    r"(?:.*\n){0,8}?TY  - ": "tagged",
    r"PMID- |%0 \w|FN .*\nVR |PT [A-Z]\n[A-Z]{2} ": "tagged",
    _WEB_OF_SCIENCE_TABLE: "tsv",
}
_UNREAD = {
    r"(?:.*\n){0,8}?@\w+ ?\{[^\s,]*,\n": "BibTeX; export the records as RIS",
    r'(?:\{".*\}\n)+\Z': "JSON; add --set data.format=jsonl",
    r"\{\\rtf": "RTF; save it as plain text",
}
_GRIDS = ("csv", "tsv", "sheet")
_FORMATS_OF = {
    "separator": ("csv", "tsv"),
    "quote": ("csv", "tsv"),
    "header": _GRIDS,
    "sheet": ("sheet",),
    "vocabulary": COUNT_FORMATS,
}
_WITHOUT_COLUMNS = ("lines", "documents", *COUNT_FORMATS)


def input_files(source: str, settings: DataSettings) -> list[SourceFile]:
    """The first file of plain text speaks for the others."""
    files = find_files(source, settings.format)
    if settings.format is None and files[0].format in ("lines", "documents"):
        found = _recognised(files[0], settings)
        files = [replace(file, format=found) for file in files]
    return files


def _recognised(file: SourceFile, settings: DataSettings) -> FileFormat:
    lines = read_head(file, settings.encoding, _HEAD_LENGTH)
    head = "".join(
        line.rstrip()[: _HEAD_LENGTH * 16] + "\n" for line in lines if not line.isspace()
    )
    for opening, found in _OPENINGS.items():
        if re.match(opening, head):
            return found
    for opening, advice in _UNREAD.items():
        if re.match(opening, head):
            raise InputError(
                f"{file.path} is {advice}. To read it as it is, add --set "
                f"data.format={file.format}."
            )
    wants_columns = settings.text_columns or settings.separator or settings.header is not None
    return "tsv" if wants_columns and re.match(r"(?:.*\n){0,20}?.*[\t,;|]", head) else file.format


def check_applicable(files: list[SourceFile], settings: DataSettings) -> None:
    """Of all of a run's inputs."""
    first, formats = files[0], {file.format for file in files}
    for name, fitting in _FORMATS_OF.items():
        require(
            getattr(settings, name) is None or formats.intersection(fitting),
            f"data.{name} is for {' and '.join(fitting)} files, and {first.path} is read as "
            f"{first.format}; leave it out, or set data.format.",
        )
    require(
        not settings.text_columns or not formats.issubset(_WITHOUT_COLUMNS),
        f"{first.path} is read as {first.format}, which has no columns; leave out --text-column, "
        "or set data.format.",
    )
    require(
        settings.split is None or not (settings.table or formats.intersection(COUNT_FORMATS)),
        f"{first.path} holds no running text; leave out --split.",
    )


def is_web_of_science(first_line: str) -> bool:
    return bool(re.match(_WEB_OF_SCIENCE_TABLE, first_line))
