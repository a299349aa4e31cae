"""Awkward inputs, through the command."""

import csv
import gzip
import json

import pytest

from noisyor.pipeline.run.folder import RunFolder
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH
from noisyor.preprocessing.shards import Shards
from tests import corpora
from tests.commands import SHORT, UNTRACKED, metrics_of, refused, sets, succeed


def words_of(run):
    return set(json.loads((run / "shards/vocabulary.json").read_text())["words"])


def test_the_summary_counts_the_rows_without_words(tmp_path):
    lines = ["bear wolf", "", "   ", "of the", "leek bean"] * 3
    source = corpora.write_lines(tmp_path / "a.txt", lines)
    err = succeed("prepare", source, "--test", source, "--out", tmp_path / "run").err
    assert "15 training and 15 test documents, over 4 words. 9 and 9 of them hold none" in err
    shards = Shards.open(tmp_path / "run/shards")
    rows = corpora.rows_of(shards, shards.train)
    assert [bool(rows[row]) for row in range(15)] == [True, False, False, False, True] * 3


def test_twenty_words_shrink_the_default_layers_and_refuse_wide_ones(tmp_path, themed_file):
    command = ["run", themed_file, *sets(text__vocabulary_size=20), *SHORT, *UNTRACKED, "--out"]
    assert "20" in refused(*command, tmp_path / "wide", "--topics", "100,30")
    assert not (tmp_path / "wide").exists()
    assert "shrink" in succeed(*command, tmp_path / "run", "--set", "graph.topics=null").err
    succeed(*command, tmp_path / "auto")
    assert max(metrics_of(tmp_path / name)["layers"][0] for name in ("run", "auto")) < 20


def test_a_folders_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    (tmp_path / "in").mkdir()
    lines = gzip.compress((b"a" * 999 + b"\n") * (MAX_DOCUMENT_LENGTH // 1000), 1)
    (tmp_path / "in/a.txt.gz").write_bytes(lines * 100)
    assert "limit of 16,000,000" in refused("prepare", tmp_path / "in", "--out", tmp_path / "run")


@pytest.mark.parametrize(
    "flags",
    [
        ["--text-column", "title", "--text-column", "body"],
        ["--text-column", "title,body"],
        sets(data__text_column="title,body"),
        ["--config", "columns.yaml"],
    ],
)
def test_every_way_to_name_several_columns(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    rows = [["bears like fish", "wolves hunt elk", "no no no"], ["leeks grow tall", "", ""]] * 5
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["title", "body", "note"], *rows])
    (tmp_path / "columns.yaml").write_text("data: {text_column: [title, body]}")
    assert "repeat that flag" in refused("prepare", "a.csv", "--out", "run")
    assert "columns 'title' + 'body'" in succeed("prepare", "a.csv", "--out", "run", *flags).err
    assert {"fish", "wolves", "leeks"} <= words_of(tmp_path / "run")
    assert "up to date" in succeed("prepare", "--config", "run/config.yaml", "--out", "run").err


def test_a_stop_word_file_adds_to_the_list_and_is_kept_with_the_run(tmp_path, themed_file):
    listed, run = corpora.write_lines(tmp_path / "stop.txt", ["BEAR", "no", "1"]), tmp_path / "run"
    command = ["prepare", themed_file, "--out", run, *sets(text__max_share=1)]
    succeed(*command, "--stop-words", listed)
    assert words_of(run) == set().union(*corpora.THEMES) - {"bear"}
    corpora.write_lines(listed, ["wolf"])
    assert RunFolder(run).read_config().text.extra_stop_words == ("1", "BEAR", "no")
    assert "text.extra_stop_words" in refused(*command, "--stop-words", listed)
    succeed(*command, "--stop-words", listed, "--overwrite", *sets(text__stop_words="none"))
    assert words_of(run) == set().union(*corpora.THEMES, {"the"}) - {"wolf"}
    assert "does not exist" in refused(*command, "--stop-words", tmp_path / "absent.txt")
    assert "--stop-words" in refused(*command, *sets(text__stop_words=listed))
