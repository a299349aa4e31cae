"""Lower bounds on held-out log likelihood, and the baseline that they should beat."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.interface import AnyArray, Engine, MaxProduct, Recipe, Variational
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.shards import Split
from noisyor.progress import SILENT, Progress

# Whatever trained a model, it is scored the same way: polished, then local VI from that state.
SCORING = Recipe(MaxProduct(), Variational())
_ROWS_AT_ONCE, _ROWS_PER_TASK = 1024, 4096


class Scores(NamedTuple):
    """Means over documents, in nats."""

    elbo_mp: float
    elbo_vi: float
    topics_on: float

    @property
    def elbo(self) -> float:
        return max(self.elbo_mp, self.elbo_vi)


def score(engine: Engine[Any], parameters: AnyArray, shards: Iterable[Documents]) -> Scores:
    sums, n_rows = np.zeros(3), 0
    for shard in shards:
        for batch in shard.batches(_ROWS_AT_ONCE):
            answer = engine.infer(parameters, batch, SCORING)
            parts = (answer.log_joint, answer.bound, answer.states)
            sums += [np.asarray(part).sum(dtype=np.float64) for part in parts]
            n_rows += len(batch)
    return Scores(*(sums / n_rows).tolist())


def score_split(
    engine: Callable[[], Engine[Any]],
    parameters: Floats,
    split: Split,
    pool: Pool = SERIAL,
    progress: Progress = SILENT,
) -> Scores:
    """`score` as tasks, each of which calls `engine`."""
    tasks = [
        (shard, range(shard.n_rows)[first : first + _ROWS_PER_TASK])
        for shard in split.parts(1)
        for first in range(0, shard.n_rows, _ROWS_PER_TASK)
    ]
    sums = np.zeros(3)
    with progress.task("Scoring the test set", split.n_rows) as advance:
        results = pool.map(partial(_score_rows, engine, parameters), tasks)
        for scores, (_, rows) in zip(results, tasks, strict=True):
            sums += np.multiply(scores, len(rows))
            advance(len(rows))
    return Scores(*(sums / split.n_rows).tolist())


def _score_rows(
    engine: Callable[[], Engine[Any]], parameters: Floats, task: tuple[Split, range]
) -> Scores:
    shard, rows = task
    return score(engine(), parameters, [shard.read(0).slice(rows.start, rows.stop)])


def independent_words(rates: Floats, shards: Iterable[Documents]) -> float:
    """The exact mean log likelihood if each word occurs at its own rate."""
    log_odds = np.log(rates) - np.log1p(-rates)
    total, n_rows = 0.0, 0
    for shard in shards:
        total += log_odds[shard.words].sum()
        n_rows += len(shard)
    return float(np.log1p(-rates).sum() + total / n_rows)
