"""Every command takes every kind of collection, from a folder or from a zip."""

import json

import pandas as pd
import pytest

from noisyor import load
from tests import corpora
from tests.commands import UNTRACKED, refused, succeed
from tests.preprocessing.reading.samples import collections, pdf, written, zipped
from tests.preprocessing.reading.test_reading import as_parquet

TEXTS = corpora.themed(40)
KINDS = collections(TEXTS)


def tags(model, source, folder):
    succeed("transform", model, source, "--out", folder / "tags.jsonl", "--overwrite")
    return sorted(
        json.dumps(json.loads(line) | {"row": 0})
        for line in (folder / "tags.jsonl").read_text().splitlines()
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_zip_is_tagged_and_compared_as_its_texts_are(themed_run, tmp_path, kind):
    files, column = KINDS[kind]
    source = written(tmp_path, {"a.zip": zipped(files)})
    plain = corpora.write_lines(tmp_path / "a.txt", TEXTS)
    assert tags(themed_run, source, tmp_path) == tags(themed_run, plain, tmp_path)
    succeed("compare", themed_run, source, "--by", column, "--out", tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv").groupby("group")["documents"].max().tolist() == [20, 20]
    assert refused("compare", themed_run, source, "--by", "colour").endswith("with --by.")


def test_a_folder_of_mail_is_run_and_reported(tmp_path):
    written(tmp_path / "mail", collections(corpora.themed(200))["eml"][0])
    flags = ["--keep", "sender", "--keep", "date"]
    said = succeed("run", tmp_path / "mail", "--out", tmp_path / "run", *flags, *UNTRACKED).err
    assert "200 documents, one a message" in said
    assert not {"example", "subject", "utf"} & set(load(tmp_path / "run").vocabulary_)
    succeed("report", tmp_path / "run", tmp_path / "mail", *flags, "--out", tmp_path / "a.html")


def test_one_long_thread_is_not_a_senders_subject(themed_run, tmp_path):
    texts, model = corpora.themed(400), load(themed_run)
    has = model.transform(texts)[:, model.find_topics("wolf")[:1]].toarray()[:, 0] >= 0.5
    mails = {
        f"{n}.eml": f"From: {'ann' if own else 'bob'}@example.org\nTo: list@example.org\n"
        f"Subject: Re: {'Wolves' if own else n}\n\n{text}\n"
        for n, (text, own) in enumerate(zip(texts, has & (has.cumsum() <= 30), strict=True))
    }
    written(tmp_path / "mail", mails)
    command = ["compare", themed_run, tmp_path / "mail", "--by=sender"]
    assert "No topic" in succeed(*command).out.split("\n\n")[0]
    assert "100.0%" in succeed(*command, "--set", "data.document=").out.split("\n\n")[0]
    succeed("prepare", tmp_path / "mail", "--out", tmp_path / "run")
    assert "document: thread" in (tmp_path / "run/config.yaml").read_text()


def test_a_scan_is_named_by_a_run_and_by_transform(themed_run, tmp_path):
    written(tmp_path / "in", KINDS["pdf"][0] | {"scan.pdf": pdf([])})
    assert "scan.pdf" in succeed("prepare", tmp_path / "in", "--out", tmp_path / "run").err
    tagged = succeed("transform", themed_run, tmp_path / "in", "--out", tmp_path / "a.csv")
    assert "scan.pdf" in tagged.err


def test_lists_of_tokens_are_read_as_the_estimator_reads_them(themed_run, tmp_path):
    lists = [[*text.split(), *["New York"] * (n % 2)] for n, text in enumerate(corpora.themed(200))]
    source = written(tmp_path, {"a.parquet": as_parquet(id=range(200), tokens=lists)})
    succeed("run", source, "--out", tmp_path / "run", *UNTRACKED)
    assert "New York" in load(tmp_path / "run").vocabulary_
    plain = corpora.write_lines(tmp_path / "a.txt", map(" ".join, lists))
    assert tags(themed_run, source, tmp_path) == tags(themed_run, plain, tmp_path)
