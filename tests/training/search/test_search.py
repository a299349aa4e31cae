"""Structure search, seed words and continued models."""

import json
from dataclasses import replace

import numpy as np
import pytest

import noisyor
from benchmarks import planted, rare_themes
from noisyor import Network
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import MaxProduct
from noisyor.preprocessing import validation
from noisyor.preprocessing.graph.build import GraphSettings, build_graph
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.training.callbacks import FitState
from noisyor.training.fit import fit
from noisyor.training.search import schedule
from noisyor.training.search.settings import FREE, Freedom, SearchSettings
from noisyor.training.settings import TrainSettings
from tests import corpora, oracles
from tests.commands import SHORT, UNTRACKED, metrics_of, refused, sets, succeed, weights_of


def searched(corpus, start, threads=1, settings=TrainSettings(), **options):  # noqa: B008
    """The state after each round."""
    freedom, rounds = options.pop("freedom", FREE), corpora.Rounds()
    settings = replace(
        settings, max_product_steps=0, variational_steps=0, search=SearchSettings(**options)
    )
    fit(
        corpus,
        start,
        settings,
        0,
        EngineChoice("numba", threads),
        freedom=freedom,
        callbacks=[rounds],
    )
    return rounds.states


def two_causes(weights):
    """Rows from two causes of five words each, and a network of two topics with these weights."""
    true = np.zeros((12, 12))
    true[10, :5] = true[11, 5:10] = 2
    leaks = np.r_[np.full(10, 0.02), 0.3, 0.3]
    words, states = Network.from_arrays(true, leaks, 10).sample(2000, seed=0)
    start = np.zeros((12, 12))
    start[10:, :10] = weights
    return Network.from_arrays(start, leaks, 10), words, states, true


def strong_children(network):
    return sorted(np.flatnonzero(row > 0.5).tolist() for row in network.weights.toarray()[10:])


def test_useless_edges_go_and_missing_ones_come():
    network, words, _, _ = two_causes([[2] * 3 + [0, 0] + [0.01] * 5, [0] * 7 + [2] * 3])
    found = searched(corpora.held(words), network, freedom=Freedom(topics=False))[-1].network
    assert strong_children(found) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
    np.testing.assert_allclose(found.weights.toarray(), two_causes(0)[3], atol=0.4)


def test_a_duplicate_is_merged_and_born_again_on_what_nothing_explains():
    network, words, _, _ = two_causes([[1] * 5 + [0] * 5] * 2)
    found = searched(corpora.held(words), network)[-1].network
    assert strong_children(found) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


def test_planted_causes_are_recovered_with_topics_to_spare_with_none_and_by_auto(tmp_path):
    found = [planted.recover(1000 + at, tmp_path, [2, 1, None][at % 3]) for at in range(6)]
    assert sum(n_found == n_topics == n_causes for n_causes, n_found, n_topics in found) >= 5


def test_the_first_graph_does_not_see_the_validation_rows():
    rows = oracles.layered_network(1, (30, 6, 2)).sample(2000, seed=0)[0].toarray()
    n_held, graphs = validation.count_validation_rows(2000), []
    counts = rows.sum(axis=0)
    for _ in range(2):
        shards = Shards(
            Vocabulary("table", tuple(map(str, range(30))), None),
            counts,
            corpora.held(rows),
            None,
            {},
        )
        graphs.append(build_graph(shards, GraphSettings((6,)), 0))
        rows[:n_held] = rows[:n_held, ::-1]
    assert n_held == 100
    np.testing.assert_array_equal(*(graph.network.parameters for graph in graphs))


@pytest.mark.slow
def test_rare_themes_are_found_beside_common_ones(tmp_path):
    assert rare_themes.recover(30_000, 25, 0, tmp_path) == (20, 10)


@pytest.fixture(scope="module")
def start(themed_shards):
    return build_graph(themed_shards, GraphSettings((6, 2)), 0).network


def test_the_budgets_hold(themed_shards, start):
    for state in searched(themed_shards.train, start, max_edges=20, max_parents=1):
        assert 10 < state.network.structure.n_edges <= 20
        assert np.diff(state.network.structure.edge_starts).max() == 1
    assert (state.is_final, len(state.elbos) < 15) == (True, True)


@pytest.mark.parametrize("stop", [1, 3, 5])
def test_a_search_goes_on_from_any_round_on_any_threads(themed_shards, start, monkeypatch, stop):
    monkeypatch.setattr(schedule, "_FIRST_WORDS", 700)
    monkeypatch.setattr(validation, "_ROWS", range(20, 21))
    monkeypatch.setattr(validation, "_SHARE", 0.5)
    unbroken = searched(themed_shards.train, start)
    resumed = searched(themed_shards.train, FitState(unbroken[stop - 1]), threads=3)
    assert resumed[-1].elbos == unbroken[-1].elbos
    np.testing.assert_array_equal(resumed[-1].network.parameters, unbroken[-1].network.parameters)


@pytest.mark.parametrize("rounds", [1, 2, 4, 30])
def test_the_rows_double_until_they_are_all_read(themed_shards, start, monkeypatch, rounds):
    monkeypatch.setattr(schedule, "_FIRST_WORDS", 700)
    monkeypatch.setattr(validation, "_ROWS", range(20, 21))
    monkeypatch.setattr(validation, "_SHARE", 0.5)
    sizes = [state.n_rows for state in searched(themed_shards.train, start, rounds=rounds)]
    assert (sizes == sorted(sizes), sizes[-1]) == (True, 540)
    assert rounds < 30 or sorted(set(sizes)) == [20 + 130, 20 + 260, 20 + 520]


def test_a_cap_on_the_words_caps_the_rows(themed_shards, start):
    assert 250 < searched(themed_shards.train, start, sample_words=2000)[-1].n_rows < 400


def test_the_search_obeys_the_settings_of_max_product(themed_shards, start):
    crude = TrainSettings(max_product=MaxProduct(polish=False, sweeps=0))
    usual, found = (
        searched(themed_shards.train, start, 1, s, rounds=2) for s in (TrainSettings(), crude)
    )
    assert found[1].elbos[1] < usual[1].elbos[1] - 0.5


def test_seed_words_pin_their_topics(tmp_path, themed_file):
    command = ["run", themed_file, "--out", tmp_path, "--topics", "4,2", *SHORT, *UNTRACKED]
    assert "No seed word of 'zebra'" in refused(
        *command, *sets(graph__seed_words="[[bear], [zebra]]")
    )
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
