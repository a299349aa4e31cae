"""Input past a stated limit is refused within 1 GB, by a process of its own."""

import gzip
import json
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH
from tests.preprocessing.reading import samples

MEGABYTE = b"word " * 200_000


def packed(path, *parts):
    """Each part is some bytes and how often they come. A gzip file may be a row of others."""
    path.write_bytes(b"".join(gzip.compress(content, 1) * count for content, count in parts))
    return [path]


def edges(folder):
    (folder / "a.csv").write_text("a,b\n1,0\n0,1\n")
    rows = b"".join(b"cause%d,a\n" % n for n in range(100_000))
    return [
        folder / "a.csv",
        "--network",
        *packed(folder / "e.csv.gz", (b"parent,child\n", 1), (rows, 51)),
    ]


def dictionary(folder):
    cells = pa.DictionaryArray.from_arrays([0] * 256, ["a" * (MAX_DOCUMENT_LENGTH + 1)])
    pq.write_table(
        pa.table({"text": cells}), folder / "a.parquet", compression="zstd", store_schema=False
    )
    return [folder / "a.parquet"]


def far_cell(folder):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "far"
    book.save(folder / "a.xlsx")
    return [folder / "a.xlsx"]


def deflated(start, block, count):
    """After a full flush, the same bytes pack alike, so gigabytes take no time to make."""
    packer = zlib.compressobj(9, wbits=-15)
    first, again = (packer.compress(b) + packer.flush(zlib.Z_FULL_FLUSH) for b in (start, block))
    return first + again * count + packer.flush()


def bomb(path, member, start, block, count, stated_size=None):
    """A zip of one member, whose header may lie about its size."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, deflated(start, block, count))
        info = archive.getinfo(member)
        info.compress_type = zipfile.ZIP_DEFLATED
        info.file_size = stated_size or len(start) + len(block) * count
    return [path]


def word_bomb(folder, start, block, stated_size=None):
    opening = samples.word_xml("|").partition("|")[0].encode() + start
    return bomb(folder / "a.docx", "word/document.xml", opening, block, 3000, stated_size)


def pdf_bomb(folder, block):
    stream = b"x\xda" + deflated(b"BT /F 9 Tf ", block, 3000)
    return [samples.written(folder, {"a.pdf": samples.pdf_of_streams([stream])})]


def arrow_bomb(folder):
    """Its zeros are never touched, so they take no memory here."""
    offsets = pa.array(range(0, 2 * 10**9 + 1, 10**6), pa.int64()).buffers()[1]
    zeros = pa.py_buffer(np.zeros(2 * 10**9, np.uint8))
    cells = pa.Array.from_buffers(pa.large_string(), 2000, [None, offsets, zeros])
    content = samples.arrow(pa.table({"text": cells}), compression="zstd")
    return [samples.written(folder, {"a.arrow": content})]


def token_bomb(folder):
    tokens = pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int8), ["a" * 30_000])
    table = pa.table({"text": pa.ListArray.from_arrays([0, 10**5], tokens)})
    pq.write_table(table, folder / "a.parquet", store_schema=False)
    return [folder / "a.parquet"]


MAIL = samples.ENVELOPE + b"From: a@example.org\n"
ATTACHED = MAIL + b"Content-Type: image/png\n\n"
NESTED = b"".join(
    b'Content-Type: multipart/mixed; boundary="%d"\n\n--%d\n' % (n, n) for n in range(999)
)
CHAT = samples.chat(["Elk"]).encode()
TELEGRAM = json.dumps(samples.telegram(["|"])).partition("|")[0].encode()
CASES = {
    "a mail's text": lambda f: packed(f / "a.mbox.gz", (MAIL + b"\n", 1), (MEGABYTE, 3000)),
    "a mail's lines": lambda f: packed(f / "a.mbox.gz", (MAIL, 1), (b"\n" * 10**6, 3000)),
    "a mail's attachment": lambda f: packed(
        f / "a.mbox.gz", (ATTACHED, 1), ((b"A" * 76 + b"\n") * 13_000, 3000)
    ),
    "a mail's parts": lambda f: packed(f / "a.eml.gz", (MAIL, 1), (NESTED, 3000)),
    "a chat's message": lambda f: packed(f / "a.txt.gz", (CHAT, 1), (MEGABYTE + b"\n", 3000)),
    "a chat's lines in a zip": lambda f: bomb(f / "a.zip", "_chat.txt", CHAT, b"\n" * 10**6, 3000),
    "a Telegram message": lambda f: packed(f / "result.json.gz", (TELEGRAM, 1), (MEGABYTE, 3000)),
    "subtitles": lambda f: packed(
        f / "a.vtt.gz", (b"WEBVTT\n\n", 1), (b"00:01.000 --> 00:02.000\nElk\n\n" * 35_000, 3000)
    ),
    "a Word file": lambda f: word_bomb(f, b"", b"<w:p/>" * 170_000),
    "a Word file's text": lambda f: word_bomb(f, b"<w:p><w:t>", MEGABYTE, 10**8),
    "a Word file's depth": lambda f: word_bomb(f, b"", b"<w:p>" * 200_000, 10**8),
    "a PDF of spaces": lambda f: pdf_bomb(f, b" " * 10**6),
    "a PDF of words": lambda f: pdf_bomb(f, b"(word)' " * 125_000),
    "an Arrow batch": arrow_bomb,
    "a list of tokens": token_bomb,
    "edges": edges,
    "a Parquet dictionary": dictionary,
    "a sheet": far_cell,
    "a row of many cells": lambda f: packed(
        f / "a.csv.gz", (b"id,text\n1,", 1), (b'"' + MEGABYTE + b'\n",', 3000)
    ),
    "a tagged record": lambda f: packed(
        f / "a.ris.gz", (b"TY  - JOUR\n", 1), (b"AB  - " + MEGABYTE + b"\n", 3000)
    ),
    "a JSON record": lambda f: packed(
        f / "a.json.gz", (b'{"rows": [{"text": "', 1), (MEGABYTE, 3000)
    ),
    "counts": lambda f: packed(
        f / "a.mm.gz", (b"%%MatrixMarket matrix coordinate real general\n9 9 9999999999\n", 1)
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_it_is_refused_in_bounded_memory(tmp_path, case):
    command = [sys.executable, "-m", "noisyor", "prepare", *CASES[case](tmp_path)]
    # A child's peak starts at its parent's, so a small process stands between.
    measure = (
        "import os, subprocess as s, sys; _, status, use = os.wait4(s.Popen(sys.argv[1:]).pid, 0); "
    )
    measure += (
        "print(os.waitstatus_to_exitcode(status), use.ru_maxrss, use.ru_utime + use.ru_stime)"
    )
    done = subprocess.run(
        [sys.executable, "-c", measure, *command, "--out", tmp_path / "run"],
        capture_output=True,
        text=True,
    )
    status, kilobytes, seconds = map(float, done.stdout.split())
    print(f"{case}: {kilobytes / 1000:.0f} MB, {seconds:.1f} CPU seconds")
    assert (status, "limit" in done.stderr) == (2, True), done.stderr
    assert kilobytes < 10**6
