"""Inputs and run folders on a real S3 server, and on an emulator of Google Cloud Storage."""

import gzip
import os
import pickle

import pytest

import noisyor
from noisyor import paths, stores
from noisyor.pipeline.run import locks
from noisyor.pipeline.run.folder import RunFolder
from noisyor.preprocessing.kept_columns import read_batches
from noisyor.preprocessing.reading.files import find_files
from noisyor.preprocessing.reading.streams import read_lines
from tests import corpora
from tests.commands import SHORT, UNTRACKED, call, refused, succeed, weights_of
from tests.preprocessing.reading.samples import collections, rows_of, zipped
from tests.servers import faltering, gcs_server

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
        *("report.html", "shards", "tags", "typical-texts.json"),
    ]
    assert succeed("topics", root / "run").out == succeed("topics", themed_run).out
    assert succeed(*command, *QUICK).err.count("up to date") == 5
    assert "graph.topics" in refused(*command, *QUICK, "--topics", "3")
    succeed(*command, *QUICK, "--topics", "3", "--overwrite")
    assert len(noisyor.load(f"{bucket}/run").top_words()) == 3


def test_a_run_in_googles_store_is_the_run_on_a_disk(tmp_path, themed_file, themed_run):
    with gcs_server(tmp_path) as address:
        paths.as_path(address("in.txt")).write_bytes(themed_file.read_bytes())
        command = ["run", address("in.txt"), "--out", address("run"), *QUICK]
        succeed(*command)
        assert weights_of(paths.as_path(address("run"))) == weights_of(themed_run)
        assert succeed(*command).err.count("up to date") == 5
        succeed("transform", address("run"), themed_file, "--out", address("tags.csv"))
        assert paths.as_path(address("tags.csv")).read_bytes().count(b"\n") == 601


def test_collections_are_read_from_a_zip_in_a_store(bucket):
    texts = corpora.themed(1)
    for kind, (files, _) in collections(texts).items():
        paths.as_path(f"{bucket}/{kind}.zip").write_bytes(zipped(files))
        assert rows_of(f"{bucket}/{kind}.zip") == texts


def test_a_passing_fault_is_tried_again_by_a_tasks_copy_of_the_store(bucket):
    paths.as_path(f"{bucket}/a.txt").write_bytes(b"elk")
    faults = []
    with faltering(os.environ["AWS_ENDPOINT_URL"], lambda *_: faults and faults.pop()) as proxy:
        (file,) = pickle.loads(pickle.dumps(find_files(f"{bucket}/a.txt?{at(proxy)}", None)))
        faults.append(True)
        assert (list(read_lines(file, "utf-8")), faults) == (["elk"], [])


def at(proxy):
    return f"endpoint_override={proxy.removeprefix('http://')}&scheme=http&region=us-east-1"


@pytest.mark.parametrize("refused_method", ["HEAD", "GET"])
def test_a_lasting_fault_is_blamed_on_the_store_and_not_on_the_file(
    bucket, tmp_path, monkeypatch, refused_method
):
    """An `OSError` is what Ray runs a task again for, and what ends a command with status 1."""
    monkeypatch.setattr(stores, "_S3_ATTEMPTS", 1)
    source = corpora.write_lines(tmp_path / "a", corpora.themed(50))
    succeed("prepare", source, "--split", "paragraphs", "--out", bucket)
    paths.as_path(f"{bucket}/a.txt").write_bytes(b"elk")

    def refuses(method, path):
        return method == refused_method and path.endswith((".txt", ".parquet"))

    with faltering(os.environ["AWS_ENDPOINT_URL"], refuses) as proxy:
        result = call("prepare", f"{bucket}/a.txt?{at(proxy)}", "--out", tmp_path / "run")
        assert (result.status, "does not answer" in result.err) == (1, True), result.err
        with pytest.raises(stores.StoreError):
            list(read_batches(paths.as_path(f"{bucket}/kept-columns?{at(proxy)}")))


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
