"""A Word file's text: its paragraphs, tables, text boxes and notes, with its changes accepted.

It is streamed through lxml. python-docx holds every part in memory, and skips most of those.
"""

import re
import zipfile
from collections.abc import Mapping

from noisyor.errors import InputError, require
from noisyor.preprocessing.reading import archives
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, too_long
from noisyor.preprocessing.reading.streams import open_seekable

MOST_BYTES = 100_000_000  # Of XML, unpacked.
_DEEPEST = 1000
_PARTS = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# A fallback repeats a text box for old programs. Properties list tab stops, which are no tabs.
_SKIPPED = ("Fallback", "moveFrom", "del", "pPr", "rt")


class _Paragraphs:
    """A target for lxml's parser, which then builds no tree."""

    def __init__(self, path: str) -> None:
        self._path, self._paragraphs, self._runs = path, list[str](), list[str]()
        self._open, self._n_skipped, self._length = [""], 0, 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        name = tag.rpartition("}")[2]
        self._open.append(name)
        self._n_skipped += name in _SKIPPED
        require(len(self._open) < _DEEPEST, f"{self._path} is nested past the limit; check it.")
        if name == "p":
            self._end_paragraph()
        elif name in _MARKS:
            self._add(_MARKS[name])

    def end(self, tag: str) -> None:
        name = self._open.pop()
        self._n_skipped -= name in _SKIPPED
        if name == "p":
            self._end_paragraph()

    def data(self, text: str) -> None:
        if self._open[-1] == "t":
            self._add(text)

    def doctype(self, *_: object) -> None:
        raise InputError(f"{self._path} declares entities, as no Word file does; check it.")

    def close(self) -> list[str]:
        return self._paragraphs

    def _add(self, text: str) -> None:
        if not self._n_skipped:
            self._runs.append(text)
            self._length += len(text)
            if self._length > MAX_DOCUMENT_LENGTH:
                raise too_long(self._path)

    def _end_paragraph(self) -> None:
        if not self._n_skipped:
            self._paragraphs += filter(None, ["".join(self._runs).strip()])
            self._runs = []


def text_of(file: SourceFile) -> str:
    """Blank lines part its paragraphs."""
    from lxml import etree

    paragraphs = list[str]()
    with open_seekable(file) as stream:
        if stream.read(4) == b"\xd0\xcf\x11\xe0":
            raise InputError(
                f"{file.path} has a password, or is an old .doc; save it as a plain .docx."
            )
        with zipfile.ZipFile(stream) as package:
            parts = [part for part in package.infolist() if _PARTS.fullmatch(part.filename)]
            require(parts, f"{file.path} is no Word file; check it, or leave it out.")
            require(
                sum(part.file_size for part in parts) <= MOST_BYTES,
                f"{file.path} unpacks past the limit of {MOST_BYTES // 10**6} MB; split it.",
            )
            for part in sorted(parts, key=lambda part: part.filename):
                target = _Paragraphs(file.path)
                parser = etree.XMLParser(target=target, resolve_entities=False)
                try:
                    with archives.open_member(package, part, file.path) as content:
                        while block := content.read(2**16):
                            parser.feed(block)
                    parser.close()
                except etree.XMLSyntaxError as error:
                    raise InputError(f"{file.path} is damaged ({error}); save it again.") from error
                paragraphs += target.close()
    return "\n\n".join(paragraphs)
