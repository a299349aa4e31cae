"""A document's length, against a sum over every state and level."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import special

import noisyor
from noisyor import Network, NoisyOR
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.network.exposure import PLAIN, Exposure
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
    model = NoisyOR(12, random_state=0).fit(texts)
    plain = NoisyOR(12, random_state=0, settings={"train.search.exposure": False}).fit(texts)
    with_length, without = (
        np.corrcoef((each.transform(texts) > 0.5).sum(axis=1), rows.sum(axis=1))[0, 1]
        for each in (model, plain)
    )
    assert with_length < 0.5 < 0.7 < without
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
