"""The share of each group's documents that have a topic, with intervals.

The variance is between documents, each with its passages and their copies, and Wilson's interval is
taken at the sample size that it implies.

A topic is harder to see in a short text. So for `estimate_prevalence`, rows drawn from the model,
whose topics are known, give the rates at which it is seen and imagined at each length, and each
row's evidence is corrected by those, as Rogan and Gladen correct a test's results.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from noisyor.evaluation.hierarchy import hierarchy_of, with_themes
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.documents import Documents
from noisyor.topics.grouping import Groups
from noisyor.topics.model import TopicModel
from noisyor.topics.tagged_input import TaggedInput
from noisyor.topics.tagging import Tagger

_DOCUMENTS_AT_ONCE = 2**17
_DRAWN_WORDS = 1_000_000
_DRAWN_ROWS = (4000, 100_000)
_PRIOR_CASES = 10.0  # A rare topic is as hard to see as the others, until it shows otherwise.
_LEAST_SENSITIVITY = 0.25  # Below it, a correction would add more noise than it takes bias.


class Detection(NamedTuple):
    """(levels of exposure, topics) each."""

    false_rate: Floats
    gain: Floats  # How much likelier a topic is to be seen where it is than where it is not.

    @classmethod
    def of(cls, tagger: Tagger) -> "Detection":
        network = tagger.network
        length = network.approximate_marginals()[: network.n_visible].sum()
        n_rows = int(np.clip(_DRAWN_WORDS / (length + 1), *_DRAWN_ROWS))
        words, states = network.sample(n_rows, 0)
        rows = Documents.from_matrix(words)
        seen = tagger.tag(rows).on.astype(np.float64)
        there = with_themes(network, states.astype(np.float64))
        levels = _membership(network.exposure.level_of(rows.lengths), len(network.exposure_levels))
        hits, n_seen, n_there = (
            (levels @ each).toarray() for each in (seen.multiply(there), seen, there)
        )
        usual = (hits.sum(axis=1, keepdims=True) + 1) / (n_there.sum(axis=1, keepdims=True) + 1)
        true_rate = (hits + _PRIOR_CASES * usual) / (n_there + _PRIOR_CASES)
        false_rate = (n_seen - hits) / (levels.sum(axis=1)[:, None] - n_there + _PRIOR_CASES)
        return cls(false_rate, np.maximum(true_rate - false_rate, _LEAST_SENSITIVITY))


def _membership(codes: Ints, n_groups: int, weights: Floats | None = None) -> sparse.csr_array:
    """(groups, members)."""
    cells = np.ones(len(codes)) if weights is None else weights, codes, np.arange(len(codes) + 1)
    return sparse.csr_array(cells, (len(codes), n_groups)).T.tocsr()


class Estimate(NamedTuple):
    """(groups, topics) each, but for the counts."""

    shares: Floats
    lows: Floats
    highs: Floats
    variances: Floats
    n_rows: Ints

    def others(self) -> tuple[Floats, Floats]:
        """For each group, the share among all other rows, and how sure its own excess is, as z."""
        sizes = self.n_rows[:, None].astype(np.float64)
        rest = np.maximum(sizes.sum() - sizes, 1)
        cases, noise = sizes * self.shares, sizes**2 * self.variances
        shares = (cases.sum(axis=0) - cases) / rest
        error = np.sqrt(self.variances + np.maximum(noise.sum(axis=0) - noise, 0) / rest**2)
        return shares, (self.shares - shares) / error * (sizes < sizes.sum())

    def contrasts(self, positions: Floats | None) -> tuple[Floats, Floats]:
        """For each topic, how sure it is that the groups differ, and that it rises. Both are z."""
        is_filled = self.n_rows > 0
        shares, weights = self.shares[is_filled], 1 / self.variances[is_filled]
        if len(shares) < 2:
            return np.zeros((2, self.shares.shape[1]))  # type: ignore[return-value]
        gaps, freedom = shares - np.average(shares, 0, weights), len(shares) - 1
        # Wilson and Hilferty's root makes a chi-squared normal, however far out it is.
        spread = 2 / (9 * freedom)
        differs = (np.cbrt((weights * gaps**2).sum(axis=0) / freedom) - 1 + spread) / np.sqrt(
            spread
        )
        if positions is None:
            return differs, np.zeros_like(differs)
        places = positions[is_filled] - np.average(positions[is_filled], 0, self.n_rows[is_filled])
        leverage = (places * self.n_rows[is_filled])[:, None]
        return differs, (leverage * shares).sum(axis=0) / np.sqrt(
            (leverage**2 / weights).sum(axis=0)
        )


class _Sums:
    """For each group and topic, over documents, of their evidence `y` and their rows `n`."""

    def __init__(self, n_groups: int, n_topics: int) -> None:
        self.y, self.yy, self.yn = np.zeros((3, n_groups, n_topics))
        self.n, self.nn, self.count = np.zeros((3, n_groups))

    def add(self, evidence: sparse.csr_array, sizes: Floats, groups: Ints) -> None:
        """Each argument has a line for each document."""
        gather = _membership(groups, len(self.n))
        self.y += (gather @ evidence).toarray()
        self.yy += (gather @ evidence.power(2)).toarray()
        self.yn += (_membership(groups, len(self.n), sizes) @ evidence).toarray()
        self.n += gather @ sizes
        self.nn += gather @ sizes**2
        self.count += gather.sum(axis=1)

    def discount(
        self, evidence: sparse.csr_array, rows: Floats, groups: Ints, discounts: Floats
    ) -> None:
        """As if `evidence - rows @ discounts`, which is dense, had been added for `evidence`.

        `rows` is (documents, levels), and `discounts` is (levels, topics).
        """
        n_groups = len(self.n)
        self.y -= _membership(groups, n_groups) @ rows @ discounts
        self.yn -= _membership(groups, n_groups, rows.sum(axis=1)) @ rows @ discounts
        for own, discount in zip(rows.T, discounts, strict=True):
            gather = _membership(groups, n_groups, own)
            self.yy += discount * (gather @ rows @ discounts - 2 * (gather @ evidence).toarray())


def estimate_shares(
    on: sparse.csr_array,
    groups: Ints,
    n_groups: int,
    documents: Ints,
    confidence: float = 0.95,
    correction: tuple[Detection, Ints] | None = None,
) -> Estimate:
    """`on` has each row's topics. Rows whose group is -1 are left out.

    The shares are plain counts, unless there is a `correction`, which has each row's level.
    """
    sums = _Sums(n_groups, on.shape[1])
    for rows, starts in _whole_documents(groups, n_groups, documents):
        cells = np.ones(len(rows)), np.arange(len(rows)), starts
        gather, own = sparse.csr_array(cells), groups[rows[starts[:-1]]]
        seen = on[rows].astype(np.float64)
        if correction is not None:
            (false_rate, gain), levels = correction[0], correction[1][rows]
            seen.data /= gain[levels.repeat(np.diff(seen.indptr)), seen.indices]
        evidence = gather @ seen
        sums.add(evidence, np.diff(starts).astype(np.float64), own)
        if correction is not None:
            by_level = (gather @ _membership(levels, len(gain)).T).toarray()
            sums.discount(evidence, by_level, own, false_rate / gain)
    return _estimate(sums, confidence)


def _whole_documents(groups: Ints, n_groups: int, documents: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Batches of rows, each with where its documents start. One in two groups counts in each."""
    rows = np.flatnonzero(groups >= 0)
    keys = documents[rows].astype(np.int64) * n_groups + groups[rows]
    rows = rows[np.argsort(keys, kind="stable")]
    keys.sort()
    starts = np.flatnonzero(np.r_[len(rows) > 0, keys[1:] != keys[:-1], True])
    for first in range(0, len(starts) - 1, _DOCUMENTS_AT_ONCE):
        own = starts[first : first + _DOCUMENTS_AT_ONCE + 1]
        yield rows[own[0] : own[-1]], own - own[0]


