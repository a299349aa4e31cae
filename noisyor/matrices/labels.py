"""Telling the rows' names from a matrix's columns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa


class Labelled(NamedTuple):
    cells: Any
    labels: Mapping[str, Sequence[str]] = {}  # Columns that name the rows.


def are_names(column: Any) -> bool:
    """Whether it differs in every row. Three cells are enough to rule out a binary column."""
    return len(set(map(str, column[:3]))) == 3 and len(set(map(str, column))) == len(column)


def split_labels(table: pa.Table) -> Labelled:
    """pandas stores its index last, and may repeat a name in it."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    labels, kept = {}, []
    for position, name in enumerate(table.column_names):
        column = table.column(position)
        if name in index or are_names(column):
            title = name.strip("_") if name.startswith("__index_level_") else name
            labels[title] = ["" if cell is None else str(cell) for cell in column.to_pylist()]
        else:
            kept.append(position)
    return Labelled(table.select(kept), labels)
