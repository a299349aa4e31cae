"""`noisyor explain`, on texts and on tables."""

import json
import math
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import noisyor
from tests import corpora, oracles
from tests.commands import refused, succeed

PRIORS = {"flu": 0.05, "cold": 0.2, "hay fever": 0.1}
CHANCES = {
    "fever": {"flu": 0.9, "cold": 0.1},
    "cough": {"flu": 0.7, "cold": 0.6},
    "sneezing": {"cold": 0.7, "hay fever": 0.9},
    "itchy eyes": {"hay fever": 0.8},
}
LEAK = 0.02
CASES = {
    "id": ["a", "b"],
    "itchy eyes": ["no", None],
    "Cough": ["yes", "yes"],
    "sneezing": ["no", "yes"],
    "fever": ["yes", "no"],
}


@pytest.fixture
def edges(tmp_path):
    rows = [("", name, p) for name, p in (PRIORS | dict.fromkeys(CHANCES, LEAK)).items()]
    rows += [(cause, sign, p) for sign, causes in CHANCES.items() for cause, p in causes.items()]
    lines = ["parent,child,probability", *(",".join(map(str, row)) for row in rows)]
    return corpora.write_lines(tmp_path / "edges.csv", lines)


def write_cases(path, rows):
    table = pa.table(CASES).take(pa.array(rows, pa.int64()))
    if path.suffix == ".parquet":
        pq.write_table(table, path)
        return path
    lines = [",".join(cell or "" for cell in row.values()) for row in table.to_pylist()]
    return corpora.write_lines(path, [",".join(CASES), *lines])


def explain(*arguments):
    return json.loads(succeed("explain", *arguments, "--json").out)


def check_diagnoses(record, findings):
    """Against the probabilities as they are written, over the findings that were recorded."""
    truth = {}
    for state in product([False, True], repeat=len(PRIORS)):
        on = frozenset(cause for cause, is_on in zip(PRIORS, state, strict=True) if is_on)
        truth[on] = math.prod(p if cause in on else 1 - p for cause, p in PRIORS.items())
        for sign, is_present in findings.items():
            absent = (1 - LEAK) * math.prod(1 - CHANCES[sign].get(cause, 0) for cause in on)
            truth[on] *= 1 - absent if is_present else absent
    found = {
        frozenset(topic["name"] for topic in each["topics"]): math.exp(each["log_joint"])
        for each in record["explanations"]
    }
    assert found == pytest.approx(truth, rel=1e-5)
    assert list(found) == sorted(truth, key=truth.get, reverse=True)
    assert math.exp(record["log_likelihood_bound"]) == pytest.approx(sum(truth.values()), rel=1e-5)
    assert set(record["words"]) == {sign for sign in findings if findings[sign]}
    assert set(record["unobserved"]) == set(CHANCES) - set(findings)


@pytest.mark.parametrize("name", ["cases.csv", "cases.parquet"])
def test_a_row_of_a_table_is_explained_by_name(edges, tmp_path, name):
    cases = write_cases(tmp_path / name, [0, 1])
    record = explain(edges, cases, "--row", 1, "--unobserved")
    check_diagnoses(record, {"cough": True, "sneezing": True, "fever": False})
    assert sorted(record["explanations"][0]["topics"][0]["explains"]) == ["cough", "sneezing"]
    alone = explain(edges, write_cases(tmp_path / name, [0]))
    check_diagnoses(alone, {"cough": True, "sneezing": False, "fever": True, "itchy eyes": False})


def test_a_row_far_into_a_file_is_found(edges, tmp_path, monkeypatch):
    monkeypatch.setattr("noisyor.preprocessing.reading.rows._ROWS_AT_ONCE", 4)
    cases = write_cases(tmp_path / "cases.csv", [0] * 9 + [1] + [0] * 3)
    assert explain(edges, cases, "--row", 9, "--unobserved")["unobserved"] == ["itchy eyes"]


def test_the_columns_that_are_on_can_be_listed(edges):
    present = {"cough": True, "itchy eyes": True}
    check_diagnoses(explain(edges, "Cough, itchy eyes"), dict.fromkeys(CHANCES, False) | present)
    check_diagnoses(explain(edges, "cough,itchy eyes", "--unobserved"), present)


def test_the_text_names_causes_and_columns(edges, tmp_path):
    cases = write_cases(tmp_path / "cases.csv", [1])
    lines = succeed("explain", edges, cases, "--unobserved", "-m", 2).out.splitlines()
    assert lines[:2] == ["Present: cough, sneezing", "Not recorded: itchy eyes"]
    assert lines[3].startswith("1. cold: the best")
    assert lines[6].startswith("2. cold + hay fever: ")
    assert lines[7].split()[0] == "+"
    assert lines[7].endswith("-> sneezing")


def test_a_row_that_cannot_be_had_is_refused(edges, tmp_path):
    cases = write_cases(tmp_path / "cases.csv", [0, 1])
    assert "add --unobserved" in refused("explain", edges, cases, "--row", 1)
    assert "--row N" in refused("explain", edges, cases, "--unobserved")
    assert "no row 2: it has 2" in refused("explain", edges, cases, "--unobserved", "--row", 2)
    assert "counts from 0" in refused("explain", edges, cases, "--row", -1)
    assert "no row 0" in refused("explain", edges, write_cases(tmp_path / "empty.csv", []))
    assert "does not exist" in refused("explain", edges, "absent.csv")
    assert "'fevr' is neither" in refused("explain", edges, "cough, fevr")
    assert "m must be" in refused("explain", edges, "cough", "-m", 0)


def test_a_text_gets_the_true_best_sets_and_their_differences(themed_run):
    model, text = noisyor.load(themed_run), corpora.themed(1, seed=5)[0]
    states, scores = oracles.joint_table(model.network_, model.binarize([text]).toarray()[0])
    order, record = np.argsort(-scores)[:5], explain(themed_run, text, "-m", 5)
    by_set = dict(zip((frozenset(np.flatnonzero(on)) for on in states), scores, strict=True))
    best = {topic["id"] for topic in record["explanations"][0]["topics"]}
    assert best
    for each, index in zip(record["explanations"], order, strict=True):
        topics = {topic["id"] for topic in each["topics"]}
        # Twin topics tie, so a set is judged by its score.
        assert by_set[frozenset(topics)] == pytest.approx(scores[index], abs=1e-9)
        assert (set(each["added"]), set(each["removed"])) == (topics - best, best - topics)
        assert each["relative_probability"] == pytest.approx(np.exp(scores[index] - scores.max()))
        assert each["certified"]
        assert all(topic["words"] == model.top_words(6)[topic["id"]] for topic in each["topics"])
    assert record["log_likelihood_bound"] == pytest.approx(np.logaddexp.reduce(scores[order]))


def test_a_text_can_be_a_row_of_a_file(themed_run, themed_file):
    text = themed_file.read_text().splitlines()[7]
    assert explain(themed_run, themed_file, "--row", 7) == explain(themed_run, text)
    assert "add --row N" in succeed("explain", themed_run, themed_file).err


def test_unknown_words_are_warned_of_and_gaps_need_a_table(themed_run):
    assert "knows no word" in succeed("explain", themed_run, "z" * 5000).err
    assert "model of a table" in refused("explain", themed_run, "text", "--unobserved")
