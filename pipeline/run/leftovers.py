"""What a release of format 1 or 2 left in a run's folder when it was killed amid a stage.

Those releases listed nothing until a folder was whole, so such files are known by their content.
"""

import re

import pyarrow as pa
import pyarrow.parquet as pq

from noisyor import paths
from noisyor.network.files import NAMES_FILE
from noisyor.outputs import Format, Mark
from noisyor.paths import AnyPath
from noisyor.topics.names import copy_aside

_SPILL = re.compile(r"\d+-\d+[-.\d]*\.(texts|bags|rows)")
_PARTIAL = re.compile(r"\..+\.[0-9a-f]{8}\.partial")
_MARKS = {
    "safetensors": Mark(rb'"(ties|starts|first_moment)":\{"dtype"'),
    "json": Mark(rb'^\{\s*"words": \['),
}
_FIRST_COLUMNS = (["row", "words"], ["row", "text"], ["row", "document"])


def adopt(kind: Format, folder: AnyPath) -> None:
    """List a folder's files as ours, if it has no list and a release wrote every one."""
    found = kind.strangers(folder)
    if not found or kind.is_complete(folder) or kind.own_files(folder):
        return
    telling = [name for name in found if name != NAMES_FILE]
    if telling and all(_is_a_leftover(folder / name) for name in telling):
        if NAMES_FILE in found:  # Nothing shows whether they were edited.
            copy_aside(folder)
        kind.claim(folder, found)


def remove_temporaries(run: AnyPath) -> None:
    """Those that may hold the input's texts."""
    for name in (".noisyor-scratch", "shards/spills", "examples", "kept-columns"):
        for path in paths.children(run / name):
            if (_SPILL.fullmatch(path.name) or _PARTIAL.fullmatch(path.name)) and path.is_file():
                path.unlink()
                paths.remove_if_empty(run / name)


def _is_a_leftover(path: AnyPath) -> bool:
    if mark := _MARKS.get(path.name.rpartition(".")[2]):
        return mark.is_on(path)
    try:
        with paths.open_file(path) as file:
            return pq.read_schema(file).names[:2] in _FIRST_COLUMNS
    except (OSError, pa.ArrowException):
        return False
