"""The groups that a run's kept columns make. A run without examples stores them, and no column."""

import base64
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noisyor import storage
from noisyor.errors import InputError
from noisyor.network.arrays import Ints
from noisyor.paths import AnyPath
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.run.folder import CHART_GROUPS
from noisyor.pipeline.stages.context import Run
from noisyor.preprocessing.kept_columns import COLUMNS, column_names, read_batches
from noisyor.preprocessing.reading.columns import find_column
from noisyor.storage import Count, DamageError
from noisyor.topics.bin_names import name_range
from noisyor.topics.chart_groups import NO_GROUPING, Column, Grouping, group_columns
from noisyor.topics.excerpts import with_relative_paths
from noisyor.topics.grouping import Coded
from noisyor.topics.long_columns import LongColumn
from noisyor.topics.read_as import kinds_by_column

_HEADER = {"format": "chart groups", "format_version": 3}


@dataclass(frozen=True)
class _StoredColumn:
    name: str
    labels: list[str]
    positions: list[float] | None
    step: str
    codes: str | list[int]
    open_ends: tuple[bool, bool] = (False, False)


@dataclass(frozen=True)
class _Stored:
    """Format 1 has lists, for a sample of `rows`. Format 2 has packed arrays, for every row.

    Format 3 also has columns of over 60 groups, the bins' open ends and the uncharted columns.
    """

    format_version: int
    witnesses: str | list[int]
    columns: list[_StoredColumn]
    read_as: tuple[str, ...]
    rows: list[Count] | None = None
    uncharted: tuple[tuple[str, str], ...] = ()


def group_kept(
    kept: AnyPath, originals: Ints | None, config: Config, is_private: bool
) -> tuple[Grouping, list[str]]:
    """From the folder `kept`. Also gives warnings."""
    names = column_names(kept) if COLUMNS.is_complete(kept) else ()
    if not names:
        return NO_GROUPING, []
    try:
        kinds = kinds_by_column(config.report.read_as, names)
    except InputError as error:
        return NO_GROUPING, [f"{error} The report has no charts."]
    columns, parts = {name: LongColumn(name, kinds.get(name)) for name in names}, []
    named = config.data.document
    named = named and names[find_column(names, named, "The input", "--document")]
    for batch in read_batches(kept):
        parts.append(batch[f"kept.{named}" if named else "document"])
        for name, column in columns.items():
            column.add(batch[f"kept.{name}"])
    documents = _by_name(pa.chunked_array(parts)) if named else np.concatenate(parts)
    table = dict[str, pd.Series | Coded | InputError]()
    for name, column in columns.items():
        try:
            values, codes = column.coded()
            table[name] = Coded(
                with_relative_paths(values.to_frame(), config.data.train)[name], codes
            )
        except InputError as error:
            table[name] = error
    witnesses = documents if originals is None else documents[originals]
    return group_columns(table, witnesses, kinds, is_private)


def _by_name(names: pa.ChunkedArray) -> Ints:
    """A row with no name is a document of its own."""
    codes = np.concatenate([each.indices for each in names.dictionary_encode().chunks])
    return np.where(pc.equal(names, "").to_numpy(), -1 - np.arange(len(codes)), codes)


def keep_groups(run: Run, kept: AnyPath, originals: Ints | None) -> None:
    grouping, warnings = group_kept(kept, originals, run.config, True)
    for warning in warnings:
        run.progress.warn(warning)
    if not grouping.columns and not grouping.uncharted:
        CHART_GROUPS.discard(run.folder.chart_groups)
        return
    fields = {
        "read_as": run.config.report.read_as,
        "columns": [each._asdict() | {"codes": _packed(each.codes)} for each in grouping.columns],
        "witnesses": _packed(grouping.witnesses),
        "uncharted": grouping.uncharted,
    }
    CHART_GROUPS.write(run.folder.chart_groups, storage.as_json(_HEADER | fields))


def read_groups(run: Run) -> Grouping:
    """Those that a run without examples has kept."""
    path, again = run.folder.chart_groups, "`noisyor run` with the same input groups them again"
    if not path.is_file():
        return NO_GROUPING
    try:
        stored = storage.checked(storage.read_json(path), _Stored, path)
        grouping = _grouping_of(stored, sum(split.n_rows for split in run.shards.of_input()))
    except (DamageError, ValueError, ArithmeticError, zlib.error):
        run.progress.warn(f"{path} cannot be read, so the report has no charts; {again}.")
        return NO_GROUPING
    if stored.read_as != run.config.report.read_as:
        run.progress.warn(f"The run has not kept its columns, so --read-as waits until {again}.")
    return grouping


def _grouping_of(stored: _Stored, n_rows: int) -> Grouping:
    def for_all_rows(values: Any) -> Ints:
        if isinstance(values, str):
            return _unpacked(values)
        found = np.full(max(n_rows, max(stored.rows or [0]) + 2), -1)
        found[stored.rows or []] = values
        return found

    witnesses = for_all_rows(stored.witnesses)
    columns = [
        Column(c.name, c.labels, c.positions, c.step, for_all_rows(c.codes), c.open_ends)
        for c in stored.columns
    ]
    is_sound = stored.format_version in (1, 2, 3) and len(witnesses) >= n_rows
    if not is_sound or not all(
        len(each.codes) == len(witnesses)
        and -1 <= each.codes.min() <= each.codes.max() < len(each.labels)
        and len(each.positions or each.labels) == len(each.labels)
        for each in columns
    ):
        raise ValueError("its groups do not match its labels and rows")
    for each in columns:  # So that a damaged label fails here.
        name_range(each.labels[0], each.labels[-1], each.step)
    return Grouping(witnesses, columns, stored.uncharted)


def _packed(values: Ints) -> str:
    """By their differences, which are mostly 0 or 1."""
    steps = np.diff(values.astype(np.int64), prepend=0).astype("<i8")
    return base64.b64encode(zlib.compress(steps.tobytes(), 1)).decode()


def _unpacked(text: str) -> Ints:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i8").cumsum()
