"""`noisyor compare`: prevalence over any input, and its summary for a terminal."""

import pandas as pd

from noisyor.cli.model_input import batches_of
from noisyor.errors import require
from noisyor.preprocessing.reading.pieces import Piece
from noisyor.progress import Progress
from noisyor.terminal import printable
from noisyor.topics.comparison import compare_groups
from noisyor.topics.grouping import Groups, check_bins, group_rows, label_of
from noisyor.topics.model import TopicModel
from noisyor.topics.prevalence import as_frame
from noisyor.topics.read_as import kinds_by_column
from noisyor.topics.tagged_input import tag_input
from noisyor.topics.tagging import Tagger

_MOST_LISTED_GROUPS = 6  # Each gets a list of its own. Of more, the topics are listed.
_LEAST_Z = 3.0  # With hundreds of topics, a z of 2 comes by chance.


def compare(
    model: TopicModel,
    tagger: Tagger,
    piece: Piece,
    bins: int | None,
    read_as: list[str],
    progress: Progress,
) -> tuple[pd.DataFrame, Groups]:
    """By the piece's first kept column."""
    name = piece.settings.keep[0]
    kind = kinds_by_column(read_as, [name]).get(name)
    check_bins(bins)
    found = tag_input(tagger, batches_of(model, piece, progress), not model.is_table)
    require(found.counts.n_documents, f"{piece.settings.train} has no rows.")
    groups = group_rows(found.columns.iloc[:, 0], f"The column {name}", bins, kind)
    _note_groups(groups, name, progress)
    witnesses = found.witnesses(piece.settings.document)
    (counted,) = compare_groups(model, found.rows, witnesses, [groups])
    return as_frame(counted, groups, model), groups


def _note_groups(groups: Groups, name: str, progress: Progress) -> None:
    first, last = (label_of(groups.labels[at])[:40] for at in (0, -1))
    what = "labels" if groups.positions is None else "ordered groups"
    progress.note(f"The column {name} gives {len(groups.labels):,} {what}, from {first} to {last}.")
    if groups.n_blank:
        progress.warn(f"{groups.n_blank:,} rows have no {name}, and are left out.")
    for warning in groups.warnings:
        progress.warn(warning)


def for_a_sheet(table: pd.DataFrame, groups: Groups) -> pd.DataFrame:
    """With the name beside the id. A few labels come one by one, each with its own topics first."""
    table = table[["topic", "name", *table.columns.drop(["topic", "name"])]]
    if table["group"].dtype == object:  # Of several types, or of one that Arrow lacks.
        table = table.assign(group=table["group"].map(label_of))
    if not _is_few(groups):
        return table
    places = pd.factorize(table["group"])[0]
    ranked = table.assign(place=places).sort_values(["place", "excess"], ascending=[True, False])
    return ranked.drop(columns="place")


def _is_few(groups: Groups) -> bool:
    return len(groups.labels) <= _MOST_LISTED_GROUPS and not groups.step


def describe(table: pd.DataFrame, groups: Groups, by: str, count: int) -> str:
    shown = table[table["layer"] == 1]  # Filler too: "bad, waste" may be the very answer.
    if _is_few(groups):
        lists = [_of_a_group(own, by, count) for _, own in shown.groupby("group", sort=False)]
    elif groups.positions is None:
        lists = [_by_topic(f"Differing most by {by}", shown, "difference", count)]
    else:
        step = f", in steps of {groups.step}" * bool(groups.step)
        lists = [
            _by_topic(f"Rising with {by}{step}", shown, "trend", count),
            _by_topic(f"Falling with {by}", shown.assign(trend=-shown["trend"]), "trend", count),
            _by_topic("Differing most", shown, "difference", count),
        ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in lists)


def _of_a_group(own: pd.DataFrame, by: str, count: int) -> list[str]:
    label, size = label_of(own["group"].iloc[0]), own["documents"].iloc[0]
    lines = [
        f"{row.share:6.1%}  {f'{row.low:.1%} to {row.high:.1%}':>14}  {row.others:6.1%}  "
        f"{row.topic:5}  {row.name}"
        for row in own[own["listed"] & (own["excess"] > 0)].nlargest(count, "excess").itertuples()
    ]
    header = " share    95% interval  others  topic"
    return _listed(f"Commoner where {by} is {label} ({size:,} documents)", header, lines)


def _by_topic(title: str, shown: pd.DataFrame, score: str, count: int) -> list[str]:
    scores, lines = shown.groupby("topic")[score].first(), []
    for topic in scores[scores >= _LEAST_Z].nlargest(count).index:
        own = shown[shown["topic"] == topic]
        peak = own.loc[own["low"].idxmax()]  # A tiny group may have any share.
        mean = (own["share"] * own["documents"]).sum() / own["documents"].sum()
        lines.append(
            f"{mean:7.1%}  {peak['share']:7.1%}  {label_of(peak['group'])[:22]:22}  "
            f"{topic:5}  {peak['name']}"
        )
    return _listed(title, f"overall  highest  {'in':22}  topic", lines)


def _listed(title: str, header: str, lines: list[str]) -> list[str]:
    return [title, header, *lines] if lines else [title, "  No topic, beyond what chance gives."]
