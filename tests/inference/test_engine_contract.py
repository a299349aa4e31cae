"""What every engine must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.special import logsumexp

import noisyor
from noisyor import Network
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference, MaxProduct, Variational
from noisyor.inference.noise import hash_ids, logistic_noise
from noisyor.network.unobserved import as_documents
from noisyor.training.fit import fit
from noisyor.training.settings import TrainSettings
from tests import corpora, oracles

pytestmark = [
    pytest.mark.parametrize("name", ["numba", "cuda", "jax", "pgmax"]),
    pytest.mark.usefixtures("cuda_device"),
]

LOOPY = oracles.layered_network(0)
SHAPES = {
    "layered": oracles.layered_network(2, (12, 5, 3)),
    "any DAG, tied": oracles.random_network(4, 6, 7, 0.5, any_dag=True, tied=True),
    "dense, tied": oracles.random_network(6, 6, 11, 1.0, tied=True),
}
WITH_VI = Inference(variational=Variational())


@cache
def engine_for(name, network):
    return EngineChoice(name).make(network.structure)


def gradient(engine, network, rows, inference, states=None):
    batch = next(engine.feed(iter([oracles.as_documents(rows)])))
    return engine.gradient(network.parameters, batch, inference, 0, states)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_same_states_give_the_same_gradient(name, shape):
    network = SHAPES[shape]
    rows = oracles.some_rows(network, 11)
    states = np.random.default_rng(0).random((11, network.structure.n_hidden)) < 0.4
    inference = Inference(MaxProduct(polish=False))
    sums = gradient(engine_for(name, network), network, rows, inference, states)
    expected = oracles.autodiff_of_log_joint(network, rows, states)
    np.testing.assert_allclose(sums.parameters, expected, rtol=1e-4, atol=1e-4)
    assert sums.elbo == pytest.approx(noisyor.log_joint(network, rows, states).sum(), rel=1e-5)
    assert sums.topics_on == states.sum()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_variational_bound_and_gradient_are_autodiffs(name, shape):
    network = SHAPES[shape]
    engine, rows = engine_for(name, network), oracles.some_rows(network, 11)
    inference = Inference(variational=Variational("half", local=False, rounds=1, sweeps=3))
    answer = oracles.infer(engine, network.parameters, oracles.as_documents(rows), inference)
    sums = gradient(engine, network, rows, inference)
    shares = oracles.weight_shares(network)
    bound, expected = oracles.bound_and_autodiff(network, rows, answer.probabilities, shares)
    assert [answer.bound.sum(), sums.elbo] == pytest.approx([bound, bound], abs=2e-3)
    np.testing.assert_allclose(sums.parameters, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("seed", "temperature"), [(0, 0), (1, 0), (2, 1), (3, 1)])
def test_trees_get_the_exact_answer(name, seed, temperature):
    network = oracles.random_tree(seed)
    rows = oracles.some_rows(network, 16, seed)
    inference = Inference(MaxProduct(temperature, polish=False, prune=False))
    engine = EngineChoice(name).make(network.structure)
    found = oracles.infer(
        engine, network.parameters, oracles.as_documents(rows), inference, key=5
    ).states
    topics = hash_ids(np.arange(network.n_visible, network.structure.n_nodes))[None]
    noise = temperature * logistic_noise(np.uint32(5), hash_ids(np.arange(16))[:, None], topics)
    exact = [oracles.max_marginals(network, *pair) > 0 for pair in zip(rows, noise, strict=True)]
    np.testing.assert_array_equal(found, exact)


@pytest.mark.parametrize("shape", SHAPES)
def test_polished_states_are_local_optima_under_the_true_likelihood(name, shape):
    network = SHAPES[shape]
    rows = oracles.some_rows(network, 11)
    inference = Inference(MaxProduct(prune=False), Variational())
    answer = oracles.infer(
        engine_for(name, network), network.parameters, oracles.as_documents(rows), inference
    )
    for row, state, joint, _, bound in zip(rows, *answer, strict=True):
        states, joints = oracles.joint_table(network, row)
        distance = (states != state).sum(axis=1)
        assert joint == pytest.approx(joints[distance == 0][0], abs=1e-3)
        assert joints[distance == 1].max() < joint + 5e-3
        assert joint - 0.05 < bound < logsumexp(joints) + 1e-3


@pytest.mark.parametrize("local", [True, False])
def test_mean_elbos_agree_on_a_loopy_network(name, local):
    documents = oracles.as_documents(LOOPY.sample(128, seed=0)[0])
    inference = Inference(variational=Variational(local=local))
    found = oracles.infer(engine_for(name, LOOPY), LOOPY.parameters, documents, inference)
    other = engine_for("numba" if name == "pgmax" else "pgmax", LOOPY)
    oracle = oracles.infer(other, LOOPY.parameters, documents, inference)
    assert found.log_joint.mean() == pytest.approx(oracle.log_joint.mean(), abs=0.1)
    assert found.bound.mean() == pytest.approx(oracle.bound.mean(), abs=0.1)
    assert found.bound.mean() > found.log_joint.mean() + 0.3


def test_a_row_gets_the_same_answer_alone_and_in_any_batch(name):
    documents = oracles.as_documents(LOOPY.sample(40, seed=1)[0])
    engine, inference = engine_for(name, LOOPY), Inference(MaxProduct(1), Variational())
    whole = oracles.infer(engine, LOOPY.parameters, documents, inference, key=9)
    for rows in (np.array([17]), np.arange(39, -1, -1)):
        part = oracles.infer(engine, LOOPY.parameters, documents.take(rows), inference, key=9)
        np.testing.assert_array_equal(part.states, whole.states[rows])
        # XLA may order a row's float32 sum by the batch's shape.
        np.testing.assert_allclose(part.bound, whole.bound[rows], rtol=1e-5 * (name == "jax"))
    other = oracles.infer(engine, LOOPY.parameters, documents, inference, key=10)
    assert (other.states != whole.states).any()


@pytest.mark.parametrize("inference", [Inference(MaxProduct(polish=False)), WITH_VI])
@pytest.mark.parametrize(
    ("power", "with_gaps"), [(0, False), (0.5, False), (1, False), (0.5, True)]
)
def test_an_exposure_scales_the_drives_of_a_rows_words(name, inference, power, with_gaps):
    network, exposures = SHAPES["layered"], np.array([0.2, 1.0, 3.5])
    structure, rows = network.structure, oracles.some_rows(network, 5)[2:]
    is_of_word = np.r_[structure.children, : structure.n_nodes] < network.n_visible
    powers = np.r_[np.full(structure.n_edges, power), np.ones(structure.n_nodes)]
    gaps = np.random.default_rng(1).random(rows.shape) < 0.3 if with_gaps else None
    engine, documents = engine_for(name, network), as_documents(structure, rows, gaps)
    exposed = replace(documents, exposures=exposures, power=power)
    found = oracles.infer(engine, network.parameters, exposed, inference)
    sums = engine.gradient(network.parameters, next(engine.feed(iter([exposed]))), inference)
    expected = 0
    for row, exposure in enumerate(exposures):
        scale = np.where(is_of_word, exposure**powers, 1)
        scaled = Network(structure, network.parameters * scale)
        own = documents.slice(row, row + 1)
        alone = oracles.infer(engine, scaled.parameters, own, inference)
        for ours, theirs in zip(found, alone, strict=True):
            assert ours is theirs is None or np.allclose(ours[row], theirs[0], atol=2e-3)
        batch = next(engine.feed(iter([own])))
        expected += scale * engine.gradient(scaled.parameters, batch, inference).parameters
    np.testing.assert_allclose(sums.parameters, expected, rtol=5e-3, atol=5e-3)


def test_a_rewired_engine_answers_as_a_new_one(name):
    network, rows = SHAPES["dense, tied"], oracles.some_rows(SHAPES["dense, tied"], 11)
    new, rewired = engine_for(name, network), engine_for(name, LOOPY).rewired(network.structure)
    arguments = (network.parameters, oracles.as_documents(rows), Inference())
    found, expected = (oracles.infer(engine, *arguments) for engine in (rewired, new))
    np.testing.assert_array_equal(found.states, expected.states)
    np.testing.assert_allclose(found.log_joint, expected.log_joint, atol=1e-3)


def test_no_rows_give_empty_answers_and_no_gradient(name):
    network = SHAPES["layered"]
    engine, rows = engine_for(name, network), oracles.some_rows(network)[:0]
    answer = engine.infer(network.parameters, oracles.as_documents(rows), WITH_VI)
    assert [part.shape for part in answer] == [(0, 8), (0,)] * 2
    assert not any(np.any(part) for part in gradient(engine, network, rows, WITH_VI))


def test_extreme_thetas_give_finite_answers(name):
    start = SHAPES["layered"]
    random, n_edges = np.random.default_rng(0), start.structure.n_edges
    weights = random.choice([0, 1e-12, 1e-6, 1, 50, 1e4], n_edges)
    leaks = random.choice([1e-75, 1e-7, 1, 200], start.structure.n_nodes)
    network, rows = Network(start.structure, np.r_[weights, leaks]), oracles.some_rows(start, 11)
    for inference in (Inference(), WITH_VI):
        sums = gradient(engine_for(name, start), network, rows, inference)
        assert all(np.isfinite(part).all() for part in sums)


def test_map_states_finds_planted_topics(name):
    weights = np.zeros((23, 23))
    weights[20:, :20] = 3.0 * (np.arange(20) % 3 == np.arange(3)[:, None])
    network = Network.from_arrays(weights, np.r_[np.full(20, 0.01), np.full(3, 0.4)], 20)
    rows, planted = network.sample(50, seed=0)
    assert (noisyor.map_states(network, rows, engine=name) != planted).nnz == 0


@pytest.mark.slow
def test_training_recovers_tied_weights_and_leaves_frozen_ones(name):
    def build(weight, prior):
        weights = np.zeros((14, 14))
        weights[12:, :12] = weight * (np.arange(12) % 2 == np.arange(2)[:, None])
        return Network.from_arrays(
            weights,
            np.r_[np.full(12, 0.01), prior, prior],
            12,
            weight_groups=weights > 0,
            frozen_leaks=np.arange(14) < 12,
        )

    corpus = corpora.held(build(2.0, 0.3).sample(2000, seed=0)[0])
    settings = TrainSettings(120, 60, batch_size=64)
    learned = fit(corpus, build(0.5, 0.1), settings, 0, EngineChoice(name))
    assert len(set(learned.weights.data)) == 1
    assert learned.weights.data[0] == pytest.approx(2.0, rel=0.1)
    assert learned.leaks[12:] == pytest.approx([0.3, 0.3], rel=0.2)
    assert (learned.leaks[:12] == 0.01).all()
