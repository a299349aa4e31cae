"""What a report, a run's folder and a model give away."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from noisyor.evaluation.report.page import without_documents
from tests import corpora
from tests.commands import SHORT, UNTRACKED, succeed
from tests.test_copies import SECRET, prose

QUICK = [*SHORT, *UNTRACKED, "--topics", "4,2"]
KEPT = ["--text-column", "text", "--keep", "year", "--keep", "shop", "--keep", "address"]


def private_part(path):
    return json.loads(re.search('id="documents">([^<]*)', path.read_text())[1])


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Each review has a mark and an address of its own, and one sentence is there eight times."""
    texts, years = corpora.dated(900)
    random, rare = np.random.default_rng(0), prose(900, 3)
    texts = [f"{text} {rare[row]} mark{row}x" for row, text in enumerate(texts)]
    shops = random.choice(["north", "south"], 900).astype(object)
    shops[[7, 8, 9]] = "Mrs Rare's", "Mrs Rare's", "Mr Single's"
    texts[100:108] = [SECRET] * 8
    addresses = [f"user{row}@example.org" for row in range(900)]
    path = tmp_path_factory.mktemp("privacy") / "reviews.csv"
    pd.DataFrame({"text": texts, "year": years, "shop": shops, "address": addresses}).to_csv(path)
    return path


@pytest.fixture(scope="module")
def run(source):
    succeed("run", source, *KEPT, *QUICK, "--out", source.parent / "run")
    return source.parent / "run"


def test_the_page_holds_only_what_a_reader_can_page_to_and_says_how_many(page, run):
    path, seen, counts = run / "report.html", "", []
    for topic in range(len(private_part(path)["best"])):
        page.goto(f"{path.as_uri()}#topic-{topic}")
        expect(page.locator("#topic .label")).to_contain_text(f" {topic}")
        if page.is_visible("#more-quotes"):
            page.click("#more-quotes")
        seen += page.inner_text("#quotes")
        counts.append(page.locator(".quote").count())
    assert max(counts) == 12
    for pattern in (r"mark\d+x", r"user\d+@"):
        held = set(re.findall(pattern, path.read_text()))
        assert held == set(re.findall(pattern, seen))
    said = f"holds the text of {len(held)} documents, with their year, shop, address"
    expect(page.locator("#holdings")).to_contain_text(said)


def test_one_sentence_eight_times_gives_its_name_to_nothing_that_is_logged(run):
    logged = [without_documents((run / "report.html").read_text()), succeed("topics", run).out]
    logged += [held.decode(errors="ignore") for held in corpora.files_of(run / "model").values()]
    assert not re.search("marjorie|quillfeather|barnaby", "".join(logged), re.IGNORECASE)
