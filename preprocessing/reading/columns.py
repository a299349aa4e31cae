"""Which of a table's columns hold the text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized

from noisyor.errors import InputError
from noisyor.preprocessing.unicode_words import is_unspaced

SAMPLE_ROWS = 200
USUAL_NAME = "text"
SPACES_IN_A_SENTENCE = 2  # A list whose items have so many, on average, is not of tokens.
_FEW_VALUES = 0.1  # Distinct ones, as a share of the cells.
_TEXT_NAME = re.compile(
    r"(?:\w+[ _])?(?:text|review|comment|body|response|answer|abstract|message|content|description"
    r"|tweet|feedback|document|post|sentence|remark|verbatim)s?"
)
_TOKENS_NAME = re.compile(r"tokens|words|lemmas|terms")
_DATE = re.compile(
    r"(?=.*\d\d:\d\d|.*\d{4})(?:[\d\s,:./+-]|(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun"
    r"|jul|aug|sep|oct|nov|dec)[a-z]*+|utc|gmt|[ecmp][sd]t|[ap]m|at|th|[tz])++",
    re.IGNORECASE,
)
# A tag that marks the kind of bibliography, and the tags of its text.
_TITLES_AND_ABSTRACTS = [
    ("TY", "TI", "AB"),
    ("TY", "T1", "AB"),
    ("TY", "T1", "N2"),
    ("TY", "TI", "N2"),
    ("PT", "TI", "AB"),
    ("PMID", "TI", "AB"),
    ("%0", "%T", "%X"),
]


def normalised(name: str) -> str:
    return " ".join(name.lstrip("\ufeff").split()).casefold()


def find_column(
    names: Sequence[str], wanted: str, path: str, flag: str | None = "--text-column"
) -> int:
    """The position of a column, whatever its case and the spaces around it.

    Failing that, it is the end of a nested field's name, or a number that counts from 1.
    """
    key, keys = normalised(wanted), list(map(normalised, names))
    matches = (
        [i for i, name in enumerate(names) if name == wanted]
        or [i for i, name in enumerate(keys) if name == key]
        or [i for i, name in enumerate(keys) if name.endswith(f".{key}")]
        or [i for i in range(len(names)) if str(i + 1) == key and not any(map(str.isdecimal, keys))]
    )
    if len(matches) > 1:
        raise InputError(f"{path} has {len(matches)} columns named {wanted!r}; rename all but one.")
    if not matches:
        how = f" with {flag}" if flag else ""
        raise InputError(f"{path} has no column {wanted!r}; choose one of {listed(names)}{how}.")
    return matches[0]


def find_columns(
    names: Sequence[str], wanted: Sequence[str], path: str, flag: str = "--text-column"
) -> list[int]:
    """In the order wanted, and each once."""
    counts = Counter(map(normalised, names))
    sure = {key: index for index, key in enumerate(map(normalised, names)) if counts[key] == 1}
    keys = ((name, normalised(name)) for name in wanted or [""])
    found = (
        sure[key] if key in sure else find_column(names, name, path, flag) for name, key in keys
    )
    return list(dict.fromkeys(found))


def require_one_each(found: Sized, names: Sequence[str], path: str) -> None:
    if len(found) != len(names):
        raise InputError(f"Two of {listed(names)} are one column of {path}; name it once.")


def joined(cells: Iterable[str]) -> str:
    """A row's cells as one document. The line break keeps their words apart."""
    return "\n".join(filter(None, cells))


def texts_joined(rows: Iterable[list[str]], n_kept: int) -> Iterator[list[str]]:
    """Each row as its document, and then its last `n_kept` cells."""
    for row in rows:
        if (n_texts := len(row) - n_kept) > 1:
            row[:n_texts] = [joined(row[:n_texts])]
        yield row


def split_names(name: str, names: Iterable[str]) -> str | tuple[str, ...]:
    """`title,body` names two columns, unless one is called just that."""
    if normalised(name) in map(normalised, names):
        return name
    return tuple(part.strip() for part in name.split(",") if part.strip()) or name


def choose_column(sample: Mapping[str, Sequence[object]], path: str) -> str | tuple[str, ...]:
    """The one column that reads like text, judging by the first rows."""
    for tags in _TITLES_AND_ABSTRACTS:
        if sample.keys() >= set(tags):
            return tags[1:]
    outer = {name: values for name, values in sample.items() if "." not in name}
    if USUAL_NAME in map(normalised, outer) and len(outer) < len(sample):
        sample = {n: v for n, v in sample.items() if n in outer or " " in n}  # Not nested fields.
    wordy = [name for name, values in sample.items() if any(map(count_words, values))]
    varied = [name for name in wordy if not _has_few_values(sample[name])]
    prose = [name for name in varied if is_prose(sample[name])]
    if len(prose) > 1:
        raise InputError(
            f"{path} has several columns of text ({listed(prose)}); choose one with "
            "--text-column, or repeat that flag to join several."
        )
    named = [name for name in sample if _last_part(name) == USUAL_NAME]
    if len(named) == 1 or len(sample) == 1:
        return (named or list(sample))[0]
    empty = [name for name, values in sample.items() if name.strip() and not any(values)]
    called = [name for name in [*wordy, *empty] if is_text_name(name)]
    lists = [name for name, values in sample.items() if _are_long_lists(values)]
    if lists and not prose and not called:
        lists = [name for name in lists if _TOKENS_NAME.fullmatch(_last_part(name))] or lists
    candidates = prose or (lists if lists and not called else [] if empty else wordy)
    if len(candidates) == 1 and (not called or candidates[0] in called):
        return candidates[0]
    raise InputError(
        f"{path} has no clear column of text; choose one of {listed(list(sample))} "
        "with --text-column."
    )


def are_tokens(value: object) -> bool:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        return False
    return sum(item.count(" ") for item in value) < SPACES_IN_A_SENTENCE * len(value)


def _are_long_lists(values: Sequence[object]) -> bool:
    """Of tokens or sentences, and not of a tag or two."""
    lists = (value[:50] for value in values if isinstance(value, list))
    return is_prose([" ".join(item for item in items if isinstance(item, str)) for items in lists])


def _last_part(name: str) -> str:
    return normalised(name).rpartition(".")[2]


def is_text_name(name: str) -> bool:
    return bool(_TEXT_NAME.fullmatch(_last_part(name)))


def _has_few_values(values: Sequence[object]) -> bool:
    filled = [value for value in values if isinstance(value, str) and value.strip()]
    return len(set(filled)) <= len(filled) * _FEW_VALUES


def count_words(value: object) -> int:
    """In its start. Two characters of a script without spaces count as one. A date has none."""
    if not isinstance(value, str):
        return 0
    start = value[:200]
    if _DATE.fullmatch(start):
        return 0
    n_unspaced = 0 if start.isascii() else sum(map(is_unspaced, start))
    return max(sum(any(map(str.isalpha, chunk)) for chunk in start.split()), n_unspaced // 2)


def is_prose(values: Sequence[object]) -> bool:
    counts = [count for count in map(count_words, values) if count]
    return bool(counts) and 2 * sum(count >= 3 for count in counts) > len(counts)


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + ", ..." * (len(names) > 20)
