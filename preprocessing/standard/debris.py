"""Markup, links and addresses, which are no words. RE2 and Python read these patterns alike."""

import html
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.network.arrays import Ints

_BREAK = "|"  # It ends a passage, and no phrase spans it.
_TAG = r"/?[A-Za-z][A-Za-z0-9:]*(?:\s[^<>]*?=[^<>]*?|\s*)/?"
_MARKUP = (
    r"(?is:<script\b[^>]*>.*?</script>|<style\b[^>]*>.*?</style>|<!--.*?-->|<!doctype[^<>]*>)",
    rf"<{_TAG}>",
    rf"&lt;{_TAG}&gt;",
    r"(?i:\[/?(?:b|i|u|url|img|quote|code|color|size)(?:=[^\[\]]*)?\])",
    r"&(?:amp;)*#?[A-Za-z0-9]{2,8};",
    r"#[0-9]{2,4};|\b(?:quot|amp|nbsp|lt|gt);",  # Scrapers lose the ampersand.
    r"\\n\\n|\\r\\n",
)
_PATH = r"[!#-&(-;=?-~]*"
_LABEL = r"[A-Za-z0-9-]+"
_DOMAINS = r"(?i:com|org|edu|gov|mil)"
_ADDRESS = rf"[A-Za-z0-9_.+%$!-]+@{_LABEL}(?:\.{_LABEL})+"
_MAIL_HEADERS = (
    "From|To|Cc|Date|Sent|Message-I[Dd]|Newsgroups|References|Organization|Lines|Path|Received"
    "|In-Reply-To|Reply-To|Sender|Distribution|Followup-To|N[A-Za-z]{3}-Posting-Host|X-[A-Za-z-]+"
)
_NETWORK = r"(?:\b(?i:e-?mail|internet|inet|uucp|bitnet|arpa|arpanet) ?: *)?"
_LINE = r"[^\n]{0,90}"
_MAIL = (
    rf"\n(?:[>#|: ]*(?:{_MAIL_HEADERS}): {_LINE}"
    r"|M[!-`]{60,61}|[!-~]{30,}[$%^`\\][!-~]*)\r?(?m:$)"  # A line of an encoded attachment.
)
# A signature is a few short lines under mail's own mark, or under a rule if they have an address.
_MARK, _RULE = r"\n-- ?\r?\n", r"\n[-=~*_+#/\\]{20}"
_SIGNATURE = re.compile(rf"(?:{_MARK}|{_RULE}(?=[^@]*\w@\w))(?:{_LINE}\n){{0,9}}{_LINE}\Z")
_LONGEST_SIGNATURE = 1000
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_TIME_STAMP = (
    rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:\d\d? {_MONTH}|{_MONTH} +\d\d?)"
    r"(?:,? \d{2,4})?,? \d\d?:\d\d:\d\d(?: [A-Z]{3}\b)?"
)
_LINKS = (
    rf"(?i:(?:https?|ftp)://|\bwww\.){_PATH}",
    # With the words that stand round it above a quoted message.
    rf"(?:In article )?{_NETWORK}<?{_ADDRESS}>?(?:,?\s*\([^()\n]*\))?(?:\s+[a-z]+[ds]:|\s+wrote:)?",
    rf"{_NETWORK}[a-z0-9.,{{}}-]*(?:![a-z0-9.-]+){{2,}}",  # A route of UUCP.
    r"\b(?i:fax|tel|phone|voice|mobile)\.? ?: *[+(0-9][0-9 ().+/-]*",
    _TIME_STAMP,
    r"(?:\bRT:? +|\B)@[A-Za-z0-9_]+|^RT\b[: ]",
    rf"\b(?:{_LABEL}\.)+[a-z]{{2,3}}/[A-Za-z0-9_~-]*[0-9/.?_-]{_PATH}",
    rf"\b(?:{_LABEL}\.){{2,}}{_DOMAINS}\b",
    rf"\b\.{_DOMAINS}\b",  # Amazon.com is Amazon.
)
_LETTER_ENTITY = (
    r"&(?:amp;)?(?:[A-Za-z]{1,2}(?:acute|grave|uml|circ|tilde|cedil|ring|slash|lig|caron)|shy|apos"
    r"|rsquo|#0?39|#[0-9]{3,5}|#[xX][0-9A-Fa-f]{2,4});"
)
# As in "R&amp;D". Only Python can look behind, so RE2 is given the rest to pick the texts by.
_BEFORE_INITIAL = r"&amp;[A-Z]{1,2}\b"
_AMPERSAND = r"(?<=[A-Z])&amp;(?=[A-Z]{1,2}\b)"


