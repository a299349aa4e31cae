"""UAI files, and `noisyor mbest`."""

import gzip
import json
import math
import os
import tracemalloc
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from noisyor.mbest import solve, tokens
from noisyor.mbest.model import GraphicalModel
from noisyor.mbest.toulbar import write_uai
from tests.commands import refused, succeed
from tests.mbest.test_mbest import spin_glass, ticking

# The second scope is not sorted, and its last variable changes fastest.
MODEL = """MARKOV
3
2 3 1
2
1 0
2 1 0

2
0.25 0.75
6
1 2
0 4
5 0.5
"""
BEST = [
    (3.0, [1, 1, 0]),
    (1.5, [1, 0, 0]),
    (1.25, [0, 2, 0]),
    (0.375, [1, 2, 0]),
    (0.25, [0, 0, 0]),
]


@pytest.fixture
def write(tmp_path):
    def write(content, name="model.uai"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def solutions(*arguments):
    return json.loads(succeed("mbest", *arguments, "--json").out)["solutions"]


def products(*arguments):
    found = solutions(*arguments)
    assert all(each["certified"] for each in found)
    return [(pytest.approx(math.exp(each["log_score"])), each["assignment"]) for each in found]


@pytest.mark.parametrize(
    "content",
    [
        MODEL,
        MODEL.replace("MARKOV", "BAYES"),
        MODEL.replace("\n", "\r\n"),
        MODEL.replace("\n", "\t").strip(),
        "# a comment\n" + MODEL.replace("\n", " # 7 more words\n").replace("0.25", "2.5E-1"),
        MODEL.encode("utf-8-sig"),
        MODEL.encode("utf-16"),
        gzip.compress(MODEL.encode(), mtime=0),
    ],
    ids=["plain", "bayes", "crlf", "one line", "comments", "bom", "utf-16", "gzip"],
)
@pytest.mark.parametrize("block", [3, tokens._BLOCK])
def test_every_spelling_gives_the_same_assignments(write, content, block):
    with mock.patch.object(tokens, "_BLOCK", block):
        assert products(write(content)) == BEST


def test_the_text_shows_changes_from_the_best_and_says_when_there_are_no_more(write):
    result = succeed("mbest", write(MODEL), "--method", "nilsson")
    assert result.out.splitlines()[1].split() == ["1", "1.098612", "certified", "1", "1", "0"]
    assert result.out.splitlines()[3].split() == ["3", "0.223144", "certified", "x0=0", "x1=2"]
    assert "no possible assignment beyond these 5" in result.err


@pytest.mark.parametrize(
    ("evidence", "ranks"),
    [
        ("1 0 0", [2, 4]),
        ("1\n1 0 0\n", [2, 4]),
        ("2\n1 2\n0 1", [3]),
        ("1\n2 1 2 0 1", [3]),
        ("0", range(5)),
        ("1\n0\n", range(5)),
        ("", range(5)),
    ],
)
def test_both_evidence_layouts_are_read(write, evidence, ranks):
    found = products(write(MODEL), "--evidence", write(evidence, "e"))
    assert found == [BEST[rank] for rank in ranks]


def test_an_empty_evidence_file_is_warned_of(write):
    assert "nothing is observed" in succeed("mbest", write(MODEL), "--evidence", write("", "e")).err


def test_impossible_evidence_is_said_to_be_so(write):
    result = succeed("mbest", write(MODEL), "--evidence", write("2 0 0 1 1", "e"), "--json")
    assert json.loads(result.out) == {"solutions": [], "impossible": True}
    assert "The evidence is impossible" in result.err


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("MARKOV", "MRF", 1, "starts with MARKOV or BAYES"),
        ("2 3 1", "2 0 1", 3, "variable 1's number of states"),
        ("2 3 1", "2 3.5 1", 3, "'3.5'"),
        ("2 1 0", "2 1 3", 6, "from 0 to 2, not 3"),
        ("2 1 0", "2 1 1", 6, "variable 1 twice"),
        ("\n6\n", "\n5\n", 10, "must be 6, not 5"),
        ("0 4", "0 -4", 12, "'-4'"),
        ("0 4", "nan 4", 12, "'nan'"),
        ("0 4", "0 1e999", 12, "'1e999'"),
        ("0.25", "0,25", 9, "'0,25'"),
        ("5 0.5\n", "5\n\n", 13, "the file ends before"),
        ("5 0.5", "5 0.5\n7", 14, "follows the last table"),
        (MODEL, "", 1, "the file ends before MARKOV"),
    ],
)
@pytest.mark.parametrize("block", [3, tokens._BLOCK])
def test_a_malformed_model_is_refused_with_its_line(write, old, new, line, message, block):
    with mock.patch.object(tokens, "_BLOCK", block):
        error = refused("mbest", write(MODEL.replace(old, new)))
    assert f"model.uai, line {line}: " in error
    assert message in error


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ("1 3 0", "an observed variable must be from 0 to 2"),
        ("1\n1 3", "line 2: variable 1's state must be from 0 to 2"),
        ("2 0 0 0 1", "observed in two states"),
        ("3 0 0 1 1", "3 observations need 6 numbers, and 4 follow"),
        ("2\n1 0 0\n1 0 1", "Give one sample"),
    ],
)
def test_malformed_evidence_is_refused(write, evidence, message):
    assert message in refused("mbest", write(MODEL), "--evidence", write(evidence, "e"))


