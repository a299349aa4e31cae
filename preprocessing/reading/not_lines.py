"""Signs, in a text file's first lines, that it does not hold a document on each."""

import re
from collections import Counter
from itertools import pairwise

from noisyor.preprocessing.reading.columns import is_text_name

_AS_A_TABLE = "save its texts as a column of a CSV file"
_STRUCTURES = {
    r"(?i:<!doctype html|<html\b)": "a web page; put it in a folder, where each file is a document",
    r"<\?xml|<!DOCTYPE|<[\w:]+(?: [^<>\n]*)?>\n\s*<[\w:]": f"XML; {_AS_A_TABLE}",
    r'[\[{]\n\s*["{\[]|\[\s*\{\s*"|\{\s*"[^"\n]*"\s*:.*\n\Z': "JSON; add --set data.format=jsonl",
    r"BEGIN:(?:VCALENDAR|VCARD)\n": f"a calendar or an address book; {_AS_A_TABLE}",
    r"\[Script Info\]\n": "a SubStation script; save the subtitles as SRT",
    r"(?:%.*\n)*+\\documentclass": "LaTeX; give its PDF, with --split paragraphs",
    r"-- \w+ dump|--\n-- PostgreSQL|(?:CREATE TABLE|INSERT INTO) \S+ ?\(": f"SQL; {_AS_A_TABLE}",
    r"(?:#.*\n)++1(?:\t[^\t\n]*){9}\n": f"CoNLL, with a word on each line; {_AS_A_TABLE}",
    r"(?:%.*\n)*+(?i:@relation )": f"ARFF; {_AS_A_TABLE}",
}
_FIELD = re.compile(r"([\w/ -]{1,30}):\s")
_SENTENCE_BREAK = re.compile(r"\w\w[.?!][\"\u201d]?\s+[\"\u201c]?(\w)")
_WIDEST = 132  # No program wraps at more columns.
_FEWEST_LINES = 10


def other_layout(lines: list[str]) -> str | None:
    """What the file is, and what to do about it."""
    start = "".join(line.rstrip() + "\n" for line in lines if line.strip()).lstrip()
    for opening, advice in _STRUCTURES.items():
        if re.match(opening, start):
            return advice
    if _are_records(lines):
        return f"a list of records, with a field on each line; {_AS_A_TABLE}"
    return None


def _are_records(lines: list[str]) -> bool:
    """Blocks that each name the same few fields once, whatever others they have."""
    blocks = re.split(r"\n\n+", "\n".join(map(str.strip, lines)).strip())[:-1]
    names = [
        tuple(found[1] for found in map(_FIELD.match, block.split("\n")) if found)
        for block in blocks
    ]
    counts = Counter(name for each in names if len(set(each)) == len(each) for name in each)
    return sum(count >= max(3, 0.8 * len(names)) for count in counts.values()) >= 3


def is_wrapped(lines: list[str]) -> bool:
    """Whether sentences run on from line to line, which break where the next word does not fit."""
    lines = [line.rstrip() for line in lines]
    lengths = sorted(map(len, filter(None, lines)))
    if (
        len(lengths) < _FEWEST_LINES
        or not 40 <= (width := lengths[len(lengths) * 9 // 10]) <= _WIDEST
    ):
        return False
    pairs = [(line, after.split()[0]) for line, after in pairwise(lines) if line and after]
    n_run_on = sum(
        len(line) + 1 + len(word) > 0.9 * width and line[-1] not in ".?!" and word[0].islower()
        for line, word in pairs
    )
    # Texts that were put in lower case and cut to one length have no sentences.
    n_sentences = sum(map(str.isupper, _SENTENCE_BREAK.findall("\n".join(lines))))
    return n_run_on >= 0.3 * len(lengths) and n_sentences >= 0.1 * len(lengths)


def has_header(lines: list[str]) -> bool:
    """Whether the first line names a column of text among others, which the next lines have."""
    first, *rows = [line for line in lines if line.strip()][:6] or [""]
    for separator in "\t,;|":
        names = [name.strip().strip('"') for name in first.split(separator)]
        is_header = any(map(is_text_name, names)) and all(len(n.split()) <= 3 for n in names)
        if is_header and rows and 1 < len(names) <= rows[0].count(separator) + 1:
            return True
    return False


def has_paragraphs(lines: list[str]) -> bool:
    """Whether blank lines come so often that they part texts, and do not stand for missing ones."""
    n_gaps = sum(bool(line.strip()) and not after.strip() for line, after in pairwise(lines))
    return n_gaps >= max(5, 0.15 * len(lines))


def has_columns(lines: list[str]) -> bool:
    """Whether every line has the same number of tabs between its words."""
    counts = [line.strip().count("\t") for line in lines if line.strip()]
    return len(counts) >= 3 and counts[0] > 0 and len(set(counts)) == 1
