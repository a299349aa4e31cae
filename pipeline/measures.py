"""The slower measures of the evaluate stage, which are made only on request."""

import numpy as np

from noisyor.evaluation import baselines
from noisyor.evaluation.elbo import SCORING
from noisyor.evaluation.likelihood import estimate_likelihood
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.network import Network
from noisyor.pipeline.config import Config
from noisyor.preprocessing.shards import Shards
from noisyor.progress import Progress


def requested_measures(
    config: Config, network: Network, shards: Shards, progress: Progress
) -> dict[str, float]:
    found = {}
    if config.evaluation.baselines:
        with progress.task("Fitting the Chow-Liu tree"):
            found["test_chow_liu"] = baselines.chow_liu(shards.train, shards.test)
        with progress.task("Fitting the Bernoulli mixture"):
            found["test_mixture"] = baselines.bernoulli_mixture(
                shards.train, shards.test, config.seed
            )
    if config.evaluation.likelihood_rows:
        rows = shards.test.read(0).slice(0, config.evaluation.likelihood_rows)
        with progress.task(f"Estimating the likelihood of {len(rows):,} documents"):
            engine = NumbaEngine(network.structure, config.threads)
            answer = engine.infer(network.parameters, rows, SCORING)
            estimate = estimate_likelihood(network, rows, np.asarray(answer.states), config.seed)
        found["test_likelihood"], found["test_likelihood_error"] = estimate.mean, estimate.error
        found["test_likelihood_rows_elbo"] = float(np.asarray(answer.bound).mean())
    return found
