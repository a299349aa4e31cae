"""The one file. Users' text enters it only as JSON, and its script shows that only as text."""

import base64
import hashlib
import json
import re
from importlib.resources import files
from string import Template
from typing import Any

from noisyor.errors import require
from noisyor.outputs import Mark

_SCRIPTS = [
    *("base", "tree", "lettering", "layout", "map", "charts", "topic", "examples"),
    *("across", "differences", "query", "search", "training", "history", "main"),
]
_DOCUMENTS = re.compile(r'(<script type="application/json" id="documents">)[^<]*(</script>)')
_STAMP = re.compile(rb'<meta name="noisyor-report" content="1 (\w+)">')
REPORT = Mark(rb'<meta name="noisyor-report"')


def render(content: dict[str, Any], documents: dict[str, Any] | None, stamp: str) -> str:
    """`stamp` says what the page was made from. Only `documents` may quote a text."""
    style = _asset("page.css") + _asset("parts.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    return Template(_asset("page.html")).substitute(
        stamp=stamp,
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        content=_embedded(content | {"hasPrivatePart": documents is not None}),
        documents=_embedded(documents),
    )


def without_documents(page: str) -> str:
    private, count = _DOCUMENTS.subn(r"\1null\2", page)
    require(count == 1, "report.html has been altered; make it again with `noisyor report`.")
    return private


def is_whole(page: bytes) -> bool:
    return page.rstrip().endswith(b"</html>")


def stamp_of(page: bytes) -> str | None:
    """None if the page is not a report."""
    found = _STAMP.search(page)
    return found[1].decode() if found else None


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _hash(text: str) -> str:
    """For the page's content security policy, which lets nothing else run or load."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _embedded(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")
