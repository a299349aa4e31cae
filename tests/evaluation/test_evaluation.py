"""Coherence, the likelihood estimate and the baselines, against their definitions."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import logsumexp

from noisyor import Network
from noisyor.errors import InputError
from noisyor.evaluation.baselines import bernoulli_mixture, chow_liu
from noisyor.evaluation.coherence import coherence, diversity, npmi
from noisyor.evaluation.likelihood import estimate_likelihood
from noisyor.preprocessing.shards import Split
from tests import oracles
from tests.corpora import split_of


def dense_npmi(rows, topic):
    scores = []
    for first, second in combinations(rows[:, topic].T, 2):
        both = (first & second).mean()
        scores.append(np.log(both / first.mean() / second.mean()) / -np.log(both) if both else -1)
    return np.mean(scores)


def test_npmi_is_the_dense_computation(tmp_path):
    random = np.random.default_rng(0)
    rows = random.random((5000, 60)) < random.random((5000, 1)) * random.random(60) ** 3
    topics = [random.permutation(60)[: random.integers(2, 14)].tolist() for _ in range(300)]
    expected = [dense_npmi(rows, topic) for topic in topics]
    assert npmi(topics, split_of(rows, tmp_path, 4500)) == pytest.approx(expected, abs=1e-12)


def test_npmi_at_its_edges(tmp_path):
    always, never, half, other_half = [1, 1, 1, 1], [0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1]
    split = split_of(np.array([always, always, never, half, half, other_half]).T, tmp_path, 3)
    topics = [[0, 1], [], [0, 2], [3, 4], [3, 5], [0, 3], [3, 3], [4]]
    assert npmi(topics, split) == pytest.approx([1, -1, -1, 1, -1, 0, -1, -1])
    assert npmi([[1], []], split).tolist() == [-1, -1]
    assert npmi([], split).shape == (0,)
    with pytest.raises(InputError, match="column -1 is out of range"):
        npmi([[0, -1]], split)


def test_a_rare_topic_is_coherent_wherever_its_documents_lie(tmp_path):
    """Its last words never meet each other, and all its documents are in the last shard."""
    random, rows = np.random.default_rng(0), np.zeros((20_000, 22), bool)
    rows[-16:, :2], rows[np.arange(-16, 0), 2 + np.arange(16) % 8] = True, True
    rows[:, 10:20] = random.random((20_000, 10)) < 0.0005  # As rare, and unrelated.
    rows[:9000, 20], rows[9000:, 21] = True, True
    topics = [range(10), range(10, 20), [20, 21], [0], []]
    rare, unrelated, opposed, *lone = coherence(topics, split_of(rows, tmp_path, 5000))
    with_first = np.log(2 * 20_000 / (16 * 2)) / -np.log(2 / 20_000)
    assert rare == pytest.approx((1 + 16 * with_first + 28 * 0) / 45, abs=1e-4)
    assert (abs(unrelated) < 0.03, opposed < -0.8, lone) == (True, True, [None, None])


def test_diversity():
    assert diversity([[0, 1, 2], [2, 3], []]) == 0.8
    assert diversity([[]]) == diversity([]) == 0


def enumerated(network, rows):
    """Each row's likeliest state and its log likelihood."""
    tables = [oracles.joint_table(network, row) for row in rows]
    states = np.array([states[joint.argmax()] for states, joint in tables])
    return states, np.array([logsumexp(joint) for _, joint in tables])


def sharp_network():
    random = np.random.default_rng(0)
    edges = oracles.layered_network(0, (40, 8, 3)).weights.toarray() > 0
    weights = edges * np.minimum(np.exp(random.normal(-0.5, 2, edges.shape)), 50)
    return Network.from_arrays(weights, np.r_[np.full(40, 1e-6), np.full(11, 0.1)], 40)


@pytest.mark.parametrize("seed", range(8))
def test_likelihood_is_the_sum_over_states(seed):
    network = oracles.random_network(seed, any_dag=seed % 2 == 1)
    rows = oracles.some_rows(network, 12, seed)
    states, exact = enumerated(network, rows)
    estimate = estimate_likelihood(network, oracles.as_documents(rows), states, seed, 16, 300)
    assert abs(estimate.mean - exact.mean()) < 4 * estimate.error < 0.1
    assert estimate.per_document == pytest.approx(exact, abs=0.2)


@pytest.mark.parametrize("centred", [True, False])
def test_likelihood_of_sharp_posteriors(centred):
    network = sharp_network()
    rows = network.sample(40, 0)[0].toarray() > 0
    states, exact = enumerated(network, rows)
    estimate = estimate_likelihood(network, oracles.as_documents(rows), states & centred, 0)
    assert abs(estimate.mean - exact.mean()) < 4 * estimate.error < 0.15


