"""A topic has one share, one main share and one coherence, wherever they are read."""

import json
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import noisyor
from tests.browsers import find
from tests.commands import UNTRACKED, metrics_of, succeed
from tests.preprocessing.test_copies import prose
from tests.training.search.test_outline import planted


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run with themes. Its input has held-out rows, copies, and rows of no known word."""
    place, (texts, labels) = tmp_path_factory.mktemp("one"), planted(2000)
    texts = [f"{text} {rare}" for text, rare in zip(texts, prose(2000, 3), strict=True)]
    texts += [*texts[:211], "the", "?"]
    is_late = np.random.default_rng(0).random(2000) < np.where(np.array(labels) == "bx", 0.8, 0.4)
    eras = np.resize(np.where(is_late, "late", "early"), len(texts))
    pd.DataFrame({"text": texts, "era": eras}).to_csv(place / "a.csv", index=False)
    flags = [*UNTRACKED, "--text-column", "text", "--keep", "era"]
    (place / "printed").write_text(
        succeed("run", place / "a.csv", "--out", place / "run", *flags).out
    )
    succeed("transform", place / "run", place / "a.csv", "--out", place / "tags.jsonl")
    return place


@pytest.fixture(scope="module")
def frame(folder):
    return pd.read_csv(folder / "a.csv")


@pytest.fixture(scope="module")
def tags(folder):
    return list(map(json.loads, (folder / "tags.jsonl").read_text().splitlines()))


@pytest.fixture(scope="module")
def has(folder, tags):
    """The plain count that everything else must equal."""
    topics = noisyor.load(folder / "run").topic_table()["id"]
    return pd.DataFrame([[topic in row["topics"] for topic in topics] for row in tags])


def test_the_listing_and_prevalence_count_the_file_of_tags(folder, frame, tags, has):
    run, model = folder / "run", noisyor.load(folder / "run")
    assert (len(has), has.sum().min() > 10) == (len(frame), True)
    assert model.topic_table()["layer"].max() > 1
    main = Counter(row["main_topic"] for row in tags)
    succeed("topics", run, "--all", "--out", folder / "topics.csv")
    tables = [
        model.topic_table(),
        pd.read_csv(folder / "topics.csv"),
        pd.DataFrame(json.loads(succeed("topics", run, "--json").out)["topics"]),
        model.prevalence(frame["text"]).sort_values("topic"),
    ]
    for table in tables:
        assert table["share"].tolist() == has.mean().tolist()
        assert table["main_share"].tolist() == [main[t] / len(tags) for t in has]
        assert table["main_share"].sum() == pytest.approx(1 - main[None] / len(tags))
    topic, share = succeed("find", run, "--like", "bxaq").out.split()[:2]
    assert share == f"{has[int(topic)].mean():.1%}"
    succeed("transform", run, folder / "a.csv", "--out", folder / "tags.xlsx")
    sheet = pd.read_excel(folder / "tags.xlsx", engine="openpyxl")
    assert sheet.iloc[:, -has.shape[1] :].count().tolist() == has.sum().tolist()


def test_each_groups_figures_are_counts_of_its_rows(folder, frame, has):
    model, out = noisyor.load(folder / "run"), folder / "eras.parquet"
    printed = succeed("compare", folder / "run", folder / "a.csv", "--by", "era", "--out", out).out
    held = [set(re.findall(r"\w+", text.lower())) for text in frame["text"]]
    mentions = pd.DataFrame([[len(h & set(own)) > 1 for own in model.top_words(5)] for h in held])
    shares, mentions = (each.groupby(frame["era"]).mean() for each in (has, mentions))
    for table in (model.prevalence(frame["text"], frame["era"]), pd.read_parquet(out)):
        for name, expected in (("share", shares), ("mentions", mentions)):
            found = table.pivot(index="group", columns="topic", values=name)
            np.testing.assert_array_equal(found, expected)
    commoner = model.find_topics("bxaq")[0]
    (line,) = (line for line in printed.splitlines() if model.topic_names_[commoner] in line)
    figures = [
        f"{each[commoner][era]:.1%}" for each in (shares, mentions) for era in ("late", "early")
    ]
    assert [line.split()[at] for at in (0, 4, 5, 6)] == figures


def test_the_pages_own_text_has_the_same_figures(folder, frame, has, page):
    table = noisyor.load(folder / "run").topic_table()
    page.goto((folder / "run/report.html").as_uri())
    assert f"{len(frame):,} documents" in page.inner_text("header")
    for topic in has:
        find(page, f"#{topic}")
        page.locator("#topic").get_by_text(re.compile(f"^(Topic|Theme) {topic}\\b")).wait_for()
        own = has[topic]
        assert (
            page.inner_text("#share")
            == f"Appears in {own.mean():.1%} of documents ({own.sum():,})."
        )
        assert f"Coherence {table['coherence'][topic]:.2f}:" in page.inner_text("#figures")
        for _, rows in own.groupby(frame["era"]):
            assert re.search(
                f"{rows.mean():.1%}[^·]*{rows.sum()} of {len(rows):,}", page.inner_text("#charts")
            )
    first = table.query("layer == 1 and kind == 'topic'")
    mean = np.average(first["coherence"], weights=first["share"])
    assert metrics_of(folder / "run")["test_coherence"] == pytest.approx(mean)
    assert re.search(f"Coherence +{mean:.2f} ", (folder / "printed").read_text())
    assert page.locator("#layers tr td:nth-child(4)").first.text_content() == f"{mean:.2f}"
