"""The search's score against the exact log joint, and the rule that no round lowers it."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import noisyor
from noisyor import Network
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference
from noisyor.network.arrays import ranks_within
from noisyor.network.exposure import Exposure
from noisyor.training import priors
from noisyor.training.ownership import OwnedShards
from noisyor.training.process_group import ALONE
from noisyor.training.search.drafts import Moves, Topics
from noisyor.training.search.length import revise_power
from noisyor.training.search.moves import accept_moves
from noisyor.training.search.passes import Blocks
from noisyor.training.search.proposals import propose_births, propose_repairs
from noisyor.training.search.ranking import best_within
from noisyor.training.search.rounds import improve
from noisyor.training.search.score import Prices, ScoredNetwork
from noisyor.training.search.settings import Freedom, SearchSettings
from tests import corpora, oracles, ranks
from tests.training.search.test_search import strong_children, two_causes

PRICES, LIMITS = Prices(edge=1.0, topic=8.0, discount=0.5), SearchSettings()


def scored(network, words, prices=PRICES, group=ALONE):
    engine, n_rows = EngineChoice().make(network.structure), words.shape[0]
    blocks = Blocks(OwnedShards(corpora.held(words), group), [0], engine, network.exposure)
    rows = blocks.infer(range(n_rows), network, Inference(), 0)
    return ScoredNetwork.of(network, rows, n_rows, prices).measured()


def counted_score(net, words):
    """From the definition, with the public log joint at the states that the rows hold."""
    network, n_words = net.network(), net.n_words
    ((starts, topics, _),) = (block.states() for block in net.rows.blocks)
    shape = (words.shape[0], network.structure.n_hidden)
    states = sparse.csr_array((np.ones(len(topics)), topics, starts), shape)
    edges, leaks = network.weights.tocoo(), network.leaks
    is_used = (states.sum(axis=0) > 0) | np.isin(n_words + np.arange(shape[1]), edges.row)
    joint = noisyor.log_joint(network, words, states).sum()
    joint -= network.exposure.log_priors(oracles.as_documents(words)).sum()
    joint += shape[0] * leaks[n_words:][~is_used].sum()  # A free place is no part of the model.
    prior = priors.LEAK_BONUS * np.log(leaks[:n_words]).sum() - priors.SILENT_ROWS * edges.sum()
    prior -= net.prices.discount * np.log1p(edges.data / leaks[edges.col]).sum()
    exposures = (
        network.exposure.applied(oracles.as_documents(words)).scales ** network.exposure.power
    )
    lengths = exposures @ states / np.maximum(states.sum(axis=0), 1)
    topics = net.prices.topic * is_used.sum() + net.prices.length * lengths.sum()
    return joint + prior - net.prices.edge * edges.nnz - topics


@pytest.mark.parametrize("seed", range(24))
def test_given_the_states_no_round_lowers_the_score(seed):
    """The rows come from one network, and the search starts from an unrelated one."""
    random, layers = np.random.default_rng(seed), (30, 6, 2)[: 2 + seed % 2]
    words = oracles.layered_network(seed, layers).sample(random.integers(40, 600), seed)[0]
    network = oracles.layered_network(100 + seed, layers)
    structure = replace(network.structure, layers=layers[1:])
    network = replace(network, structure=structure)
    if seed % 3 == 0:
        network = replace(network, exposure=Exposure.fitted(np.diff(words.indptr), 0.4))
    prices = Prices(*random.uniform(0, [3, 10, 1, 5]))
    freedom = Freedom(widths=seed % 4 == 0, floor=seed % 5)
    net = scored(network, words, prices)
    scores = [counted_score(net, words)]
    for _ in range(4):
        net = improve(revise_power(net), [propose_repairs, propose_births], LIMITS, freedom, random)
        scores.append(counted_score(net, words))
        assert net.score == pytest.approx(scores[-1], abs=0.01)
    assert np.diff(scores).min() > -0.01
    assert scores[-1] > scores[0] + 10


@pytest.mark.parametrize("seed", range(6))
def test_ranks_that_own_the_nodes_make_the_round_of_one(seed, monkeypatch):
    """With upper layers, ranks that have no rows, and budgets that bind."""
    for each in vars(ScoredNetwork).values():
        if hasattr(each, "lock"):  # Before Python 3.12, all threads share a cached property's.
            monkeypatch.setattr(each, "lock", nullcontext())
    words = oracles.layered_network(seed, (30, 6, 2)).sample(900, seed)[0]
    network = oracles.layered_network(100 + seed, (30, 6, 2))
    network = replace(network, structure=replace(network.structure, layers=(6, 2)))
    limits = SearchSettings(max_edges=[40, 1000][seed % 2], max_parents=[2, 64][seed // 3])

    def searched(group):
        net, random = scored(network, words, group=group), np.random.default_rng(seed)
        for _ in range(3):
            net = improve(net, [propose_repairs, propose_births], limits, Freedom(), random)
        return net.network(), net.score, len(net.edges.parents)

    (alone, score, n_edges), found = searched(ALONE), ranks.run(3 + seed, searched)
    for each, own_score, _ in found:
        np.testing.assert_array_equal(each.parameters, alone.parameters)
        assert own_score == score
    assert max(own for *_, own in found) < sum(own for *_, own in found) == n_edges


def test_the_best_of_each_group_are_those_that_a_sort_finds():
    random = np.random.default_rng(0)
    for count in (1, 2, 7, 40):
        groups, scores = random.integers(5, 30, 600), random.integers(9, size=600) / 2
        expected = ranks_within(groups, scores) < count
        np.testing.assert_array_equal(best_within(groups, scores, count), expected)


def test_each_step_of_em_raises_the_score():
    network = oracles.layered_network(1, (30, 6, 2))
    net, scores = scored(network, network.sample(500, seed=0)[0]), []
    for _ in range(12):
        scores.append(net.score)
        net = net.maximised().measured()
    assert np.diff(scores).min() > -1e-3
    assert scores[-1] > scores[0] + 5


@pytest.fixture(scope="module")
def sound():
    _, words, _, true = two_causes(0)
    return scored(Network.from_arrays(true, np.r_[np.full(10, 0.02), 0.3, 0.3], 10), words).fitted(
        20
    )


def test_a_topics_gain_is_about_what_leaks_alone_would_lose(sound):
    rates = sound.nodes.times_on[:5] / 2000
    alone = 2000 * (rates * np.log(rates) + (1 - rates) * np.log1p(-rates)).sum()
    exact = sound.scores[[0, 1, 2, 3, 4, 10]].sum() - alone
    assert 0.8 * exact < sound.topic_gains[10] < 1.3 * exact


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.1])
def test_a_topic_that_only_repeats_a_common_word_gains_nothing(rate):
    """Else it would never die, and would keep a rare subject from its place."""
    words = sparse.csr_array(np.random.default_rng(0).random((50_000, 2)) < rate)
    weights = sparse.coo_array(([8.0], ([2], [0])), (3, 3))
    net = scored(Network.from_arrays(weights, np.array([1e-5, rate, rate]), 2), words).fitted(5)
    assert net.nodes.times_on[2] == words[:, [0]].sum()
    assert net.topic_gains[2] < 0


def test_of_moves_tried_together_only_the_one_that_gains_is_kept(sound):
    net = sound.without(sound.edges.parents == 11).fitted(5)
    weights, votes = np.zeros((2, 12)), np.zeros((2, 24), int)
    weights[1, 5:10] = votes[1, 5:10] = 1
    topics = Topics(sparse.csr_array(weights), sparse.csr_array(votes), np.array([1, 2]))
    found = accept_moves(net, Moves.in_one_place(np.array([10, 11]), topics), LIMITS, 0)
    assert strong_children(found.network()) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


def test_a_sound_network_refuses_every_move(sound):
    for seed in range(10):
        random, proposers = np.random.default_rng(seed), [propose_repairs, propose_births]
        found = improve(sound, proposers, LIMITS, Freedom(widths=True), random)
        assert found.is_topic.sum() == 2


def test_repairs_alone_split_a_topic_that_stands_for_two_causes():
    fused, words, _, _ = two_causes([[0.6] * 10, [0] * 10])
    net, n_split = scored(fused, words).fitted(3), 0
    for seed in range(10):
        found = improve(net, [propose_repairs], LIMITS, Freedom(), np.random.default_rng(seed))
        n_split += strong_children(found.fitted(5).network()) == [[*range(5)], [*range(5, 10)]]
    assert n_split >= 8


def subject_inside_two_others(seed):
    """Words 0 and 5 lead two broad topics. Word 10 leads a rare subject, which uses both of them.

    The network has only the broad topics, and they share the rare subject's words between them.
    """
    true = np.zeros((43, 43))
    true[40, :5] = true[41, 5:10] = [4, 0.2, 0.2, 0.2, 0.2]
    true[42, [0, 5, 10, 11, 12]] = [0.8, 0.8, 5, 0.2, 0.2]
    leaks = np.r_[np.full(13, 1e-5), np.full(27, 0.05), 0.01, 0.01, 0.001]
    words = Network.from_arrays(sparse.coo_array(true), leaks, 40).sample(60_000, seed)[0]
    true[40:42, 10:13] = [0.03, 0.006, 0.006]
    broad = Network.from_arrays(sparse.coo_array(true[:42, :42]), leaks[:42], 40)
    return scored(broad, words).fitted(5)


def test_a_subject_is_carved_out_of_the_topics_that_cover_it():
    """Born beside them, it would only add a third price to each of its rows."""
    n_found = 0
    for seed in range(10):
        net, random = subject_inside_two_others(seed), np.random.default_rng(seed)
        for _ in range(3):
            net = improve(net, [propose_births], LIMITS, Freedom(widths=True), random)
        weights = net.network().weights.toarray()[42:]
        n_found += (weights[:, [0, 5, 10]] > [0.3, 0.3, 1]).all(axis=1).any()
    assert n_found >= 8
