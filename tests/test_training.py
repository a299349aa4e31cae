"""Batches, the update, checkpoints and scores."""

from itertools import islice

import numpy as np
import pytest
from scipy.stats import bernoulli

from noisyor import InputError
from noisyor.evaluation import elbo
from noisyor.inference.interface import MaxProduct
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.documents import Documents
from noisyor.preprocessing.graph.build import GraphSettings, build_network
from noisyor.training.batches import batches
from noisyor.training.checkpoints import list_checkpoints, load_checkpoint, save_checkpoint
from noisyor.training.loop import train
from noisyor.training.settings import TrainSettings
from noisyor.training.step import Update, ascend, initial_state, new_learner
from tests import corpora


def ids(stream, count):
    return np.array([batch.ids for batch in islice(stream, count)])


def test_each_epoch_holds_every_row_once_in_a_new_order(themed_shards):
    epochs = ids(batches(themed_shards.train, 90, seed=0), 12).reshape(2, 540)
    everything = sorted(Documents.concatenate(list(themed_shards.train)).ids)
    assert sorted(epochs[0]) == sorted(epochs[1]) == everything
    assert (epochs[0] != epochs[1]).mean() > 0.9


@pytest.mark.parametrize("size", [7, 128, 500, 9999])
def test_a_batch_follows_from_the_seed_and_the_step(themed_shards, size):
    unbroken = ids(batches(themed_shards.train, size, 3), 90)
    for first in (1, 4, 77):
        found = ids(batches(themed_shards.train, size, 3, first), 90 - first)
        np.testing.assert_array_equal(found, unbroken[first:])
    assert (ids(batches(themed_shards.train, size, 4), 90) != unbroken).any()


@pytest.mark.parametrize("log_weights", [False, True])
def test_the_update_is_adam_as_published(log_weights):
    random = np.random.default_rng(0)
    values, first, second = random.uniform(0.01, 1, 50), 0, 0
    learner = new_learner(values)
    for step in range(1, 9):
        summed = random.normal(size=50).astype(np.float32)
        learner = ascend(learner, summed, None, Update(4, 0.05, log_weights, 1e-2))
        gradient = summed / 4 * (values if log_weights else 1)
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        move = 0.05 * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
        values = np.maximum(values * np.exp(move) if log_weights else values + move, 1e-2)
    np.testing.assert_allclose(learner.parameters, values, atol=1e-4)


@pytest.fixture(scope="module")
def start(themed_shards):
    return build_network(themed_shards, GraphSettings((6, 2)), 0)


def steps(start, shards, settings, state=None):
    state = state or initial_state(start, settings, 0)
    return train(NumbaEngine(start.structure), start.structure, shards.train, settings, 0, state)


def last(stream):
    return np.array([np.array(step.state.learner.parameters) for step in stream][-1])


@pytest.mark.parametrize("stop", [7, 20, 25])
def test_a_checkpoint_gives_the_weights_of_an_unbroken_run(tmp_path, start, themed_shards, stop):
    settings = TrainSettings(20, 10, max_product=MaxProduct(temperature=1))
    for step in islice(steps(start, themed_shards, settings), stop):
        save_checkpoint(tmp_path, step.state, {})
    assert len(list_checkpoints(tmp_path)) == 2
    resumed = steps(start, themed_shards, settings, load_checkpoint(tmp_path)[0])
    np.testing.assert_array_equal(last(resumed), last(steps(start, themed_shards, settings)))


def test_a_damaged_or_unfinished_checkpoint_is_passed_over(tmp_path, start):
    state, progress = initial_state(start, TrainSettings(), 0), corpora.Listener()
    for step in (1, 2):
        save_checkpoint(tmp_path, state._replace(step=step), {})
    (tmp_path / "step-000000003").mkdir()
    (tmp_path / "step-000000002/state.safetensors").write_bytes(b"half")
    assert load_checkpoint(tmp_path, progress)[0].step == 1
    assert "damaged" in progress.warnings[0]


def test_a_state_that_is_not_finite_never_replaces_a_good_one(tmp_path, start):
    good = initial_state(start, TrainSettings(), 0)
    save_checkpoint(tmp_path, good, {})
    with pytest.raises(InputError, match="by step 5"):
        save_checkpoint(tmp_path, good._replace(step=5, learner=new_learner([np.nan])), {})
    assert load_checkpoint(tmp_path)[0].step == 0


@pytest.mark.parametrize("log_weights", [False, True])
def test_a_huge_learning_rate_stays_finite(start, themed_shards, log_weights):
    settings = TrainSettings(20, 10, learning_rate=1e9, log_weights=log_weights)
    trained = last(steps(start, themed_shards, settings))
    assert np.isfinite(elbo.score(NumbaEngine(start.structure), trained, themed_shards.test)).all()


@pytest.mark.parametrize("lengths", [(200, 0), (0, 200), (150, 50)])
def test_each_recipe_beats_independent_words(start, themed_shards, lengths):
    trained = last(steps(start, themed_shards, TrainSettings(*lengths)))
    scores = elbo.score(NumbaEngine(start.structure), trained, themed_shards.test)
    assert scores.elbo > elbo.independent_words(themed_shards.frequencies, themed_shards.test) + 3


def test_the_baseline_is_scipys_bernoulli(themed_shards):
    rows, rates = themed_shards.test.read(0).to_matrix(24).toarray(), themed_shards.frequencies
    expected = bernoulli.logpmf(rows, rates).sum(axis=1).mean()
    assert elbo.independent_words(rates, themed_shards.test) == pytest.approx(expected)
