"""What `prevalence` and `compare` find in an input, and its table."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from noisyor.errors import InputError, require
from noisyor.evaluation.hierarchy import hierarchy_of
from noisyor.network.arrays import Floats, Ints
from noisyor.preprocessing.reading.columns import listed
from noisyor.progress import Progress
from noisyor.topics import adjusting
from noisyor.topics.bin_names import width_of
from noisyor.topics.comparison import Comparison, compare_groups
from noisyor.topics.controls import Control
from noisyor.topics.differences import Differences, Evidence
from noisyor.topics.group_words import WordsByTopic
from noisyor.topics.grouping import Groups, label_of
from noisyor.topics.model import TopicModel
from noisyor.topics.tagged_input import TaggedInput

_MOST_WORDS = 5
_OF_A_COMPARISON = [
    "others",
    "excess",
    "difference",
    "trend",
    "other_mentions",
    "listed",
    "evidence",
]


class Findings(NamedTuple):
    """The tables are (groups, topics), for the groups that are compared."""

    groups: Groups
    is_open: Ints  # -1 for a bin that far low numbers joined, and 1 for one that far high ones did.
    n_rows: Ints
    counted: Floats  # The plain shares.
    main_shares: Floats
    lows: Floats
    highs: Floats
    differences: Differences
    trend: Differences | None = None
    n_lower: int = 0  # The groups on the trend's low side.
    words: list[WordsByTopic] | None = None  # Those that each group prefers.
    moving: tuple[WordsByTopic, WordsByTopic] | None = None  # Those that rise, and that fall.
    effects: tuple[Floats, Floats] | None = None  # With controls: each gap, and its margin.


class Rest(str):
    """The label of all the groups but one."""


def one_group(n_rows: int) -> Groups:
    return Groups(np.zeros(n_rows, np.int32), ["all"], None)


def find_group(groups: Groups, wanted: object) -> int | None:
    """By its label as it is printed, in any case, or by the number or date where it starts."""
    text = " ".join(label_of(wanted).split()).casefold()
    for at, label in enumerate(groups.labels):
        if text == label_of(label).casefold():
            return at
    start = None if groups.positions is None or not text else _start_of(text, groups)
    return next((at for at, label in enumerate(groups.labels) if label == start), None)


def _start_of(text: str, groups: Groups) -> object:
    if not isinstance(groups.labels[0], pd.Timestamp):
        return pd.to_numeric(text, errors="coerce")
    with suppress(ValueError):
        period = pd.Period(text)
        years = (period.end_time - period.start_time).days / 365.25
        # Other orders of a date are ambiguous, and 2018 does not name its first quarter.
        if text[:4].isdigit() and years <= width_of(groups.step):
            return period.start_time
    return None


def find_sides(groups: Groups, name: str, wanted: Sequence[object]) -> tuple[int, ...]:
    """The places of one group or two."""
    places = [find_group(groups, each) for each in wanted]
    if None in places:
        start = "bins start at" if groups.step else "groups are"
        raise InputError(
            f"{name} has no group {label_of(wanted[places.index(None)])[:40]!r}; its {start} "
            f"{listed(list(map(label_of, groups.labels)))}."
            + " Ask for fewer or more bins to get others."
            * bool(groups.step)
        )
    require(len(set(places)) == len(places), "Name two different groups to compare.")
    require(len(groups.labels) > 1, f"{name} has only one group, so there is nothing to compare.")
    return tuple(place for place in places if place is not None)


def _against_rest(groups: Groups, own: int) -> Groups:
    label = groups.labels[own]
    return groups._replace(
        codes=np.where(groups.codes < 0, -1, groups.codes != own).astype(np.int32),
        labels=[label, Rest(f"not {label_of(label)}")],
        positions=None,
    )


def find(
    model: TopicModel,
    tagged: TaggedInput,
    witnesses: Ints,
    groups: Groups,
    progress: Progress,
    *,
    sides: tuple[int, ...] = (),
    controls: Sequence[Control] = (),
    confidence: float = 0.95,
) -> Findings:
    """`sides` are two groups, or one to set against the rest. With none, each is in turn."""
    is_open = np.zeros(len(groups.labels), np.int64)
    is_open[0], is_open[-1] = -groups.open_ends[0], groups.open_ends[1]
    if len(sides) == 1:
        groups, is_open, sides = _against_rest(groups, *sides), np.r_[is_open[sides], 0], (0, 1)
    pair = (sides[0], sides[1]) if sides else None
    if controls:
        groups, kept = _complete_cases(groups, pair, controls, progress)
        is_open, pair = is_open[kept], None
        adjusting.check_size(groups, controls)
    has_words = len(groups.labels) > 1 and not controls
    with threadpool_limits(1):  # BLAS may round differently with each number of threads.
        (found,) = compare_groups(model, tagged.rows, witnesses, [groups], confidence, has_words)
        findings = _plain(found, groups, is_open, tagged.main_topics, pair)
        if not controls:
            return findings
        fit = adjusting.adjust(model, tagged.rows, witnesses, groups, controls, found, confidence)
    return findings._replace(
        lows=fit.lows,
        highs=fit.highs,
        differences=fit.differences,
        trend=fit.trend,
        effects=(fit.effects, fit.margins),
    )


def _complete_cases(
    groups: Groups, pair: tuple[int, int] | None, controls: Sequence[Control], progress: Progress
) -> tuple[Groups, list[int]]:
    """Without the rows that lack a control, or are not compared. Also gives the groups' places."""
    is_kept = groups.codes >= 0 if pair is None else np.isin(groups.codes, pair)
    for control in controls:
        for warning in control.warnings:
            progress.warn(warning)
        if n_lacking := int((is_kept & (control.codes < 0)).sum()):
            progress.warn(f"{n_lacking:,} rows have no {control.name}, and are left out.")
        is_kept &= control.codes >= 0
    sizes = np.bincount(groups.codes[is_kept], minlength=len(groups.labels))
    kept = [at for at in pair or range(len(sizes)) if sizes[at]]
    require(
        len(kept) > 1,
        f"Fewer than two groups have rows with {listed([each.name for each in controls])}, so "
        "there is nothing to adjust.",
    )
    places = np.full(len(sizes), -1, np.int32)
    places[kept] = np.arange(len(kept))
    return groups._replace(
        codes=np.where(is_kept, places[groups.codes], -1),
        labels=[groups.labels[at] for at in kept],
        positions=None if pair or groups.positions is None else groups.positions[kept],
    ), kept


