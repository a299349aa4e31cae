"""Roweis's 100 words of 20 Newsgroups, with 44 topics and a new 70% for training each seed."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat

from noisyor.evaluation.elbo import independent_words
from noisyor.evaluation.likelihood import estimate_likelihood
from noisyor.experiments import paper
from noisyor.experiments.downloads import Source, checksum, obtain, unreadable
from noisyor.experiments.shape import (
    CPU_SECONDS,
    Experiment,
    Inputs,
    Measure,
    Outcome,
    Setup,
    Trial,
)
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference, Variational
from noisyor.matrices.rows import as_documents, as_shards
from noisyor.network.arrays import Bools
from noisyor.network.network import Network
from noisyor.preprocessing.graph.build import PAPER_GRAPH, GraphSettings, build_graph
from noisyor.progress import Progress
from noisyor.training.fit import fit
from noisyor.training.settings import DEFAULT_TRAINING, PAPER_TRAINING, TrainSettings

SOURCE = Source(
    "tiny20/20news_w100.mat",
    "https://cs.nyu.edu/~roweis/data/20news_w100.mat",
    "6667c5459e22eb544a854bff1443edaaea71735cf1af7b12cc5d986e74af7064",
)
_TRAINING_SHARE = 0.7
_RATE = 0.01
_CHAINS = 8
_TEMPERATURES = 30
_WIDTHS = (33, 11)
# As many topics. Chosen on a part of the training rows of a split that no table has.
_BEST_WIDTHS = (40, 4)
_BEST_TRAINING = replace(
    DEFAULT_TRAINING, variational_steps=400, variational=Variational(local=False)
)
_FROM_MODE = Inference(variational=Variational(local=False))
_FROM_HALF = Inference(variational=replace(PAPER_TRAINING.variational, local=False))


def _load(case: str, setup: Setup, progress: Progress) -> Inputs:
    paper.check_case(case, EXPERIMENT.cases)
    content = obtain(SOURCE, setup.data, progress)
    try:
        rows = sparse.csr_array(loadmat(io.BytesIO(content))["documents"]).toarray().T > 0
    except Exception as error:  # SciPy's reader raises many kinds.
        raise unreadable(SOURCE, error) from error
    return Inputs(rows, checksum(content))


def _run(trial: Trial, rows: Bools, setup: Setup) -> Outcome:
    shuffled = np.random.default_rng(trial.seed).permutation(rows)
    train, test = np.split(shuffled, [int(_TRAINING_SHARE * len(rows))])
    shards = as_shards(train)
    if trial.method == "best":
        start = build_graph(shards, GraphSettings(topics=_BEST_WIDTHS), trial.seed).network
        network = fit(
            shards.train, start, _BEST_TRAINING, trial.seed, EngineChoice(setup.engine, 1)
        )
        times = dict[str, float]()
    else:
        start = build_graph(shards, replace(PAPER_GRAPH, topics=_WIDTHS), trial.seed).network
        settings = _recipe(trial.method, len(train), setup)
        network, times = paper.timed_training(start, shards.train, settings, trial.seed, setup)
    measures = measure(network, train, test, trial.seed)
    return Outcome(measures | times, {"parameters": network.parameters})


def _recipe(method: str, n_rows: int, setup: Setup) -> TrainSettings:
    if method != "hybrid":
        return paper.recipe(method, setup, paper.Plan(1500, n_rows, _RATE))
    settings = paper.recipe("full-vi", setup, paper.Plan(500, n_rows, _RATE))
    return replace(settings, max_product_steps=setup.steps(1000))


def measure(network: Network, train: Bools, test: Bools, seed: int) -> dict[str, float]:
    """Equal rows are scored once. The gain varies less between splits than the rest."""
    distinct, counts = np.unique(test, axis=0, return_counts=True)
    documents, engine = as_documents(distinct), paper.ONE_THREAD.make(network.structure)
    answer: Any = infer_rows(engine, network, documents, _FROM_MODE)
    papers = infer_rows(engine, network, documents, _FROM_HALF)
    states = answer.states.toarray()
    likelihood = estimate_likelihood(network, documents, states, seed, _CHAINS, _TEMPERATURES)
    mode, from_mode, from_half, sampled = (
        float(np.average(np.asarray(values), weights=counts))
        for values in (answer.log_joint, answer.bound, papers.bound, likelihood.per_document)
    )
    independent = independent_words(as_shards(train).frequencies, [as_documents(test)])
    return {
        "elbo": max(mode, from_mode, from_half),
        "elbo_paper": max(mode, from_half),
        "likelihood": sampled,
        "gain": sampled - independent,
    }


EXPERIMENT = Experiment(
    title="tiny20, in nats a document",
    cases=("tiny20",),
    methods=("full-vi", "local-vi", "max-product", "hybrid", "best"),
    measures=(
        Measure("gain", "Over independent words", 3),
        paper.ELBO,
        Measure("elbo_paper", "With VI from 0.5"),
        Measure("likelihood", "Log likelihood"),
        *paper.STEP_TIMES,
        CPU_SECONDS,
    ),
    seeds=10,
    load=_load,
    run=_run,
)
