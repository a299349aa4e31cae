"""Whether the default run finds the subjects that are there, and no others, by its rate."""

import os
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from benchmarks import battery, sweep
from noisyor import Network, NoisyOR
from noisyor.network.documents import Documents
from noisyor.network.pairs import count_pairs
from noisyor.preprocessing.graph import spectrum
from noisyor.training.search import rounds
from noisyor.training.search.filler import find_filler
from tests import corpora
from tests.commands import UNTRACKED, metrics_of, succeed


def test_planted_listings_are_right_in_every_condition():
    names = list(battery.CONDITIONS)
    found = [
        *battery.outcomes(names[::2], [200], ["auto"]),
        *battery.outcomes(names[1::2], [200], ["named"]),
        *battery.outcomes(["plain", "ordered", "short", "small"], [201]),
    ]
    assert sum(not each.faults for each in found) >= 18, [each.faults for each in found]


def few_weak_texts(seed, n_texts=60):
    """Each has one of four subjects, in a few of its words. Too few for likelihood to pay."""
    random = np.random.default_rng(seed)
    filler = [f"fill{a}{b}k" for a in "bcdfghjklm" for b in "abcdefghijkl"]
    subjects = [
        [f"{subject}{letter}k" for letter in "abcdefghijklmno"]
        for subject in ("qa", "qo", "qu", "qi")
    ]
    return [
        " ".join(
            random.permutation([*random.choice(filler, 40), *random.choice(subjects[row % 4], 6)])
        )
        for row in range(n_texts)
    ]


@pytest.mark.filterwarnings("ignore:Only . topic")
def test_sixty_texts_show_their_four_subjects():
    n_right = 0
    for seed in range(10):
        table = NoisyOR(random_state=seed).fit(few_weak_texts(seed)).topic_table(3)
        heads = [
            {word[:2] for word in words}
            for words in table.query("layer == 1 and kind == 'topic'")["words"]
        ]
        n_right += sorted(map(sorted, heads)) == [["qa"], ["qi"], ["qo"], ["qu"]]
    assert n_right >= 8


def test_words_dealt_at_random_give_no_topic_and_a_warning():
    n_said = 0
    for seed in range(10):
        texts = sweep.dealt(battery.plant("small", seed).texts, seed)
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = NoisyOR(["auto", 8][seed % 2], random_state=seed).fit(texts)
        is_said = any("No topics were found" in str(each.message) for each in caught)
        assert is_said == ("topic" not in model.topic_table()["kind"].tolist())
        n_said += is_said
    assert n_said >= 9


def test_a_run_with_no_topics_says_so_in_place_of_its_scores(tmp_path):
    source = corpora.write_lines(tmp_path / "noise.txt", sweep.dealt(few_weak_texts(0, 200), 0))
    said = succeed("run", source, "--out", tmp_path / "run", *UNTRACKED)
    assert ["No topics were found" in text for text in (said.out, said.err)] == [True, True]
    assert ("Elbo" in said.out, metrics_of(tmp_path / "run")["topics_shown"]) == (False, 0)


def test_dealing_keeps_each_rows_length_and_each_words_count():
    rows = sparse.csr_array(np.random.default_rng(0).random((300, 200)) < 3 / (np.arange(200) + 9))
    dealt = spectrum.dealt(rows, np.random.default_rng(1))
    for axis in (0, 1):
        assert (rows.sum(axis) - dealt.sum(axis)).min() >= 0
    assert dealt.nnz > 0.995 * rows.nnz
    assert dealt.multiply(rows).nnz < 0.2 * rows.nnz


def test_parallel_analysis_counts_independent_subjects():
    n_right = 0
    for seed in range(20):
        random, count = np.random.default_rng(seed), seed % 10
        rates = np.tile(2 / (np.arange(400) + 10), (600, 1))
        for subject in range(count):
            rows = random.random(600) < 0.12
            rates[rows, 300 + 10 * subject : 310 + 10 * subject] = 0.5
        words = sparse.csr_array(random.random(rates.shape) < rates).astype(float)
        n_right += spectrum.count_subjects(words, 16, random) == count
    assert n_right >= 18


