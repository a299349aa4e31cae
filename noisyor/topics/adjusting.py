"""Groups compared with other columns held equal, by a linear regression of each topic's tags.

A group's adjusted share is the one that the regression predicts for all the rows, had they been in
that group. The errors are clustered by witness.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from noisyor.errors import require
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.preprocessing.reading.columns import listed
from noisyor.topics.comparison import N_LENGTHS, Comparison, length_classes, lengths_of
from noisyor.topics.controls import Control, spline
from noisyor.topics.differences import Contrast, Differences, judge
from noisyor.topics.grouping import Groups, label_of
from noisyor.topics.mentions import MentionFinder
from noisyor.topics.model import TopicModel
from noisyor.topics.regression import NormalEquations, Sandwich, Solved
from noisyor.topics.shares import as_normal, membership, ratio, wilson
from noisyor.topics.tagged_rows import TaggedRows, whole_witnesses

MOST_GROUPS = 100
MOST_TERMS = 1200


class Adjusted(NamedTuple):
    """(groups, topics) each, but for the trend."""

    lows: Floats
    highs: Floats
    differences: Differences
    trend: Differences | None
    effects: Floats  # A group's share less the others', before either is kept within 0 to 1.
    margins: Floats  # Half the width of their intervals.


def check_size(groups: Groups, controls: Sequence[Control]) -> None:
    require(
        len(groups.labels) <= MOST_GROUPS,
        f"At most {MOST_GROUPS} groups can be adjusted, and there are {len(groups.labels):,}; "
        "choose two to compare, or join some.",
    )
    n_terms = sum(control.terms.shape[1] for control in controls)
    require(
        n_terms <= MOST_TERMS,
        f"The columns to adjust for have {n_terms:,} values between them, and the limit is "
        f"{MOST_TERMS:,}; name fewer, or join some values.",
    )


class _Rows(NamedTuple):
    tagged: TaggedRows
    design: sparse.csr_array  # (rows, terms): the groups', the controls' and then those of length.
    outcomes: sparse.csr_array  # (rows, 2 * topics): the tags, and then the mentions.


def adjust(
    model: TopicModel,
    batches: Iterable[TaggedRows],
    witnesses: Ints,
    groups: Groups,
    controls: Sequence[Control],
    plain: Comparison,
    confidence: float,
) -> Adjusted:
    """The batches are read twice. Every row that has a group has a value of each control."""
    finder, n_groups = MentionFinder.of(model), len(groups.labels)
    by_length = spline(np.arange(N_LENGTHS, dtype=float), plain.sizes.sum(axis=0))
    columns = [(groups.codes, sparse.eye_array(n_groups, format="csr"))]
    columns += [(control.codes, control.terms) for control in controls]
    n_terms, n_topics = sum(terms.shape[1] for _, terms in columns), finder.topics.shape[1]

    def read(parts: Iterable[TaggedRows]) -> Iterator[_Rows]:
        for part in parts:
            own = part.take(np.flatnonzero(groups.codes[part.rows.ids] >= 0))
            blocks = [terms[codes[own.rows.ids]] for codes, terms in columns]
            blocks.append(by_length[length_classes(lengths_of(model, own))])
            outcomes = sparse.hstack([own.on, finder.find(own.rows).cases], "csr", np.float64)
            yield _Rows(own, sparse.hstack(blocks, "csr"), outcomes)

    n_all = n_terms + by_length.shape[1]
    by_row, by_word = NormalEquations(n_all, 2 * n_topics), NormalEquations(n_all, n_topics)
    for tagged, design, outcomes in read(batches):
        across, words = design.T.tocsr(), tagged.rows.to_matrix(finder.topics.shape[0])
        by_row.add(across @ design, across @ outcomes)
        weighted = sparse.diags_array(lengths_of(model, tagged), dtype=np.float64) @ design
        by_word.add(across @ weighted, across @ words @ finder.topics)

    fits = by_row.solve(n_terms), by_row.solve(n_all)
    levels, sides = _levels(fits[0], plain), _Sides.of(plain)
    gaps = sides.weights @ np.eye(n_groups, n_all)
    for group in np.flatnonzero(~fits[0].can_estimate(levels))[:1]:
        require(
            False,
            f"The group {label_of(groups.labels[group])[:40]!r} cannot be told apart from "
            f"{listed([control.name for control in controls])}: the groups share too few "
            "values of it. Adjust for something else, or compare two groups that do share some.",
        )
    errors = Sandwich(fits[0], np.r_[gaps[:, :n_terms], levels]), Sandwich(fits[1], gaps)
    for tagged, design, outcomes in read(whole_witnesses(batches, witnesses)):
        distinct, codes = np.unique(witnesses[tagged.rows.ids], return_inverse=True)
        clusters = membership(codes, len(distinct))
        errors[0].add(design[:, :n_terms], outcomes, clusters)
        errors[1].add(design, outcomes, clusters)

    gap_variances, level_variances = np.split(errors[0].variances(), [len(gaps)])
    z, inflation = _z(fits[0], gaps[:, :n_terms], gap_variances, by_row, plain)
    z_at_equal_length, _ = _z(fits[1], gaps, errors[1].variances(), by_row, plain)
    z = as_normal(z, errors[0].freedom[: len(gaps)])
    z_at_equal_length = as_normal(z_at_equal_length, errors[1].freedom)
    per_word = by_word.solve(n_terms)
    noise = plain.burstiness * ratio(plain.first_words.sum(axis=0), plain.all_words.sum())
    noise = noise * per_word.leverage(gaps[:, :n_terms]) * inflation[:, n_topics:]
    z_per_word = ratio(gaps[:, :n_terms] @ per_word.coefficients, np.sqrt(noise))
    rates = levels @ fits[0].coefficients
    own, others = sides.upper @ rates, sides.lower @ rates

    tags, mentions = (
        Contrast(
            own[:, at].clip(0, 1), others[:, at].clip(0, 1), z[:, at], z_at_equal_length[:, at]
        )
        for at in (slice(n_topics), slice(n_topics, None))
    )

    def judged(lines: slice) -> Differences:
        both = (Contrast._make(each[lines] for each in side) for side in (tags, mentions))
        return judge(next(both), next(both), z_per_word[lines])

    t = special.stdtrit(max(errors[0].n_clusters - 1, 1), 0.5 + confidence / 2)
    shares, variances = rates[:, :n_topics], level_variances[:, :n_topics]
    sizes = np.minimum(ratio(shares * (1 - shares), variances), 1 / fits[0].leverage(levels))
    sizes = np.maximum(sizes, 1 / errors[0].leverage[len(gaps) :])
    lows, highs, _ = wilson(shares, variances, sizes, t)
    return Adjusted(
        lows,
        highs,
        judged(slice(n_groups)),
        None if plain.positions is None else judged(slice(n_groups, None)).of_group(0),
        (own - others)[:n_groups, :n_topics],
        t * np.sqrt(gap_variances[:n_groups, :n_topics]),
    )


def _levels(fit: Solved, plain: Comparison) -> Floats:
    """(groups, terms): each group, with all the rows' mean of every other term."""
    n_groups = len(plain.n_rows)
    means = fit.gram[:n_groups, n_groups:].sum(axis=0) / plain.n_rows.sum()
    return np.hstack([np.eye(n_groups), np.tile(means, (n_groups, 1))])


