"""The counts behind a comparison, and the rule for which differences are listed."""

import tracemalloc
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.proportion import proportion_confint

from noisyor.network.documents import Documents
from noisyor.topics import comparison
from noisyor.topics.comparison import compare_groups, length_classes
from noisyor.topics.differences import Evidence
from noisyor.topics.grouping import Groups, group_rows
from noisyor.topics.tagged_rows import TaggedRows
from tests.topics.planted_tags import compared, mentions_of, model_of, tagged, words_of


def test_shares_and_mentions_are_plain_counts_with_wilsons_intervals():
    random = np.random.default_rng(0)
    on, by = random.random((900, 5)) < [0.5, 0.2, 0.01, 0.9, 0], random.integers(3, size=900)
    words = words_of(on, random)
    found = compared(words, on, by, confidence=0.9)
    for counted, cases in ((found.tags, on), (found.mentions, mentions_of(words))):
        groups = pd.DataFrame(cases).groupby(by)
        np.testing.assert_array_equal(counted.cases, groups.sum())
        np.testing.assert_array_equal(counted.estimate.shares, groups.mean())
        ends = proportion_confint(groups.sum(), groups.count(), 0.1, "wilson")
        np.testing.assert_allclose(counted.estimate[1:3], ends, atol=2e-4)
    np.testing.assert_allclose(found.against_rest().others[1], on[by != 1].mean(axis=0))
    np.testing.assert_allclose(found.between(2, 0)[:2], [on[by == g].mean(axis=0) for g in (2, 0)])
    np.testing.assert_allclose(found.trend().shares, on[by > by.mean()].mean(axis=0))


def test_a_witness_counts_once_however_its_rows_are_scattered(monkeypatch):
    monkeypatch.setattr("noisyor.topics.tagged_rows._ROWS_AT_ONCE", 37)
    monkeypatch.setattr("noisyor.topics.tagged_rows._HELD_BYTES", 0)
    random = np.random.default_rng(0)
    documents = np.r_[random.integers(-50, 150, 800), 150 + np.arange(100)]
    codes = documents % 4 - 1
    on = random.random((900, 5)) < random.uniform(0.1, 0.9, (300, 5))[documents]
    batches = map(tagged(words_of(on, random), on).take, np.split(random.permutation(900), 45))
    (found,) = compare_groups(model_of(5), batches, documents, [Groups(codes, [*"abc"], None)])
    for group in range(3):
        own = pd.DataFrame(on[codes == group] * 1.0)
        sums = (own - own.mean()).groupby(documents[codes == group]).sum()
        variances = (sums**2).sum() / len(own) ** 2 * len(sums) / (len(sums) - 1)
        shares, t = own.mean(), stats.t.ppf(0.975, len(sums) - 1)
        n = np.minimum(shares * (1 - shares) / variances, len(own))
        wilson = 2 * t * np.sqrt(shares * (1 - shares) / n + (t / (2 * n)) ** 2) / (1 + t**2 / n)
        estimate = found.tags.estimate
        np.testing.assert_allclose(estimate.shares[group], shares)
        np.testing.assert_allclose(estimate.highs[group] - estimate.lows[group], wilson)


def test_the_control_for_length_is_mantel_and_haenszels_test(monkeypatch):
    random = np.random.default_rng(0)
    by = random.integers(3, size=3000)
    on = random.random((3000, 3)) < 0.2 + np.outer(by, [0, 0.03, 0.1])
    words = words_of(on, random, 0.2 + 0.03 * by[:, None])
    monkeypatch.setattr(comparison, "judge", lambda tags, *_: Mock(of_group=lambda _: tags))
    found, classes = compared(words, on, by).between(2, 0), length_classes(words.sum(axis=1))
    for topic in range(3):
        tables = [
            [[(rows & (by == g) & (on[:, topic] == y)).sum() for y in (1, 0)] for g in (2, 0)]
            for rows in classes == np.unique(classes)[:, None]
            if (rows & (by != 1)).sum() > 1
        ]
        expected = StratifiedTable(tables).test_null_odds().statistic
        assert found.z_at_equal_length[0, topic] ** 2 == pytest.approx(expected, rel=2e-3)


