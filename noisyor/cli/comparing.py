"""`noisyor compare`: from any input, read once, to what differs between its groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from noisyor.cli.difference_lists import has_own_lists
from noisyor.cli.model_input import batches_of
from noisyor.errors import require
from noisyor.preprocessing.reading.columns import normalised
from noisyor.preprocessing.reading.pieces import Piece
from noisyor.preprocessing.reading.rows import read_rows
from noisyor.progress import SILENT, Progress
from noisyor.topics import prevalence
from noisyor.topics.controls import Control
from noisyor.topics.excerpts import as_columns
from noisyor.topics.grouping import Groups, check_bins, group_rows, label_of
from noisyor.topics.model import TopicModel
from noisyor.topics.read_as import kinds_by_column
from noisyor.topics.tagged_input import tag_input
from noisyor.topics.tagging import Tagger

_FIRST_COLUMNS = ["topic", "name", "group", "share", "low", "high", "others"]
_FIRST_COLUMNS += ["mentions", "other_mentions", "listed", "evidence"]


class Question(NamedTuple):
    by: str
    adjust: Sequence[str]
    between: str | None
    bins: int | None
    read_as: Sequence[str]

    def columns(self) -> list[str]:
        """Those to keep, each once."""
        others = {normalised(name): name for name in self.adjust}
        require(
            normalised(self.by) not in others,
            f"{self.by} is the column to compare by; adjust for another.",
        )
        return [self.by, *others.values()]

    def spelt_as_in(self, piece: Piece) -> "Question":
        """The piece keeps `columns` first, under the input's own names."""
        by, *others = piece.settings.keep[: len(self.columns())]
        return self._replace(by=by, adjust=others)


def compare(
    model: TopicModel, tagger: Tagger, piece: Piece, question: Question, progress: Progress
) -> prevalence.Findings:
    by, kinds = question.by, kinds_by_column(question.read_as, question.columns())
    check_bins(question.bins)

    def grouped(column: pd.Series) -> Groups:
        require(len(column), f"{piece.settings.train} has no rows.")
        found = group_rows(column, f"The column {by}", question.bins, kinds.get(by))
        _note_groups(found, by, progress)
        return found

    groups, sides = None, tuple[int, ...]()
    if question.between is not None:  # A slip in a label should not wait for the tagging.
        groups = grouped(_read_column(piece, by, progress))
        sides = _sides(groups, by, question.between)
    batches = batches_of(model, piece, progress)
    tagged = tag_input(tagger, batches, not model.is_table, main_topics=model.main_topics())
    groups = groups or grouped(tagged.columns.get(by, pd.Series()))
    controls = [Control.of(tagged.columns[name], name, kinds.get(name)) for name in question.adjust]
    for control in controls:
        how = "along a smooth curve" if control.is_smooth else "value by value"
        progress.note(f"The column {control.name} is held equal, {how}.")
    with progress.task("Comparing"):
        witnesses = tagged.witnesses(piece.settings.document)
        if column := piece.settings.document:
            progress.note(
                f"Rows with the same {column} are one witness, as copies are: "
                f"{len(witnesses):,} rows make {len(np.unique(witnesses)):,}."
            )
        return prevalence.find(
            model, tagged, witnesses, groups, progress, sides=sides, controls=controls
        )


def _read_column(piece: Piece, name: str, progress: Progress) -> pd.Series:
    with progress.task(f"Reading the column {name}"):
        parts = [as_columns(r.columns)[name] for r in read_rows(replace(piece, progress=SILENT))]
    return pd.concat(parts or [pd.Series()], ignore_index=True)


def _sides(groups: Groups, name: str, text: str) -> tuple[int, ...]:
    """A label may hold a comma itself."""
    cuts = [[text[:at], text[at + 1 :]] for at, mark in enumerate(text) if mark == ","]
    ways = cuts + [[text]] * (not cuts or groups.positions is None)
    fitting = [way for way in ways if None not in (prevalence.find_group(groups, a) for a in way)]
    require(
        len(fitting) == 1 or (not fitting and len(cuts) <= 1),
        f"--between takes one group of {name} or two, as in --between A,B, and {text[:80]!r} "
        f"{'can be read in several ways' if fitting else 'is neither'}.",
    )
    return prevalence.find_sides(groups, f"The column {name}", (fitting or ways)[0])


def _note_groups(groups: Groups, name: str, progress: Progress) -> None:
    first, last = (label_of(groups.labels[at])[:40] for at in (0, -1))
    what = "labels" if groups.positions is None else "ordered groups"
    progress.note(f"The column {name} gives {len(groups.labels):,} {what}, from {first} to {last}.")
    if groups.n_blank:
        progress.warn(f"{groups.n_blank:,} rows have no {name}, and are left out.")
    for warning in groups.warnings:
        progress.warn(warning)


def for_a_sheet(found: prevalence.Findings, model: TopicModel) -> pd.DataFrame:
    """With the evidence beside the share. A few groups come one by one, each with its own first."""
    table = prevalence.as_frame(found, model)
    table = table[[*_FIRST_COLUMNS, *table.columns.drop(_FIRST_COLUMNS)]]
    if table["group"].dtype == object:  # Of several types, or of one that Arrow lacks.
        table = table.assign(group=table["group"].map(label_of))
    if not has_own_lists(found):
        return table
    is_commoner = table["evidence"].isin(["listed", "overstated"]) & (table["excess"] > 0)
    places = np.arange(len(table)) % len(found.groups.labels)
    return table.iloc[np.lexsort((-table["excess"], ~is_commoner, places))]
