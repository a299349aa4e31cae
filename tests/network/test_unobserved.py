"""Leaves that were not recorded, against brute force that sums them out."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp

import noisyor
from noisyor import InputError, Network
from noisyor.evaluation.likelihood import estimate_likelihood
from noisyor.evaluation.prediction import predict_unobserved
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference, MaxProduct, Variational
from noisyor.network.unobserved import as_documents
from noisyor.preprocessing.in_memory import HeldSplit
from noisyor.training.fit import fit
from noisyor.training.search.settings import Freedom, SearchSettings
from noisyor.training.settings import TrainSettings
from tests import corpora, oracles

NETWORK = oracles.random_network(4, 6, 7, 0.5, any_dag=True, tied=True)
LAYERED = oracles.layered_network(2, (7, 4, 2))


def some_cases(network, n_rows=9, seed=0):
    """One row has no gap, and one has all that it can."""
    rows = oracles.some_rows(network, n_rows, seed)
    gaps = np.random.default_rng(seed + 1).random(rows.shape) < 0.5
    gaps[2], gaps[3] = False, True
    return rows, gaps & (network.structure.heights[: network.n_visible] == 0)


def completions(row, gaps):
    filled = np.tile(row, (2 ** gaps.sum(), 1))
    filled[:, gaps] = oracles.all_states(gaps.sum())
    return filled


def joint_table(network, row, gaps):
    tables = [oracles.joint_table(network, each) for each in completions(row, gaps)]
    return tables[0][0], logsumexp([joints for _, joints in tables], axis=0)


def gradient_by_autodiff(network, rows, gaps, states):
    structure = network.structure

    def total(parameters):
        weights, leaks = structure.expand(parameters)
        table = jnp.zeros((structure.n_nodes,) * 2).at[structure.parents, structure.children]
        result = 0
        for row, hidden, state in zip(rows, gaps, states, strict=True):
            nodes = np.array([np.r_[each, state] for each in completions(row, hidden)])
            drives = nodes.astype(float) @ table.set(weights) + leaks[None]
            joints = jnp.where(nodes, jnp.log(-jnp.expm1(-drives)), -drives).sum(axis=1)
            result += jax.nn.logsumexp(joints)
        return result

    with jax.enable_x64(True):
        return np.asarray(jax.jit(jax.grad(total))(jnp.asarray(network.parameters)))


@pytest.mark.parametrize("name", ["numba", "jax", "pgmax"])
def test_an_engine_sums_them_out(name):
    rows, gaps = some_cases(NETWORK)
    assert gaps.sum() > 5
    engine, documents = (
        EngineChoice(name).make(NETWORK.structure),
        as_documents(NETWORK.structure, rows, gaps),
    )
    answer = oracles.infer(
        engine, NETWORK.parameters, documents, Inference(variational=Variational())
    )
    for row, hidden, state, joint, _, bound in zip(rows, gaps, *answer, strict=True):
        states, joints = joint_table(NETWORK, row, hidden)
        assert joint == pytest.approx(joints[(states == state).all(axis=1)][0], abs=1e-3)
        assert joint > joints[(states != state).sum(axis=1) == 1].max() - 5e-3
        assert joint - 0.05 < bound < logsumexp(joints) + 1e-3
    batch, inference = next(engine.feed(iter([documents]))), Inference(MaxProduct(polish=False))
    states = np.random.default_rng(0).random(answer.states.shape) < 0.5
    found = engine.gradient(NETWORK.parameters, batch, inference, 0, states).parameters
    np.testing.assert_allclose(found, gradient_by_autodiff(NETWORK, rows, gaps, states), 1e-4, 1e-4)


def without_leaves(network, gaps):
    """The network that lacks these leaves, and which of the thetas it keeps."""
    kept, structure = np.r_[~gaps, np.ones(network.structure.n_hidden, bool)], network.structure
    smaller = Network.from_arrays(
        network.weights[kept][:, kept], network.leaks[kept], int((~gaps).sum())
    )
    return smaller, np.r_[kept[structure.children], kept]


@pytest.mark.parametrize("name", ["numba", "jax"])
def test_vi_is_that_of_the_network_without_them(name):
    rows, gaps = oracles.some_rows(LAYERED, 8), np.arange(7) % 3 == 0
    smaller, kept = without_leaves(LAYERED, gaps)
    inference = Inference(variational=Variational("half", local=False, rounds=50, tolerance=1e-6))
    engine = EngineChoice(name).make(LAYERED.structure)
    batch = next(engine.feed(iter([as_documents(LAYERED.structure, rows, np.tile(gaps, (8, 1)))])))
    found = engine.gradient(LAYERED.parameters, batch, inference)
    plain = EngineChoice().make(smaller.structure)
    expected = plain.gradient(smaller.parameters, oracles.as_documents(rows[:, ~gaps]), inference)
    assert found.elbo == pytest.approx(expected.elbo, abs=5e-3)
    np.testing.assert_allclose(found.parameters[kept], expected.parameters, 0.03, 0.03)
    np.testing.assert_allclose(found.parameters[~kept], 0, atol=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_the_log_joint_is_exact_and_pruning_keeps_the_answer_of_a_tree(seed):
    network = oracles.random_tree(seed)
    rows, gaps = some_cases(network, 6, seed)
    found = noisyor.map_states(network, np.where(gaps, np.nan, rows), "numba", unobserved=gaps)
    joints = noisyor.log_joint(network, rows, found, unobserved=gaps)
    for row, hidden, state, joint in zip(rows, gaps, found.toarray(), joints, strict=True):
        states, table = joint_table(network, row, hidden)
        assert joint == pytest.approx(table[(states == state).all(axis=1)][0])
        assert joint > table[(states != state).sum(axis=1) == 1].max() - 1e-5


@pytest.mark.parametrize("network", [NETWORK, LAYERED])
def test_predictions_and_the_likelihood_are_near_brute_force(network):
    rows = network.sample(12, seed=0)[0].toarray().astype(bool)
    gaps = some_cases(network, 12)[1]
    documents, exact, likelihoods = as_documents(network.structure, rows, gaps), [], []
    for row, hidden in zip(rows, gaps, strict=True):
        filled = completions(row, hidden)
        chances = np.array([np.exp(oracles.joint_table(network, x)[1]).sum() for x in filled])
        exact += list(chances @ filled[:, hidden] / chances.sum())
        likelihoods.append(np.log(chances.sum()))
    errors = np.abs(
        predict_unobserved(EngineChoice().make(network.structure), network, documents) - exact
    )
    assert (errors.mean() < 0.015, errors.max() < 0.07) == (True, True), errors
    off = np.zeros((12, network.structure.n_hidden), bool)
    estimate = estimate_likelihood(network, documents, off, seed=0)
    assert estimate.mean == pytest.approx(np.mean(likelihoods), abs=0.05)


def test_the_search_is_not_misled_by_them():
    """Read as absent, the gaps would leave weights of 0.6."""
    true = np.zeros((12, 12))
    true[10, :5] = true[11, 5:10] = 2
    leaks = np.r_[np.full(10, 0.05), 0.3, 0.3]
    words, states = Network.from_arrays(true, leaks, 10).sample(6000, seed=0)
    network = Network.from_arrays(true * (np.arange(12) % 2) / 4, leaks * 2, 10)
    rows = as_documents(network.structure, words, np.random.default_rng(0).random((6000, 10)) < 0.5)
    settings = TrainSettings(0, 0, search=SearchSettings(rounds=4))
    with_true_states = corpora.Informed(states)
    network = fit(
        HeldSplit.of(rows, 10),
        network,
        settings,
        0,
        with_true_states,
        freedom=Freedom(topics=False),
    )
    np.testing.assert_allclose(network.weights.toarray(), true, atol=0.3)
    np.testing.assert_allclose(network.leaks, leaks, rtol=0.3)


def test_only_a_leaf_can_be_unobserved():
    chain = Network.from_arrays([[0, 1, 0], [0, 0, 0], [1, 0, 0]], [0.1] * 3, 2)
    with pytest.raises(InputError, match="Column 0 has children"):
        noisyor.map_states(chain, [[0, 1]], unobserved=[[1, 0]])
