"""A document's length, against a sum over every state and level."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import special

import noisyor
from noisyor import Network, NoisyOR, storage
from noisyor.evaluation.likelihood import estimate_likelihood
from noisyor.evaluation.prediction import predict_unobserved
from noisyor.evaluation.report.causes import Causes
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference, MaxProduct
from noisyor.inference.statistics import UNIT, Credits, Weights, credit_sizes
from noisyor.network.exposure import PLAIN, Exposure
from noisyor.network.files import GRAPH, load_network, save_network
from noisyor.network.unobserved import as_documents
from tests import corpora, oracles

LEVELS = Exposure(np.array([0.4, 1, 2.5]), np.array([0.3, 0.5, 0.2]), 3.0)
EXPOSED = replace(oracles.layered_network(3, (12, 4, 2)), exposure=LEVELS)


@pytest.fixture(scope="module", params=[0, 0.5, 1])
def case(request):
    network = replace(EXPOSED, exposure=replace(LEVELS, power=request.param))
    return network, EXPOSED.sample(40, seed=0)[0]


def log_joints(network, row):
    """(levels, states), and the states."""
    states = np.array(list(product((0, 1), repeat=network.structure.n_hidden)))
    on = np.c_[np.tile(row, (len(states), 1)), states]
    caused, found = on @ network.weights.toarray(), []
    for level, prior in zip(network.exposure_levels, network.exposure_prior, strict=True):
        scales = np.where(np.arange(on.shape[1]) < len(row), level, 1)
        scaled = scales * network.leaks + scales**network.exposure_power * caused
        found.append(np.log(prior) + np.where(on, np.log(-np.expm1(-scaled)), -scaled).sum(axis=1))
    return np.array(found), states


@pytest.mark.parametrize("name", ["numba", "cuda", "jax", "pgmax"])
def test_an_engine_scores_a_row_at_its_level_and_under_its_likelihood(case, name, cuda_device):
    network, rows = case
    engine = EngineChoice(name).make(network.structure)
    answer = infer_rows(engine, network, oracles.as_documents(rows))
    levels, found = LEVELS.level_of(rows.sum(axis=1)), answer.states.toarray()
    assert set(levels) == {0, 1, 2}
    exact = noisyor.log_joint(network, rows, found)
    for at, row in enumerate(rows.toarray()):
        joints, states = log_joints(network, row)
        own = joints[levels[at], (states == found[at]).all(axis=1)][0]
        assert [answer.log_joint[at], exact[at]] == pytest.approx([own, own], abs=1e-3)
        assert answer.bound[at] <= special.logsumexp(joints[levels[at]]) + 1e-3


@pytest.mark.parametrize("name", ["numba", "cuda"])
@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_pruning_keeps_the_answer_of_a_tree_at_any_exposure(name, power, cuda_device):
    exposures = np.geomspace(0.01, 100, 16)
    for seed in range(10):
        network = oracles.random_tree(seed)
        rows, engine = (
            oracles.some_rows(network, 16, seed),
            EngineChoice(name, 1).make(network.structure),
        )
        exposed = replace(oracles.as_documents(rows), exposures=exposures, power=power)
        pruned, whole = (
            engine.infer(network.parameters, exposed, Inference(MaxProduct(prune=prune))).log_joint
            for prune in (True, False)
        )
        np.testing.assert_allclose(pruned, whole, atol=1e-3)


@pytest.mark.parametrize("name", ["numba", "cuda"])
def test_held_rows_are_inferred_at_the_networks_power(case, name, cuda_device):
    network, rows = case[0], oracles.as_documents(oracles.some_rows(case[0], 200))
    structure, engine = network.structure, EngineChoice(name, 1).make(network.structure)
    kernels, held = engine.statistics, replace(LEVELS, power=0.25).applied(rows)
    blocks = kernels.infer([kernels.hold(lambda: held)], engine, network, Inference(), 0)
    shape = (array.astype(np.uint32) for array in (structure.edge_starts, structure.parents))
    weights = Weights(12, *shape, *structure.expand(network.parameters))
    ends = np.cumsum(credit_sizes(weights, False, False))
    sums = Credits._make(np.split(kernels.credit(blocks, weights, False, False)[0], ends[:-1]))
    expected = infer_rows(engine, network, rows, Inference()).states.sum(axis=0)
    np.testing.assert_array_equal(sums.times_on[12:-1] * UNIT, expected)


def test_the_best_states_and_the_likelihood_are_those_of_the_rows_level(case):
    network, rows = case[0], oracles.some_rows(case[0], 6)
    tables = [
        log_joints(network, row)[0][level]
        for row, level in zip(rows, LEVELS.level_of(rows.sum(axis=1)), strict=True)
    ]
    for row, joints in zip(rows, tables, strict=True):
        found = [each.log_joint for each in noisyor.m_best(network, row, 3)]
        assert found == pytest.approx(np.sort(joints)[:-4:-1])
    states = oracles.all_states(6)[np.argmax(tables, axis=1)]
    estimate = estimate_likelihood(network, oracles.as_documents(rows), states, 0)
    assert estimate.per_document == pytest.approx(special.logsumexp(tables, axis=1), abs=0.2)


def test_an_unobserved_word_is_summed_out_and_predicted_at_the_rows_level(case):
    network, rows = case[0], oracles.some_rows(case[0], 6)
    gaps = np.tile(np.arange(12) == 3, (6, 1))
    documents = as_documents(network.structure, rows, gaps)
    engine, states = EngineChoice("numba").make(network.structure), oracles.all_states(6)
    predicted = predict_unobserved(engine, network, documents)
    for at, level in enumerate(LEVELS.level_of(documents.lengths)):
        off, on = (log_joints(network, np.where(gaps[at], x, rows[at]))[0][level] for x in (0, 1))
        odds = special.logsumexp(on) - special.logsumexp(off)
        assert predicted[at] == pytest.approx(special.expit(odds), abs=0.03)
        same = np.full(len(states), at)
        exact = noisyor.log_joint(network, rows[same], states, unobserved=gaps[same])
        np.testing.assert_allclose(exact, np.logaddexp(off, on))


@pytest.mark.parametrize(("power", "expected"), [(0, {}), (0.5, {}), (1, {0: 0})])
def test_in_a_long_document_a_leak_may_outrun_a_weak_edge(power, expected):
    network = Network.from_arrays([[0, 0], [0.15, 0]], [0.1, 0.5], 1)
    network, first = replace(network, exposure=replace(LEVELS, power=power)), np.array([0])
    assert Causes(network).of(first, first, 3) == {0: 0}
    assert Causes(network).of(first, first, 20) == expected


def test_the_power_is_stored_and_is_1_in_what_lacks_it(case, tmp_path):
    save_network(case[0], tmp_path, GRAPH, {})
    loaded, manifest = load_network(tmp_path, GRAPH)
    assert (loaded.exposure_power, manifest["format_version"]) == (case[0].exposure_power, 3)
    with pytest.raises(noisyor.InputError, match=r"version 3.*upgrade"):
        load_network(tmp_path, replace(GRAPH, version=2))
    del manifest["exposure"]["power"], vars(loaded.exposure)["power"]
    storage.write_json(tmp_path / GRAPH.manifest, manifest | {"format_version": 2})
    assert load_network(tmp_path, GRAPH)[0].exposure_power == 1
    assert pickle.loads(pickle.dumps(loaded)).exposure_power == 1


@pytest.mark.parametrize("power", [-0.1, 1.1, np.nan])
def test_a_power_outside_0_to_1_is_refused(power):
    with pytest.raises(noisyor.InputError, match="power must be from 0 to 1"):
        replace(LEVELS, power=power)


def test_samples_have_the_rates_of_the_mixture_of_levels():
    network = EXPOSED
    joints = np.exp(log_joints(network, np.zeros(12))[0]).sum()
    lengths = network.sample(100_000, seed=1)[0].sum(axis=1)
    assert (lengths == 0).mean() == pytest.approx(joints, abs=0.005)
    plain = replace(network, exposure=PLAIN).sample(100_000, seed=1)[0].sum(axis=1)
    assert (plain == 0).mean() != pytest.approx(joints, abs=0.005)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_a_sampled_word_fires_by_the_power_of_its_level(power):
    exposure = Exposure(np.array([2, 4]), np.array([0.3, 0.7]), 1, power)
    network = replace(Network.from_arrays([[0, 0], [0.3, 0]], [0.1, 0.7], 1), exposure=exposure)
    words, topics = (each.toarray()[:, 0] for each in network.sample(200_000, seed=0))
    for on in (0, 1):
        absent = exposure.prior @ np.exp(-0.1 * exposure.levels - on * 0.3 * exposure.levels**power)
        assert words[topics == on].mean() == pytest.approx(1 - absent, abs=0.005)


def texts_of(exposure, n_rows=3000):
    weights = np.zeros((208, 208))
    for topic in range(8):
        weights[200 + topic, 10 * topic : 10 * topic + 10] = 0.5
    network = Network.from_arrays(weights, np.r_[np.full(200, 0.08), np.full(8, 0.15)], 200)
    rows = replace(network, exposure=exposure).sample(n_rows, seed=0)[0]
    return [[f"w{word}" for word in row] for row in rows.tolil().rows], rows


def test_length_gets_levels_only_in_text_that_needs_them(tmp_path):
    texts, rows = texts_of(Exposure(np.array([0.25, 1, 4]), np.full(3, 1 / 3), 20))

    def listing(fitted):
        """How many topics are shown, and how their number in a text goes with its length."""
        shown = fitted.topic_table().query("kind == 'topic'")["id"].to_numpy()
        counts = (fitted.transform(texts)[:, shown] > 0.5).sum(axis=1)
        return len(shown), np.corrcoef(counts, rows.sum(axis=1))[0, 1]

    plain = NoisyOR(12, random_state=0, settings={"train.search.exposure": False}).fit(texts)
    n_plain, without = listing(plain)
    assert (n_plain > 8, without > 0.7) == (True, True)
    for seed in range(3):
        model = NoisyOR(12, random_state=seed).fit(texts)
        n_shown, with_length = listing(model)
        assert (n_shown, with_length < without - 0.25) == (8, True)
    model.save(tmp_path)
    np.testing.assert_array_equal(
        noisyor.load(tmp_path).score_samples(texts), model.score_samples(texts)
    )
    levels = model.network_.exposure_levels
    np.testing.assert_array_equal(model.partial_fit(texts[:200]).network_.exposure_levels, levels)
    for unscaled in (rows, texts_of(PLAIN)[0], corpora.themed(1500)):
        assert NoisyOR(8, random_state=0).fit(unscaled).network_.exposure.is_plain


@pytest.mark.parametrize(
    ("levels", "prior"), [([2, 1], [0.5, 0.5]), ([1, 2], [0.5, 0.6]), ([0], [1])]
)
def test_unsound_levels_are_refused(levels, prior):
    with pytest.raises(noisyor.InputError, match="levels of exposure"):
        Exposure(levels, prior)
