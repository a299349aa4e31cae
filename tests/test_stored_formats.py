"""What each release stored. If one of these fails, add a migration: never new fixtures.

Format 1 is of release 0.1.0, and format 2 of 0.2.0. Each `expected.json` has the answers of its own
release, but format 1's kinds, parents and main topics are those that 0.2.0 first gave. Paths were
made relative, and format 2's logged model lacks its zip of noisyor's source.
"""

import json
import pickle
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import noisyor
from noisyor.preprocessing.shards import Shards
from tests import corpora
from tests.commands import UNTRACKED, metrics_of, refused, sets, succeed

FIXTURES = Path(__file__).parent / "fixtures"
# What began `finished` and the runs that were killed. It leaves all else to the defaults.
INPUTS = {1: ["texts.txt"], 2: ["texts.csv", "--keep", "year"]}
FLAGS = [*UNTRACKED, *sets(checkpoints__every_steps=50)]

every_format = pytest.mark.parametrize("version", INPUTS)
format_1 = pytest.mark.parametrize("version", [1])


@pytest.fixture(autouse=True)
def _in_a_copy(version, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / f"format-{version}", tmp_path / "copy"))


@pytest.fixture
def command(version):
    return ["run", *INPUTS[version], *FLAGS]


def opened(name):
    path = Path(name)
    return pickle.loads(path.read_bytes()) if path.is_file() else noisyor.load(path)


def expected_of(name):
    return json.loads(Path("expected.json").read_text())[name]


def stored_texts():
    if Path("texts.csv").exists():
        return pd.read_csv("texts.csv")["text"].tolist()
    return Path("texts.txt").read_text().splitlines()


def subjects_of(run):
    """The five first words of each topic that the first layer shows."""
    table = noisyor.load(run).topic_table(5)
    return list(map(set, table.query("layer == 1 and kind == 'topic'")["words"]))


def assert_as_good(run, finished):
    """Training that an earlier release began is promised a sound model, and not the same bits."""
    found, expected = metrics_of(Path(run)), metrics_of(Path(finished))
    assert found["words"] == expected["words"]
    assert found["test_elbo"] > expected["test_elbo"] - 0.05
    subjects = subjects_of(run)
    meets = np.array([[len(words & theme) >= 2 for theme in corpora.THEMES] for words in subjects])
    assert meets.any(axis=0).all()
    assert (meets.sum(axis=1) == 1).all()
    assert len(subjects) <= len(subjects_of(finished))  # Format 1 has a theme in two parts.


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *((1, name) for name in ("model", "table-model", "estimator.pickle")),
        *((2, name) for name in ("finished", "edited", "model", "estimator.pickle")),
    ],
)
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_a_model_gives_what_it_gave(name, is_saved_again):
    model, expected = opened(name), expected_of(name)
    if is_saved_again:
        model.save("again")
        model = opened("again")
    rows, table = expected["rows"], model.topic_table()
    rows = pd.DataFrame(rows) if isinstance(rows, dict) else rows
    assert (model.topic_names_, model.top_words(3)) == (expected["names"], expected["top_words"])
    assert table["kind"].tolist() == expected["kinds"]
    assert table["parent"].fillna(-1).tolist() == expected["parents"]
    assert model.predict(rows).tolist() == expected["main_topics"]
    np.testing.assert_allclose(
        model.transform(rows).toarray(), expected["probabilities"], atol=0.01
    )
    np.testing.assert_allclose(model.score_samples(rows), expected["elbo"], atol=0.01)


@pytest.mark.parametrize("version", [2])
def test_a_model_keeps_its_phrases_its_levels_and_its_edits():
    model = opened("edited")
    columns = model.binarize(["Sweet potato, bears"]).indices.tolist()
    assert sorted(columns) == sorted(model.vocabulary_[word] for word in ("sweet potato", "bear"))
    assert len(model.network_.exposure_levels) == 6
    assert model.previous_ids_ == [[0], [1, 2], [0], [4]]


@every_format
def test_a_pickled_estimator_keeps_its_settings_and_goes_on_learning():
    model, texts = opened("estimator.pickle"), stored_texts()
    parameters = model.get_params()
    assert parameters.keys() == noisyor.NoisyOR().get_params().keys()
    assert (parameters["random_state"], parameters["threshold"]) == (3, 0.2)
    before = model.score(texts)
    model.partial_fit(texts).save("saved")
    assert noisyor.load("saved").score(texts) > before - 0.1
    assert noisyor.load("saved").topic_names_[0] == "renamed"