def test_weights_are_unbiased_and_the_error_is_their_spread():
    network = oracles.random_network(3, any_dag=True)
    rows = np.ones((400, 5), bool)
    states, exact = enumerated(network, rows[:1])
    estimate = estimate_likelihood(
        network, oracles.as_documents(rows), states.repeat(400, 0), 0, 8, 4
    )
    ratios = np.exp(estimate.per_document - exact)
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / 20 < 0.1
    assert estimate.error == pytest.approx(estimate.per_document.std() / 20, rel=0.25)


def test_a_large_weight_does_not_swallow_a_tiny_leak():
    network = Network.from_arrays([[0, 0], [50, 0]], [1e-30, 1e-30], 1)
    documents = oracles.as_documents([[1]])
    estimate = estimate_likelihood(network, documents, np.ones((1, 1), bool), 0)
    assert estimate.mean == pytest.approx(np.log(2e-30), abs=0.05)


def test_likelihood_without_topics_is_exact():
    network = oracles.random_network(0, n_hidden=0, any_dag=True)
    rows = oracles.some_rows(network)
    states, exact = enumerated(network, rows)
    estimate = estimate_likelihood(network, oracles.as_documents(rows), states, 0)
    assert estimate.per_document == pytest.approx(exact)


def test_a_row_depends_on_the_seed_and_not_on_its_batch():
    network = oracles.random_network(0)
    documents, states = oracles.as_documents(oracles.some_rows(network)), np.zeros((6, 6), bool)
    whole = estimate_likelihood(network, documents, states, 0).per_document
    for seed in (0, 1):
        part = estimate_likelihood(network, documents.slice(2, 6), states[2:], seed).per_document
        assert np.array_equal(part, whole[2:]) == (seed == 0)
    with pytest.raises(InputError, match="states of shape"):
        estimate_likelihood(network, documents, states[1:], 0)


def splits(rows, n_train, folder):
    for name in ("train", "test"):
        (folder / name).mkdir()
    train = split_of(rows[:n_train], folder / "train", 700)
    return train, split_of(rows[n_train:], folder / "test", 700)


def test_chow_liu_approaches_the_true_tree(tmp_path):
    random = np.random.default_rng(0)
    rows, truth = np.zeros((12_000, 25), bool), np.zeros(12_000)
    for word in range(25):
        parent = rows[:, random.integers(max(word, 1))]
        rates = np.where(parent, *random.permutation([0.1, random.uniform(0.4, 0.9)]))
        rows[:, word] = random.random(len(rows)) < rates
        truth += np.log(np.where(rows[:, word], rates, 1 - rates))
    train, test = splits(rows[:, random.permutation(25)], 10_000, tmp_path)
    assert chow_liu(train, test) == pytest.approx(truth[10_000:].mean(), abs=0.02)


def test_the_mixture_approaches_the_true_mixture(tmp_path):
    random = np.random.default_rng(0)
    weights, rates = np.array([0.4, 0.3, 0.2, 0.1]), random.beta(0.5, 2, (4, 40))
    rows = random.random((8000, 40)) < rates[random.choice(4, 8000, p=weights)]
    joint = rows @ np.log(rates).T + ~rows @ np.log1p(-rates).T + np.log(weights)
    truth = logsumexp(joint[6000:], axis=1).mean()
    train, test = splits(rows, 6000, tmp_path)
    assert bernoulli_mixture(train, test, 0, 12) == pytest.approx(truth, abs=0.06)
    assert bernoulli_mixture(train, test, 0, 1) < truth - 2


@pytest.mark.parametrize("n_train", [2, 300])
@pytest.mark.parametrize("baseline", [chow_liu, lambda *both: bernoulli_mixture(*both, 0)])
def test_baselines_are_distributions(baseline, n_train, tmp_path):
    rows = np.random.default_rng(0).random((n_train, 3)) < [1, 0.4, 0]
    train, test = splits(np.vstack([rows, oracles.all_states(3)]), n_train, tmp_path)
    each = split_of(oracles.all_states(3), tmp_path, 1).parts(1)
    scores = [baseline(train, row) for row in each]
    assert logsumexp(scores) == pytest.approx(0, abs=1e-5)
    assert baseline(train, test) == pytest.approx(np.mean(scores), abs=1e-5)


def test_chow_liu_refuses_a_huge_vocabulary():
    split = Split((), (), 30_001)
    with pytest.raises(InputError, match="at most 30,000 words"):
        chow_liu(split, split)