@pytest.mark.parametrize(
    "content",
    [
        "MARKOV 999999999999",
        "MARKOV 1 999999999999 0",
        "MARKOV 3 4000000 4000000 4000000 0",
        "MARKOV 1 2 999999999999",
        f"MARKOV 60 {'2 ' * 60} 1 60 {' '.join(map(str, range(60)))} {2**60}",
        "MARKOV 2 4000 4000 1 2 0 1 16000000 1 2 3",
    ],
)
def test_an_absurd_size_is_refused_before_anything_is_allocated(write, content):
    refused("mbest", write(""))  # Imports take memory too.
    tracemalloc.start()
    try:
        assert "line 1" in refused("mbest", write(content))
        assert tracemalloc.get_traced_memory()[1] < 4e6
    finally:
        tracemalloc.stop()


def test_unreadable_files_and_bad_options_are_refused(write, tmp_path):
    for path in (tmp_path / "absent", tmp_path, write(gzip.compress(MODEL.encode())[:-12], "cut")):
        assert "cannot be read" in refused("mbest", path)
    assert "stripes, nilsson, bmmf" in refused("mbest", write(MODEL), "--method", "best")
    assert "m must be" in refused("mbest", write(MODEL), "-m", 0)
    assert "time limit" in refused("mbest", write(MODEL), "--time-limit", 0)


def test_a_search_that_stops_early_is_flagged_with_its_cause(tmp_path):
    write_uai(GraphicalModel(*spin_glass(0)), path := tmp_path / "glass.uai")
    for obstacle, seconds, advice in [
        (ticking(), 2, "Raise --time-limit"),
        (mock.patch.object(solve, "MAX_COEFFICIENTS", 10), 60, "too large"),
    ]:
        with obstacle:
            result = succeed("mbest", path, "-m", 5, "--time-limit", seconds, "--json")
        found = json.loads(result.out)["solutions"]
        assert [(each["certified"], each["gap"] > 0) for each in found] == [(False, True)] * 5
        assert "0 of 5 ranks certified" in result.err
        assert advice in result.err


@pytest.mark.parametrize(
    "pattern", ["format/*", "protein/*", "other/Object*", "other/Promedus_[23]*"]
)
def test_the_top_50_match_the_references(pattern):
    folder = Path(os.environ.get("NOISYOR_DATA", "")).resolve() / "uai"
    if not folder.is_dir():
        pytest.skip("NOISYOR_DATA has no uai")
    paths = sorted(folder.glob(f"{pattern}.top50.json"))
    assert paths
    for path in paths:
        reference = json.loads(path.read_text())
        evidence = ["--evidence", path.parent / name] if (name := reference["evidence"]) else []
        found = solutions(path.parent / reference["model"], *evidence)
        assert all(each["certified"] for each in found), path
        scores = [each["log_score"] for each in found]
        np.testing.assert_allclose(scores, reference["log_scores"], rtol=0, atol=1e-6)
