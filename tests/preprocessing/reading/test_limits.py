"""Input past a stated limit is refused within 1 GB, by a process of its own."""

import gzip
import subprocess
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH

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


CASES = {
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
    measure += "print(os.waitstatus_to_exitcode(status), use.ru_maxrss)"
    done = subprocess.run(
        [sys.executable, "-c", measure, *command, "--out", tmp_path / "run"],
        capture_output=True,
        text=True,
    )
    status, kilobytes = map(int, done.stdout.split())
    assert (status, "limit" in done.stderr) == (2, True), done.stderr
    assert kilobytes < 10**6
