"""Which of a table's columns hold the text."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from noisyor.errors import InputError

SAMPLE_ROWS = 200
USUAL_NAME = "text"


def normalised(name: str) -> str:
    return " ".join(name.lstrip("\ufeff").split()).casefold()


def find_column(names: Sequence[str], wanted: str, path: str, flag: str = "--text-column") -> int:
    """The position of a column, whatever its case and the spaces around it."""
    matches = [i for i, name in enumerate(names) if name == wanted] or [
        i for i, name in enumerate(names) if normalised(name) == normalised(wanted)
    ]
    if len(matches) > 1:
        raise InputError(f"{path} has {len(matches)} columns named {wanted!r}; rename all but one.")
    if not matches:
        raise InputError(
            f"{path} has no column {wanted!r}; choose one of {listed(names)} with {flag}."
        )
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


def joined(cells: Iterable[str]) -> str:
    """A row's cells as one document. The line break keeps their words apart."""
    return "\n".join(filter(None, cells))


def split_names(name: str, names: Iterable[str]) -> str | tuple[str, ...]:
    """`title,body` names two columns, unless one is called just that."""
    if normalised(name) in map(normalised, names):
        return name
    return tuple(part.strip() for part in name.split(",") if part.strip()) or name


def choose_column(sample: Mapping[str, Sequence[object]], path: str) -> str:
    """The one column that reads like text, judging by the first rows."""
    prose = [name for name, values in sample.items() if is_prose(values)]
    if len(prose) > 1:
        raise InputError(
            f"{path} has several columns of text ({listed(prose)}); choose one with "
            "--text-column, or repeat that flag to join several."
        )
    named = [name for name in sample if normalised(name) == USUAL_NAME]
    wordy = [name for name, values in sample.items() if any(map(_count_words, values))]
    for candidates in (named, prose, wordy, list(sample)):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(
        f"{path} has no clear column of text; choose one of {listed(list(sample))} "
        "with --text-column."
    )


def _count_words(value: object) -> int:
    if not isinstance(value, str):
        return 0
    return sum(any(map(str.isalpha, chunk)) for chunk in value[:200].split())


def is_prose(values: Sequence[object]) -> bool:
    counts = [count for count in map(_count_words, values) if count]
    return bool(counts) and 2 * sum(count >= 3 for count in counts) > len(counts)


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + ", ..." * (len(names) > 20)