def _patterns(markup: bool, links: bool) -> list[str]:
    """In turn. All at once would outgrow RE2's automaton, and take twenty times as long."""
    # Attachments go before markup, since some of their bytes look like tags.
    return [*[_MAIL] * links, *["|".join(_MARKUP)] * markup, *["|".join(_LINKS)] * links]


def _entities(ampersands: bool) -> tuple[str, str]:
    """The entities that belong to a word: their sign for RE2, and their pattern for Python."""
    if not ampersands:
        return _LETTER_ENTITY, _LETTER_ENTITY
    return f"{_LETTER_ENTITY}|{_BEFORE_INITIAL}", f"{_LETTER_ENTITY}|{_AMPERSAND}"


def _unsigned(text: str) -> str:
    """In Python, since RE2 is a hundred times slower with so many counted repeats."""
    end = len(text.rstrip())
    found = _SIGNATURE.search(text, max(0, end - _LONGEST_SIGNATURE), end)
    return text[: found.start()] if found else text


def _decoded(entity: re.Match[str]) -> str:
    return html.unescape(entity[0].replace("&amp;", "&")) or " "


def _edited(texts: pa.Array, sign: str, edit: Callable[[str], str]) -> pa.Array:
    """Only the texts that match `sign` come into Python."""
    is_due = pc.match_substring_regex(texts, sign)
    found = texts.filter(is_due).to_pylist()
    return pc.replace_with_mask(texts, is_due, pa.array(map(edit, found))) if found else texts


def without_debris(texts: pa.Array, markup: bool, links: bool, ampersands: bool) -> pa.Array:
    if links:
        texts = _edited(texts, f"{_MARK}|{_RULE}", _unsigned)
    if markup:
        sign, entity = _entities(ampersands)
        texts = _edited(texts, sign, partial(re.sub, entity, _decoded, flags=re.ASCII))
    for pattern in _patterns(markup, links):
        # Looking is quicker than replacing, and short texts seldom have any.
        is_due = pc.match_substring_regex(texts, pattern)
        if is_due.true_count:
            found = pc.replace_substring_regex(texts.filter(is_due), pattern, _BREAK)
            texts = pc.replace_with_mask(texts, is_due, found)
    return texts


def trace(text: str, markup: bool, links: bool, ampersands: bool) -> tuple[str, Ints]:
    """`without_debris` for a short text, with where each character and the end stood before."""
    text = _unsigned(text) if links else text
    origins: Ints = np.arange(len(text) + 1)
    if markup:
        text, origins = _replaced(text, origins, _entities(ampersands)[1], _decoded)
    for pattern in _patterns(markup, links):
        text, origins = _replaced(text, origins, pattern, lambda _: _BREAK)
    return text, origins


def _replaced(
    text: str, origins: Ints, pattern: str, one_character: Callable[[re.Match[str]], str]
) -> tuple[str, Ints]:
    is_kept = np.ones(len(origins), bool)

    def replace(match: re.Match[str]) -> str:
        replacement = one_character(match)
        is_kept[match.start() + len(replacement) : match.end()] = False
        return replacement

    return re.sub(pattern, replace, text, flags=re.ASCII), origins[is_kept]
