"""A report's charts: the groups that its columns make, and each topic's share of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from noisyor.errors import InputError
from noisyor.evaluation.report.documents import Sample
from noisyor.network.arrays import Ints
from noisyor.preprocessing.copies.in_stream import witnesses
from noisyor.topics.excerpts import Excerpt, documents_by_name
from noisyor.topics.grouping import Groups, group_rows, label_of
from noisyor.topics.inputs import Texts
from noisyor.topics.prevalence import Detection, Tally
from noisyor.topics.read_as import kinds_by_column
from noisyor.topics.tagging import Tagger

_MOST_GROUPS = 60
_LONGEST_LABEL = 200  # In characters.
_MOST_CELLS = 400_000  # Topics times groups, over all columns: about 6 MB.
_FEWEST_DOCUMENTS = 3  # The usual threshold of published tables. A rarer value is somebody's own.


@dataclass(frozen=True)
class Column:
    name: str
    labels: list[str]
    positions: list[float] | None
    step: str
    codes: list[int]  # Each row's group, or -1.

    def __post_init__(self) -> None:
        count = len(self.labels)
        is_placed = self.positions is None or len(self.positions) == count
        if not (is_placed and all(-1 <= code < count for code in self.codes)):
            raise ValueError("a column's groups do not match its labels")


@dataclass(frozen=True)
class Grouping:
    """All that charts need of a sample's columns. It is plain data, which a run can store."""

    rows: list[int]  # Their ids, in ascending order.
    witnesses: list[int]  # Each row's document or, for a copy, its original's.
    columns: list[Column]
    read_as: tuple[str, ...]

    def __post_init__(self) -> None:
        if {len(self.witnesses), *(len(each.codes) for each in self.columns)} != {len(self.rows)}:
            raise ValueError("its columns differ in length")


NO_GROUPING = Grouping([], [], [], ())


def as_label(value: object) -> str:
    return label_of(value)[:_LONGEST_LABEL]


def group_columns(
    excerpt: Excerpt, read_as: Sequence[str], is_table: bool, is_private: bool
) -> tuple[Grouping, list[str]]:
    """Those that can be charted, and warnings. If `is_private`, no label is a rare value."""
    if excerpt.columns.empty:
        return NO_GROUPING, []
    try:
        kinds = kinds_by_column(read_as, list(excerpt.columns))
    except InputError as error:
        return NO_GROUPING, [f"{error} The report has no charts."]
    columns, warnings = [], []
    documents = documents_by_name(excerpt.columns, excerpt.data.document, excerpt.documents)
    if not is_table:
        documents = witnesses(Texts(excerpt.texts, False).batches(), documents)
    for name, values in excerpt.columns.items():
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
            codes = groups.codes.tolist()
            columns.append(Column(as_label(name), labels, positions, groups.step, codes))
    return Grouping(excerpt.ids.tolist(), documents.tolist(), columns, tuple(read_as)), warnings


def _without_rare_values(groups: Groups, documents: Ints, name: str) -> tuple[Groups, list[str]]:
    codes = np.unique(np.c_[groups.codes, documents][groups.codes >= 0], axis=0)[:, 0]
    sizes = np.bincount(codes, minlength=len(groups.labels))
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


def draw_charts(tagger: Tagger, sample: Sample, grouping: Grouping) -> tuple[list[Any], list[str]]:
    """Also gives warnings. The sample's rows are the grouping's, in any order."""
    charts, warnings, detection, room = [], [], None, _MOST_CELLS
    levels = tagger.network.exposure.level_of(sample.documents.lengths)
    places = np.searchsorted(grouping.rows, sample.documents.ids)
    for column in grouping.columns:
        n_cells = len(column.labels) * sample.topics.shape[1]
        if n_cells > room:
            warnings.append(
                f"The report has no room for charts of {column.name}; keep fewer columns."
            )
            continue
        room, detection = room - n_cells, detection or Detection.of(tagger)
        tally = Tally(detection, len(column.labels))
        codes, documents = (np.take(each, places) for each in (column.codes, grouping.witnesses))
        tally.add(sample.topics, levels, codes, documents)
        charts.append(_chart(tally, column))
    return charts, warnings


def _chart(tally: Tally, column: Column) -> dict[str, Any]:
    """The tables are by topic and then group, in thousandths."""
    estimate = tally.estimate()
    others, excess = estimate.others()
    tables = {"share": estimate.shares, "low": estimate.lows, "high": estimate.highs}
    positions = None if column.positions is None else np.array(column.positions)
    return {
        "name": column.name,
        "labels": column.labels,
        "positions": column.positions,
        "step": column.step,
        "sizes": estimate.n_rows.tolist(),
        "trend": estimate.contrasts(positions)[1].round(1).tolist(),
        "excess": np.rint(10 * excess.T).astype(int).tolist(),  # In tenths.
    } | {
        name: np.rint(1000 * table.T).astype(int).tolist()
        for name, table in (tables | {"others": others}).items()
    }
