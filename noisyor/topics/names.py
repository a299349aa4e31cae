"""`names.csv`, in which the user may rename a model's topics with any editor or spreadsheet."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from itertools import count

from noisyor import paths, storage
from noisyor.errors import InputError, require
from noisyor.network.files import NAMES_FILE
from noisyor.paths import AnyPath

MOST_NAME_LENGTH = 1000
_MOST_BYTES = 64 * 2**20
# A spreadsheet runs a cell that starts so, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@])")


def as_cell(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def names_file(names: Sequence[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([("topic", "name"), *enumerate(map(as_cell, names))])
    # Without the mark, Excel reads UTF-8 as something else.
    return text.getvalue().encode("utf-8-sig")


def holds_only(folder: AnyPath, n_topics: int, names: Collection[str]) -> bool:
    """Whether the file has no other names than these, and no column of the user's notes."""
    found = read_names(folder, n_topics).values()
    header = _decoded(folder / NAMES_FILE).lstrip().partition("\n")[0]
    return len(re.split("[,;\t]", header)) == 2 and set(found) <= set(names)


def copy_aside(folder: AnyPath) -> AnyPath:
    """To a name that no manifest lists, so the copy is the user's."""
    content = (folder / NAMES_FILE).read_bytes()
    copies = (folder / f"names-earlier-{number}.csv" for number in count(1))
    for copy in copies:
        if not paths.is_taken(copy):
            storage.write_atomically(copy, content)
        if copy.is_file() and copy.read_bytes() == content:
            break
    return copy


def read_names(folder: AnyPath, n_topics: int) -> dict[int, str]:
    """By topic. The rows may be in any order, and a topic may have none."""
    path = folder / NAMES_FILE
    if not path.is_file():
        return {}
    header, _, body = _decoded(path).lstrip().partition("\n")
    found = re.match(r'"?topic"?\s*?([,;\t])\s*"?name', header, re.IGNORECASE)
    if not found:
        raise InputError(f"{path} must start with the line `topic,name`; mend it, or delete it.")
    width, names = len(header.rstrip(f"{found[1]}\r").split(found[1])), dict[int, str]()
    rows = csv.reader(
        io.StringIO(body, newline=""), delimiter=found[1], skipinitialspace=True, strict=True
    )
    try:
        for row in (row for row in rows if "".join(row).strip()):
            topic, place = row[0].strip(), f"{path}, line {rows.line_num + 1},"
            require(
                topic.isdecimal() and len(topic) < 10 and int(topic) < n_topics,
                f"{place} must start with a topic from 0 to {n_topics - 1}; mend it.",
            )
            require(int(topic) not in names, f"{place} names topic {topic} again; keep one line.")
            require(
                not "".join(row[width:]).strip(),
                f"{place} has too many cells; put quotes round a name that holds {found[1]!r}.",
            )
            names[int(topic)] = check_name(_from_cell("".join(row[1:2]).strip()), int(topic))
    except csv.Error as error:
        raise InputError(
            f"{path}, line {rows.line_num + 1}, has a stray quote; mend it."
        ) from error
    return {topic: name for topic, name in names.items() if name}


def check_name(name: object, topic: int) -> str:
    require(
        isinstance(name, str) and len(name) <= MOST_NAME_LENGTH,
        f"The name of topic {topic} must be a text of at most {MOST_NAME_LENGTH:,} characters.",
    )
    return str(name)


def _decoded(path: AnyPath) -> str:
    with paths.open_file(path) as file:
        require(file.size() <= _MOST_BYTES, f"{path} is over the limit of 64 MB.")
        content: bytes = file.read()
    try:
        text = content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8; save it as `CSV UTF-8`.") from error
    return re.sub(r"\r\n?", "\n", text)
