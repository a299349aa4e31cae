"""Lower bounds on held-out log likelihood, and the baseline that they should beat."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from noisyor.evaluation.hierarchy import with_themes
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Engine
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing.shards import Split
from noisyor.progress import SILENT, Progress

_ROWS_PER_PART = 8192
_TASKS_PER_PLACE = 4  # In the pool. Each starts an engine.


class Scores(NamedTuple):
    """Means over documents, in nats."""

    elbo_mp: float
    elbo_vi: float
    topics_on: float

    @property
    def elbo(self) -> float:
        return max(self.elbo_mp, self.elbo_vi)


def score(engine: Engine[Any], network: Network, shards: Iterable[Documents]) -> Scores:
    return _means(sum(_sums(engine, network, shard) for shard in shards))[0]


def _sums(engine: Engine[Any], network: Network, documents: Documents) -> Floats:
    """The rows, both Elbos, the nodes on, and then how often each topic or theme is."""
    answer: Any = infer_rows(engine, network, documents, threshold=1)
    elbos = (each.sum(dtype=np.float64) for each in (answer.log_joint, answer.bound))
    shares = with_themes(network, answer.states).sum(axis=0)
    return np.hstack([len(documents), *elbos, answer.states.sum(), shares])


def _means(sums: Any) -> tuple[Scores, Floats]:
    means = sums / sums[0]
    return Scores(*means[1:4].tolist()), means[4:]


def score_split(
    engine: EngineChoice,
    network: Network,
    split: Split,
    pool: Pool = SERIAL,
    progress: Progress = SILENT,
) -> tuple[Scores, Floats]:
    """`score` as tasks. Also gives each topic's share of the rows."""
    parts = [
        (shard, range(shard.n_rows)[first : first + _ROWS_PER_PART])
        for shard in split.parts(1)
        for first in range(0, shard.n_rows, _ROWS_PER_PART)
    ]
    size = -(-len(parts) // (_TASKS_PER_PLACE * pool.width))
    tasks, total = (parts[at : at + size] for at in range(0, len(parts), size)), list[Floats]()
    with progress.task("Scoring the test set", split.n_rows) as advance:
        for sums in pool.map(partial(_score_parts, engine, network), tasks):
            total += sums
            advance(sum(int(each[0]) for each in sums))
    return _means(sum(total))


def _score_parts(
    choice: EngineChoice, network: Network, parts: list[tuple[Split, range]]
) -> list[Floats]:
    engine = choice.make(network.structure)
    return [_sums(engine, network, shard.read(0, np.array(rows))) for shard, rows in parts]


def independent_words(rates: Floats, shards: Iterable[Documents]) -> float:
    """The exact mean log likelihood if each word occurs at its own rate."""
    log_odds = np.log(rates) - np.log1p(-rates)
    total, n_rows = 0.0, 0
    for shard in shards:
        total += log_odds[shard.words].sum() - np.log1p(-rates[shard.gaps.words]).sum()
        n_rows += len(shard)
    return float(np.log1p(-rates).sum() + total / n_rows)