class _Sides(NamedTuple):
    """(contrasts, groups) each: every group against the rest, and then any trend."""

    upper: Floats
    lower: Floats
    weights: Floats

    @classmethod
    def of(cls, plain: Comparison) -> "_Sides":
        n, is_upper = plain.n_rows, list[Bools](np.eye(len(plain.n_rows), dtype=bool))
        is_upper += [] if plain.positions is None else [plain.is_upper]
        upper, lower = (
            side * n / (side * n).sum(axis=1, keepdims=True)
            for side in (np.array(is_upper), ~np.array(is_upper))
        )
        weights = upper - lower
        if plain.positions is not None:
            slope = n * (plain.positions - np.average(plain.positions, weights=n))
            weights[-1] = slope / np.abs(slope).sum()
        return cls(upper, lower, weights)


def _z(
    fit: Solved, gaps: Floats, variances: Floats, sums: NormalEquations, plain: Comparison
) -> tuple[Floats, Floats]:
    """Also gives the design effect.

    A small group with no case has a clustered variance of nothing, so the classical one is a floor.
    """
    cases, moments = sums.moments[: len(plain.n_rows)].sum(axis=0), sums.moments[: len(fit.gram)]
    residual = (cases - (fit.coefficients * moments).sum(axis=0)).clip(min=0)
    classical = fit.leverage(gaps) * (residual + 1) / max(plain.n_rows.sum() - fit.rank, 1)
    variances = np.maximum(variances, classical)
    z = gaps @ fit.coefficients / np.sqrt(variances + 1e-300)
    return z * fit.can_estimate(gaps)[:, None], variances / (classical + 1e-300)
