"""The fourth stage: scores on the test set."""

import time
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from noisyor.evaluation import baselines, elbo
from noisyor.evaluation.coherence import TOP_WORDS, coherence
from noisyor.evaluation.layers import describe_layers
from noisyor.evaluation.likelihood import estimate_likelihood
from noisyor.evaluation.top_words import top_columns
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.network.documents import Documents
from noisyor.network.files import GRAPH
from noisyor.network.network import Network
from noisyor.pipeline.run.metrics import write_metrics
from noisyor.pipeline.run.staleness import scored_digest
from noisyor.pipeline.stages.context import Run
from noisyor.pool import Pool
from noisyor.topics.model import TopicModel
from noisyor.topics.tag_set import TagSet
from noisyor.topics.verdict import count_shown


def evaluate(run: Run, model: TopicModel, tags: TagSet, engine: EngineChoice, pool: Pool) -> None:
    """`pool` has the places where that engine runs."""
    shards, network = run.shards, model.network_
    began, scores, history = time.perf_counter(), tags.test_scores(), run.history()
    is_shown = np.array(model.kinds) == "topic"
    # A network that the user wrote has none stored.
    known = model.origin.get("coherence")
    known = known or coherence(top_columns(network, model.frequencies, TOP_WORDS), shards.train)
    figures = tags.counts.shares, np.array(known, float), is_shown
    layers = describe_layers(network, model.frequencies, *figures)
    requested = _requested_measures(run, network, engine, pool)
    metrics = {
        "version": 1,
        "test_elbo": scores.elbo,
        "test_elbo_mp": scores.elbo_mp,
        "test_elbo_vi": scores.elbo_vi,
        "test_independent": elbo.independent_words(shards.frequencies, shards.test),
        "test_topics_on": scores.topics_on,
        "test_coherence": layers[0]["npmi_by_share"],
        **requested,
        "layer_quality": layers,
        "evaluation": asdict(run.config.evaluation),
        "train_documents": shards.train.n_rows,
        "test_documents": shards.test.n_rows,
        "words": network.n_visible,
        "topics_shown": count_shown(model),
        "edges": network.structure.n_edges,
        "layers": network.structure.layers,
        "steps": run.config.train.steps,
        "devices": history.devices,
        "workers": len(history.devices) or None,
        "data_fingerprint": run.documents,
        "model_fingerprint": scored_digest(model),
        "resumed_from_step": history.resumed_from_step,
        "training": history.costs(),
        "seconds": {
            "prepare": shards.manifest["seconds"],
            "graph": GRAPH.read(run.folder.graph, "seconds")["seconds"],
            "train": history.seconds,
            "tag": tags.seconds,
            "evaluate": time.perf_counter() - began,
        },
    }
    if metrics["topics_shown"] and scores.elbo <= metrics["test_independent"]:
        run.progress.warn(
            "On the test documents, the model is no better than independent words, so its topics "
            "may be chance. It needs more documents; --split cuts long ones."
        )
    write_metrics(run.folder.metrics, metrics)


def _requested_measures(
    run: Run, network: Network, engine: EngineChoice, pool: Pool
) -> dict[str, float]:
    """The slower ones, which are made only on request."""
    config, shards, progress, found = run.config, run.shards, run.progress, {}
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
            (answer,) = pool.map(partial(_infer, engine, network), [rows])
            estimate = estimate_likelihood(network, rows, answer.states.toarray(), config.seed)
        found["test_likelihood"], found["test_likelihood_error"] = estimate.mean, estimate.error
        found["test_likelihood_rows_elbo"] = float(np.asarray(answer.bound).mean())
    return found


def _infer(engine: EngineChoice, network: Network, rows: Documents) -> Any:
    return infer_rows(engine.make(network.structure), network, rows, threshold=1)
