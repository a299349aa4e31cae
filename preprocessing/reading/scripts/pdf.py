"""Turns each path on standard input into a line of JSON: the PDF's text, or what is wrong."""

import json
import resource
import signal
import sys

import pypdfium2

_WRONG_PASSWORD = 4
_HYPHEN = "\ufffe"  # PDFium's, for one that breaks a word at the end of a line.


def _paragraphs(page: str) -> list[str]:
    """A PDF has only lines. One that ends a sentence well short of the margin ends a paragraph."""
    broken = page.replace("\x02", _HYPHEN).replace(_HYPHEN, f"{_HYPHEN}\n")
    lines = list(filter(None, map(str.strip, broken.splitlines())))
    usual = sorted(map(len, lines))[len(lines) * 3 // 4] if lines else 0
    paragraphs, first = [], 0
    for stop, line in enumerate(lines, 1):
        is_last = line[-1] in ".!?:\u3002\u201d" and len(line) < 0.85 * usual
        if is_last or stop == len(lines):
            paragraphs.append(
                "\n".join(lines[first:stop]).replace(f"{_HYPHEN}\n", "").rstrip(_HYPHEN)
            )
            first = stop
    return paragraphs


def _read(path: str, longest: int) -> dict[str, str]:
    paragraphs, length = [], 0
    try:
        with pypdfium2.PdfDocument(path) as document:
            for page in document:
                found = _paragraphs(page.get_textpage().get_text_range())
                page.close()
                paragraphs += found
                if (length := length + sum(map(len, found))) > longest:
                    return {"fault": "limit"}
    except pypdfium2.PdfiumError as error:
        return {"fault": "password" if error.err_code == _WRONG_PASSWORD else str(error)}
    return {"text": "\n\n".join(paragraphs)}


def main(most_bytes: int, most_seconds: int, longest: int) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, most_seconds)  # Its signal ends the process.
        print(json.dumps(_read(json.loads(line), longest)), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
