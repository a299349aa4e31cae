"""`auto`, the outline, kinds and main topics, on a corpus whose answer is known."""

import csv
import json

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.metrics import normalized_mutual_info_score

import noisyor
from noisyor import NoisyOR
from noisyor.training.search import clusters
from noisyor.training.search.clusters import principal_components
from noisyor.training.search.outline import theme_widths
from tests import corpora
from tests.commands import UNTRACKED, succeed

FAMILIES = "bcdf"


def planted(n_rows):
    """Four families of three topics. A text has one topic, and some of its family's words."""
    random, texts, labels = np.random.default_rng(0), [], []
    for _ in range(n_rows):
        family, topic = FAMILIES[random.integers(4)], "xyz"[random.integers(3)]
        rates = {f"{family}{topic}{word}q": 0.6 for word in "aeiou"}
        rates |= {f"{family}all{word}q": 0.3 for word in "aei"}
        rates |= {f"noise{word}q": 0.1 for word in "aeiou"}
        texts.append(" ".join(word for word, rate in rates.items() if random.random() < rate))
        labels.append(family + topic)
    return texts, labels


@pytest.fixture(scope="module")
def fitted():
    texts, labels = planted(4000)
    return NoisyOR(random_state=0).fit(texts), texts, labels


def test_auto_finds_the_topics_and_puts_each_family_under_a_theme(fitted):
    model, texts, _ = fitted
    table = model.topic_table().to_dict("records")
    topics = [row for row in table if row["layer"] == 1]
    own = {row["words"][0][:2]: row["parent"] for row in topics if "all" not in row["words"][0]}
    assert len(own) == 12
    assert len(topics) <= 16
    homes = {
        family: {under for name, under in own.items() if name[0] == family} for family in FAMILIES
    }
    assert sum(map(len, homes.values())) == len(set.union(*homes.values())) <= 5
    shares = (model.transform(texts) > 0.5).mean(axis=0)
    for theme in table[len(topics) :]:
        children = [row["id"] for row in table if row["parent"] == theme["id"]]
        assert len(children) >= 2
        assert shares[theme["id"]] > shares[children].max()
    assert len({frozenset(row["name"].split()) for row in table}) == len(table)


def test_every_text_with_a_known_word_has_a_main_topic(fitted):
    model, texts, labels = fitted
    heads = np.array([words[0][:2] for words in model.top_words(1)])
    assert (heads[model.predict(texts)] == labels).mean() > 0.9
    empty, unknown, noise, single = model.predict(["", "zebra", "noiseaq", "cyaq"])
    assert (empty, unknown, noise >= 0, heads[single]) == (-1, -1, True, "cy")
    assert model.predict([]).shape == (0,)


def test_the_figures_and_the_outline_are_stored(fitted, tmp_path):
    model = fitted[0]
    model.save(tmp_path)
    table = noisyor.load(tmp_path).topic_table()
    assert table.equals(model.topic_table())
    assert all(0 < value <= 1 for value in table["stability"].tolist())


@pytest.mark.parametrize("n_topics", [2, 5, 30, 72, 200, 1000, 5000, 50_000])
def test_an_outline_narrows_to_25_in_four_layers(n_topics):
    widths = (n_topics, *theme_widths(n_topics))
    assert (len(widths) <= 4, widths[-1] <= 25) == (True, True)
    assert (np.array(widths[:-1]) >= 2 * np.array(widths[1:])).all()


def test_with_no_topic_to_spare_four_plain_themes_are_found():
    random = np.random.default_rng(0)
    noise = [f"noise{letter}" for letter in "abcdefghij"]
    texts = [
        [
            word
            for theme in corpora.THEMES
            if random.random() < 0.25
            for word in sorted(theme)
            if random.random() < 0.6
        ]
        + [word for word in noise if random.random() < 0.3]
        for _ in range(2000)
    ]
    for seed in range(3):
        found = NoisyOR([4], random_state=seed).fit(texts).top_words(6)
        assert sorted(map(sorted, found)) == sorted(map(sorted, corpora.THEMES))


