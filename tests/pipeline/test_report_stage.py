"""When the report is made again, and where a run keeps text."""

import json
import re
import shutil

import pytest

from noisyor import paths
from noisyor.preprocessing.examples import read_examples
from tests import corpora
from tests.commands import SHORT, UNTRACKED, refused, sets, succeed, weights_of

QUICK = [*SHORT, *UNTRACKED, "--topics", "4,2"]
PRIVATE = sets(report__examples=False)


def part_of(run, name):
    page = (run / "report.html").read_bytes().decode()
    return json.loads(re.search(f'id="{name}">([^<]*)', page)[1])


@pytest.fixture
def run(tmp_path, themed_run):
    return shutil.copytree(themed_run, tmp_path / "run")


def test_examples_can_be_turned_off_and_on_again_without_training(run, themed_file, themed_run):
    assert part_of(run, "documents")["documents"]
    succeed("evaluate", "--out", run, *PRIVATE)  # Any stage deletes them at once.
    assert not (run / "examples").exists()
    assert not (run / "report.html").exists()
    assert "Warning" not in succeed("report", "--out", run).err
    assert part_of(run, "documents") is None
    assert part_of(run, "content")["topics"] == part_of(themed_run, "content")["topics"]
    assert "holds no texts" in succeed("report", "--out", run, *sets(report__examples=True)).err
    assert "Training" not in succeed("run", themed_file, "--out", run, *QUICK).err
    assert part_of(run, "documents") == part_of(themed_run, "documents")
    assert weights_of(run) == weights_of(themed_run)


def test_a_private_run_never_writes_a_text(tmp_path):
    texts = [f"{text} secret{row}" for row, text in enumerate(corpora.themed(200))]
    source, out = corpora.write_lines(tmp_path / "a.txt", texts), tmp_path / "run"
    assert "examples" not in succeed("run", source, "--out", out, *QUICK, *PRIVATE).err
    assert not (out / "examples").exists()
    assert not any(re.search(rb"secret\d", held) for held in corpora.files_of(out).values())


def test_other_documents_bring_their_own_examples(run, tmp_path):
    texts = corpora.themed(300, seed=5)
    source = corpora.write_lines(tmp_path / "other.txt", texts)
    succeed("run", source, "--out", run, *QUICK, "--overwrite")
    assert all(text == texts[row] for row, text in read_examples(run / "examples").items())
    for quoted in part_of(run, "documents")["documents"]:
        shown = "".join(part if isinstance(part, str) else part[0] for part in quoted["parts"])
        assert shown == texts[quoted["row"]]


def test_the_report_follows_the_metrics_and_needs_no_checkpoints(run):
    assert "up to date" in succeed("report", "--out", run).err
    succeed("evaluate", "--out", run, *sets(evaluation__likelihood_rows=2))
    shutil.rmtree(run / "checkpoints")
    succeed("report", "--out", run)
    content = part_of(run, "content")
    assert "test_likelihood" in content["metrics"]
    assert not any(content["curves"].values())


def test_a_report_of_the_users_own_is_left_alone(tmp_path, themed_file):
    (tmp_path / "report.html").write_text("mine")
    assert "not written by a run" in refused("run", themed_file, "--out", tmp_path, "--overwrite")


@pytest.mark.slow
def test_each_seed_of_a_sweep_in_a_store_has_a_report(bucket, themed_file):
    out = paths.as_path(bucket) / "sweep"
    succeed("run", themed_file, "--out", out, *QUICK, "--workers", 1, "--seeds", "3,4")
    members = [out / "seeds/3", out / "seeds/4"]
    assert [part_of(m, "content")["title"] for m in members] == ["sweep, seed 3", "sweep, seed 4"]
    assert all(part_of(member, "documents")["documents"] for member in members)
    assert f"--out {out}" in refused("report", "--out", members[0])
    (members[1] / "model/names.csv").write_bytes(b"topic,name\n0,Renamed\n")
    listed = succeed("report", "--out", out, *PRIVATE).out.split()
    assert listed == [str(member / "report.html") for member in members]
    assert part_of(members[1], "content")["topics"][0]["name"] == "Renamed"
    assert [part_of(member, "documents") for member in members] == [None, None]
    assert not (out / "examples").exists()
