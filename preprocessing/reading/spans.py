"""Cutting a large file where that is safe: between lines, messages or Parquet's row groups."""

import codecs
import re
from dataclasses import replace
from itertools import pairwise

import pyarrow.parquet as pq

from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.json_documents import is_document
from noisyor.preprocessing.reading.mailboxes import ENVELOPE
from noisyor.preprocessing.reading.streams import is_packed, open_raw, read_lines

_SEARCHED_BYTES = 2**18  # For the end of a line. Where none is found, there is no cut.
_CUT_FORMATS = ("lines", "jsonl", "parquet", "mail")
_END_OF_A_MESSAGE = re.compile(rb"\n(?=" + ENVELOPE.pattern + rb")")
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def cut(file: SourceFile, encoding: str, n_bytes: int) -> list[SourceFile]:
    """The file as spans of about `n_bytes`, or whole if it can be read only from its start."""
    if file.size <= n_bytes or file.format not in _CUT_FORMATS or is_packed(file):
        return [file]
    if file.format == "jsonl" and is_document(file, encoding):
        return [file]
    with open_raw(file) as raw:
        if file.format == "parquet":
            return _row_group_spans(file, pq.read_metadata(raw), n_bytes)
        head, is_mail = raw.read_at(min(1000, file.size), 0), file.format == "mail"
        is_wide = codecs.lookup(encoding).name != "utf-8" or head.startswith(_WIDE_MARKS)
        if not ENVELOPE.match(head) if is_mail else is_wide:
            return [file]
        cuts, ending = {0, file.size}, _END_OF_A_MESSAGE if is_mail else re.compile(b"\n")
        for offset in range(n_bytes, file.size, n_bytes):
            if found := ending.search(raw.read_at(_SEARCHED_BYTES, offset)):
                cuts.add(offset + found.end())
    return [
        replace(file, span=range(*ends), size=ends[1] - ends[0]) for ends in pairwise(sorted(cuts))
    ]


def _row_group_spans(file: SourceFile, metadata: pq.FileMetaData, n_bytes: int) -> list[SourceFile]:
    spans, first, size = [], 0, 0
    for index in range(metadata.num_row_groups):
        size += metadata.row_group(index).total_byte_size
        if size >= n_bytes or index + 1 == metadata.num_row_groups:
            spans.append(replace(file, span=range(first, index + 1), size=size))
            first, size = index + 1, 0
    return spans or [file]


def with_line_numbers(file: SourceFile) -> SourceFile:
    """Count the lines before a span. That reads them all, so it is left until a fault is found."""
    if file.format in ("parquet", "mail") or not file.span:
        return file
    before = read_lines(replace(file, span=range(file.span.start)), "utf-8")
    return replace(file, first_line=1 + sum(1 for _ in before))
