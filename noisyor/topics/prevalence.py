"""The share of each group's documents that have a topic, with intervals.

A topic is harder to see in a short text. So rows drawn from the model, whose topics are known, give
the rates at which it is seen and imagined at each length, and each row's evidence is corrected by
those, as Rogan and Gladen correct a test's results. The variance is between documents, each with
its passages and their copies, and Wilson's interval is taken at the sample size that it implies.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse, stats

from noisyor.errors import require
from noisyor.evaluation.hierarchy import hierarchy_of, with_themes
from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.copies.in_stream import witnesses
from noisyor.topics.grouping import Groups
from noisyor.topics.model import TopicModel
from noisyor.topics.tagging import ON, Tagger

_DRAWN_CELLS = 100_000_000  # Rows times nodes.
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
        n_rows = int(np.clip(_DRAWN_CELLS // network.structure.n_nodes, *_DRAWN_ROWS))
        words, states = network.sample(n_rows, 0)
        rows = Documents.from_matrix(words)
        seen = (tagger.tag(rows, ON).probabilities > 0).astype(np.float64)
        there = with_themes(network, states.astype(np.float64))
        levels = _membership(network.exposure.level_of(rows.lengths), len(network.exposure_levels))
        hits, n_seen, n_there = (
            (levels @ each).toarray() for each in (seen.multiply(there), seen, there)
        )
        usual = (hits.sum(axis=1, keepdims=True) + 1) / (n_there.sum(axis=1, keepdims=True) + 1)
        true_rate = (hits + _PRIOR_CASES * usual) / (n_there + _PRIOR_CASES)
        false_rate = (n_seen - hits) / (levels.sum(axis=1)[:, None] - n_there + _PRIOR_CASES)
        return cls(false_rate, np.maximum(true_rate - false_rate, _LEAST_SENSITIVITY))


def _membership(codes: Ints, n_groups: int) -> sparse.csr_array:
    return sparse.csr_array(
        (np.ones(len(codes)), (codes, np.arange(len(codes)))), (n_groups, len(codes))
    )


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


class Tally:
    """Sums over rows. A document's passages must not be added in calls with others between."""

    def __init__(self, detection: Detection, n_groups: int) -> None:
        self._detection, shape = detection, (n_groups, detection.gain.shape[1])
        # Over documents, of their evidence `y` and their number of rows `n`.
        self._y, self._yy, self._yn = np.zeros((3, *shape))
        self._n, self._nn, self._count = np.zeros((3, n_groups))
        self._open: tuple[int, Ints, Floats, Floats] | None = None  # The last document so far.

    def add(self, seen: sparse.csr_array, levels: Ints, groups: Ints, documents: Ints) -> None:
        """`seen` has the topics that are on. Rows whose group is -1 are left out."""
        step = max(1, 2**20 // seen.shape[1])
        rows = np.argsort(documents, kind="stable")
        rows = rows[groups[rows] >= 0]
        for at in (rows[first : first + step] for first in range(0, len(rows), step)):
            false_rate, gain = (each[levels[at]] for each in self._detection)
            self._add(((seen[at] > 0).toarray() - false_rate) / gain, groups[at], documents[at])

    def _add(self, evidence: Floats, groups: Ints, documents: Ints) -> None:
        sizes = np.ones(len(groups))
        if self._open is not None:
            document, open_groups, open_evidence, open_sizes = self._open
            documents = np.r_[np.full(len(open_groups), document), documents]
            groups, sizes = np.r_[open_groups, groups], np.r_[open_sizes, sizes]
            evidence = np.r_[open_evidence, evidence]
        cells, units = np.unique(
            documents.astype(np.int64) * len(self._n) + groups, return_inverse=True
        )
        gather = _membership(units, len(cells))
        documents, groups = np.divmod(cells, len(self._n))
        evidence, sizes, is_open = gather @ evidence, gather @ sizes, documents == documents[-1]
        self._open = int(documents[-1]), groups[is_open], evidence[is_open], sizes[is_open]
        self._close(groups[~is_open], evidence[~is_open], sizes[~is_open])

    def _close(self, groups: Ints, evidence: Floats, sizes: Floats) -> None:
        gather = _membership(groups, len(self._n))
        self._y += gather @ evidence
        self._yy += gather @ evidence**2
        self._yn += gather @ (evidence * sizes[:, None])
        self._n += gather @ sizes
        self._nn += gather @ sizes**2
        self._count += gather.sum(axis=1)

    def estimate(self, confidence: float = 0.95) -> Estimate:
        if self._open is not None:
            self._close(*self._open[1:])
            self._open = None
        n, nn, count = (np.maximum(each, 1)[:, None] for each in (self._n, self._nn, self._count))
        means = self._y / n
        scatter = np.maximum(self._yy - 2 * means * self._yn + means**2 * nn, 0)
        variances, shares = scatter / n**2 * count / np.maximum(count - 1, 1), means.clip(0, 1)
        is_telling = (shares * (1 - shares) * n >= 0.5) & (variances > 0) & (count > 1)
        sizes = np.minimum(shares * (1 - shares) / np.maximum(variances, 1e-300), n)
        sizes = np.where(is_telling, sizes, _usual_sizes(sizes, is_telling, n, nn))
        freedom = np.where(count < n, np.maximum(count - 1, 2), np.inf)
        z = stats.t.ppf(0.5 + confidence / 2, freedom)
        middle = (shares + z**2 / (2 * sizes)) / (1 + z**2 / sizes)
        half = (
            z * np.sqrt(shares * (1 - shares) / sizes + (z / (2 * sizes)) ** 2) / (1 + z**2 / sizes)
        )
        lows, highs = (middle - half).clip(0, shares), (middle + half).clip(shares, 1)
        return Estimate(
            shares, lows, highs, middle * (1 - middle) / sizes, self._n.astype(np.int64)
        )


def _usual_sizes(sizes: Floats, is_telling: Bools, n: Floats, nn: Floats) -> Floats:
    """Where a group has no case, its passages are taken to agree as they do in the others."""
    company = nn / n - 1  # The other passages in a passage's document.
    inflation = (is_telling * (n / np.maximum(sizes, 1e-9) - 1)).sum(axis=0)
    agreement = (inflation + 1) / ((is_telling * company).sum(axis=0) + 1)
    return np.asarray(n / (1 + company * np.minimum(agreement, 1)))


def estimate_prevalence(
    tagger: Tagger,
    batches: Iterable[tuple[Documents, Iterable[pa.Array]]],
    groups: Groups,
    documents: Ints,
    confidence: float = 0.95,
) -> Estimate:
    """A batch is rows and their texts, of which a table has none. Only their tags are held."""
    require(0 < confidence < 1, f"confidence must lie between 0 and 1, not {confidence!r}.")
    seen, levels = list[sparse.csr_array](), list[Ints]()

    def texts() -> Iterator[pa.Array]:
        count = 0
        for rows, parts in batches:
            if (count := count + len(rows)) <= len(groups.codes):
                seen.append(tagger.tag(rows, ON).probabilities > 0)
                levels.append(tagger.network.exposure.level_of(rows.lengths))
                yield from parts
        require(
            count == len(groups.codes),
            f"There are {count:,} texts and {len(groups.codes):,} values to group them by; give "
            "one for each.",
        )

    sources = witnesses(texts(), documents)
    tally = Tally(Detection.of(tagger), len(groups.labels))
    tally.add(sparse.vstack(seen, "csr"), np.concatenate(levels), groups.codes, sources)
    return tally.estimate(confidence)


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
