"""Folders that a release wrote. If one of these fails, add a migration: never new fixtures."""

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

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())
# What began `finished` and the two runs that were killed. It leaves all else to the defaults.
COMMAND = ["run", "texts.txt", *UNTRACKED, *sets(checkpoints__every_steps=50)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    return Path("run")


def opened(name, release=FORMAT_1):
    path = release / name
    return pickle.loads(path.read_bytes()) if path.is_file() else noisyor.load(path)


def parameters_of(folder):
    return noisyor.load(folder).network_.parameters


@pytest.mark.parametrize(
    ("release", "name"),
    [
        *((FORMAT_1, name) for name in ("model", "table-model", "estimator.pickle")),
        *((FORMAT_2, name) for name in ("model", "estimator.pickle")),
    ],
)
def test_a_model_gives_what_it_gave(release, name):
    expected = json.loads((release / "expected.json").read_text())[name]
    model = opened(name, release)
    rows = expected["rows"]
    rows = pd.DataFrame(rows) if isinstance(rows, dict) else rows
    assert (model.topic_names_, model.top_words(3)) == (expected["names"], expected["top_words"])
    np.testing.assert_allclose(
        model.transform(rows).toarray(), expected["probabilities"], atol=0.01
    )
    np.testing.assert_allclose(model.score_samples(rows), expected["elbo"], atol=0.01)


def test_the_shards_hold_their_texts(run):
    shards, texts = Shards.open(run / "shards"), Path("texts.txt").read_text().splitlines()
    rows = corpora.rows_of(shards, shards.train) | corpora.rows_of(shards, shards.test)
    assert [rows[row] for row in range(len(texts))] == [set(text.split()[1:]) for text in texts]


def test_a_run_is_up_to_date_and_gets_a_report(run):
    before = corpora.files_of(run / "model")
    err = succeed("run", "--config", run / "config.yaml", "--out", run).err
    assert err.count("up to date") == 4
    assert corpora.files_of(run / "model") == before
    assert "granite" in (run / "report.html").read_text()


@pytest.mark.parametrize(("lost", "resumed_from"), [("step-*120", 100), ("step-*", 0), ("*", 0)])
def test_training_goes_on_from_a_checkpoint_the_search_or_the_graph(run, lost, resumed_from):
    before = metrics_of(run)["test_elbo"]
    for folder in [run / "model", *(run / "checkpoints").glob(lost)]:
        shutil.rmtree(folder)
    succeed("run", "--config", run / "config.yaml", "--out", run)
    assert metrics_of(run)["resumed_from_step"] == resumed_from
    assert metrics_of(run)["test_elbo"] == pytest.approx(before, abs=0.05)


def test_a_pickled_estimator_keeps_its_settings_and_goes_on_learning(run):
    model, texts = opened("estimator.pickle"), Path("texts.txt").read_text().splitlines()
    parameters = model.get_params()
    assert parameters.keys() == noisyor.NoisyOR().get_params().keys()
    assert (parameters["random_state"], parameters["threshold"]) == (3, 0.2)
    before = model.score(texts)
    model.partial_fit(texts).save("saved")
    assert noisyor.load("saved").score(texts) > before - 0.1
    assert noisyor.load("saved").topic_names_[0] == "renamed"


def test_a_logged_model_serves_what_it_served(run):
    expected = EXPECTED["logged"]
    found = mlflow.pyfunc.load_model("logged").predict(pd.DataFrame({"text": expected["rows"]}))
    assert found["names"].tolist() == expected["answer"]["names"]
    assert found["topics"].tolist() == expected["answer"]["topics"]
    np.testing.assert_allclose(found["elbo"], expected["answer"]["elbo"], atol=1e-3)


def test_the_command_that_began_a_run_finds_it_finished(run):
    before = corpora.files_of(Path("finished/model"))
    for _ in range(2):  # The second time, this release has written the settings.
        assert succeed(*COMMAND, "--out", "finished").err.count("up to date") >= 4
    assert corpora.files_of(Path("finished/model")) == before
    changed = sets(train__search__rounds=3)
    assert "train.search.rounds = 30, not 3" in refused(*COMMAND, "--out", "finished", *changed)


def test_a_run_that_was_killed_in_adam_ends_as_it_would_have(run):
    assert "Resuming from step 50" in succeed(*COMMAND, "--out", "killed-in-adam").err
    np.testing.assert_allclose(parameters_of("killed-in-adam"), parameters_of("finished"), 1e-3)


def test_a_run_that_was_killed_in_the_search_goes_on(run):
    assert "after round 2" in succeed(*COMMAND, "--out", "killed-in-search").err
    found, expected = (metrics_of(Path(name)) for name in ("killed-in-search", "finished"))
    assert (found["layers"], found["words"]) == (expected["layers"], expected["words"])
    assert found["test_elbo"] > expected["test_elbo"] - 0.1


@pytest.mark.parametrize("changes", [{"points": [0.5]}, {"elbos": 1}, {"seconds": "x"}])
def test_a_damaged_round_under_a_sound_step_is_named(run, changes):
    folder = Path("killed-in-adam/checkpoints/search-008")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))
    assert f"{folder} is damaged" in succeed(*COMMAND, "--out", "killed-in-adam").err


def test_the_papers_preset_learns_what_it_learned(run):
    steps = sets(train__max_product_steps=300, train__variational_steps=50)
    succeed(*COMMAND, "--out", "paper", "--preset", "paper", *steps)
    # The release's own last digits followed the compiler's options.
    np.testing.assert_allclose(parameters_of("paper"), parameters_of("paper-model"), 1e-4, 1e-6)


def test_a_run_of_format_2_is_finished_and_resumes_to_its_model(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_2, tmp_path / "copy"))
    command = ["run", "texts.csv", "--keep", "year", "--out", "finished", *COMMAND[2:]]
    assert succeed(*command).err.count("up to date") == 4
    assert '"year"' in Path("finished/report.html").read_text()
    for lost in ("model", "checkpoints/step-000000120"):
        shutil.rmtree(Path("finished", lost))
    assert "Resuming from step 100" in succeed(*command).err
    np.testing.assert_allclose(
        parameters_of("finished"), parameters_of(FORMAT_2 / "finished"), 1e-3
    )
