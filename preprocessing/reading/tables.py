"""A binary table: whether an input is one, and its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from noisyor.errors import require
from noisyor.network.arrays import Ints, starts_of
from noisyor.network.documents import Documents
from noisyor.preprocessing import cells
from noisyor.preprocessing.reading import records
from noisyor.preprocessing.reading.columns import find_columns, is_prose, listed, normalised
from noisyor.preprocessing.reading.files import SourceFile
from noisyor.preprocessing.reading.formats import input_files
from noisyor.preprocessing.reading.records import Records
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.tokenizers import NOT_RECORDED, TOKEN_END
from noisyor.progress import SILENT, Progress

MOST_COLUMNS = 100_000


def settle_table(settings: DataSettings, progress: Progress = SILENT) -> DataSettings:
    """Decide whether the input is a binary table, and if so list its columns in `text_column`."""
    wanted = settings.table or settings.unobserved
    if settings.table is False or (settings.text_column and not wanted):
        return settings
    file = input_files(settings.train, settings)[0]
    if not wanted and file.format not in records.READERS:
        return settings
    sample = records.sample(file, settings)
    require(
        len(sample) <= MOST_COLUMNS, f"{file.path} is past the limit of {MOST_COLUMNS:,} columns."
    )
    names, states = list(sample), {name: list(map(cells.state_of, sample[name])) for name in sample}
    ignored = settings.ignore_columns and find_columns(names, settings.ignore_columns, file.path)
    aside = set(map(normalised, (*settings.keep, settings.document or "")))
    kept = [
        n for at, n in enumerate(names) if at not in (ignored or ()) and normalised(n) not in aside
    ]
    odd = [name for name in kept if 2 * states[name].count(cells.UNREADABLE) > len(states[name])]
    binary = [name for name in kept if min(states[name], default=cells.EMPTY) < cells.EMPTY]
    has_text = any(is_prose(sample[name]) or name.strip().lower() == "text" for name in odd)
    if not wanted and (has_text or len(set(binary) - set(odd)) < 2):
        return settings
    require(
        not all(cells.state_of(name) < cells.EMPTY for name in names) or len(names) < 2,
        f"{file.path} has no header; add a first line that names the columns.",
    )
    left_out = {name for name in odd if len(set(map(str, sample[name]))) == len(sample[name])}
    left_out |= {name for name in kept if name not in binary and cells.UNREADABLE in states[name]}
    if left_out and not settings.text_column:
        progress.warn(f"Leaving out {listed(sorted(left_out))}, which does not hold 0 and 1.")
    columns = settings.text_columns or [n.strip() for n in kept if n not in left_out and n.strip()]
    require(
        len(columns) >= 2, f"{file.path} needs at least 2 binary columns, and has {len(columns)}."
    )
    check_names(columns)
    return replace(settings, table=True, text_column=tuple(columns))


def check_names(names: Sequence[str]) -> None:
    bad = [name for name in names if not name or TOKEN_END in name or NOT_RECORDED in name]
    require(not bad, f"The column {listed(bad)} has no usable name; rename it.")


def read(file: SourceFile, settings: DataSettings) -> Iterator[Records]:
    """With `settings.unobserved`, a column that the file lacks was not recorded."""
    found = as_found(file, settings)
    names, place_of = found.text_columns, {n: at for at, n in enumerate(settings.text_columns)}
    places, lacking = [place_of[name] for name in names], sorted(set(place_of) - set(names))
    spellings = pa.array([prefix + name for prefix in ("", NOT_RECORDED) for name in names])
    ending = TOKEN_END + "".join(NOT_RECORDED + name + TOKEN_END for name in lacking)
    own = {normalised(name): name for name in names}
    kept = [own.get(normalised(name), name) for name in settings.keep]
    wanted, first = [*names, *dict.fromkeys(n for n in kept if n not in place_of)], 1
    for table in records.read_columns(file, found, wanted):
        states = _states_of(table, names, file, first, settings.unobserved)
        whole = np.full((len(table), len(place_of)), cells.EMPTY, np.int8)
        whole[:, places] = states
        gaps = sparse.csr_array(whole == cells.EMPTY)
        rows = Documents.from_matrix(sparse.csr_array(whole == cells.PRESENT), gaps)
        columns = table.select(kept)
        fields = (
            field.with_name(n) for field, n in zip(columns.schema, settings.keep, strict=True)
        )
        columns = pa.Table.from_arrays(columns.columns, schema=pa.schema(fields))
        yield Records(_listed_names(states, spellings, ending), columns, rows)
        first += len(table)


def _states_of(
    table: pa.Table, names: Sequence[str], file: SourceFile, first_row: int, may_be_empty: bool
) -> Ints:
    """Of the table's first columns, which have those names."""
    columns = [
        pc.utf8_trim(column, '"') if records.is_json(field) else column
        for field, column in zip(table.schema, table.columns[: len(names)], strict=False)
    ]
    states = np.stack(list(map(cells.states_of, columns)), axis=1)

    def cell(row: int, column: int) -> tuple[str, object]:
        return f"{file.path}, row {first_row + row},", table.column(column)[row].as_py()

    cells.check_states(states, names, cell, None if may_be_empty else "add --unobserved")
    return states


def _listed_names(states: Ints, spellings: pa.Array, ending: str) -> pa.Array:
    """Each row as a text, as a run's digest and a model's `encode` take it."""
    rows, column = np.nonzero(states)
    tokens = spellings.take(column + states.shape[1] * (states[rows, column] == cells.EMPTY))
    starts = pa.array(starts_of(np.bincount(rows, minlength=len(states))), pa.int32())
    texts = pc.binary_join(pa.ListArray.from_arrays(starts, tokens), TOKEN_END)
    return pc.binary_join_element_wise(texts, ending, "")


def as_found(file: SourceFile, settings: DataSettings) -> DataSettings:
    """Without the columns that the file may lack, and does."""
    lacking = set(lacking_columns(file, settings) if settings.unobserved else ())
    names = tuple(name for name in settings.text_columns if name not in lacking)
    require(names, f"{file.path} has none of {listed(settings.text_columns)}; check the file.")
    return replace(settings, text_column=names)


def lacking_columns(file: SourceFile, settings: DataSettings) -> list[str]:
    if file.format == "jsonl":  # Any line may bring a new key.
        return []
    found = set(map(normalised, records.sample(file, settings)))
    return [name for name in settings.text_columns if normalised(name) not in found]
