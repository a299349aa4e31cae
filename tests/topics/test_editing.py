"""Editing and growing a model."""

from copy import copy

import mlflow
import numpy as np
import pytest

import noisyor
from noisyor import InputError
from noisyor.pipeline.tracking.serving import write_mlflow_model
from tests import corpora
from tests.commands import SHORT, UNTRACKED, refused, succeed

SPORT = ["goal", "referee", "striker", "keeper", "offside", "penalty"]


def has(model, texts):
    return model.transform(texts).toarray() > 0.5


def sport(count):
    random = np.random.default_rng(1)
    return [" ".join(random.permutation(SPORT)[:4]) for _ in range(count)]


def test_a_merged_topic_is_on_where_either_part_was(dated):
    model, texts, _ = dated
    merged, before = model.merge_topics([[3, 1]]), has(model, texts)
    assert merged.previous_ids_ == [[0], [1, 3], [2]]
    assert (
        has(merged, texts) == np.c_[before[:, 0], before[:, 1] | before[:, 3], before[:, 2]]
    ).mean() > 0.99
    assert not hasattr(model, "previous_ids_")


def test_removing_leaves_the_others_their_documents_and_names(dated):
    model, texts, _ = dated
    smaller = model.rename_topics({2: "Mine"}).remove_topics([0])
    assert smaller.topic_names_ == [model.topic_names_[1], "Mine", model.topic_names_[3]]
    assert (has(smaller, texts) == has(model, texts)[:, 1:]).mean() > 0.995


def test_splitting_undoes_a_merge(dated):
    model, texts, _ = dated
    parted = model.merge_topics([[0, 1]]).split_topic(0, iter(texts))
    assert sorted(map(sorted, parted.top_words(6))) == sorted(map(sorted, corpora.THEMES))
    assert parted.score(texts) > model.score(texts) - 0.2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.merge_topics([0, 1]), "lists of two"),
        (lambda m: m.merge_topics([[0, 1], [1, 2]]), "twice"),
        (lambda m: m.remove_topics([4]), "no topic 4"),
        (lambda m: m.remove_topics([0, 1, 2, 3]), "must stay"),
        (lambda m: m.split_topic(0, ["zebra"]), "give more"),
        (lambda m: m.rename_topics({-1: "x"}), "no topic -1"),
    ],
)
def test_a_bad_edit_is_refused(dated, edit, message):
    with pytest.raises(InputError, match=message):
        edit(dated[0])


def test_the_commands_ids_are_the_first_models_and_its_result_serves(
    themed_run, themed_file, tmp_path
):
    out = tmp_path / "edited"
    edits = [
        "--merge",
        "1,2",
        "--remove",
        0,
        "--split",
        3,
        "--rename",
        "1=Both",
        "--data",
        themed_file,
    ]
    assert "Both  (was 1, 2)" in succeed("edit", themed_run, "--out", out, *edits).out
    edited = noisyor.load(out)
    assert edited.previous_ids_ == [[1, 2], [3], [3], [4], [5]]
    text = " ".join(edited.top_words(4)[0])
    (tmp_path / "scratch").mkdir()
    served = mlflow.pyfunc.load_model(str(write_mlflow_model(edited._model, tmp_path / "scratch")))
    assert "Both" in served.predict([text])["names"][0]
    assert "--overwrite" in refused("edit", themed_run, "--out", out, "--remove", 0)
    assert "go together" in refused("edit", themed_run, "--out", tmp_path / "b", "--split", 0)
    assert "no topic 9" in refused("edit", themed_run, "--out", tmp_path / "b", "--remove", 9)


@pytest.mark.parametrize("n_old", [0, 300])
def test_growth_adds_one_topic_for_one_theme_and_keeps_the_others(dated, n_old):
    model, texts, _ = dated
    model = model.rename_topics({1: "Mine"})
    grown = copy(model).set_params(grow=True).partial_fit(sport(200) + texts[:n_old])
    assert grown.previous_ids_ == [[0], [1], [2], [3], []]
    assert grown.topic_names_[:4] == model.topic_names_
    assert set(grown.top_words(6)[4]) == set(SPORT)
    assert set(grown.predict(sport(20))) == {4}
    assert (has(grown, texts)[:, :4] == has(model, texts)).mean() > 0.995
    assert 4 not in grown.predict(texts)


def test_more_of_the_same_adds_nothing(dated):
    grown = copy(dated[0]).set_params(grow=True).partial_fit(corpora.dated(400, seed=7)[0])
    assert grown.previous_ids_ == [[0], [1], [2], [3]]


def test_what_only_the_teaching_documents_have_is_no_new_topic(themed_run, tmp_path):
    texts = corpora.themed(300, 5)
    source = corpora.write_lines(tmp_path / "new.txt", sport(100) + texts)
    command = ["run", source, "--grow", "--continue-from", themed_run, *SHORT, *UNTRACKED]
    # The second has sport, but in far fewer documents than taught it.
    for name, held_out in [("none", texts[:100]), ("few", sport(200)[-3:] + texts[:100])]:
        test = corpora.write_lines(tmp_path / f"{name}.txt", held_out)
        said = succeed(*command, "--test", test, "--out", tmp_path / name).err
        assert "Of 1 proposed topics, 0 rose" in said
        assert all(noisyor.load(tmp_path / name).previous_ids_)


def test_the_command_grows_a_model_and_lists_what_is_new(themed_run, tmp_path):
    source = corpora.write_lines(tmp_path / "new.txt", sport(200) + corpora.themed(200, 3))
    command = ["run", source, "--out", tmp_path / "run", "--grow", *UNTRACKED]
    assert "--continue-from" in refused(*command)
    said = succeed(*command, "--continue-from", themed_run).err
    grown = noisyor.load(tmp_path / "run")
    assert f"New topics: 1.\n  4  {grown.topic_names_[4]}" in said
    assert grown.previous_ids_ == [[0], [1], [2], [3], [], [4], [5]]
    assert "referee" in (tmp_path / "run/report.html").read_text()
