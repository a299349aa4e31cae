"""Lower bounds on held-out log likelihood, and the baseline that they should beat."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.batched import infer_rows
from noisyor.inference.interface import Engine
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.network.network import Network


class Scores(NamedTuple):
    """Means over documents, in nats."""

    elbo_mp: float
    elbo_vi: float
    topics_on: float

    @property
    def elbo(self) -> float:
        return max(self.elbo_mp, self.elbo_vi)


def score(engine: Engine[Any], network: Network, shards: Iterable[Documents]) -> Scores:
    """For a network that is still in training. A finished one is scored from its tags."""
    sums = np.zeros(4)
    for rows in shards:
        answer: Any = infer_rows(engine, network, rows, threshold=1)
        elbos = (each.sum(dtype=np.float64) for each in (answer.log_joint, answer.bound))
        sums += [*elbos, answer.states.sum(), len(rows)]
    return Scores(*(sums[:3] / sums[3]).tolist())


def independent_words(rates: Floats, shards: Iterable[Documents]) -> float:
    """The exact mean log likelihood if each word occurs at its own rate."""
    log_odds = np.log(rates) - np.log1p(-rates)
    total, n_rows = 0.0, 0
    for shard in shards:
        total += log_odds[shard.words].sum() - np.log1p(-rates[shard.gaps.words]).sum()
        n_rows += len(shard)
    return float(np.log1p(-rates).sum() + total / n_rows)
