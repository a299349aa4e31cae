"""Files that are one document each: plain text, Word and PDF."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from noisyor.errors import InputError
from noisyor.preprocessing.reading import capped, word
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.omissions import Omission, Omissions
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings, too_long
from noisyor.preprocessing.reading.streams import on_disk, read_lines

MOST_PDF_SECONDS = 60  # Of the processor, for one file.
# Arabic and Hebrew have letters with which a word may end, and none starts.
_FINAL = "[\u0629\u0649\u05da\u05dd\u05df\u05e3\u05e5]"
_BACKWARDS, _FORWARDS = re.compile(rf"\b{_FINAL}\w"), re.compile(rf"\w{_FINAL}\b")
_LETTERS_ALONE = re.compile(r"^[^\W\d]{1,2}$", re.MULTILINE)
_JUDGED_LENGTH, _FEWEST_PIECES = 100_000, 10


def texts_of(
    files: Iterable[SourceFile], settings: DataSettings, omissions: Omissions
) -> Iterator[str]:
    with ExitStack() as stack:
        pdfium = None  # One process reads them all, since it takes longer to start than to read.
        for file in files:
            if file.format == "documents":
                yield _plain_text(file, settings)
                continue
            if file.format == "pdf":
                limits = str(MOST_PDF_SECONDS), str(MAX_DOCUMENT_LENGTH)
                pdfium = pdfium or stack.enter_context(capped.running("pdf", *limits))
                text = _pdf_text(file, pdfium)
                if text and _is_garbled(text[:_JUDGED_LENGTH]):
                    omissions.add(Omission.GARBLED, file.path)
            else:
                text = word.text_of(file)
            if not text:
                omissions.add(Omission.PASSWORD if text is None else Omission.NO_TEXT, file.path)
            yield text or ""


def _is_garbled(text: str) -> bool:
    """A PDF holds glyphs and their places, from which PDFium cannot always tell the words."""
    n_pieces = len(_LETTERS_ALONE.findall(text))
    is_in_pieces = n_pieces >= _FEWEST_PIECES and 2 * n_pieces > len(text.split())
    return is_in_pieces or 10 * len(_BACKWARDS.findall(text)) > len(_FORWARDS.findall(text))


def _plain_text(file: SourceFile, settings: DataSettings) -> str:
    lines, length = [], 0
    for line in read_lines(file, settings.encoding):
        lines.append(line)
        length += len(line)
        if length > MAX_DOCUMENT_LENGTH:
            raise too_long(f"{file.path} (--set data.format=lines reads a document a line)")
    return "".join(lines)


def _pdf_text(file: SourceFile, pdfium: capped.Script) -> str | None:
    """None if it needs a password."""
    with on_disk(file) as path:
        pdfium.send(json.dumps(path).encode() + b"\n")
        line = pdfium.replies.readline()
    reply: dict[str, str | None] = json.loads(line) if line.endswith(b"\n") else {}
    if (text := reply.get("text")) is not None:
        return text.encode(errors="replace").decode()
    fault = reply.get("fault") or pdfium.failure()
    if fault == "password":
        return None
    if fault == "limit":
        raise InputError(
            f"{file.path} is past the limit for a PDF, of {capped.MOST_MEMORY // 10**6} MB in "
            f"memory, {MOST_PDF_SECONDS} seconds and {MAX_DOCUMENT_LENGTH:,} characters; split it, "
            "or leave it out."
        )
    raise InputError(f"{file.path} cannot be read as a PDF ({fault}); mend it, or leave it out.")
