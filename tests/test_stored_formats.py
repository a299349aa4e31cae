"""Folders that a release wrote. If one of these fails, add a migration: never new fixtures."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import noisyor
from noisyor.preprocessing.shards import Shards
from tests import corpora
from tests.commands import metrics_of, succeed

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    return Path("run")


@pytest.mark.parametrize("name", ["model", "table-model"])
def test_a_model_gives_what_it_gave(name):
    expected = json.loads((FORMAT_1 / "expected.json").read_text())[name]
    model, rows = noisyor.load(FORMAT_1 / name), expected["rows"]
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
