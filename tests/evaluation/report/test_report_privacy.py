"""What a report, a run's folder and a model give away."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

import noisyor
from noisyor.evaluation.report.page import without_documents
from noisyor.topics.excerpts import with_relative_paths
from tests import corpora
from tests.commands import SHORT, UNTRACKED, sets, succeed
from tests.preprocessing.test_copies import SECRET, prose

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
    said = f"holds the text of {len(held)} documents, with their year, shop, and address"
    expect(page.locator("#holdings")).to_contain_text(said)


def test_one_sentence_eight_times_gives_its_name_to_nothing_that_is_logged(run):
    logged = [without_documents((run / "report.html").read_text()), succeed("topics", run).out]
    logged += [held.decode(errors="ignore") for held in corpora.files_of(run / "model").values()]
    assert not re.search("marjorie|quillfeather|barnaby", "".join(logged), re.IGNORECASE)


def assert_no_text(*paths):
    for path in paths:
        is_table = path.suffix == ".parquet"
        held = str(pq.read_table(path).to_pydict()).encode() if is_table else path.read_bytes()
        assert not re.search(rb"mark\d+x|user\d+@|Mrs Rare|Mr Single|Quillfeather", held), path


def assert_private(run):
    assert_no_text(*(path for path in run.rglob("*") if path.is_file()))
    year, shop = private_part(run / "report.html")["groups"]
    assert shop["labels"] == ["north", "south"]
    return year


def test_a_run_without_examples_keeps_its_charts_and_the_choice_lasts(run, source, tmp_path):
    copy, public = shutil.copytree(run, tmp_path / "run"), private_part(run / "report.html")
    command = ["run", source, *KEPT, *QUICK, "--out", copy]
    said = succeed("report", "--out", copy, "--no-examples").err
    assert "shop has 2 values that fewer than 3 documents share" in said
    assert assert_private(copy) == public["groups"][0]
    said = succeed(*command).err
    assert ("--examples undoes" in said, "report stage is up to date" in said) == (True, True)
    assert assert_private(copy) == public["groups"][0]
    (copy / "model/names.csv").write_bytes(b"topic,name\n0,Renamed\n")
    succeed("report", "--out", copy)
    assert assert_private(copy) == public["groups"][0]
    succeed(*command, "--examples")
    assert private_part(copy / "report.html") == public
    assert not (copy / "chart-groups.json").exists()


def test_a_run_that_never_had_examples_has_charts_and_stays_so_when_replaced(run, source, tmp_path):
    command = [source, *KEPT, *QUICK, "--out", tmp_path]
    succeed("prepare", *command, "--seed", 1, *sets(report__examples=False))
    succeed("run", *command, "--overwrite")
    assert assert_private(tmp_path) == private_part(run / "report.html")["groups"][0]
    groups = tmp_path / "chart-groups.json"
    groups.write_bytes(groups.read_bytes()[:-500])
    assert "has no charts" in succeed("report", "--out", tmp_path).err


def test_a_report_on_any_input_can_have_charts_and_no_text(page, run, source, tmp_path):
    first, second, frame = tmp_path / "a.html", tmp_path / "b.html", pd.read_csv(source)
    succeed("report", run, source, *KEPT, "--no-examples", "--out", first)
    columns = frame[["year", "shop", "address"]]
    with pytest.warns(UserWarning, match="shop has 2 values"):
        noisyor.load(run).report(frame["text"], second, columns, title=source.name, examples=False)
    assert_no_text(first, second)
    assert private_part(first) == private_part(second)
    page.goto(first.as_uri())
    expect(page.locator("#holdings")).to_contain_text("holds no document")
    expect(page.locator("#charts h3")).to_have_text(["By year", "By shop"])
    expect(page.locator("#groups")).to_be_visible()
    assert page.locator(".quote").count() == 0


def test_one_documents_rows_are_no_group_however_far_apart_they_lie(run, source, tmp_path):
    frame = pd.read_csv(source)[:90].assign(author=np.arange(90) % 9)
    frame["shop"] = ["Mrs Rare's", *["north", "south"] * 4] * 10
    frame.to_csv(tmp_path / "a.csv")
    flags = ["--text-column", "text", "--keep", "shop", "--document", "Author", "--no-examples"]
    succeed("report", run, tmp_path / "a.csv", *flags, "--out", tmp_path / "a.html")
    (chart,) = private_part(tmp_path / "a.html")["groups"]
    assert chart["labels"] == ["north", "south"]


def test_a_folders_documents_are_named_from_inside_it(tmp_path):
    for number, text in enumerate(corpora.themed(80)):
        path = tmp_path / f"Ann [private]/{number % 2}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    folder, out, other = tmp_path / "Ann [private]", tmp_path / "run", tmp_path / "a.html"
    succeed("run", folder, "--out", out, *QUICK)
    succeed("report", out, folder, "--keep", "file", "--out", other)
    for path in (out / "report.html", other):
        assert tmp_path.name not in path.read_text()
        names = [quoted["values"][0] for quoted in private_part(path)["documents"]]
        assert {bool(re.fullmatch(r"[01]/\d+\.txt", name)) for name in names} == {True}


@pytest.mark.parametrize(
    ("source", "path", "expected"),
    [
        ("/home/ann/mail/**/*.txt", "/home/ann/mail/2020/a.txt", "2020/a.txt"),
        ("/home/ann/a.txt", "/home/ann/a.txt", "a.txt"),
        ("../mail/", "../mail/a.txt", "a.txt"),
        ("file:///home/ann/my%20mail", "/home/ann/my mail/a.txt", "a.txt"),
        ("s3://bucket/mail?region=eu-west-1", "bucket/mail/a.txt", "a.txt"),
        ("/data/calls.csv", "/data/audio/1.wav", "/data/audio/1.wav"),
    ],
)
def test_paths_are_relative_to_any_kind_of_input(source, path, expected):
    assert with_relative_paths(pd.DataFrame({"file": [path]}), source)["file"][0] == expected
