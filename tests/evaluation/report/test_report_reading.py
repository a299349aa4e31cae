"""The report as somebody reads it: sources, groups, links, searches and the Back button."""

import csv
import json
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import noisyor
from noisyor.evaluation.report import page as report_page
from tests import corpora
from tests.browsers import back, find
from tests.commands import UNTRACKED, metrics_of, refused, succeed

HOSTILE = "</script><img src=x onerror='window.hacked=1'>"


@pytest.fixture(scope="module")
def rows():
    """The rocks have a word with a hyphen, and one that few of their texts have."""
    texts, years = corpora.dated(1500)
    texts = [t.replace("slate", "anti-trust") for t in texts]
    texts = [
        t + " immigration" * (n % 5 == 0 and t.count(" ") > 8 and "chalk" in t)
        for n, t in enumerate(texts)
    ]
    return pd.DataFrame(
        {"year": years, "era": [HOSTILE if y > 2005 else "early" for y in years], "text": texts}
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("reading")
    rows.to_csv(folder / "speeches.csv", index=False, quoting=csv.QUOTE_ALL)
    flags = ["--keep", "year", "--keep", "era", "--topics", "4,2", "--text-column", "text"]
    succeed("run", folder / "speeches.csv", "--out", folder / "run", *flags, *UNTRACKED)
    return folder / "run"


@pytest.fixture
def report(page, run):
    page.goto((run / "report.html").as_uri())
    return page


def name_of(run, word):
    model = noisyor.load(run)
    return model.topic_names_[model.find_topics(word)[0]]


def test_it_opens_with_the_files_count_in_plain_words(report, run):
    assert metrics_of(run)["train_documents"] == 1350
    expect(report.locator("#summary")).to_contain_text("1,500 documents")
    expect(report.locator("#about")).to_contain_text("1,500 documents of speeches.csv")
    expect(report.locator("#share")).to_contain_text(re.compile(r"Appears in [\d.]+% of documents"))
    above = " ".join(report.locator("header, main > :not(#training)").all_inner_texts())
    assert re.findall(r"(?i)\blayer|\bon in\b|elbo", above) == []


def test_an_example_says_where_it_came_from(report, rows):
    assert report.locator(".quote").count() == 3
    for quote in report.locator(".quote").all():
        where, *facts = quote.locator(".source").inner_text().split(" · ")
        row = rows.iloc[int(re.sub(r"\D", "", where)) - 1]
        assert (where[-15:], facts) == ("of speeches.csv", [f"year: {row.year}", f"era: {row.era}"])
        assert quote.locator("p").inner_text() == row.text
    assert report.locator("img").count() == 0


def test_a_topic_is_drawn_across_each_column_and_the_groups_are_compared(report, run):
    report.click("#to-groups")
    rising, falling = report.locator("#differences > div").all()
    expect(rising.locator(".name")).to_have_text([name_of(run, "oboe")])
    expect(falling).to_contain_text("No topic")
    report.select_option("#column", "era")
    report.select_option("#group", index=0)
    expect(rising).to_contain_text(f"Commoner where era is {HOSTILE}")
    rising.locator("button.bar").click()
    heights = report.locator("#charts circle").evaluate_all(
        "all => all.map((c) => c.cy.baseVal.value)"
    )
    assert max(heights[-3:]) < min(heights[:3]) - 50
    expect(report.locator("#charts .chart:not(.wide) .name")).to_have_text([HOSTILE, "early"])
    back(report)
    expect(rising.locator("button.bar")).to_be_focused()


def test_back_returns_to_the_paragraph_whose_word_was_clicked(report):
    report.set_viewport_size({"width": 700, "height": 600})
    find(report, "granite")
    report.click("#more-quotes")
    word = report.locator(".quote:nth-child(n + 4) mark:not(.own)").last
    word.scroll_into_view_if_needed()
    name, place = report.inner_text("#name"), word.bounding_box()
    count = report.locator(".quote").count()
    word.click()
    assert report.inner_text("#name") != name
    back(report)
    assert (report.inner_text("#name"), report.locator(".quote").count()) == (name, count)
    assert word.bounding_box() == pytest.approx(place, abs=1)


def test_a_word_of_the_topics_own_colour_leaves_the_page_still(report):
    report.set_viewport_size({"width": 700, "height": 600})
    word = report.locator("mark.own").first
    word.scroll_into_view_if_needed()
    before = report.evaluate("[scrollY, history.length]")
    word.click()
    assert report.evaluate("[scrollY, history.length]") == before
    assert before[0] > 0


def test_back_returns_to_a_searchs_results_and_then_to_before_it(report):
    first = report.inner_text("#name")
    find(report, "wolf leek")
    back(report)
    expect(report.locator("#search")).to_be_focused()
    expect(report.locator("#search")).to_have_value("wolf leek")
    expect(report.locator("#results li").first).to_be_visible()
    back(report)
    expect(report.locator("#dropdown")).to_be_hidden()
    expect(report.locator("#name")).to_have_text(first)


def test_a_link_to_no_topic_says_so(page, run):
    page.goto(f"{(run / 'report.html').as_uri()}#topic-999")
    expect(page.locator("#notice")).to_contain_text("no topic 999")


def test_a_search_passes_over_punctuation(report, run):
    for query, word in [('"oboe"', "oboe"), ("wolf.", "wolf"), ("anti-trust", "chalk")]:
        find(report, query)
        expect(report.locator("#name")).to_have_text(name_of(run, word))


def test_the_examples_have_the_word_that_was_searched_for(report):
    find(report, "granite")
    assert report.inner_text("#quotes").count("immigration") < 2
    find(report, "immigration")
    expect(report.locator(".quote p")).to_contain_text(["immigration"] * 3)


def private_part(path):
    return json.loads(re.search('id="documents">([^<]*)', path.read_text())[1])


def test_python_and_the_command_report_on_any_input(page, run, rows, tmp_path):
    noisyor.load(run).report(
        rows["text"], tmp_path / "a.html", rows[["year", "era"]], title="speeches.csv"
    )
    command = ["report", run, run.parent / "speeches.csv", "--keep", "year", "--keep", "era"]
    succeed(*command, "--out", tmp_path / "b.html")
    assert private_part(tmp_path / "a.html") == private_part(tmp_path / "b.html")
    assert "--overwrite" in refused(*command, "--out", tmp_path / "b.html")
    assert "needs MODEL" in refused("report", "--out", run, "--keep", "year")
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator("#summary")).to_contain_text("1,500 documents")
    expect(page.locator("#groups")).to_be_visible()
    expect(page.locator("#training")).to_be_hidden()


def test_the_logged_page_has_no_column(run):
    assert "onerror" not in report_page.without_documents((run / "report.html").read_text())
