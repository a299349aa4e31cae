"""A document's passages lie on one side: for testing, for validation or for training."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import noisyor
from noisyor import InputError, NoisyOR
from noisyor.preprocessing import seen_words
from noisyor.preprocessing.examples import read_examples
from noisyor.preprocessing.holdout import order_rows
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.taught import TAUGHT_FIELD
from noisyor.preprocessing.text_settings import TextSettings
from noisyor.progress import Warnings
from noisyor.training.search.passes import Blocks
from tests import corpora
from tests.commands import UNTRACKED, refused, sets, succeed
from tests.corpora import write_lines
from tests.preprocessing.test_copies import prose


def sides(shards, homes):
    """The documents that have a row in validation, in the rest of training, and in the test."""
    train, test = (np.concatenate([s.ids for s in split]) for split in (shards.train, shards.test))
    parts = [*np.split(train, [shards.train.n_validation]), test]
    return [set(np.asarray(homes)[rows].tolist()) for rows in parts]


@given(st.lists(st.integers(1, 3000), min_size=3, max_size=40), st.floats(0.01, 0.99))
def test_no_document_is_parted_whatever_their_lengths(sizes, share):
    documents = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    n_rows = len(documents)
    order = order_rows(documents, min(max(1, round(share * n_rows)), n_rows - 2), 0)
    np.testing.assert_array_equal(np.sort(order.positions), np.arange(n_rows))
    side = np.searchsorted([order.n_validation or 0, order.n_train], order.positions, "right")
    assert len(np.unique(3 * documents + side)) == len(sizes)
    assert 2 <= order.n_train < n_rows
    assert (order.n_validation or 0) <= order.n_train / 10


def test_a_tenth_is_held_out_by_the_seed_and_the_passages_are_mixed():
    documents = np.repeat(np.arange(500), np.random.default_rng(0).integers(1, 40, 500))
    wanted = len(documents) // 10
    first, second = (order_rows(documents, wanted, seed) for seed in (0, 1))
    held = [set(documents[order.positions >= order.n_train]) for order in (first, second)]
    assert len(held[0] & held[1]) < 15
    assert len(documents) - first.n_train == pytest.approx(wanted, abs=20)
    assert first.n_validation == pytest.approx(first.n_train / 20, abs=20)
    assert len(set(documents[np.argsort(first.positions)[1000:1100]])) > 75


@pytest.mark.parametrize("drop_copies", [True, False])
def test_split_holds_out_whole_documents_however_the_input_is_cut(tmp_path, drop_copies):
    source, text = write_lines(tmp_path / "a.txt", prose(200, 80)), TextSettings()
    options = {"text": replace(text, drop_copies=drop_copies), "split": 10}
    shards = corpora.shard(source, tmp_path / "s", **options)
    assert list(map(len, sides(shards, np.arange(1600) // 8))) == [9, 171, 20]
    corpora.shard(source, tmp_path / "t", piece_bytes=20_000, **options)
    assert corpora.files_of(tmp_path / "t") == corpora.files_of(tmp_path / "s")


def test_a_name_joins_rows_that_lie_apart_and_a_blank_joins_none(tmp_path):
    names = [f"speech {row % 150}" for row in range(1500)] + [""] * 300
    frame = pd.DataFrame({"Speech": names, "text": prose(1800)})
    (tmp_path / "in").mkdir()
    for part in range(3):
        frame[600 * part : 600 * part + 600].to_csv(tmp_path / f"in/{part}.csv", index=False)
    options = {"document": "speech", "text_column": "text", "piece_bytes": 1000}
    shards = corpora.shard(tmp_path / "in", tmp_path / "s", **options)
    found = sides(shards, [name or str(row) for row, name in enumerate(names)])
    assert sum(map(len, found)) == 450
    assert all(any(map(str.isdecimal, side)) for side in found)


def test_a_few_validation_documents_do_not_crowd_the_examples(tmp_path, monkeypatch):
    monkeypatch.setattr("noisyor.pipeline.stages.texts.MOST_EXAMPLES", 100)
    source, out = write_lines(tmp_path / "a.txt", prose(40, 400)), tmp_path / "run"
    succeed("prepare", source, "--split", 10, "--out", out)
    rows = Shards.open(out / "shards").train.sample(100).ids
    assert set(read_examples(out / "examples")) == set(rows.tolist())
    assert np.bincount(rows // 40).max() < 12


def test_one_long_document_is_tested_on_stretches_and_says_so(tmp_path):
    source, out = write_lines(tmp_path / "a.txt", prose(1, 2000)), tmp_path / "run"
    assert "only 1 document," in succeed("prepare", source, "--split", 10, "--out", out).err
    held = Shards.open(out / "shards").test.read(0).ids
    assert (len(held), len(set(held // 10))) == (20, 2)


@pytest.mark.parametrize("options", [["--preset", "paper"], sets(defaults=2)])
def test_the_papers_preset_and_earlier_defaults_split_by_row(tmp_path, options):
    source = write_lines(tmp_path / "a.txt", prose(20, 100))
    succeed("prepare", source, "--split", 10, "--out", tmp_path / "run", *options)
    plain = corpora.shard(write_lines(tmp_path / "b.txt", prose(200)), tmp_path / "s")
    held = Shards.open(tmp_path / "run/shards").test.read(0).ids
    np.testing.assert_array_equal(held, plain.test.read(0).ids)


def test_the_command_and_the_estimator_validate_on_the_same_whole_documents(tmp_path, monkeypatch):
    texts, homes, out = corpora.themed(1100), np.arange(1100) // 16, tmp_path / "run"
    pd.DataFrame({"text": texts, "speech": homes}).to_csv(tmp_path / "a.csv", index=False)
    test = tmp_path / "b.csv"
    pd.DataFrame({"text": corpora.themed(20, 1)}).to_csv(test, index=False)
    scored, mean_elbo = set(), Blocks.mean_elbo
    monkeypatch.setattr(
        Blocks, "mean_elbo", lambda self, rows, net: scored.add(rows) or mean_elbo(self, rows, net)
    )
    command = ["run", tmp_path / "a.csv", "--test", test, "--topics", 4, "--out", out, *UNTRACKED]
    succeed(*command, "--document", "speech")
    validation, training, _ = sides(Shards.open(out / "shards"), homes)
    assert validation.isdisjoint(training)
    model = NoisyOR([4], random_state=0).fit(texts, documents=homes)
    assert scored == {range(np.isin(homes, list(validation)).sum())}
    np.testing.assert_array_equal(noisyor.load(out).network_.parameters, model.network_.parameters)
    assert "other documents" in refused(*command)
    with pytest.raises(InputError, match="documents has 2 values for 1,100 rows"):
        model.partial_fit(texts, documents=[1, 2])


@pytest.mark.parametrize(
    ("flags", "n_rows"),
    [([], 1), (sets(text__drop_copies=False), 1), (["--split", "10"], 4), (["--grow"], 1)],
)
def test_no_text_that_taught_a_model_tests_its_continuation(themed_run, tmp_path, flags, n_rows):
    earlier = read_examples(themed_run / "examples")  # So few that it holds every training text.
    assert len(earlier) == Shards.open(themed_run / "shards").train.n_rows
    old = [text for text in earlier.values() if len(text.split()) <= 10 or n_rows == 1]
    source = write_lines(tmp_path / "all.txt", [*prose(100, 40), *old])
    command = ["prepare", source, *flags, *UNTRACKED, "--out", tmp_path / "next"]
    succeed(*command, "--continue-from", themed_run / "model")
    shards = Shards.open(tmp_path / "next/shards")
    held_out = shards.test.read(0).ids
    assert len(old) > 50
    assert held_out.max() < 100 * n_rows
    assert len(held_out) == (20 if "--grow" in flags else 10) * n_rows
    # It hands the earlier texts on, with its own.
    bits = seen_words.unpacked(shards.manifest[TAUGHT_FIELD])
    assert seen_words.were_seen(bits, earlier.values()).all()


def test_a_model_that_knows_every_document_is_said_to_have_no_fair_test():
    with pytest.warns(UserWarning, match="learned from all"):
        order = order_rows(np.arange(50), 5, 0, Warnings(), np.ones(50, bool))
    assert order.n_train == 45
