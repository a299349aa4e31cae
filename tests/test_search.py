"""Structure search, seed words and continued models."""

import json
from itertools import islice

import numpy as np
import pytest
from scipy import sparse

import noisyor
from benchmarks import planted
from noisyor import Network
from noisyor.preprocessing.graph.build import GraphSettings, build_network
from noisyor.training import priors
from noisyor.training.search.draft import Draft
from noisyor.training.search.revision import revise
from noisyor.training.search.rounds import SearchState, search
from noisyor.training.search.settings import SearchSettings
from tests import corpora, oracles
from tests.commands import SHORT, UNTRACKED, metrics_of, refused, sets, succeed, weights_of


@pytest.fixture(scope="module")
def sampled():
    network = oracles.layered_network(1, (30, 6, 2))
    return network, *network.sample(500, seed=0)


def joint(draft, words):
    return noisyor.log_joint(draft.network(), words, draft.states.astype(int)).sum()


def test_a_drafts_sums_are_the_log_joint(sampled):
    draft = Draft(*sampled)
    draft.fit(2)
    whole = joint(draft, sampled[1])
    assert draft.log_likelihoods().sum() == pytest.approx(whole)
    edges = draft.edges
    for edge in range(0, len(edges.parents), 5):
        draft.edges = edges.where(np.arange(len(edges.parents)) != edge)
        assert whole - joint(draft, sampled[1]) == pytest.approx(edges.gains[edge], abs=1e-5)


def test_without_its_priors_fitting_never_lowers_the_log_joint(sampled, monkeypatch):
    for name in ("EDGE_DISCOUNT", "SILENT_ROWS", "LEAK_BONUS"):
        monkeypatch.setattr(priors, name, 0.0)
    draft = Draft(*sampled)
    joints = [(joint(draft, sampled[1]), draft.fit(1))[0] for _ in range(12)]
    assert np.diff(joints).min() > -1e-3
    assert joints[-1] > joints[0] + 5


def two_causes(weights):
    """Rows from two causes of five words each, and a network of two topics with these weights."""
    true = np.zeros((12, 12))
    true[10, :5] = true[11, 5:10] = 2
    leaks = np.r_[np.full(10, 0.02), 0.3, 0.3]
    words, states = Network.from_arrays(true, leaks, 10).sample(2000, seed=0)
    start = np.zeros((12, 12))
    start[10:, :10] = weights
    return Network.from_arrays(start, leaks, 10), words, states, true


def test_useless_edges_go_and_missing_ones_come():
    network, words, states, true = two_causes([[1] * 3 + [0, 0] + [1] * 5, [0] * 9 + [1]])
    for _ in range(4):
        network = revise(Draft(network, words, states), SearchSettings(), None)
    np.testing.assert_allclose(network.weights.toarray(), true, atol=0.4)


def test_a_duplicate_is_merged_and_restarted_on_what_nothing_explains():
    network, words, states, _ = two_causes([[1] * 5 + [0] * 5] * 2)
    twice = sparse.hstack([states[:, [0]]] * 2, format="csr")
    found = revise(Draft(network, words, twice), SearchSettings(), np.random.default_rng(0))
    strong = [np.flatnonzero(row > 0.5).tolist() for row in found.weights.toarray()[10:]]
    assert sorted(strong) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


@pytest.mark.parametrize("seed", [1000, 1006, 1007])
def test_every_planted_cause_is_recovered(tmp_path, seed):
    n_causes, n_found, _ = planted.recover(seed, tmp_path)
    assert n_found == n_causes


def test_the_budgets_hold(themed_shards):
    start = SearchState(build_network(themed_shards, GraphSettings((6, 2)), 0))
    for state in search(start, themed_shards.train, SearchSettings(max_edges=20, max_parents=1), 0):
        assert 10 < state.network.structure.n_edges <= 20
        assert np.diff(state.network.structure.edge_starts).max() == 1
    assert (state.is_final, len(state.elbos) < 15) == (True, True)


def test_a_search_goes_on_from_any_round(themed_shards):
    arguments = (themed_shards.train, SearchSettings(sample_words=2000), 0)
    start = SearchState(build_network(themed_shards, GraphSettings((6, 2)), 0))
    *_, unbroken = search(start, *arguments, threads=1)
    *_, stopped = islice(search(start, *arguments), 2)
    *_, resumed = search(stopped, *arguments, threads=3)
    np.testing.assert_array_equal(resumed.network.parameters, unbroken.network.parameters)


def test_seed_words_pin_their_topics(tmp_path, themed_file):
    command = ["run", themed_file, "--out", tmp_path, "--topics", "4,2", *SHORT, *UNTRACKED]
    assert "'zebra' is not in" in refused(*command, *sets(graph__seed_words="[[bear], [zebra]]"))
    seeds = sets(graph__seed_words="[[Flute, drum], [slate], [otter]]")
    succeed(*command, *seeds)
    found = [set(words) for words in noisyor.load(tmp_path).top_words(6)[:3]]
    assert found == [corpora.THEMES[index] for index in (2, 3, 0)]
    assert succeed(*command, *seeds).err.count("up to date") == 5


def test_a_continued_model_learns_and_keeps_its_topics(tmp_path, themed_run):
    """The new documents have animals alone, and now a drum with them."""
    texts = [
        f"{text} drum"
        for text in corpora.themed(3000, 5)
        if set(text.split()) - corpora.THEMES[0] == {"The"} and len(text) > 12
    ]
    source = corpora.write_lines(tmp_path / "new.txt", [*texts, "unheard words"])
    command = ["run", source, "--continue-from", themed_run, *SHORT, *UNTRACKED]
    assert "its own layers" in refused(*command, "--out", tmp_path / "run", "--topics", 3)
    assert "would be replaced" in refused(*command, "--out", themed_run, "--overwrite")
    succeed(*command, "--out", tmp_path / "run")
    before, after = noisyor.load(themed_run), noisyor.load(tmp_path / "run")
    assert after.vocabulary_ == before.vocabulary_
    for old, new in zip(before.top_words(6)[:4], after.top_words(7)[:4], strict=True):
        assert set(old) <= set(new)
    animals = [set(words) for words in before.top_words(6)].index(corpora.THEMES[0])
    edge = (24 + animals, before.vocabulary_["drum"])
    assert after.network_.weights[edge] > before.network_.weights[edge] + 0.3


def test_slower_measures_come_on_request_and_retrain_nothing(tmp_path, themed_file, themed_run):
    command = ["run", themed_file, "--out", tmp_path, "--topics", "4,2", *SHORT, *UNTRACKED]
    succeed(*command)
    assert "test_mixture" not in metrics_of(tmp_path)
    requests = sets(evaluation__baselines=True, evaluation__likelihood_rows=60)
    assert "train stage is up to date" in succeed(*command, *requests).err
    found = metrics_of(tmp_path)
    assert weights_of(tmp_path) == weights_of(themed_run)
    assert found["test_independent"] < min(found["test_chow_liu"], found["test_mixture"])
    assert 0 < found["test_likelihood"] - found["test_likelihood_rows_elbo"] < 1
    first = found["layer_quality"][0]
    assert (first["in_use"], first["npmi"] > 0) == (1, True), json.dumps(first)
