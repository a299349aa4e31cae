"""The kernels against brute force, autodiff and PGMax."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import logsumexp
from scipy.stats import kstest

import noisyor
from noisyor import Network
from noisyor.inference.batched import infer_rows
from noisyor.inference.interface import Inference, MaxProduct, Variational
from noisyor.inference.noise import hash_ids, logistic_noise
from noisyor.inference.numba_engine import flip_bound, local, numerics
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.inference.pgmax_engine import PgmaxEngine
from tests import oracles

EXHAUSTIVE = MaxProduct(polish=False, sweeps=300, tolerance=0, prune=False)
schedules = st.builds(
    Variational,
    start=st.sampled_from(["state", "half"]),
    local=st.booleans(),
    sweeps=st.integers(1, 3),
    refits=st.integers(0, 3),
    tolerance=st.sampled_from([0, 1e-2]),
)


def infer(network, rows, inference, **options):
    engine = NumbaEngine(network.structure, threads=1)
    return oracles.infer(
        engine, network.parameters, oracles.as_documents(rows), inference, **options
    )


def noise_of(network, row_id, key):
    topics = np.arange(network.n_visible, network.structure.n_nodes)
    return logistic_noise(np.uint32(key), hash_ids(np.array([row_id])), hash_ids(topics))


@given(oracles.networks, st.booleans(), st.sampled_from([0, 1]))
def test_the_reported_log_joint_is_that_of_the_state(network, polish, temperature):
    rows = oracles.some_rows(network)
    answer = infer(network, rows, Inference(MaxProduct(temperature, polish)))
    expected = noisyor.log_joint(network, rows, answer.states)
    np.testing.assert_allclose(answer.log_joint, expected, atol=1e-9)


@given(oracles.networks, schedules)
def test_both_elbos_are_below_the_true_likelihood(network, schedule):
    rows = oracles.some_rows(network)
    answer = infer(network, rows, Inference(variational=schedule))
    truth = np.array([logsumexp(oracles.joint_table(network, row)[1]) for row in rows])
    assert (answer.bound <= truth + 1e-7).all()
    assert schedule.start == "half" or (answer.log_joint <= truth + 1e-9).all()


@given(oracles.networks, schedules)
def test_vi_never_falls(network, schedule):
    rows = oracles.some_rows(network)
    bounds = [
        infer(
            network, rows, Inference(variational=Variational(**vars(schedule) | {"rounds": n}))
        ).bound
        for n in range(1, 9)
    ]
    assert np.diff(bounds, axis=0).min() > -1e-7


@given(oracles.networks)
def test_vi_from_a_state_reaches_its_log_joint(network):
    schedule = Variational(rounds=200, tolerance=1e-7)
    answer = infer(network, oracles.some_rows(network), Inference(variational=schedule))
    assert (answer.bound >= answer.log_joint - 1e-3).all()


def test_vi_is_exact_for_a_lone_topic():
    network = oracles.random_network(1, n_visible=6, n_hidden=1, density=1)
    rows = oracles.some_rows(network)
    answer = infer(network, rows, Inference(variational=Variational(local=False)))
    truth = [logsumexp(oracles.joint_table(network, row)[1]) for row in rows]
    np.testing.assert_allclose(answer.bound, truth, atol=1e-8)


@given(oracles.networks)
def test_local_vi_moves_the_ancestors_of_the_words_and_nothing_else(network):
    rows = oracles.some_rows(network)
    edges, n_visible = network.weights.toarray() > 0, network.n_visible
    reached = np.hstack([rows, np.zeros((len(rows), network.structure.n_hidden), bool)])
    for _ in edges:
        reached[:, n_visible:] |= (reached @ edges.T)[:, n_visible:]
    schedule = Variational("half", rounds=1)
    moved = infer(network, rows, Inference(variational=schedule)).probabilities
    assert not moved[~reached[:, n_visible:]].any()
    mild = noisyor.Network(network.structure, np.clip(network.parameters, 0.01, 1))
    moved = infer(mild, rows, Inference(variational=schedule)).probabilities
    assert moved[reached[:, n_visible:]].all()


@numba.njit(_nrt=False)
def gather_candidates(wiring, tables, scratch, words):
    flip_bound.find_wordless_support(wiring, tables, scratch.members, scratch.pruning)
    leaves_end = local.place_leaves(wiring, tables, scratch.local, words, 1.0)
    return flip_bound.gather_candidates(wiring, tables, scratch, words, leaves_end, 1.0)


def candidates(network, row, noise):
    engine = NumbaEngine(network.structure, threads=1)
    engine.infer(network.parameters, oracles.as_documents([row]), Inference())  # Fills the tables.
    wiring, scratch = engine._wiring, engine._scratch[0]
    scratch.members.noise[wiring.topic_node] = noise
    size = gather_candidates(wiring, engine._tables, scratch, np.flatnonzero(row))
    return np.isin(wiring.topic_node, scratch.members.nodes[:size])


def slots_of(engine):
    """Each topic's slot in the last row's local network, which held them all."""
    nodes = engine._scratch[0].local.node
    return [1 + list(nodes[1:]).index(node) for node in engine._wiring.topic_node]


@settings(max_examples=500)
@given(oracles.networks, st.sampled_from([0, 1]), st.integers(0, 2**32 - 1))
def test_pruning_never_loses_the_map(network, temperature, key):
    for index, row in enumerate(oracles.some_rows(network, seed=key)):
        noise = temperature * noise_of(network, index, key)
        states, joints = oracles.joint_table(network, row)
        scores = joints + states @ noise
        in_some_map = states[scores > scores.max() - 1e-12].any(axis=0)
        assert candidates(network, row, noise)[in_some_map].all()


def test_pruning_leaves_a_small_part_of_a_deep_network():
    network = oracles.layered_network(0, (900, 300, 100, 30))
    rows = np.random.default_rng(0).random((20, 900)) < 0.02
    assert np.mean([candidates(network, row, 0.0).mean() for row in rows]) < 0.05


def test_the_polynomials_are_the_exponential_and_the_logarithm():
    both = numba.njit(lambda x: (numerics.on_probability(x), numerics.log(x)))
    values = np.r_[
        10 ** np.random.default_rng(0).uniform(-200, 4, 3000), np.linspace(0.01, 40, 3000)
    ]
    np.testing.assert_allclose(
        [both(x) for x in values], np.c_[-np.expm1(-values), np.log(values)], 1e-12
    )


def test_tables_are_rebuilt_only_for_other_weights():
    network = oracles.layered_network(0)
    engine, rows = NumbaEngine(network.structure), oracles.as_documents(oracles.some_rows(network))

    def joints(parameters):
        return engine.infer(parameters, rows, Inference()).log_joint

    first, editable = joints(network.parameters), network.parameters.copy()
    engine._tables.leak[0] *= 2  # A rebuild would undo this.
    assert (joints(network.parameters) != first).any()
    np.testing.assert_array_equal(joints(editable), first)
    editable *= 2
    assert (joints(editable) != first).all()


def test_the_cheap_gain_is_an_upper_bound_and_close():
    most_gain = numba.njit(lambda weight, odds: numerics.most_gain(weight, odds))
    weights, drives = np.exp(np.random.default_rng(0).uniform(-14, 4, (2, 5000)))
    exact = weights + np.log1p(-np.expm1(-weights) / np.expm1(drives))
    excess = [most_gain(*pair) for pair in zip(weights, 1 / np.expm1(drives), strict=True)] - exact
    assert -1e-12 < excess.min() <= excess.max() < 0.21


@given(oracles.networks, st.sampled_from([0, 1]))
def test_no_single_flip_improves_a_polished_state(network, temperature):
    rows = oracles.some_rows(network)
    found = infer(network, rows, Inference(MaxProduct(temperature, prune=False)), key=7).states
    for index, (row, state) in enumerate(zip(rows, found, strict=True)):
        states, joints = oracles.joint_table(network, row)
        scores = joints + states @ (temperature * noise_of(network, index, 7))
        distance = (states != state).sum(axis=1)
        assert scores[distance == 1].max() <= scores[distance == 0] + 1e-8


def test_the_state_is_nearly_always_the_map_of_a_small_loopy_network():
    hits = []
    for seed in range(30):
        network = oracles.layered_network(seed, (16, 7, 3))
        rows = network.sample(10, seed)[0].toarray()
        best = [oracles.joint_table(network, row)[1].max() for row in rows]
        hits.extend(infer(network, rows, Inference()).log_joint > np.array(best) - 1e-5)
    assert np.mean(hits) > 0.9


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.sampled_from([0, 1]), st.sampled_from([0, 0.5]))
def test_beliefs_on_trees_are_pgmaxs_and_brute_forces(seed, temperature, damping):
    network = oracles.random_tree(seed)
    search = MaxProduct(**vars(EXHAUSTIVE) | {"temperature": temperature, "damping": damping})
    rows = oracles.some_rows(network, seed=seed)
    documents = oracles.as_documents(rows)
    theirs = PgmaxEngine(network.structure).beliefs(network.parameters, documents, search, key=3)
    engine = NumbaEngine(network.structure, threads=1)
    for index, row in enumerate(rows):
        oracles.infer(
            engine, network.parameters, documents.slice(index, index + 1), Inference(search), key=3
        )
        ours = engine._scratch[0].messages.belief[slots_of(engine)]
        exact = oracles.max_marginals(network, row, temperature * noise_of(network, index, 3))
        np.testing.assert_allclose(ours, theirs[index], atol=1e-3)
        np.testing.assert_allclose(ours, exact, atol=1e-5)


@settings(max_examples=40)
@given(oracles.networks)
def test_the_max_product_gradient_is_autodiffs(network):
    rows, engine = oracles.some_rows(network), NumbaEngine(network.structure)
    arguments = (network.parameters, oracles.as_documents(rows), Inference(MaxProduct(1)))
    answer, sums = oracles.infer(engine, *arguments), engine.gradient(*arguments)
    expected = oracles.autodiff_of_log_joint(network, rows, answer.states)
    np.testing.assert_allclose(sums.parameters, expected, rtol=1e-5, atol=1e-5)
    assert sums.elbo == pytest.approx(answer.log_joint.sum())
    assert sums.topics_on == answer.states.sum()


@settings(max_examples=40)
@given(oracles.networks, schedules)
def test_the_bound_and_its_gradient_are_autodiffs(network, schedule):
    engine = NumbaEngine(network.structure, threads=1)
    rows = oracles.some_rows(network)[2:3]
    arguments = (network.parameters, oracles.as_documents(rows), Inference(variational=schedule))
    answer, sums = oracles.infer(engine, *arguments), engine.gradient(*arguments)
    # The kernels number edges their own way, and keep shares only where they moved.
    wiring, slots, field = engine._wiring, engine._scratch[0].local, engine._scratch[0].mean_field
    node, shares = wiring.topic + network.n_visible, oracles.weight_shares(network)
    edge_of = np.argsort(np.lexsort((node[wiring.parent], node[wiring.child])))
    for slot in np.flatnonzero(field.refitted):
        links = slice(*slots.link_starts[slot : slot + 2])
        shares[0, edge_of[slots.link_edge[links]]] = field.share[links]
    bound, expected = oracles.bound_and_autodiff(network, rows, answer.probabilities, shares)
    assert answer.bound[0] == pytest.approx(bound, abs=1e-4)
    # The answer's probabilities are float32, and a leak's gradient divides their error by the leak.
    error = (sums.parameters - expected) * np.minimum(network.parameters, 1)
    np.testing.assert_allclose(error, 0, atol=1e-4)


def test_the_noise_is_logistic_and_uncorrelated():
    rows, nodes = hash_ids(np.arange(400))[:, None], hash_ids(np.arange(400))[None]
    noise, other_key = (logistic_noise(np.uint32(key), rows, nodes) for key in (0, 1))
    assert kstest(noise.ravel(), "logistic").pvalue > 0.001
    for other in (
        np.roll(noise, 1, 0),
        np.roll(noise, 1, 1),
        noise.T - np.diag(noise.diagonal()),
        other_key,
    ):
        assert abs(np.corrcoef(noise.ravel(), other.ravel())[0, 1]) < 0.015


def test_temperature_one_samples_a_lone_topics_posterior():
    network = noisyor.Network.from_arrays([[0, 0], [1.0, 0]], [0.2, 0.3], 1)
    states = infer(network, np.ones((20_000, 1)), Inference(MaxProduct(1))).states
    joints = oracles.joint_table(network, [True])[1]
    assert states.mean() == pytest.approx(np.exp(joints[1] - logsumexp(joints)), abs=0.01)


@pytest.fixture(scope="module")
def workload():
    network = oracles.layered_network(1, (3000, 300, 30))
    return network, oracles.as_documents(network.sample(200, seed=0)[0])


@pytest.mark.parametrize(
    "inference", [Inference(MaxProduct(1)), Inference(variational=Variational())]
)
def test_any_number_of_threads_gives_the_same_bits(workload, inference):
    network, documents = workload
    results = []
    for threads in (1, 2, 7):
        engine = NumbaEngine(network.structure, threads)
        arguments = (network.parameters, documents, inference)
        results.append([*engine.gradient(*arguments), *oracles.infer(engine, *arguments)])
    np.testing.assert_equal(results[1], results[0])
    np.testing.assert_equal(results[2], results[0])


def test_one_engine_serves_several_callers_at_once(workload):
    network, documents = workload
    engine = NumbaEngine(network.structure, 2)

    def call(scale):
        return oracles.infer(engine, network.parameters * scale, documents, Inference()).log_joint

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(call, [1, 2, 3, 4]))
    np.testing.assert_array_equal(together, list(map(call, [1, 2, 3, 4])))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_engine_works_after_a_fork(workload):
    network, documents = workload
    engine = NumbaEngine(network.structure, 2)
    expected = oracles.infer(engine, network.parameters, documents, Inference()).log_joint

    def in_the_child():
        found = oracles.infer(engine, network.parameters, documents, Inference()).log_joint
        np.testing.assert_array_equal(found, expected)

    child = multiprocessing.get_context("fork").Process(target=in_the_child, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_vi_without_implausible_topics_keeps_a_bound_and_the_likely_ones():
    network = oracles.layered_network(4, (200, 60, 6), n_parents=8)
    weights, leaks = network.structure.expand(network.parameters)
    network = replace(network, parameters=np.r_[weights, leaks / 10])
    rows, engine = oracles.as_documents(network.sample(400, 0)[0]), NumbaEngine(network.structure)
    whole, pruned = (
        infer_rows(engine, replace(network, least_odds=least), rows) for least in (0, 0.003)
    )
    assert pruned.probabilities.nnz < whole.probabilities.nnz / 2
    assert abs(pruned.probabilities - whole.probabilities).max(axis=1).mean() < 0.02
    assert abs(pruned.bound.mean() - whole.bound.mean()) < 0.05
    np.testing.assert_array_equal(pruned.log_joint, whole.log_joint)


def test_a_batch_that_outgrows_its_room_is_listed_whole(monkeypatch):
    network = oracles.layered_network(0)
    rows = oracles.as_documents(network.sample(50, 0)[0])
    expected = infer_rows(NumbaEngine(network.structure), network, rows)
    monkeypatch.setattr("noisyor.inference.numba_engine.engine._FIRST_ROOM", 7)
    found = infer_rows(NumbaEngine(network.structure), network, rows)
    assert (found.probabilities != expected.probabilities).nnz == 0 < found.states.nnz


def test_topics_far_apart_in_a_wide_layer_are_inferred_as_if_they_were_alone():
    """A set of nodes has a summary for each 4,096."""
    small = oracles.layered_network(0)
    places, edges = np.r_[np.arange(60), 60 + 700 * np.arange(28)], small.weights.tocoo()
    leaks = np.full(places[-1] + 1, 1e-30)
    leaks[places] = small.leaks
    weights = sparse.coo_array(
        (edges.data, (places[edges.row], places[edges.col])), 2 * leaks.shape
    )
    wide, rows = (
        Network.from_arrays(weights, leaks, 60),
        oracles.as_documents(small.sample(200, 0)[0]),
    )
    expected, found = (infer_rows(NumbaEngine(n.structure), n, rows) for n in (small, wide))
    np.testing.assert_allclose(found.bound, expected.bound, atol=1e-9)
    assert (found.states[:, places[60:] - 60] != expected.states).nnz == 0 < expected.states.nnz
