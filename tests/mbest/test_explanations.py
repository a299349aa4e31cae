"""A row's M best hidden states, against brute force."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import noisyor
from noisyor import InputError, Network
from noisyor.mbest import narrowing, pricing
from noisyor.mbest.bundles import relax
from noisyor.mbest.posterior import LogPosterior
from noisyor.mbest.search import Deadline, Leaders, Solution
from noisyor.network.joint import log_odds
from tests import oracles
from tests.mbest.test_mbest import check_honest, seeds, ticking

# Small networks would go straight to STRIPES. A lower limit sends them through the narrowing.
table_limits = st.sampled_from([0, 40, narrowing.SMALL_TABLES])


def random_row(network, seed):
    random = np.random.default_rng(seed)
    return random.random(network.n_visible) < random.choice([0, 0.3, 0.6, 1])


def check(found, scores, m=None):
    """`scores` is in the order of `all_states`. With `m`, the list must be the true one."""
    table = scores.reshape([2] * len(found[0].state))
    check_honest([Solution(e.log_joint, e.state, e.certified, e.gap) for e in found], table)
    if m:
        assert all(each.certified for each in found)
        truth = np.sort(scores)[::-1][:m]
        np.testing.assert_allclose([each.log_joint for each in found], truth, atol=2e-6)


@given(oracles.networks, seeds, st.sampled_from([1, 3, 20]), table_limits)
def test_the_m_best_match_brute_force(network, seed, m, limit):
    row = random_row(network, seed)
    with mock.patch.object(narrowing, "SMALL_TABLES", limit):
        check(noisyor.m_best(network, row, m), oracles.joint_table(network, row)[1], m)


@pytest.mark.parametrize("seed", range(6))
def test_layered_networks_with_large_factors_match_brute_force(seed):
    network = oracles.layered_network(seed, (25, 10, 3, 1), n_parents=8)
    row = np.random.default_rng(seed).random(25) < 0.5
    check(noisyor.m_best(network, row, 20), oracles.joint_table(network, row)[1], 20)


@pytest.mark.parametrize("limit", [0, narrowing.SMALL_TABLES])
@pytest.mark.parametrize(("weight", "leak"), [(0.7, 0.05), (1e4, 1e-100), (1e-9, 0.7)])
def test_equal_and_extreme_weights_match_brute_force(weight, leak, limit):
    weights = np.zeros((9, 9))
    weights[3:8, :3] = weights[8, 3:8] = weight
    network, row = Network.from_arrays(weights, np.full(9, leak), 3), np.array([1, 1, 0], bool)
    with mock.patch.object(narrowing, "SMALL_TABLES", limit):
        check(noisyor.m_best(network, row, 12), oracles.joint_table(network, row)[1], 12)


@settings(max_examples=80)
@given(oracles.networks, seeds, table_limits)
def test_unobserved_leaves_are_summed_out(network, seed, limit):
    row, random = random_row(network, seed), np.random.default_rng(seed + 1)
    is_leaf = network.weights.sum(axis=1)[: network.n_visible] == 0
    gaps = is_leaf & (random.random(len(row)) < 0.6)
    filled = np.tile(row, (2 ** gaps.sum(), 1))
    filled[:, gaps] = oracles.all_states(gaps.sum())
    scores = np.logaddexp.reduce([oracles.joint_table(network, each)[1] for each in filled])
    with mock.patch.object(narrowing, "SMALL_TABLES", limit):
        found = noisyor.m_best(network, np.where(gaps, np.nan, row), 10, unobserved=gaps)
    check(found, scores, 10)


@settings(max_examples=100)
@given(oracles.networks, seeds, st.integers(1, 40), table_limits)
def test_certificates_and_gaps_hold_wherever_the_time_runs_out(network, seed, seconds, limit):
    row = random_row(network, seed)
    with ticking(), mock.patch.object(narrowing, "SMALL_TABLES", limit):
        found = noisyor.m_best(network, row, 8, time_limit=seconds)
    check(found, oracles.joint_table(network, row)[1])


@settings(max_examples=80)
@given(oracles.networks, seeds)
def test_each_bound_is_true(network, seed):
    row = random_row(network, seed)
    states, scores = oracles.joint_table(network, row)
    posterior = LogPosterior.of(network, oracles.as_documents(row[None]))
    best_with = np.array([scores[on].max() for on in states.T])
    assert (posterior.least_losses() <= scores.max() - best_with + 1e-9).all()
    leaders = Leaders(posterior, 1, Deadline(60))
    leaders.offer(states[scores.argmax()])
    assert relax(posterior, states[0], leaders)[0] >= scores.max() - 1e-7


@pytest.mark.parametrize("widest", [8, pricing._WIDEST])
def test_pricing_finds_the_best_set_or_bounds_it(widest):
    random = np.random.default_rng(0)
    bases, weights = np.exp(random.uniform(-6, 0, 300)), random.exponential(0.4, (300, 8))
    prices, sets = weights * random.uniform(1, 3, weights.shape), oracles.all_states(8)
    truth = (log_odds(bases + sets @ weights.T) - sets @ prices.T).max(axis=0)
    with mock.patch.object(pricing, "_WIDEST", widest):
        choice = pricing.best_sets(bases, weights, prices, log_odds(bases))
    drives, paid = bases + (weights * choice.sets).sum(axis=1), (prices * choice.sets).sum(axis=1)
    np.testing.assert_allclose(choice.values, log_odds(drives) - paid)
    assert (choice.bounds >= truth - 1e-12).all()
    assert np.allclose(choice.bounds, truth) == (widest > 8)


def test_a_row_may_be_a_list_a_matrix_or_sparse():
    network, row = oracles.random_network(0), [1, 0, 0, 1, 0]
    scores = oracles.joint_table(network, np.array(row))[1]
    for x in (row, [row], sparse.csr_array([row]), sparse.csr_matrix([row]), sparse.coo_array(row)):
        check(noisyor.m_best(network, x), scores, 10)


def test_a_network_without_hidden_nodes_has_one_explanation():
    network = oracles.random_network(0, n_hidden=0, any_dag=True)
    (found,) = noisyor.m_best(network, np.ones(5))
    assert found.certified
    assert found.log_joint == pytest.approx(oracles.joint_table(network, np.ones(5))[1][0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [1, 0]}, "one row of 5"),
        ({"x": np.ones((2, 5))}, "one row of 5"),
        ({"x": "a text"}, "binarize"),
        ({"x": [np.nan, 0, 0, 0, 0]}, "holds nan"),
        ({"unobserved": [1]}, "unobserved must be one row"),
        ({"m": 0}, "m must be"),
        ({"time_limit": -1}, "time limit"),
        ({"network": "model"}, "Pass a Network"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        noisyor.m_best(**{"network": oracles.random_network(0), "x": np.ones(5)} | arguments)
