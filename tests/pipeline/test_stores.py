"""Inputs and run folders on a real S3 server."""

import gzip

import pytest

import noisyor
from noisyor import paths
from noisyor.pipeline.run import locks
from noisyor.pipeline.run.folder import RunFolder
from tests import corpora
from tests.commands import SHORT, UNTRACKED, refused, succeed, weights_of

QUICK = [*SHORT, *UNTRACKED, "--topics", "4,2"]


@pytest.fixture(autouse=True)
def quick_leases(monkeypatch):
    monkeypatch.setattr(locks, "_SECONDS_BETWEEN_BEATS", 0.1)
    monkeypatch.setattr(locks, "_SILENT_SECONDS", 3)


def test_a_run_in_a_store_is_the_run_on_a_disk(bucket, themed_run):
    root, texts = paths.as_path(bucket), corpora.themed(600)
    for name, part in {"a/1.txt.gz": texts[:99], "b/2.txt.gz": texts[99:], "x.md": ["no"]}.items():
        (root / "in" / name).write_bytes(gzip.compress("\n".join(part).encode()))
    command = ["run", f"{bucket}/in/**/*.gz", "--set", "data.format=lines", "--out", root / "run"]
    succeed(*command, *QUICK)
    assert weights_of(root / "run") == weights_of(themed_run)
    assert [place.name for place in paths.children(root / "run")] == [
        *("checkpoints", "config.yaml", "examples", "graph", "metrics.json", "model"),
        *("report.html", "shards", "tags"),
    ]
    assert succeed("topics", root / "run").out == succeed("topics", themed_run).out
    assert succeed(*command, *QUICK).err.count("up to date") == 5
    assert "graph.topics" in refused(*command, *QUICK, "--topics", "3")
    succeed(*command, *QUICK, "--topics", "3", "--overwrite")
    assert len(noisyor.load(f"{bucket}/run").top_words()) == 3


def test_a_live_run_keeps_its_folder_and_a_dead_one_does_not(bucket, themed_file):
    with RunFolder(bucket).locked():
        assert "Another run" in refused("prepare", themed_file, "--out", bucket)
    (paths.as_path(bucket) / ".lock").write_bytes(b"c0ffee00" * 8 + b" 7")
    assert "still there" in succeed("prepare", themed_file, "--out", bucket).err


def test_a_bucket_that_is_not_there_is_named(bucket, themed_file):
    assert "cannot be written to" in refused("run", themed_file, "--out", "s3://nowhere/run")
    assert "does not exist" in refused("run", f"{bucket}/no.txt", "--out", f"{bucket}/run")
    assert "s3://BUCKET" in refused("run", themed_file, "--out", "ftp://127.0.0.1/run")


@pytest.mark.parametrize(
    "address",
    ["s3://me:hunter2@bucket/a", "s3://me:hunter2/x@bucket/a", "s3://bucket/a?secret_key=hunter2"],
)
def test_credentials_in_an_address_are_refused_unquoted(tmp_path, bucket, themed_file, address):
    for arguments in ([address, "--out", tmp_path], [themed_file, "--out", address]):
        message = refused("run", *arguments)
        assert "credentials" in message
        assert "hunter2" not in message
