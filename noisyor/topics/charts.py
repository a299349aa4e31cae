"""A report's charts: each topic's counts in each group, and the differences that are listed."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.topics.bin_names import is_time, name_range, width_of
from noisyor.topics.chart_groups import MOST_CHARTED, Column, Grouping
from noisyor.topics.comparison import Comparison, compare_groups, upper_groups
from noisyor.topics.differences import Differences, Evidence
from noisyor.topics.model import TopicModel
from noisyor.topics.tagged_rows import TaggedRows

_MOST_CELLS = 600_000  # Topics times groups, over all columns: up to 15 MB.
_MOST_PAIRED = 1_000_000  # Topics times pairs of groups, in one column.


class Charts(NamedTuple):
    groups: list[dict[str, Any]]
    uncharted: list[tuple[str, str]]  # Each other column, and the reason.
    codes: list[Ints]  # In each chart, each row's group.


class _Plan(NamedTuple):
    """The ways in which one column's rows are counted."""

    shown: Column  # With its bins named.
    halves: Column | None  # The two sides of a trend.
    whole: Column | None  # All its groups, where only some are shown,
    kept: Ints | None  # and which those are.

    @property
    def counted(self) -> list[Column]:
        return [each for each in (self.shown, self.halves, self.whole) if each is not None]


def draw_charts(
    model: TopicModel, batches: Iterable[TaggedRows], grouping: Grouping
) -> tuple[Charts, list[str]]:
    """Also gives warnings. The batches hold each row of the input once."""
    plans, uncharted, warnings = list[_Plan](), list(grouping.uncharted), []
    n_topics, room = model.network_.structure.n_hidden, _MOST_CELLS
    for column in grouping.columns:
        plan = _plan(column, n_topics)
        if len(plan.shown.labels) * n_topics > room:
            warnings.append(
                f"The report has no room for charts of {column.name}; keep fewer columns."
            )
            uncharted.append((column.name, "the page has no room for so many groups and topics"))
            continue
        room -= len(plan.shown.labels) * n_topics
        plans.append(plan)
    counted = [column for plan in plans for column in plan.counted]
    found = iter(compare_groups(model, batches, grouping.witnesses, counted) if plans else [])
    # Background too: "bad, waste" may be the very answer.
    among = np.array(model.kinds) != "unused"
    among[model.network_.structure.layers[0] :] = False
    charts = [_chart(plan, [next(found) for _ in plan.counted], among) for plan in plans]
    return Charts(charts, uncharted, [plan.shown.codes for plan in plans]), warnings


def _plan(column: Column, n_topics: int) -> _Plan:
    n_groups = len(column.labels)
    sizes = np.bincount(column.codes[column.codes >= 0], minlength=n_groups)

    def recoded(groups: Ints, labels: list[str]) -> Column:
        codes = np.r_[groups, -1].astype(np.int16)[column.codes]
        return Column(column.name, labels, None, "", codes)

    if n_groups > MOST_CHARTED:
        kept = np.sort(np.argsort(-sizes, kind="stable")[: MOST_CHARTED - 1])
        groups = np.full(n_groups, len(kept))
        groups[kept] = np.arange(len(kept))
        labels = [*(column.labels[at] for at in kept), f"the other {n_groups - len(kept):,} values"]
        # The list of differences allows for the number of groups, so it is made among them all.
        whole = column if n_groups * n_topics <= _MOST_CELLS else None
        return _Plan(recoded(groups, labels), None, whole, kept)
    if column.positions is None:
        return _Plan(column, None, None, None)

    def name(first: int, last: int) -> str:
        is_open = column.open_ends[0] and not first, column.open_ends[1] and last == n_groups - 1
        return name_range(column.labels[first], column.labels[last], column.step, *is_open)

    is_upper = upper_groups(np.array(column.positions), sizes)
    n_lower, halves = int((~is_upper).sum()), None
    if n_groups > 2 and 0 < n_lower < n_groups:
        halves = recoded(is_upper.astype(int), [name(0, n_lower - 1), name(n_lower, n_groups - 1)])
    named = column._replace(labels=[name(at, at) for at in range(n_groups)])
    return _Plan(named, halves, None, None)


def _chart(plan: _Plan, found: list[Comparison], among: Bools) -> dict[str, Any]:
    column, shown = plan.shown, found[0]
    each = shown.against_rest()
    against_rest = [each.of_group(at) for at in range(len(column.labels))]
    if plan.whole is not None and plan.kept is not None:
        against_rest[:-1] = map(found[-1].against_rest().of_group, plan.kept.tolist())
    return _tables(shown, column) | {
        "name": column.name,
        "positions": column.positions,
        "step": column.step,
        "width": _width(column),
        "isTime": column.positions is not None and is_time(column.name, column.labels, column.step),
        "rest": None if plan.kept is None else len(plan.kept),
        "againstRest": [_lists(differences, among) for differences in against_rest],
        "pairs": _pairs(shown, among),
        "trend": plan.halves and _lists(shown.trend(), among),
        "halves": plan.halves and _tables(found[1], plan.halves) | {"groups": _sides(shown)},
    }


def _tables(found: Comparison, column: Column) -> dict[str, Any]:
    """By topic and then group."""
    return {
        "labels": column.labels,
        "sizes": found.n_rows.tolist(),
        "counts": found.tags.cases.T.astype(np.int64).tolist(),
        "mentions": found.mentions.cases.T.astype(np.int64).tolist(),
        "low": _percents(found.tags.estimate.lows.T),
        "high": _percents(found.tags.estimate.highs.T),
    }


def _sides(found: Comparison) -> list[list[int]]:
    return [np.flatnonzero(found.is_upper == is_upper).tolist() for is_upper in (False, True)]


def _percents(shares: Floats) -> list[list[float]]:
    """With just the digits that the page shows, so that they are rounded once."""
    values = 100 * shares
    values[values < 1e-7] = 0
    scales = 10.0 ** np.maximum(1 - np.floor(np.log10(values + (values == 0))), 1)
    return list((np.rint(values * scales) / scales).tolist())


def _lists(found: Differences, among: Bools) -> list[list[int]]:
    """The commoner, the rarer, and those of either whose tags overstate their words."""
    overstated = np.flatnonzero(among & (found.evidence == Evidence.OVERSTATED))
    return [each.tolist() for each in (found.ranked(1, among), found.ranked(-1, among), overstated)]


def _pairs(found: Comparison, among: Bools) -> list[list[Any]]:
    """Each group against each earlier one. If they are too many, only the largest are paired."""
    sizes = found.n_rows
    most = max(int((2 * _MOST_PAIRED / len(among)) ** 0.5), 2)
    is_paired = np.isin(np.arange(len(sizes)), np.argsort(-sizes, kind="stable")[:most])
    return [
        [
            _lists(found.between(first, second), among)
            if is_paired[[first, second]].all()
            else None
            for second in range(first)
        ]
        for first in range(len(sizes))
    ]


def _width(column: Column) -> float | None:
    """Of a bin or, where the groups are plain values, the usual distance between them."""
    if column.positions is None:
        return None
    if column.step:
        return width_of(column.step)
    return float(np.quantile(np.diff(column.positions), 0.5, method="lower"))