def _plain(
    found: Comparison,
    groups: Groups,
    is_open: Ints,
    main_topics: Ints,
    pair: tuple[int, int] | None,
) -> Findings:
    shown, words = list(pair or range(len(groups.labels))), found.words
    if pair is None:
        differences = found.against_rest()
        preferred = None if words is None else [words.preferred(group) for group in shown]
    else:
        sides = found.between(*pair), found.between(*pair[::-1])
        differences = Differences._make(map(np.stack, zip(*sides, strict=True)))
        preferred = None if words is None else [words.preferred(*p) for p in (pair, pair[::-1])]
    estimate, n_rows = found.tags.estimate, found.n_rows[shown]
    main, is_counted = np.zeros(estimate.shares.shape), (groups.codes >= 0) & (main_topics >= 0)
    np.add.at(main, (groups.codes[is_counted], main_topics[is_counted]), 1)
    findings = Findings(
        groups._replace(labels=[groups.labels[at] for at in shown]),
        is_open[shown],
        n_rows,
        estimate.shares[shown],
        main[shown] / n_rows[:, None],
        estimate.lows[shown],
        estimate.highs[shown],
        differences,
        words=preferred,
    )
    if pair or found.positions is None:
        return findings
    if words is not None:
        moving = words.rising(found.positions), words.rising(-found.positions)
        findings = findings._replace(moving=moving)
    return findings._replace(trend=found.trend(), n_lower=int((~found.is_upper).sum()))


def spelt(model: TopicModel, columns: Sequence[int]) -> str:
    return ", ".join(model.encoder.words[column] for column in columns[:_MOST_WORDS])


def as_frame(found: Findings, model: TopicModel, is_grouped: bool = True) -> pd.DataFrame:
    """A row for each topic in use and each group. The topics that differ most come first."""
    differences, kinds = found.differences, np.array(model.kinds, object)
    differs, is_listed = np.abs(differences.excess).max(axis=0), differences.is_listed
    topics, n_groups = np.flatnonzero(kinds != "unused"), len(found.groups.labels)
    layers = hierarchy_of(model.network_).layers
    first = differences.is_shown.sum(axis=0) == 0 if is_grouped else layers
    keys = -found.counted.max(axis=0), -differs, first
    order = topics[np.lexsort([key[topics] for key in keys])]
    each = order.repeat(n_groups)

    def cells(table: Any) -> Any:
        return table[:, order].T.ravel()

    def texts(by_group: Sequence[WordsByTopic]) -> Any:
        table = np.full((len(by_group), len(kinds)), "", object)
        for line, words in zip(table, by_group, strict=True):
            line[list(words)] = [spelt(model, columns) for columns in words.values()]
        return cells(np.broadcast_to(table, is_listed.shape))

    within, verdicts = np.tile(np.arange(n_groups), len(order)), [e.name.lower() for e in Evidence]
    columns = {
        "topic": each,
        "group": pd.Series(found.groups.labels).take(within).array,
        "share": cells(differences.shares),
        "low": cells(found.lows),
        "high": cells(found.highs),
        "documents": found.n_rows[within],
        "name": np.array(model.topic_names_, object)[each],
        "kind": kinds[each],
        "layer": layers[each],
        "others": cells(differences.others),
        "excess": cells(differences.excess),
        "difference": differs[each],
        "trend": np.nan if found.trend is None else found.trend.excess[each],
        "mentions": cells(differences.mentions),
        "other_mentions": cells(differences.other_mentions),
        "listed": cells(is_listed),
        "evidence": np.array(verdicts, object)[cells(differences.evidence)],
        "main_share": cells(found.main_shares),
    }
    if found.trend is not None:
        columns["trend_listed"] = found.trend.is_listed[each]
    if found.words is not None:
        columns["preferred_words"] = texts(found.words)
    if found.moving is not None:
        columns["rising_words"], columns["falling_words"] = (texts([w]) for w in found.moving)
    if found.effects is not None:
        effects, margins = map(cells, found.effects)
        columns["unadjusted"], columns["effect"] = cells(found.counted), effects
        columns["effect_low"], columns["effect_high"] = effects - margins, effects + margins
    return pd.DataFrame(columns).drop(columns=[] if is_grouped else _OF_A_COMPARISON)
