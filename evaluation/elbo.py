"""Lower bounds on held-out log likelihood, and the baseline that they should beat."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.interface import AnyArray, Engine, Inference, MaxProduct, Variational
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.shards import Split
from noisyor.progress import SILENT, Progress

# Whatever trained a model, it is scored the same way: polished, then local VI from that state.
SCORING = Inference(MaxProduct(), Variational())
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
    return _means(sum(_sums(engine, parameters, shard) for shard in shards))[0]


def _sums(engine: Engine[Any], parameters: AnyArray, documents: Documents) -> Floats:
    """The rows, both Elbos, and then how often each topic is on."""
    parts = []
    for batch in documents.batches(_ROWS_AT_ONCE):
        answer = engine.infer(parameters, batch, SCORING)
        columns = (answer.log_joint, answer.bound, answer.states)
        parts.append(np.hstack([len(batch), *(np.asarray(c).sum(0, np.float64) for c in columns)]))
    return np.asarray(np.sum(parts, axis=0))


def _means(sums: Any) -> tuple[Scores, Floats]:
    means = sums / sums[0]
    return Scores(float(means[1]), float(means[2]), float(means[3:].sum())), means[3:]


def score_split(
    engine: Callable[[], Engine[Any]],
    parameters: Floats,
    split: Split,
    pool: Pool = SERIAL,
    progress: Progress = SILENT,
) -> tuple[Scores, Floats]:
    """`score` as tasks, each of which calls `engine`. Also gives each topic's share of the rows."""
    tasks = [
        (shard, range(shard.n_rows)[first : first + _ROWS_PER_TASK])
        for shard in split.parts(1)
        for first in range(0, shard.n_rows, _ROWS_PER_TASK)
    ]
    total: Any = 0
    with progress.task("Scoring the test set", split.n_rows) as advance:
        for sums in pool.map(partial(_score_rows, engine, parameters), tasks):
            total += sums
            advance(int(sums[0]))
    return _means(total)


def _score_rows(
    engine: Callable[[], Engine[Any]], parameters: Floats, task: tuple[Split, range]
) -> Floats:
    shard, rows = task
    return _sums(engine(), parameters, shard.read(0).slice(rows.start, rows.stop))


def independent_words(rates: Floats, shards: Iterable[Documents]) -> float:
    """The exact mean log likelihood if each word occurs at its own rate."""
    log_odds = np.log(rates) - np.log1p(-rates)
    total, n_rows = 0.0, 0
    for shard in shards:
        total += log_odds[shard.words].sum() - np.log1p(-rates[shard.gaps.words]).sum()
        n_rows += len(shard)
    return float(np.log1p(-rates).sum() + total / n_rows)