def test_many_vectors_are_grouped_without_the_distance_of_each_pair(monkeypatch):
    monkeypatch.setattr(clusters, "_MOST_COMPARED", 400)
    monkeypatch.setattr(clusters, "pdist", lambda part: sizes.append(len(part)) or pdist(part))
    random, sizes, labels = np.random.default_rng(0), [], np.arange(3000) % 150
    vectors = clusters.unit(
        random.normal(size=(150, 48))[labels] + random.normal(0, 0.1, (3000, 48))
    )
    homes = clusters.cluster(vectors, 150)
    assert (max(sizes) <= 400, homes.max() < 150, np.bincount(homes).min() >= 2) == (True,) * 3
    assert normalized_mutual_info_score(labels, homes) > 0.95


def test_filler_is_put_aside_until_it_is_asked_for_or_named(tmp_path):
    """Half of the texts use each of some common words a little more."""
    random, filler = np.random.default_rng(0), [f"fill{a}{b}" for a in "abcde" for b in "abcdefgh"]
    texts = [
        " ".join([text, *np.array(filler)[random.random(40) < random.choice([0.2, 0.42])]])
        for text in corpora.themed(3000)
    ]
    model = NoisyOR(5, random_state=0, settings={"train.search.exposure": False}).fit(texts)
    kinds = model.topic_table()["kind"].tolist()
    assert [kind == "background" for kind in kinds] == [w[0] in filler for w in model.top_words(1)]
    background = kinds.index("background")
    assert background not in model.predict(texts)
    model.save(tmp_path)
    assert "fill" not in succeed("topics", tmp_path, "--words", 3).out
    assert "(background)" in succeed("topics", tmp_path, "--all").out
    assert (
        json.loads(succeed("topics", tmp_path, "--json").out)["topics"][background]["kind"]
        == "background"
    )
    (tmp_path / "names.csv").write_text(f"topic,name\n{background},Chatter\n")
    assert "Chatter" in succeed("topics", tmp_path).out


def test_the_main_topic_is_written_whatever_the_threshold(fitted, tmp_path):
    model, texts, _ = fitted
    model.save(tmp_path / "model")
    source = corpora.write_lines(
        tmp_path / "in.csv", ["text,main_topic", f"{texts[0]},a", "zebra,b"]
    )
    out = tmp_path / "out.csv"
    command = ["transform", tmp_path / "model", source, "--text-column", "text", "--out", out]
    succeed(*command, "--keep", "main_topic", "--threshold", 1)
    rows = [[row[5], row[-1]] for row in csv.reader(out.read_text().splitlines())]
    expected = str(model.predict(texts[:1])[0])
    assert rows == [["main_topic", "input_main_topic"], [expected, "a"], ["", "b"]]


def test_a_run_on_noise_warns(tmp_path, themed_file):
    random = np.random.default_rng(0)
    words = np.array([f"w{a}{b}" for a in "abcdefghij" for b in "abcdefghij"])
    lines = (" ".join(words[random.random(100) < 0.1]) for _ in range(400))
    source = corpora.write_lines(tmp_path / "noise.txt", lines)
    noisy = succeed("run", source, "--out", tmp_path / "a", *UNTRACKED)
    sound = succeed("run", themed_file, "--out", tmp_path / "b", *UNTRACKED)
    assert ["No topics were found" in each.err for each in (noisy, sound)] == [True, False]
    assert "Coherence" in sound.out


@pytest.mark.parametrize("seed", range(3))
def test_auto_keeps_no_twin_of_a_topic_that_lacks_one_of_its_words(seed):
    model = NoisyOR(random_state=seed).fit(corpora.dated(1500, seed)[0])
    assert model.network_.structure.layers[0] == 4


@pytest.mark.parametrize("n_topics", [200, 3500])
def test_topics_are_placed_as_scikit_learn_places_them(n_topics):
    rows = sparse.random_array((n_topics, 100), density=0.1, rng=0).tocsr()
    expected = PCA(48, svd_solver="full").fit_transform(rows.toarray())
    np.testing.assert_allclose(abs(principal_components(rows)[:, ::-1]), abs(expected), atol=1e-7)
