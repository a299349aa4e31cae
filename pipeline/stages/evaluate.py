"""The fourth stage: scores on the test set."""

import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from noisyor import storage
from noisyor.evaluation import baselines, elbo
from noisyor.evaluation.elbo import SCORING
from noisyor.evaluation.layers import describe_layers
from noisyor.evaluation.likelihood import estimate_likelihood
from noisyor.inference.interface import Engine
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.files import GRAPH
from noisyor.network.network import Network
from noisyor.pipeline.config.settings import Config
from noisyor.pipeline.stages.context import Run
from noisyor.preprocessing.shards import Shards
from noisyor.progress import Progress
from noisyor.topics.model import load


def evaluate(run: Run, engine: Callable[[], Engine[Any]]) -> None:
    shards, model = run.shards, load(run.folder.model)
    network = model.network_
    began = time.perf_counter()
    scores, shares = elbo.score_split(
        engine, network.parameters, shards.test, run.pool, run.progress
    )
    history = run.history()
    layers = describe_layers(network, model.frequencies, shares, shards.test)
    requested = requested_measures(run.config, network, shards, run.progress)
    metrics = {
        "version": 1,
        "test_elbo": scores.elbo,
        "test_elbo_mp": scores.elbo_mp,
        "test_elbo_vi": scores.elbo_vi,
        "test_independent": elbo.independent_words(shards.frequencies, shards.test),
        "test_topics_on": scores.topics_on,
        **requested,
        "layer_quality": layers,
        "evaluation": asdict(run.config.evaluation),
        "train_documents": shards.train.n_rows,
        "test_documents": shards.test.n_rows,
        "words": network.n_visible,
        "edges": network.structure.n_edges,
        "layers": network.structure.layers,
        "steps": run.config.train.steps,
        "devices": history.devices,
        "workers": len(history.devices) or None,
        "data_fingerprint": run.documents,
        "resumed_from_step": history.resumed_from_step,
        "seconds": {
            "prepare": shards.manifest["seconds"],
            "graph": GRAPH.read(run.folder.graph, "seconds")["seconds"],
            "train": history.seconds,
            "evaluate": time.perf_counter() - began,
        },
    }
    storage.write_json(run.folder.metrics, metrics)


def requested_measures(
    config: Config, network: Network, shards: Shards, progress: Progress
) -> dict[str, float]:
    """The slower ones, which are made only on request."""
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
