"""The paper's schedule on both engines, against PGMax itself."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import noisyor
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference, MaxProduct
from noisyor.inference.paper_schedule import PAPER_SCHEDULE
from noisyor.network.tied import convolutional_layer, dense_layer
from tests import oracles

RANDOM = np.random.default_rng(0)
# The paper's start: topics that are alike, between which the messages swing.
NETWORKS = {
    "dense": dense_layer(RANDOM.uniform(0.5, 0.9, (11, 36)), 0.1, 0.01, learn_leak=False),
    "tied": convolutional_layer(RANDOM.uniform(0.5, 2, (2, 3, 3)), (6, 6), [0.1, 0.3], 0.01, True),
}
ROWS = RANDOM.random((40, 36)) < np.linspace(0, 1, 40)[:, None]
ENGINES = pytest.mark.parametrize("name", ["numba", "jax"])


def make_engine(name, structure):
    return EngineChoice(name).make(structure)


def make_paper_engine(name, structure):
    return EngineChoice(name, paper_schedule=True).make(structure)


def arguments(shape, search):
    return NETWORKS[shape].parameters, oracles.as_documents(ROWS), Inference(search), 7


@cache
def pgmax_states(shape, search):
    pytest.importorskip("pgmax")
    return oracles.infer(
        make_engine("pgmax", NETWORKS[shape].structure), *arguments(shape, search)
    ).states


@ENGINES
@pytest.mark.parametrize(
    ("shape", "sweeps", "damping"),
    [("dense", 6, 0.7), ("dense", 17, 0.5), ("dense", 100, 0.5), ("tied", 9, 0.5)],
)
def test_every_iteration_is_pgmaxs(name, shape, sweeps, damping):
    search = replace(PAPER_SCHEDULE, sweeps=sweeps, damping=damping)
    ours = oracles.infer(
        make_paper_engine(name, NETWORKS[shape].structure), *arguments(shape, search)
    )
    assert 0.02 < ours.states.mean() < 0.98
    np.testing.assert_array_equal(ours.states, pgmax_states(shape, search))


@ENGINES
@pytest.mark.parametrize("shape", NETWORKS)
def test_the_sums_are_those_of_the_states(name, shape):
    network, how = NETWORKS[shape], arguments(shape, PAPER_SCHEDULE)
    engine = make_paper_engine(name, network.structure)
    answer, sums = oracles.infer(engine, *how), engine.gradient(*how)
    exact = noisyor.log_joint(network, ROWS, answer.states)
    np.testing.assert_allclose(answer.log_joint, exact, rtol=1e-5)
    expected = make_engine("numba", network.structure).gradient(*how, states=answer.states)
    for found, wanted in zip(sums, expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-3)


@ENGINES
def test_polish_is_not_left_out(name):
    how = arguments("dense", MaxProduct())
    engine = make_paper_engine(name, NETWORKS["dense"].structure)
    expected = oracles.infer(make_engine(name, NETWORKS["dense"].structure), *how)
    np.testing.assert_array_equal(oracles.infer(engine, *how).states, expected.states)
    np.testing.assert_allclose(engine.gradient(*how).elbo, expected.log_joint.sum(), rtol=1e-5)


def test_between_like_topics_only_this_schedule_swings():
    network = dense_layer(np.random.default_rng(0).uniform(0.5, 0.9, (16, 64)), 0.1, 0.01, False)
    documents = oracles.as_documents(np.random.default_rng(1).random((40, 64)) < 0.4)

    def topics_on(make, sweeps):
        inference = Inference(replace(PAPER_SCHEDULE, sweeps=sweeps))
        answer = oracles.infer(
            make("numba", network.structure), network.parameters, documents, inference
        )
        return answer.states.sum(axis=1).mean()

    assert topics_on(make_engine, 100) == topics_on(make_engine, 104) <= 1
    assert topics_on(make_paper_engine, 100) < 1 < 8 < topics_on(make_paper_engine, 104)


@ENGINES
def test_more_than_one_layer_is_refused(name):
    with pytest.raises(noisyor.InputError, match="one layer"):
        make_paper_engine(name, oracles.layered_network(0).structure)
