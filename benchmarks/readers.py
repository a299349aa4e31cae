"""`python -m benchmarks.readers`: whether ten times the input takes ten times as long to read."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path

from noisyor.preprocessing.reading.pieces import plan_pieces
from noisyor.preprocessing.reading.rows import read_piece
from noisyor.preprocessing.reading.settings import DataSettings

samples = import_module("tests.preprocessing.reading.samples")  # The tests have no annotations.
Files = Mapping[str, str | bytes]
_TEXT = "The leeks were lifted after the first hard frost, and the kale stayed in its bed."
_MAIL = bytes(samples.message(f"{_TEXT}\n\nOn 12 Jan 2024, Bob wrote:\n> {_TEXT}\n\n-- \nAnn\n"))
_HEADERS = b"From: ann@example.org\nContent-Type: text/%s\n\n"

# The smaller count, and an input of any count. Some grow in documents, and some in length.
_CASES: dict[str, tuple[int, Callable[[int], Files]]] = {
    "An mbox, in messages": (2000, lambda n: {"a.mbox": (samples.ENVELOPE + _MAIL + b"\n") * n}),
    "A zip of mail, in files": (
        1000,
        lambda n: {"a.zip": samples.zipped({f"{at}.eml": _MAIL for at in range(n)})},
    ),
    "One mail, in lines": (
        10_000,
        lambda n: {
            "a.eml": _HEADERS % b"plain" + b"From: us\nOn it, Bob wrote:\n> Elk\n-----\n" * n
        },
    ),
    "One mail, in nested tags": (
        30_000,
        lambda n: {"a.eml": _HEADERS % b"html" + b"<div><b>Elk and kale" * n},
    ),
    "WhatsApp, in messages": (10_000, lambda n: {"_chat.txt": samples.chat([_TEXT] * n)}),
    "Telegram, in messages": (
        10_000,
        lambda n: {"result.json": json.dumps(samples.telegram([_TEXT] * n))},
    ),
    "WebVTT, in cues": (5000, lambda n: {"a.vtt": samples.vtt([f"Ann: {_TEXT}"] * n)}),
    "A Word file, in paragraphs": (15_000, lambda n: {"a.docx": samples.docx([_TEXT] * n)}),
    "A PDF, in pages": (100, lambda n: {"a.pdf": samples.pdf(*[[_TEXT] * 50] * n)}),
    "PDFs, in files": (200, lambda n: {f"{at}.pdf": samples.pdf([_TEXT]) for at in range(n)}),
    "Arrow, in rows": (
        100_000,
        lambda n: {
            "a.arrow": samples.arrow(samples.pa.table({"text": [_TEXT] * n}), compression="lz4")
        },
    ),
}


def _cpu_seconds(folder: Path, n_readings: int) -> float:
    """Of one reading, with the time of the processes that it starts."""
    began = sum(os.times()[:4])
    for _ in range(n_readings):
        for piece in plan_pieces(str(folder), DataSettings()):
            sum(map(len, read_piece(piece)))
    return (sum(os.times()[:4]) - began) / n_readings


def main() -> None:
    print("| Input | Count | CPU s | For ten times as many | Ratio |\n" + "| --- " * 5 + "|")
    for name, (count, make) in _CASES.items():
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            samples.written(Path(small), make(count))
            samples.written(Path(large), make(10 * count))
            # The small one is read before and after, so that both meet the same noise.
            before, long, after = (
                _cpu_seconds(Path(folder), n) for folder, n in [(small, 5), (large, 1), (small, 5)]
            )
        short = (before + after) / 2
        print(f"| {name} | {count:,} | {short:.2f} | {long:.2f} | {long / short:.1f} |", flush=True)


if __name__ == "__main__":
    main()