def test_filler_is_common_words_a_hub_or_a_handful_of_rows_and_no_subject():
    random, weights = np.random.default_rng(0), np.zeros((54, 54))
    weights[50, :10], weights[51, 10:20], weights[53, 30:40] = 0.5, 0.1, 2
    weights[52, 20:30] = [4, *[0.1] * 9]
    leaks = np.r_[np.full(10, 0.002), np.full(10, 0.3), np.full(30, 0.002), 0.005, 0.2, 0.005, 2e-4]
    network = Network.from_arrays(weights, leaks, 50)
    rows = network.sample(20_000, random)[0].toarray()
    hub = np.flatnonzero(rows[:, 20])
    rows[hub, 21:30] = np.eye(9)[random.integers(9, size=len(hub))]  # One neighbour at a time.
    documents = Documents.from_matrix(sparse.csr_array(rows))
    found = find_filler(
        network, rows.mean(axis=0), 20_000, lambda pairs: count_pairs(documents, 50, pairs)
    )
    assert found.tolist() == [False, True, True, True]


@pytest.mark.parametrize(("n_rows", "is_filler"), [(50_000, True), (300, False)])
def test_a_common_word_with_little_company_is_filler_once_there_are_rows_to_tell(n_rows, is_filler):
    """Each topic has one sure word. The others bring half a word more, or a word and a half."""
    weights = np.zeros((42, 42))
    weights[40, :20], weights[41, 20:40] = [6, *[0.025] * 19], [6, *[0.08] * 19]
    network = Network.from_arrays(weights, np.r_[np.full(40, 0.003), 0.05, 0.05], 40)
    rows = network.sample(n_rows, 0)[0]
    counted = partial(count_pairs, Documents.from_matrix(rows), 40)
    found = find_filler(network, rows.mean(axis=0) + 1e-4, n_rows, counted, floor=2)
    assert found.tolist() == [is_filler, False]


def test_a_word_with_lucky_neighbours_is_filler_unless_the_floor_vouches_for_it():
    weights = np.zeros((52, 52))
    weights[50, :10], weights[51, 10:50] = 0.5, [4, *[0.012] * 39]
    network = Network.from_arrays(weights, np.r_[np.full(50, 0.004), 0.05, 0.05], 50)
    rows = network.sample(3000, 0)[0]
    counted = partial(count_pairs, Documents.from_matrix(rows), 50)
    judged = partial(find_filler, network, rows.mean(axis=0), 3000, counted)
    assert (judged(0).tolist(), judged(2).tolist()) == ([False, True], [False, False])


@pytest.mark.parametrize(("corpus", "size"), [("ag_news", 3000), ("20newsgroups", 1000)])
def test_real_words_dealt_at_random_give_no_topic(corpus, size):
    """Among many short texts, luck pays for a topic. So it does in a few very long ones."""
    if not (Path(os.environ.get("NOISYOR_DATA", "")) / corpus).is_dir():
        pytest.skip(f"NOISYOR_DATA has no {corpus}.")
    assert sweep.measure(corpus, size, 100, is_control=True).topics == []


@pytest.mark.parametrize("seed", range(2))
def test_a_long_texts_subject_is_tagged_as_often_as_a_short_ones(seed):
    planted = battery.plant("padded", 200 + seed)
    model = NoisyOR(random_state=seed).fit(planted.texts)
    tags = model.transform(planted.texts)[:, : model.network_.structure.layers[0]] >= 0.5
    is_long = np.array([len(text.split()) > 70 for text in planted.texts])
    for rows in (is_long, ~is_long):
        assert tags[rows].sum() == pytest.approx(planted.states[rows].sum(), rel=0.07)
    assert model.network_.exposure_power <= 0.25


def test_spare_places_do_not_flood_a_round_with_births(monkeypatch):
    """Too many at once empty the topics that they carve, and then none of them gets credit."""
    accept, rounds_seen = rounds.accept_moves, []

    def counted(net, moves, *rest):
        places = moves.places[moves.places >= 0]
        rounds_seen.append(((~net.is_topic[places]).sum(), net.is_topic.sum()))
        return accept(net, moves, *rest)

    monkeypatch.setattr(rounds, "accept_moves", counted)
    NoisyOR([600], random_state=0).fit(battery.plant("plain", 0).texts)
    assert max(born - max(alive, 16) for born, alive in rounds_seen) == 0
