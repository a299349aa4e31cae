"""Lower bounds on held-out log likelihood, and the baseline that they should beat."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.interface import AnyArray, Engine, MaxProduct, Recipe, Variational
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.progress import Advance

# Whatever trained a model, it is scored the same way: polished, then local VI from that state.
SCORING = Recipe(MaxProduct(), Variational())
_ROWS_AT_ONCE = 1024


class Scores(NamedTuple):
    """Means over documents, in nats."""

    elbo_mp: float
    elbo_vi: float
    topics_on: float

    @property
    def elbo(self) -> float:
        return max(self.elbo_mp, self.elbo_vi)


def score(
    engine: Engine[Any],
    parameters: AnyArray,
    shards: Iterable[Documents],
    advance: Advance | None = None,
) -> Scores:
    sums, n_rows = np.zeros(3), 0
    for shard in shards:
        for batch in shard.batches(_ROWS_AT_ONCE):
            answer = engine.infer(parameters, batch, SCORING)
            parts = (answer.log_joint, answer.bound, answer.states)
            sums += [np.asarray(part).sum(dtype=np.float64) for part in parts]
            n_rows += len(batch)
            if advance:
                advance(len(batch))
    return Scores(*(sums / n_rows).tolist())


def independent_words(rates: Floats, shards: Iterable[Documents]) -> float:
    """The exact mean log likelihood if each word occurs at its own rate."""
    log_odds = np.log(rates) - np.log1p(-rates)
    total, n_rows = 0.0, 0
    for shard in shards:
        total += log_odds[shard.words].sum()
        n_rows += len(shard)
    return float(np.log1p(-rates).sum() + total / n_rows)