def test_each_check_stops_the_difference_that_it_is_for():
    random, n = np.random.default_rng(0), 12_000
    is_second, is_long = np.arange(n) % 2 == 1, random.random(n) < np.tile([0.2, 0.8], n // 2)
    rates = np.full((n, 6), 0.15)
    rates[:, 0], rates[:, 3] = 0.1 + 0.2 * is_second, 0.1 + 0.2 * is_second
    rates[:, 1], rates[:, 5] = 0.05 + 0.3 * is_long, 0.002 + 0.3 * is_second
    on = random.random((n, 6)) < rates
    words = words_of(on, random, np.where(is_long, 0.6, 0.1)[:, None])
    # The tagger misses these two more often in the first group, whatever their words.
    on[:, 2:4] &= is_second[:, None] | (random.random((n, 2)) < 0.25)
    on[:, 5] &= is_second
    found = compared(words, on, is_second).between(1, 0)
    expected = ["LISTED", "LENGTH", "WORDS", "OVERSTATED", "CHANCE", "OVERSTATED"]
    assert [Evidence(each).name for each in found.evidence] == expected
    assert (found.excess >= 3).tolist() == [True, False, False, True, False, True]
    assert found.ranked(1, np.ones(6, bool)).tolist() == [5, 3, 0]
    assert found.reversed().ranked(-1, np.ones(6, bool)).tolist() == [5, 3, 0]
    assert not len(found.ranked(-1, np.ones(6, bool)))


@pytest.mark.parametrize("n_groups", [2, 12])
def test_random_groups_of_passages_list_next_to_nothing(n_groups):
    n_listed = 0
    for seed in range(10):
        random, documents = np.random.default_rng(seed), np.arange(1500) // 5
        rates = random.beta(0.1, random.uniform(0.3, 10, 40), (300, 40))[documents]
        on, by = random.random((1500, 40)) < rates, random.integers(n_groups, size=300)[documents]
        found = compared(words_of(on, random), on, by, documents)
        n_listed += (found.against_rest().is_listed.any(axis=0) | found.trend().is_listed).sum()
    assert n_listed <= 4  # 1% of the topics.


def test_a_few_long_documents_are_a_few_witnesses():
    n_listed = 0
    for seed in range(10):
        random, books = np.random.default_rng(seed), np.arange(6).repeat(500)
        on = random.random((3000, 40)) < random.uniform(0.05, 0.5, (6, 40))[books]
        n_listed += (
            compared(words_of(on, random), on, books % 2, books).between(0, 1).is_listed.sum()
        )
    assert n_listed <= 2


@pytest.mark.parametrize("way", ["sorted", "thinned", "joined"])
def test_groups_that_differ_only_in_length_list_next_to_nothing(way):
    """Some subjects go with long texts and some with short ones, as in real corpora."""
    n_listed = n_differing = 0
    for seed in range(5):
        random, n = np.random.default_rng(seed), 6000
        sizes, by = random.uniform(0.1, 0.9, (n, 1)), np.arange(n) % 2 == 1
        there = random.random((n, 40)) < 0.08 * (2 * sizes) ** random.uniform(-0.5, 1, 40)
        words = words_of(there, random, sizes, own=0.35)
        if way == "sorted":
            by = random.random(n) < stats.rankdata(words.sum(axis=1)) / n
        elif way == "thinned":
            words[by] &= random.random(words[by].shape) < 0.4
        else:
            more = words_of(there[by][::-1], random, 0, own=0.35)
            words = np.hstack([words, np.zeros((n, 100), bool)])
            words[by, :320] |= more[:, :320]
            words[by, 420:] = random.random((n // 2, 100)) < sizes[by][::-1]
        on = words[:, :320].reshape(n, 40, 8).sum(axis=2) >= 2
        model = model_of(40, words.shape[1] - 320)
        (found,) = compare_groups(model, [tagged(words, on)], np.arange(n), [group_rows(by)])
        evidence = found.between(1, 0).evidence
        n_listed += (evidence == Evidence.LISTED).sum()
        n_differing += (evidence != Evidence.CHANCE).sum()
    assert n_differing > 50
    assert n_listed <= 2


def test_true_differences_are_listed_in_a_small_file():
    n_listed = 0
    for seed in range(20):
        random, by = np.random.default_rng(seed), np.arange(600) % 2
        on = random.random((600, 10)) < 0.1 + 0.2 * np.outer(by, np.arange(10) == 0)
        n_listed += compared(words_of(on, random), on, by).between(1, 0).is_listed[0]
    assert n_listed >= 18


def test_a_group_of_three_is_not_sure_of_anything():
    random, by = np.random.default_rng(0), np.arange(3000) < 3
    on = random.random((3000, 2)) < [0.01, 0.9]
    on[:3] = [[True, False], [False, False], [False, True]]
    assert not compared(words_of(on, random, own=1), on, by).against_rest().is_listed.any()


def test_a_tables_rows_are_not_controlled_for_their_number_of_findings():
    random, by = np.random.default_rng(0), np.arange(400) % 2
    on = np.c_[by == 1, np.zeros(400, bool)]
    rows, model = tagged(words_of(on, random, 0, own=1), on), model_of(2)
    for tokenizer, expected in (("unicode", False), ("table", True)):
        model.encoder = replace(model.encoder, tokenizer=tokenizer)
        (found,) = compare_groups(model, [rows], np.arange(400), [group_rows(by)])
        assert found.between(1, 0).is_listed[0] == expected


def test_words_stand_out_for_their_part_in_a_topic_and_not_for_its_share_or_copies():
    random, n = np.random.default_rng(0), 3000
    by = np.arange(n) % 3
    on = random.random((n, 3)) < 0.2 + 0.2 * np.outer(by, [0, 1, 0])
    words = words_of(on, random, own=np.where(by == 1, 0.3, 0.5)[:, None])
    words[:, 6] = on[:, 0] & (random.random(n) < 0.1 + 0.4 * by)
    copies = np.flatnonzero(by == 0)[:200]
    on[copies], words[copies] = [False, False, True], np.isin(np.arange(words.shape[1]), [16, 23])
    witnesses = np.arange(n)
    witnesses[copies] = copies[0]
    found = compared(words, on, by, witnesses, with_words=True).words
    assert found.rising(np.arange(3.0)) == found.preferred(2, 0) == {0: [6]}
    assert 6 not in found.preferred(0).get(0, [])
    assert set(found.preferred(0)) | set(found.preferred(1)) | set(found.preferred(2)) == {0}


@pytest.mark.slow
def test_memory_grows_by_a_few_numbers_a_row_with_thousands_of_topics():
    n_topics, size, model = 9000, 2**14, model_of(9000)

    def batches(n_rows):
        random = np.random.default_rng(0)
        for first in range(0, n_rows, size):
            topics = np.sort(random.integers(300, size=(size, 30)) + 300 * np.arange(30))
            starts, words = 30 * np.arange(size + 1), (8 * topics[..., None] + [0, 1]).ravel()
            on = sparse.csr_array((np.ones(topics.size, bool), topics.ravel(), starts))
            on.resize(size, n_topics)
            yield TaggedRows(Documents(first + np.arange(size), 2 * starts, words.astype("i4")), on)

    peaks = []
    for n_rows in (2**18, 2**20):
        column, witnesses = group_rows(np.arange(n_rows) % 20), np.arange(n_rows) % (n_rows // 2)
        tracemalloc.start()
        (found,) = compare_groups(model, batches(n_rows), witnesses, [column])
        found.against_rest()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found.mentions.cases.sum() == 30 * n_rows
    assert (peaks[1] - peaks[0]) / (2**20 - 2**18) < 40  # A row's tags and words take 400 bytes.
