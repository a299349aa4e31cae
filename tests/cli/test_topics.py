"""`noisyor topics`, on a network that is no tree."""

import csv
import io
import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest

from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.topics import listing
from noisyor.topics.model import TopicModel, load
from tests.commands import refused, succeed

WORDS = ("bear", "leek", "harp", "slate")
# Topic 1 has two parents, 3 has only a faint one, 6 skips a layer to reach 2, and 7 has no edges.
LINKS = {(4, 0): 0.9, (4, 1): 0.3, (5, 1): 0.6, (5, 3): 0.01, (6, 4): 0.8, (6, 2): 0.5}


@pytest.fixture
def model(tmp_path):
    edges = {(4 + topic, topic): 0.7 for topic in range(4)}
    edges |= {(4 + parent, 4 + child): chance for (parent, child), chance in LINKS.items()}
    structure = Structure.build(4, [4, 2, 2], *zip(*edges, strict=True))
    network = Network(structure, np.r_[-np.log1p(-np.array([*edges.values()])), [0.01] * 12])
    vocabulary = Vocabulary("unicode", WORDS, None)
    TopicModel(network, vocabulary, np.full(4, 0.1), {"documents": 9}).save(tmp_path / "model")
    return tmp_path / "model"


def test_the_tree_shows_each_topic_once_beneath_its_strongest_parent(model):
    assert succeed("topics", model, "--words", 2).out.splitlines() == [
        "Layer 3, with the topics beneath",
        "6  bear harp",
        "4  ├─ bear leek",
        "0  │  └─ bear",
        "2  └─ harp",
        "",
        "Layer 2, with the topics beneath",
        "5  leek slate",
        "1  └─ leek  (also under 4)",
        "",
        "Layer 1",
        "3  slate",
        "",
        "Put aside: 1 with no words.",
    ]


def test_the_json_and_the_edge_list_hold_every_edge(model):
    topics = json.loads(succeed("topics", model, "--json").out)["topics"]
    rows = list(csv.DictReader(io.StringIO(succeed("topics", model, "--edges").out)))
    for found in (
        {(up["id"], t["id"]): up["probability"] for t in topics for up in t["parents"]},
        {(t["id"], down["id"]): down["probability"] for t in topics for down in t["children"]},
        {(int(row["parent"]), int(row["child"])): float(row["probability"]) for row in rows},
        {(int(r["parent"]), int(r["child"])): -math.expm1(-float(r["weight"])) for r in rows},
    ):
        assert found == pytest.approx(LINKS)
    assert [topic["under"] for topic in topics] == [4, 5, 6, None, 6, None, None, None]
    assert "one of --json and --edges" in refused("topics", model, "--json", "--edges")


def test_a_name_that_is_not_the_first_words_stands_before_them(model):
    records = listing.topic_records(load(model))
    records[6] |= {"name": "polar bear, harp", "words": ["bear", "harp", "polar"]}
    assert "6  polar bear, harp: bear harp polar\n" in listing.topics_as_text(records)


def test_a_given_name_is_shown_and_stays_text(model):
    (model / "names.csv").write_text('topic,name\n4,"=SUM(1,2)"\n0,\x1b[31mred\n')
    tree = succeed("topics", model).out
    assert "4  ├─ =SUM(1,2): bear leek\n0  │  └─ \\x1b[31mred: bear\n" in tree
    assert ',"\'=SUM(1,2)",\\x1b[31mred\n' in succeed("topics", model, "--edges").out
    assert json.loads(succeed("topics", model, "--json").out)["topics"][4]["name"] == "=SUM(1,2)"


def test_a_terminal_without_unicode_gets_plain_lines(model):
    command = [sys.executable, "-m", "noisyor", "topics", model]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"0  |  `- bear\n" in shown
