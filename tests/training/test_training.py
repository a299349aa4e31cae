"""Batches, the update, checkpoints and scores."""

import subprocess
import sys
from itertools import islice

import numpy as np
import optax
import pytest
from scipy.stats import bernoulli

from noisyor import InputError
from noisyor.evaluation import elbo
from noisyor.inference.interface import MaxProduct
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.preprocessing.graph.build import GraphSettings, build_graph
from noisyor.training.adam import Moments, Update, ascent_on, at_rest, initial_state
from noisyor.training.batches import batches
from noisyor.training.callbacks import FitState
from noisyor.training.checkpoints import (
    Checkpoint,
    list_checkpoints,
    load_checkpoint,
    save_checkpoint,
)
from noisyor.training.history import History
from noisyor.training.ownership import OwnedShards
from noisyor.training.search.rounds import SearchState
from noisyor.training.settings import TrainSettings
from tests import corpora


def ids(stream, count):
    return np.array([batch.ids for batch in islice(stream, count)])


def test_each_epoch_holds_every_row_once_in_a_new_order(themed_shards):
    epochs = ids(batches(OwnedShards(themed_shards.train), 90, seed=0), 12).reshape(2, 540)
    everything = sorted(Documents.concatenate(list(themed_shards.train)).ids)
    assert sorted(epochs[0]) == sorted(epochs[1]) == everything
    assert (epochs[0] != epochs[1]).mean() > 0.9


@pytest.mark.parametrize("size", [7, 128, 500, 9999])
def test_a_batch_follows_from_the_seed_and_the_step(themed_shards, size):
    unbroken = ids(batches(OwnedShards(themed_shards.train), size, 3), 90)
    for first in (1, 4, 77):
        found = ids(batches(OwnedShards(themed_shards.train), size, 3, first), 90 - first)
        np.testing.assert_array_equal(found, unbroken[first:])
    assert (ids(batches(OwnedShards(themed_shards.train), size, 4), 90) != unbroken).any()


@pytest.mark.parametrize("library", ["numpy", "jax.numpy"])
@pytest.mark.parametrize("log_weights", [False, True])
def test_the_update_is_optaxs_adam(log_weights, library):
    random, update = np.random.default_rng(0), Update(4, 0.05, log_weights, 1e-2, decay_steps=8)
    values = random.uniform(0.01, 1, 140_000)
    moments, adam = at_rest(values), optax.adam(optax.linear_schedule(0.05, 0, 8))
    state = adam.init(values)
    for step in range(8):
        summed = random.normal(size=len(values))
        moments = ascent_on(library, update, 2)(moments, summed, step, None, None)
        move, state = adam.update(-summed / 4 * (values if log_weights else 1), state)
        values = np.maximum(values * np.exp(move) if log_weights else values + move, 1e-2)
    np.testing.assert_allclose(moments.parameters, values, atol=1e-4)


@pytest.mark.parametrize("log_weights", [False, True])
def test_numpy_and_jax_take_the_same_step_with_a_prior_and_frozen_parameters(log_weights):
    values, first, second, summed, prior = np.random.default_rng(0).random((5, 999), np.float32)
    update, frozen = Update(4, 0.05, log_weights, 0.1, 8, 0.01), np.arange(999) % 3 == 0
    ours, theirs = (
        ascent_on(library, update)(Moments(values, first, second), summed, 3, frozen, prior)
        for library in ("numpy", "jax.numpy")
    )
    assert {(type(part), part.dtype.name) for part in ours} == {(np.ndarray, "float32")}
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    np.testing.assert_array_equal(ours.parameters == values, frozen)


def test_a_step_on_the_cpu_does_not_start_jax():
    script = """
import jax, numpy as np
from noisyor.training.adam import Update, ascent_on, at_rest
ascent_on("numpy", Update(4, 0.05, True, 0.1, 8))(at_rest([1, 2]), np.ones(2), 0, None, None)
jax.config.update("jax_num_cpu_devices", 3)  # It is refused once JAX has started.
assert len(jax.devices("cpu")) == 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture(scope="module")
def start(themed_shards):
    return build_graph(themed_shards, GraphSettings((6, 2)), 0).network


def steps(start, shards, settings, state=None):
    return corpora.adam_steps(NumbaEngine(start.structure), start, shards.train, settings, state)


def last(stream):
    return np.array([np.array(step.state.moments.parameters) for step in stream][-1])


def save(root, network, state):
    save_checkpoint(root, Checkpoint(FitState(SearchState(network), state), History()), {})


def load(root, *progress):
    return load_checkpoint(root, root, 0, *progress).state.adam


@pytest.mark.parametrize("stop", [7, 20, 25])
def test_a_checkpoint_gives_the_weights_of_an_unbroken_run(tmp_path, start, themed_shards, stop):
    settings = TrainSettings(20, 10, max_product=MaxProduct(temperature=1))
    for step in islice(steps(start, themed_shards, settings), stop):
        save(tmp_path, start, step.state)
    assert len(list_checkpoints(tmp_path)) == 2
    resumed = steps(start, themed_shards, settings, load(tmp_path))
    np.testing.assert_array_equal(last(resumed), last(steps(start, themed_shards, settings)))


@pytest.mark.parametrize("name", ["state.safetensors", "manifest.json"])
def test_a_damaged_or_unfinished_checkpoint_is_passed_over(tmp_path, start, name):
    state, progress = initial_state(start, TrainSettings(), 0, 128), corpora.Listener()
    for step in (1, 2):
        save(tmp_path, start, state._replace(step=step))
    (tmp_path / "step-000000003").mkdir()
    (tmp_path / "step-000000002" / name).write_bytes(b"half")
    assert load(tmp_path, progress).step == 1
    assert "damaged" in progress.warnings[0]


def test_a_state_that_is_not_finite_never_replaces_a_good_one(tmp_path, start):
    good = initial_state(start, TrainSettings(), 0, 128)
    save(tmp_path, start, good)
    with pytest.raises(InputError, match="by step 5"):
        save(tmp_path, start, good._replace(step=5, moments=at_rest([np.nan])))
    assert load(tmp_path).step == 0


@pytest.mark.parametrize("log_weights", [False, True])
def test_a_huge_learning_rate_stays_finite(start, themed_shards, log_weights):
    settings = TrainSettings(20, 10, learning_rate=1e9, log_weights=log_weights)
    trained = Network(start.structure, last(steps(start, themed_shards, settings)))
    assert np.isfinite(elbo.score(NumbaEngine(start.structure), trained, themed_shards.test)).all()


@pytest.mark.parametrize("lengths", [(200, 0), (0, 200), (150, 50)])
def test_each_recipe_beats_independent_words(start, themed_shards, lengths):
    trained = Network(start.structure, last(steps(start, themed_shards, TrainSettings(*lengths))))
    scores = elbo.score(NumbaEngine(start.structure), trained, themed_shards.test)
    assert scores.elbo > elbo.independent_words(themed_shards.frequencies, themed_shards.test) + 3


def test_the_baseline_is_scipys_bernoulli(themed_shards):
    rows, rates = themed_shards.test.read(0).to_matrix(24).toarray(), themed_shards.frequencies
    expected = bernoulli.logpmf(rows, rates).sum(axis=1).mean()
    assert elbo.independent_words(rates, themed_shards.test) == pytest.approx(expected)
