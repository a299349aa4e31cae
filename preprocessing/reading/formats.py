"""What a text file holds, whatever it is called, and whether the settings apply to that."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading import mailboxes, not_lines, subtitles, telegram, whatsapp
from noisyor.preprocessing.reading.columns import normalised
from noisyor.preprocessing.reading.files import SourceFile, find_files
from noisyor.preprocessing.reading.folders import CHAT_FORMATS, of_one_kind, without_companions
from noisyor.preprocessing.reading.omissions import Omissions
from noisyor.preprocessing.reading.path_columns import FILE_COLUMN, path_columns
from noisyor.preprocessing.reading.settings import (
    COUNT_FORMATS,
    DOCUMENT_FORMATS,
    DataSettings,
    FileFormat,
)
from noisyor.preprocessing.reading.streams import read_head, read_start
from noisyor.progress import SILENT, Progress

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
_WITHOUT_COLUMNS = ("lines", *DOCUMENT_FORMATS, *COUNT_FORMATS)
_PLAIN = ("lines", "documents")
_START_BYTES, _MOST_ASKED = 2**16, 9
_FEWEST_HEADERS = 3
_SIZES_OF_POINTERS = range(120, 140)  # In bytes.


def input_files(
    source: str, settings: DataSettings, progress: Progress = SILENT
) -> list[SourceFile]:
    """`progress` is told of the files that are left out."""
    omissions = Omissions()
    files = without_companions(find_files(source, settings.format), omissions)
    for file in [file for file in files if file.size in _SIZES_OF_POINTERS][:_MOST_ASKED]:
        require(
            not read_start(file, "utf-8", 100).startswith("version https://git-lfs."),
            f"{file.path} is only Git LFS's pointer to a file; fetch that with `git lfs pull`.",
        )
    if settings.format is None:
        files = [_if_a_chat(file, settings, len(files)) for file in files]
        plain = [file for file in files if file.format in _PLAIN]
        has_chat = any(file.format in CHAT_FORMATS for file in files)
        if plain and not has_chat:  # Beside one, they are its attachments.
            found = _plain_format(plain, settings, progress)
            files = [replace(f, format=found) if f.format in _PLAIN else f for f in files]
        files = of_one_kind(files, source, omissions)
    omissions.report(progress)
    return files


def _if_a_chat(file: SourceFile, settings: DataSettings, n_files: int) -> SourceFile:
    """By the name that its export has. Who names a field of Telegram's own gets it as JSON."""
    name = PurePosixPath(file.path).name
    if file.format in _PLAIN and whatsapp.is_named(name):
        if whatsapp.is_chat(read_start(file, settings.encoding, _START_BYTES), name):
            return replace(file, format="whatsapp")
    elif file.format == "jsonl" and (n_files <= _MOST_ASKED or name.startswith("result")):
        start = read_start(file, settings.encoding, _START_BYTES)
        named = {
            *map(normalised, (*settings.text_columns, *settings.keep, settings.document or ""))
        }
        others = named - {*telegram.COLUMNS, *path_columns(file), FILE_COLUMN, ""}
        is_own = not any(n.startswith("messages.") or f'"{n}":' in start for n in others)
        if is_own and telegram.is_export(start):
            return replace(file, format="telegram")
    return file


def _plain_format(
    files: list[SourceFile], settings: DataSettings, progress: Progress
) -> FileFormat:
    """Most of a few that are spread over them, or else the first, speak for the others."""
    asked = files[:: -(-len(files) // _MOST_ASKED)]
    votes = Counter(_collection_format(file, settings) for file in asked)
    found, count = votes.most_common(1)[0]
    return found if found and 2 * count > len(asked) else _recognised(files[0], settings, progress)


def _collection_format(file: SourceFile, settings: DataSettings) -> FileFormat | None:
    start = read_start(file, settings.encoding, _START_BYTES)
    if mailboxes.count_headers(start.encode(errors="replace")) >= _FEWEST_HEADERS:
        return "mail"
    if subtitles.kind_of(start):
        return "subtitles"
    return "whatsapp" if whatsapp.is_chat(start, file.path) else None


def _recognised(file: SourceFile, settings: DataSettings, progress: Progress) -> FileFormat:
    lines = [line[: _HEAD_LENGTH * 16] for line in read_head(file, settings.encoding, _HEAD_LENGTH)]
    head = "".join(line.rstrip() + "\n" for line in lines if not line.isspace())
    for opening, found in _OPENINGS.items():
        if re.match(opening, head):
            return found
    for opening, advice in _UNREAD.items():
        if re.match(opening, head):
            raise _refusal(file, advice)
    wants_columns = settings.text_columns or settings.separator or settings.header is not None
    if wants_columns and re.match(r"(?:.*\n){0,20}?.*[\t,;|]", head):
        return "tsv"
    return _of_lines(file, lines, settings, progress) if file.format == "lines" else file.format


def _of_lines(
    file: SourceFile, lines: list[str], settings: DataSettings, progress: Progress
) -> FileFormat:
    """A file that is named alone holds a document on each line, unless it plainly does not."""
    if advice := not_lines.other_layout(lines):
        raise _refusal(file, advice)
    if not_lines.has_header(lines):
        return "tsv"
    # A book begins with its title and contents.
    start = read_start(file, settings.encoding, _START_BYTES).split("\n")
    if not_lines.is_wrapped(start):
        if settings.split is None:
            raise _refusal(
                file,
                "running text, whose sentences go on from line to line; add --split paragraphs or "
                "--split 100 to cut it into documents",
            )
        return "documents"
    if not_lines.has_columns(lines):
        progress.warn(
            f"{file.path} has columns between tabs, and each line is read whole; to read one "
            "column, name it with --text-column, by its number if there is no header."
        )
    elif not_lines.has_paragraphs(start):
        progress.warn(
            f"{file.path} has many blank lines, and each counts as an empty document. If they only "
            "part the texts, add --set data.format=documents --split paragraphs."
        )
    return "lines"


def _refusal(file: SourceFile, advice: str) -> InputError:
    return InputError(
        f"{file.path} is {advice}. To read it as it is, add --set data.format={file.format}."
    )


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
