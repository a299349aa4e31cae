"""A message's HTML as the plain text that its sender's program would have written."""

import re
from collections.abc import Mapping

_BLOCKS = {"div", "br", "li", "tr", "hr", "dt", "dd", "pre", "table", "ul", "ol", "blockquote"}
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6"}
_UNSEEN = {"script", "style", "title"}
_SIGNATURE = re.compile(r"gmail_signature|moz-signature|AppleMailSignature|^Signature$")
_CITATION = re.compile(r"cite|gmail_quote|yahoo_quoted|protonmail_quote|border-left")


class _Lines:
    """A target for lxml's parser, which then builds no tree."""

    def __init__(self) -> None:
        self._lines, self._line = list[str](), list[str]()
        self._open = [(False, False)]  # For each element, whether it is unseen, and quoted.

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._part(tag)
        is_unseen, is_quoted = self._open[-1]
        is_unseen |= tag in _UNSEEN or any(
            _SIGNATURE.search(attributes.get(name, "")) for name in ("class", "id")
        )
        # A block that is only indented is the sender's own.
        is_quoted |= tag == "blockquote" and any(map(_CITATION.search, attributes.values()))
        self._open.append((is_unseen, is_quoted))

    def end(self, tag: str) -> None:
        self._part(tag if tag != "br" else "")
        if len(self._open) > 1:
            self._open.pop()

    def data(self, text: str) -> None:
        if not self._open[-1][0]:
            self._line.append(text)

    def close(self) -> str:
        self._part("div")
        return "\n".join(self._lines)

    def _part(self, tag: str) -> None:
        if tag in ("td", "th"):
            self._line.append(" ")
        elif tag in _BLOCKS or tag in _PARAGRAPHS:
            line, self._line = " ".join("".join(self._line).split()), []
            if line or tag == "br":
                self._lines.append("> " * self._open[-1][1] + line)
            if line and tag in _PARAGRAPHS:
                self._lines.append("")


def text_of_html(html: str) -> str:
    from lxml import etree

    parser = etree.HTMLParser(target=_Lines(), encoding="utf-8", huge_tree=True)
    parser.feed(html.replace("\0", "").encode() or b" ")
    return str(parser.close())