def _estimate(sums: _Sums, confidence: float) -> Estimate:
    n, nn, count = (np.maximum(each, 1)[:, None] for each in (sums.n, sums.nn, sums.count))
    means = sums.y / n
    scatter = np.maximum(sums.yy - 2 * means * sums.yn + means**2 * nn, 0)
    variances, shares = scatter / n**2 * count / np.maximum(count - 1, 1), means.clip(0, 1)
    is_telling = (shares * (1 - shares) * n >= 0.5) & (variances > 0) & (count > 1)
    sizes = np.minimum(shares * (1 - shares) / np.maximum(variances, 1e-300), n)
    sizes = np.where(is_telling, sizes, _usual_sizes(sizes, is_telling, n, nn))
    freedom = np.where(count < n, np.maximum(count - 1, 2), np.inf)
    z = special.stdtrit(freedom, 0.5 + confidence / 2)
    middle = (shares + z**2 / (2 * sizes)) / (1 + z**2 / sizes)
    half = z * np.sqrt(shares * (1 - shares) / sizes + (z / (2 * sizes)) ** 2) / (1 + z**2 / sizes)
    lows, highs = (middle - half).clip(0, shares), (middle + half).clip(shares, 1)
    return Estimate(shares, lows, highs, middle * (1 - middle) / sizes, sums.n.astype(np.int64))


def _usual_sizes(sizes: Floats, is_telling: Bools, n: Floats, nn: Floats) -> Floats:
    """Where a group has no case, its passages are taken to agree as they do in the others."""
    company = nn / n - 1  # The other passages in a passage's document.
    inflation = (is_telling * (n / np.maximum(sizes, 1e-9) - 1)).sum(axis=0)
    agreement = (inflation + 1) / ((is_telling * company).sum(axis=0) + 1)
    return np.asarray(n / (1 + company * np.minimum(agreement, 1)))


def estimate_prevalence(
    tagger: Tagger, found: TaggedInput, groups: Groups, witnesses: Ints, confidence: float = 0.95
) -> Estimate:
    """With the correction for length."""
    correction = Detection.of(tagger), tagger.network.exposure.level_of(found.lengths)
    n_groups = len(groups.labels)
    return estimate_shares(found.on, groups.codes, n_groups, witnesses, confidence, correction)


def as_frame(estimate: Estimate, groups: Groups, model: TopicModel) -> pd.DataFrame:
    """A row for each topic in use and each group. The topics that differ most come first."""
    kinds, (differs, trend) = np.array(model.kinds, object), estimate.contrasts(groups.positions)
    topics, n_groups = np.flatnonzero(kinds != "unused"), len(groups.labels)
    order = topics[np.argsort(-differs[topics], kind="stable")]
    each, within = order.repeat(n_groups), np.tile(np.arange(n_groups), len(order))
    others, excess = estimate.others()
    return pd.DataFrame(
        {
            "topic": each,
            "group": pd.Series(groups.labels).take(within).array,
            "share": estimate.shares[within, each],
            "low": estimate.lows[within, each],
            "high": estimate.highs[within, each],
            "documents": estimate.n_rows[within],
            "name": np.array(model.topic_names_, object)[each],
            "kind": kinds[each],
            "layer": hierarchy_of(model.network_).layers[each],
            "others": others[within, each],
            "excess": excess[within, each],
            "difference": differs[each],
            "trend": np.nan if groups.positions is None else trend[each],
        }
    )
