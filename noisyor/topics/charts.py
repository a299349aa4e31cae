"""A report's charts: the groups that its columns make, and each topic's share of them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from noisyor.errors import InputError
from noisyor.network.arrays import Ints
from noisyor.topics.comparison import Comparison, compare_groups
from noisyor.topics.grouping import Coded, Groups, group_rows, label_of
from noisyor.topics.model import TopicModel
from noisyor.topics.tagged_rows import TaggedRows

_MOST_GROUPS = 60
_LONGEST_LABEL = 200  # In characters.
_MOST_CELLS = 600_000  # Topics times groups, over all columns: up to 15 MB.
_FEWEST_DOCUMENTS = 3  # The usual threshold of published tables. A rarer value is somebody's own.


class Column(NamedTuple):
    name: str
    labels: list[str]
    positions: list[float] | None
    step: str
    codes: Ints  # Each row's group, or -1.


class Grouping(NamedTuple):
    """All that charts need of an input's columns, with a value for each of its rows."""

    witnesses: Ints  # Each row's document or, for a copy, its original's.
    columns: list[Column]


NO_GROUPING = Grouping(np.zeros(0, np.int64), [])


def as_label(value: object) -> str:
    return label_of(value)[:_LONGEST_LABEL]


def group_columns(
    table: Mapping[str, pd.Series | Coded],
    documents: Ints,
    kinds: Mapping[str, str],
    is_private: bool,
) -> tuple[Grouping, list[str]]:
    """Those that can be charted, and warnings. If `is_private`, no label is a rare value.

    `documents` are the rows' witnesses, and `kinds` say how to read some of the columns.
    """
    columns, warnings = [], []
    for name, values in table.items():
        try:
            groups = group_rows(values, f"The column {name}", read_as=kinds.get(name))
        except InputError as error:
            warnings.append(f"{error} The report has no chart of it.")
            continue
        if is_private and not groups.step:  # A bin is nobody's value.
            groups, left_out = _without_rare_values(groups, documents, str(name))
            warnings += left_out
        if 1 < len(groups.labels) <= _MOST_GROUPS:  # An id only says where an example came from.
            warnings += groups.warnings
            labels = list(map(as_label, groups.labels))
            positions = None if groups.positions is None else groups.positions.tolist()
            codes = groups.codes.astype(np.int8)
            columns.append(Column(as_label(name), labels, positions, groups.step, codes))
    return Grouping(documents, columns), warnings


def _without_rare_values(groups: Groups, documents: Ints, name: str) -> tuple[Groups, list[str]]:
    n_groups, is_grouped = len(groups.labels), groups.codes >= 0
    pairs = pd.unique(documents[is_grouped].astype(np.int64) * n_groups + groups.codes[is_grouped])
    sizes = np.bincount(pairs % n_groups, minlength=n_groups)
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
    is_missed = n_rare and sizes.max() > 1 and len(kept) <= _MOST_GROUPS
    return common, [warning] if is_missed else []


def draw_charts(
    model: TopicModel, batches: Iterable[TaggedRows], grouping: Grouping
) -> tuple[list[dict[str, Any]], list[str]]:
    """Also gives warnings. The batches hold each row of the input once."""
    columns, warnings, room = [], [], _MOST_CELLS
    for column in grouping.columns:
        n_cells = len(column.labels) * model.network_.structure.n_hidden
        if n_cells > room:
            warnings.append(
                f"The report has no room for charts of {column.name}; keep fewer columns."
            )
            continue
        room -= n_cells
        columns.append(column)
    found = compare_groups(model, batches, grouping.witnesses, columns) if columns else []
    return list(map(_chart, found, columns)), warnings


def _chart(found: Comparison, column: Column) -> dict[str, Any]:
    """The tables are by topic and then group, in thousandths, and fine enough to show one row."""
    estimate, differences = found.tags.estimate, found.against_rest()
    others, excess = differences.others, differences.excess
    trend = np.zeros(excess.shape[1]) if column.positions is None else found.trend().excess
    tables = {"share": estimate.shares, "low": estimate.lows, "high": estimate.highs}
    decimals = max(0, len(str(found.n_rows.max())) - 3)
    return {
        "name": column.name,
        "labels": column.labels,
        "positions": column.positions,
        "step": column.step,
        "sizes": found.n_rows.tolist(),
        "trend": trend.round(1).tolist(),
        "excess": np.rint(10 * excess.T).astype(int).tolist(),  # In tenths.
    } | {
        name: (1000 * table.T).round(decimals).astype(float if decimals else int).tolist()
        for name, table in (tables | {"others": others}).items()
    }
