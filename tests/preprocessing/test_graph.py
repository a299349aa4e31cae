"""The network that training starts from."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform

from noisyor import InputError
from noisyor.preprocessing.graph.build import (
    PAPER_GRAPH,
    GraphSettings,
    build_graph,
    choose_widths,
)
from noisyor.preprocessing.graph.linkage import linkage_layers
from tests import corpora, oracles


def papers_layers(rows, widths):
    """The paper's description, on whole tables."""
    together = rows.T.astype(float) @ rows
    distances = np.exp(-len(rows) * together / np.outer(*[together.diagonal()] * 2))
    for width in widths:
        tree = linkage(squareform(distances, checks=False), "average")
        members = cut_tree(tree, width).ravel() == np.arange(width)[:, None]
        means = members / members.sum(axis=1, keepdims=True)
        to_clusters = distances @ means.T
        yield members, members.T | (to_clusters.argsort(axis=1).argsort(axis=1) < 5)
        distances = means @ to_clusters


def test_the_papers_graph_is_that_of_its_description(tmp_path, monkeypatch):
    monkeypatch.setattr("noisyor.preprocessing.graph.linkage._PAIRS_PER_TASK", 20_000)
    network = oracles.layered_network(3, (300, 30))
    rows = network.sample(4000, seed=0)[0].toarray()
    widths = (100, 33, 11, 3)
    ours = linkage_layers(corpora.split_of(rows, tmp_path, 100), widths, 5)
    for layer, (members, links) in zip(ours, papers_layers(rows, widths), strict=True):
        np.testing.assert_array_equal(layer.cluster, members.argmax(axis=0))
        np.testing.assert_array_equal(layer.links.toarray(), links)


def test_the_papers_widths_and_start(themed_shards):
    assert choose_widths(PAPER_GRAPH, 9998, 10**5) == (3332, 1110, 370, 123)
    network = build_graph(themed_shards, PAPER_GRAPH, 0).network
    np.testing.assert_allclose(np.exp(-network.weights.data), 0.5)
    np.testing.assert_allclose(np.exp(-network.leaks), 0.9)


@pytest.mark.parametrize("method", ["embedding", "linkage"])
def test_words_of_one_theme_share_a_topic(themed_shards, method):
    network = build_graph(themed_shards, GraphSettings((4, 1), method, parents=1), 0).network
    words = np.array(themed_shards.vocabulary.words)
    found = [set(words[row > 0]) for row in network.weights.toarray()[24:28, :24]]
    assert sorted(found, key=min) == sorted(corpora.THEMES, key=min)


def test_a_few_hundred_documents_get_no_more_topics_than_they_can_train():
    first = [choose_widths(GraphSettings(), 7000, count)[0] for count in (10, 100, 720, 2500)]
    assert first == [2, 8, 28, 100]


def test_auto_starts_with_half_the_root_of_the_documents_at_most():
    first = [choose_widths(GraphSettings("auto"), 9000, size) for size in (4, 100, 10_000, 10**7)]
    assert first == [(2,), (5,), (50,), (128,)]


def test_default_layers_shrink_and_say_so():
    progress = corpora.Listener()
    assert choose_widths(GraphSettings(), 10_000, 10**5, progress=progress) == (100, 30, 10, 3)
    assert not progress.notes
    assert choose_widths(GraphSettings(), 20, 500, progress=progress) == (6, 2)
    assert "shrink to 6,2" in progress.notes[0]


@pytest.mark.parametrize(
    ("settings", "n_words", "message"),
    [
        (GraphSettings((30,)), 20, "30 topics does not fit over 20 words"),
        (GraphSettings((5, 9)), 20, "from the words upward"),
        (PAPER_GRAPH, 40_000, "at most 30,000 words"),
    ],
)
def test_widths_that_cannot_fit_are_refused(settings, n_words, message):
    with pytest.raises(InputError, match=message):
        choose_widths(settings, n_words, 1000)