@every_format
def test_a_logged_model_serves_what_it_served():
    expected = expected_of("logged")
    found = mlflow.pyfunc.load_model("logged").predict(pd.DataFrame({"text": expected["rows"]}))
    assert found["names"].tolist() == expected["answer"]["names"]
    assert found["topics"].tolist() == expected["answer"]["topics"]
    np.testing.assert_allclose(found["elbo"], expected["answer"]["elbo"], atol=1e-3)


@format_1
def test_the_shards_hold_their_texts():
    shards, texts = Shards.open(Path("run/shards")), stored_texts()
    rows = corpora.rows_of(shards, shards.train) | corpora.rows_of(shards, shards.test)
    assert [rows[row] for row in range(len(texts))] == [set(text.split()[1:]) for text in texts]


@every_format
def test_a_stored_tokenizer_reads_the_texts_as_it_did_for_the_shards():
    shards, model = Shards.open(Path("finished/shards")), opened("finished")
    rows = corpora.rows_of(shards, shards.train) | corpora.rows_of(shards, shards.test)
    words, found = np.array(list(model.vocabulary_)), model.binarize(stored_texts()).tolil().rows
    assert dict(enumerate(set(words[columns]) for columns in found)) == rows


@every_format
def test_the_command_that_began_a_run_finds_it_finished(command):
    def stored():
        files = corpora.files_of(Path("finished"))
        rewritten = ("report.html", "typical-texts.json", "config.yaml")
        return {path: files[path] for path in files if path.name not in rewritten}

    before = stored()
    # The report is this release's to write. The second time, it has written the settings too.
    for n_kept in (4, 5):
        assert succeed(*command, "--out", "finished").err.count("up to date") == n_kept
        assert stored() == before
    page = Path("finished/report.html").read_text()
    assert all(name in page for name in opened("finished").topic_names_)
    assert ('"year"' in page) == ("year" in command)
    changed = sets(train__search__rounds=3)
    assert "train.search.rounds = 30, not 3" in refused(*command, "--out", "finished", *changed)


@pytest.mark.parametrize(("version", "run"), [(1, "run"), (2, "finished")])
def test_a_runs_own_settings_find_it_finished(run):
    before = corpora.files_of(Path(run, "model"))
    err = succeed("run", "--config", f"{run}/config.yaml", "--out", run).err
    assert err.count("up to date") == 4
    assert corpora.files_of(Path(run, "model")) == before
    assert "granite" in Path(run, "report.html").read_text()


@pytest.mark.parametrize(
    ("version", "run", "note"),
    [
        (1, "killed-in-search", "after round 2"),
        (1, "killed-in-adam", "Resuming from step 50"),
        (2, "killed-in-search", "after round 3"),  # With a best network beside the latest.
        (2, "killed-after-outline", "after round 8"),  # With themes, and a round still to go.
        (2, "killed-in-adam", "Resuming from step 50"),
    ],
)
def test_a_killed_run_goes_on_to_a_sound_model(command, run, note):
    err = succeed(*command, "--out", run).err
    assert note in err
    assert (err.count("up to date"), "damaged" in err) == (2, False)  # The shards and the graph.
    assert_as_good(run, "finished")
    if run == "killed-in-adam":  # Its search was over.
        found, expected = (opened(name).network_.weights.nonzero() for name in (run, "finished"))
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("version", "run", "lost", "resumed_from"),
    [
        (1, "run", "step-*120", 100),
        (1, "run", "step-*", 0),
        (1, "run", "*", 0),
        (2, "finished", "step-*120", 100),
        (2, "finished", "*", 0),
    ],
)
def test_training_goes_on_from_a_checkpoint_the_search_or_the_graph(run, lost, resumed_from):
    shutil.copytree(run, "before")
    for folder in [Path(run, "model"), *Path(run, "checkpoints").glob(lost)]:
        shutil.rmtree(folder)
    succeed("run", "--config", f"{run}/config.yaml", "--out", run)
    assert metrics_of(Path(run))["resumed_from_step"] == resumed_from
    assert_as_good(run, "before")


@format_1
@pytest.mark.parametrize("changes", [{"points": [0.5]}, {"elbos": 1}, {"seconds": "x"}])
def test_a_damaged_round_under_a_sound_step_is_named(command, changes):
    folder = Path("killed-in-adam/checkpoints/search-008")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))
    assert f"{folder} is damaged" in succeed(*command, "--out", "killed-in-adam").err


@format_1
def test_the_papers_preset_learns_what_it_learned(command):
    steps = sets(train__max_product_steps=300, train__variational_steps=50)
    succeed(*command, "--out", "paper", "--preset", "paper", *steps)
    found, expected = (opened(name).network_.parameters for name in ("paper", "paper-model"))
    # The release's own last digits followed the compiler's options.
    np.testing.assert_allclose(found, expected, 1e-4, 1e-6)
