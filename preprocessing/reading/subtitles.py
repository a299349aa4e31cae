"""Subtitles and transcripts: WebVTT, SubRip and YouTube's SBV."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.omissions import Omission, Omissions
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings
from noisyor.preprocessing.reading.streams import read_lines

UNIT = "cue"
COLUMNS = ("text", "speaker", "time")
MOST_LINES = 500_000
_OPENINGS = {
    "vtt": re.compile(r"\s*WEBVTT"),
    "srt": re.compile(r"\s*\d+\s*\n *\d+:\d\d?:\d\d?[,.]\d+ *-->"),
    "sbv": re.compile(r"\s*\d+:\d\d:\d\d\.\d{3},\d+:\d\d:\d\d\.\d{3} *\n"),
}
_TIMES = re.compile(r"\s*\d[\d:.,]{3,20}\s*-+>")
_LABEL = re.compile(r"(?:>> ?|- ?)?\[?([^\W\d][^:\n\[\]?!]{0,59}?)\]?[:\uff1a](?:\s+|$)")
_STYLE = re.compile(r"\{\\[^{}]{0,100}\}")
_MOST_WORDS_IN_A_NAME = 6


def kind_of(start: str) -> str | None:
    return next((kind for kind, opening in _OPENINGS.items() if opening.match(start)), None)


def records(
    file: SourceFile, settings: DataSettings, omissions: Omissions
) -> Iterator[dict[str, str]]:
    cues = _cues(file, settings, omissions)
    texts = [html.unescape(_STYLE.sub("", cue.text)).strip() for cue in cues]
    if any("</c>" in cue.raw_text and "><c>" in cue.raw_text for cue in cues):
        texts = _without_rolled_lines(texts)
    labels = [_LABEL.match(text) for text in texts]
    speakers = _speakers(Counter(label[1] for label in labels if label), len(cues))
    for cue, text, label in zip(cues, texts, labels, strict=True):
        speaker = html.unescape(cue.voice or "").strip()
        if label and not speaker and label[1] in speakers:
            speaker, text = label[1].strip(), text[label.end() :]
        yield {"text": text, "speaker": speaker, "time": str(cue.start_in_seconds)}


def _cues(file: SourceFile, settings: DataSettings, omissions: Omissions) -> list[Any]:
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    lines, length = list[str](), 0
    for line in read_lines(file, settings.encoding):
        length += len(line)
        require(
            length <= MAX_DOCUMENT_LENGTH and len(lines) < MOST_LINES,
            f"{file.path} is past the limit for subtitles, of {MAX_DOCUMENT_LENGTH:,} characters "
            f"and {MOST_LINES:,} lines; split it.",
        )
        if lines or line.strip():
            lines.append(line.lstrip("\ufeff").strip() or " " * (line[0] == " "))
    if not lines:
        return []
    try:
        kind = kind_of("\n".join(lines[:5]) + "\n") or "vtt"
        cues = list(webvtt.from_buffer(lines, kind).captions)
    except (MalformedFileError, MalformedCaptionError, ValueError) as error:
        raise InputError(
            f"{file.path} cannot be read as WebVTT, SRT or SBV ({str(error)[:200]}); mend it, or "
            "set data.format."
        ) from error
    if (n_lost := sum(bool(_TIMES.match(line)) for line in lines) - len(cues)) > 0:
        omissions.add(Omission.BAD_CUES, file.path, count=n_lost)
    return cues


def _without_rolled_lines(texts: list[str]) -> list[str]:
    """Automatic captions show each line again, above the next."""
    own, last = [], ""
    for text in texts:
        lines = list(filter(None, map(str.strip, text.split("\n"))))
        own.append("\n".join(lines[1:] if lines[:1] == [last] else lines))
        last = lines[-1] if lines else last
    return own


def _speakers(labels: Counter[str], n_cues: int) -> set[str]:
    """Where most cues have a label that recurs, all are speakers. Otherwise only names are."""
    short = {label for label in labels if len(label.split()) <= _MOST_WORDS_IN_A_NAME}
    if sum(labels[label] for label in short if labels[label] > 1) >= 0.8 * n_cues:
        return short
    names = {label for label in short if not any(map(str.islower, label.split()))}
    is_usual = 2 * sum(labels[name] for name in names) >= n_cues
    return {name for name in names if is_usual or labels[name] > 1 or name.isupper()}
