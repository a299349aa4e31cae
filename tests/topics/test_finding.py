"""Finding topics and documents, novelty, and a notebook's habits."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer

import noisyor
from noisyor import InputError, NoisyOR
from noisyor.preprocessing.shards import Shards
from tests import corpora
from tests.commands import SHORT, UNTRACKED, refused, succeed

HOSTILE = "<img src=x> $\\frac$"


def test_the_table_has_the_planted_words_weights_and_shares(dated):
    table = dated[0].topic_table(6)
    assert sorted(map(sorted, table["words"])) == sorted(map(sorted, corpora.THEMES))
    np.testing.assert_allclose(table["weights"].tolist(), 0.7, atol=0.08)
    np.testing.assert_allclose(table["share"], 0.29, atol=0.05)
    assert table["parent"].isna().all()


def test_topics_are_found_by_a_form_a_text_or_a_name(dated):
    model = dated[0]
    music, rocks = (model.predict([word])[0] for word in ("oboe", "slate"))
    assert model.find_topics('"OBOE".').tolist() == [music]
    assert model.find_topics("granite, flint and a harp").tolist() == [rocks, music]
    assert model.find_topics("zebra").tolist() == []
    assert model.rename_topics({rocks: "Geology"}).find_topics("geology").tolist() == [rocks]


def test_documents_are_found_past_the_first_batch(dated):
    model, texts = dated[0], ["a wolf"] * 9000 + ["drum", "harp flute cello oboe"]
    assert model.top_documents(iter(texts), model.find_topics("oboe")[0]).tolist() == [9001, 9000]
    assert set(model.similar("violin", texts, 2)) == {9000, 9001}  # They share no word.
    with pytest.raises(InputError, match="Text 9002"):
        model.similar("violin", [*texts, 5])
    with pytest.raises(InputError, match="no word"):
        model.similar("zebra", texts)


def test_novelty_goes_by_the_words_and_not_by_their_number(dated):
    model, texts, _ = dated
    usual, lengths = model.novelty(texts), [len(text.split()) for text in texts]
    strange = model.novelty(["referee", "goal referee striker keeper offside penalty wolf"])
    assert strange.min() > usual.max()
    assert abs(np.corrcoef(usual, lengths)[0, 1]) < 0.4
    assert model.novelty(texts[:1])[0] == pytest.approx(usual[0])


def test_a_word_that_training_met_once_is_less_strange_than_one_that_it_never_met(tmp_path):
    NoisyOR([4], random_state=0).fit([*corpora.themed(300), "aardvark"]).save(tmp_path)
    met, never = noisyor.load(tmp_path).novelty(["aardvark", "referee"])
    assert never > met + 1
    assert "aardvark" not in (tmp_path / "model.json").read_text()


def test_novelty_comes_with_the_level_of_the_held_out_documents(tmp_path):
    random, letters = np.random.default_rng(0), list("bcdfghklmnprstvz")
    rare = ["".join(word) + "o" for word in random.choice(letters, (600, 3))]
    texts = np.array(
        [f"{text} {word}" for text, word in zip(corpora.themed(600), rare, strict=True)]
    )
    source, out = corpora.write_lines(tmp_path / "a.txt", texts), tmp_path / "run"
    succeed("run", source, "--out", out, "--topics", 4, *SHORT, *UNTRACKED)
    model, held_out = noisyor.load(out), texts[Shards.open(out / "shards").test.read(0).ids]
    level = model.held_out_novelty_
    np.testing.assert_allclose(level, np.sort(model.novelty(held_out)), atol=1e-3)
    assert model.novelty(texts).mean() + 0.5 < level.mean()

    unseen = corpora.write_lines(tmp_path / "b.txt", held_out)
    said = succeed("transform", out, unseen, "--novelty", "--out", tmp_path / "tags.csv").err
    assert f"{level.mean():.2f} on average, against {level.mean():.2f} in {len(level)} " in said
    assert model.rename_topics({0: "Mine"}).held_out_novelty_.tolist() == level.tolist()
    assert not hasattr(model.remove_topics([0]), "held_out_novelty_")
    assert not hasattr(model.partial_fit(texts[:50]), "held_out_novelty_")


def test_the_commands_find_and_list(dated, tmp_path):
    model, folder, source = dated[0], tmp_path / "model", tmp_path / "a.csv"
    music = model.find_topics("oboe")[0]
    model.save(folder)
    source.write_text("id,text\n=a(),a wolf and a bear\nb,flute and harp\nc,a referee and a goal\n")
    assert succeed("find", folder, "--like", "oboe").out.split()[0] == str(music)
    found = succeed("find", folder, source, "--topic", music, "--keep", "id").out
    assert found == "Document 2:  b  flute and harp\n"
    succeed("find", folder, source, "--like", "lynx", "--keep", "id", "--out", tmp_path / "f.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "f.xlsx").active["D2"]
    assert (cell.value, cell.data_type) == ("=a()", "s")
    assert "one of" in refused("find", folder, source)
    succeed("topics", folder, "--out", tmp_path / "topics.xlsx")
    assert (
        pd.read_excel(tmp_path / "topics.xlsx", engine="openpyxl")["name"].tolist()
        == model.topic_names_
    )
    succeed("transform", folder, source, "--novelty", "--out", tmp_path / "tags.csv")
    expected = model.novelty(pd.read_csv(source)["text"])
    np.testing.assert_allclose(pd.read_csv(tmp_path / "tags.csv")["novelty"], expected, atol=1e-3)


def test_a_cell_and_the_plots_show_names_as_text(dated):
    model, texts, years = dated
    model = model.rename_topics({0: HOSTILE})
    shown = model._repr_mimebundle_()["text/html"]
    assert ("&lt;img" in shown, "<img" in shown) == (True, False)
    assert "NoisyOR" in NoisyOR()._repr_html_()
    bars = model.plot_prevalence(texts, np.where(years > 2000, HOSTILE, "b"), 0)
    line = model.plot_prevalence(texts, pd.Series(years, name="year"), "oboe")
    for figure in (model.plot_topics(), bars, line):
        figure.savefig(io.BytesIO())
    shares = model.prevalence(texts, years).query(f"topic == {model.find_topics('oboe')[0]}")
    np.testing.assert_allclose(line.axes[0].lines[0].get_xydata(), shares[["group", "share"]])
    assert (line.axes[0].get_xlabel(), bars.axes[0].get_title()) == ("year", HOSTILE)


@pytest.mark.parametrize("as_dates", [False, True])
def test_a_plotted_line_has_its_mentions_and_breaks_where_there_are_no_documents(dated, as_dates):
    model, texts, years = dated
    months = np.array([1, 2, 3, 7, 8])[years % 5]
    by = pd.to_datetime([f"2024-{month:02}-01" for month in months]) if as_dates else months
    table = model.prevalence(texts, by).query("topic == 0")
    figure = model.plot_prevalence(texts, by, 0)
    figure.savefig(io.BytesIO())
    for line, name in zip(figure.axes[0].lines, ("share", "mentions"), strict=True):
        np.testing.assert_array_equal(
            line.get_ydata(), np.insert(table[name].to_numpy(), 3, np.nan)
        )


def test_scikit_learn_can_ask_for_a_frame(dated):
    model, texts = dated[0], pd.Series(dated[1][:200], index=range(500, 700))
    frame = clone(model).set_output(transform="pandas").fit_transform(texts)
    assert (frame.shape, frame.index[0]) == ((200, 4), 500)
    with config_context(transform_output="polars"):
        assert model.transform(texts).columns == list(model.get_feature_names_out())


def test_a_vectorizers_words_are_saved(dated, tmp_path):
    vectorizer = CountVectorizer(stop_words="english")
    counts = vectorizer.fit_transform(dated[1])
    model = NoisyOR([4], random_state=0).fit(counts)
    with pytest.raises(InputError, match="2 words for 24"):
        model.set_words(["a", "b"])
    model.set_words(vectorizer.get_feature_names_out()).save(tmp_path)
    loaded = noisyor.load(tmp_path)
    assert sorted(map(sorted, loaded.top_words(6))) == sorted(map(sorted, corpora.THEMES))
    assert (loaded.transform(counts) != model.transform(counts)).nnz == 0
