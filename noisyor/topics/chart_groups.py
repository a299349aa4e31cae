"""The groups that an input's columns make for a report's charts."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from noisyor.errors import InputError
from noisyor.network.arrays import Ints
from noisyor.topics.grouping import MOST_GROUPS, Coded, Groups, TooManyGroups, group_rows, label_of

MOST_CHARTED = 60  # Groups of one column.
_LONGEST_LABEL = 200  # In characters.
_FEWEST_DOCUMENTS = 3  # The usual threshold of published tables. A rarer value is somebody's own.
_LEAST_GROUPED = 0.25  # Of the rows, in groups of so many documents.


class Column(NamedTuple):
    name: str
    labels: list[str]  # Of bins, where each starts.
    positions: list[float] | None
    step: str
    codes: Ints  # Each row's group, or -1.
    open_ends: tuple[bool, bool] = (False, False)


class Grouping(NamedTuple):
    """All that charts need of an input's columns, with a value for each of its rows."""

    witnesses: Ints  # Each row's document or, for a copy, its original's.
    columns: list[Column]
    uncharted: tuple[tuple[str, str], ...] = ()  # Each other column, and a reason with no value.


NO_GROUPING = Grouping(np.zeros(0, np.int64), [])


def as_label(value: object) -> str:
    return label_of(value)[:_LONGEST_LABEL]


def group_columns(
    table: Mapping[str, pd.Series | Coded | InputError],
    documents: Ints,
    kinds: Mapping[str, str],
    is_private: bool,
) -> tuple[Grouping, list[str]]:
    """Also gives warnings. If `is_private`, no label is a rare value.

    `documents` are the rows' witnesses, and `kinds` say how to read some of the columns. A column
    that could not be gathered is given as its error.
    """
    columns, uncharted, warnings = [], [], []
    for name, values in table.items():
        try:
            if isinstance(values, InputError):
                raise values
            groups = group_rows(values, f"The column {name}", read_as=kinds.get(name))
        except InputError as error:
            warnings.append(f"{error} The report has no chart of it.")
            uncharted.append((as_label(name), _without_values(error)))
            continue
        sizes = _count_documents(groups.codes, len(groups.labels), documents)
        is_id = len(sizes) > MOST_CHARTED and _is_an_id(groups.codes, sizes)
        if is_private and not groups.step and not is_id:  # A bin is nobody's value.
            groups, left_out = _without_rare_values(groups, sizes, str(name))
            warnings += left_out
        if is_id or len(groups.labels) < 2:
            why = (
                "its values are ids, and not groups" if len(sizes) > 1 else "it has only one value"
            )
            uncharted.append((as_label(name), why))
            continue
        warnings += groups.warnings
        labels, codes = list(map(as_label, groups.labels)), groups.codes.astype(np.int16)
        positions = None if groups.positions is None else groups.positions.tolist()
        columns.append(
            Column(as_label(name), labels, positions, groups.step, codes, groups.open_ends)
        )
    return Grouping(documents, columns, tuple(uncharted)), warnings


def _without_values(error: InputError) -> str:
    """An error may quote a value, and a page without examples may not."""
    if isinstance(error, TooManyGroups):
        return f"it has over {MOST_GROUPS:,} different values"
    return "its values could not be read as groups; the warning that came with this page says why"


def _count_documents(codes: Ints, n_groups: int, documents: Ints) -> Ints:
    """In each group. A document's passages and copies count once."""
    is_grouped = codes >= 0
    pairs = pd.unique(documents[is_grouped].astype(np.int64) * n_groups + codes[is_grouped])
    return np.bincount(pairs % n_groups, minlength=n_groups)


def _is_an_id(codes: Ints, sizes: Ints) -> bool:
    """Then even its largest groups would be single documents, or their copies."""
    return bool((sizes >= _FEWEST_DOCUMENTS)[codes[codes >= 0]].mean() < _LEAST_GROUPED)


def _without_rare_values(groups: Groups, sizes: Ints, name: str) -> tuple[Groups, list[str]]:
    kept, recoded = np.flatnonzero(sizes >= _FEWEST_DOCUMENTS), np.full(len(sizes) + 1, -1)
    recoded[kept], n_rare = np.arange(len(kept)), len(sizes) - len(kept)
    warning = (
        f"The column {name} has {n_rare:,} value{'s' * (n_rare > 1)} that fewer than "
        f"{_FEWEST_DOCUMENTS} documents share, which a report without examples leaves out."
    )
    common = groups._replace(
        codes=recoded[groups.codes],
        labels=[groups.labels[at] for at in kept],
        positions=None if groups.positions is None else groups.positions[kept],
    )
    return common, [warning] if n_rare and sizes.max() > 1 else []
