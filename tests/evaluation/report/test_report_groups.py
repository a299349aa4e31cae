"""The report's charts, and what it says differs between groups."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy import stats

import noisyor
from noisyor.topics.bin_names import name_range
from tests.browsers import back, find
from tests.commands import succeed
from tests.evaluation.report import planted

NAMES, FRAME = planted.model().topic_names_, planted.reviews()


@pytest.fixture(scope="module")
def model(reviews):
    return noisyor.load(reviews / "model")


@pytest.fixture(scope="module")
def has(model):
    return pd.DataFrame(model.transform(FRAME["text"]).toarray() >= 0.5)


@pytest.fixture(scope="module")
def mentions(model):
    held = [set(re.findall(r"\w+", text.lower())) for text in FRAME["text"]]
    return pd.DataFrame([[len(h & set(own)) > 1 for own in model.top_words(5)] for h in held])


def chart(page, name):
    return page.locator("#charts .chart", has=page.get_by_text(f"By {name}", exact=True))


def choose(page, column, first=None, second=None):
    page.select_option("#column", label=column)
    for select, label in (("#group", first), ("#other", second)):
        if label is not None:
            option = page.locator(f"{select} option", has_text=f"\u2068{label}\u2069")
            page.select_option(select, option.get_attribute("value"))


def listed(page):
    """Each of the two lists, whole: every topic with the numbers in its row."""
    found = []
    for side in page.locator("#differences > div").all():
        if side.locator("button.more").count():
            side.locator("button.more").click()
        rows = side.locator("> ul .bar")
        names, cells = (rows.locator(each).all_inner_texts() for each in (".name", ".cells"))
        numbers = ([float(n) / 100 for n in re.findall(r"([\d.]+)%", text)] for text in cells)
        found.append(dict(zip(map(NAMES.index, names), numbers, strict=True)))
    return found


def assert_counted(rows, own, other, has, mentions):
    for topic, numbers in rows.items():
        expected = []
        for side in (own, other):
            test = stats.binomtest(has[topic][side].sum(), side.sum())
            expected += [test.statistic, *test.proportion_ci(method="wilson")]
        expected += [mentions[topic][side].mean() for side in (own, other)]
        errors = np.abs(np.subtract(numbers, expected))
        assert errors[[0, 3, 6, 7]].max() < 0.000501
        assert errors.max() < 0.002  # A few of the texts are copies.


def test_a_topic_has_one_share_with_its_mentions_beside_it(opened, has, mentions):
    for topic in (planted.EURO, 42):
        find(opened, f"#{topic}")
        share = f"{has[topic].mean():.1%} of documents"
        expect(opened.locator("#share")).to_have_text(f"Appears in {share} ({has[topic].sum():,}).")
        assert opened.get_attribute(f"#map [data-topic='{topic}']", "title").endswith(share)
    find(opened, "euro")
    expect(opened.locator("#mentions")).to_contain_text(f"{mentions[planted.EURO].mean():.1%}")
    own = FRAME["rating"] == 1
    row = f"{has[0][own].sum()} of {own.sum()} · mentions {mentions[0][own].mean():.1%}"
    expect(chart(opened, "rating").locator(".bar").first).to_contain_text(row)


def test_a_column_of_70_values_has_its_largest_groups_and_the_rest_together(opened, has):
    find(opened, "euro")
    card, sizes = chart(opened, "shop"), FRAME["shop"].value_counts()
    expect(card).to_contain_text("The 59 largest groups are named")
    card.get_by_text("Show all 60 groups").click()
    *named, rest = card.locator(".name").all_inner_texts()
    assert (rest, sizes[named].min()) == ("the other 11 values", sizes.iloc[58])
    others = has[planted.EURO][~FRAME["shop"].isin(named)]
    expect(card.locator(".bar").last).to_contain_text(f"{others.sum()} of {len(others)}")
    expect(opened.locator("#uncharted")).to_contain_text("no chart by address, since its values")


def test_topics_are_commoner_at_low_ratings_and_only_fall_over_time(opened, has, mentions):
    titles = opened.locator("#differences h3")
    expect(titles).to_have_text(["Commoner at high ratings", "Commoner at low ratings"])
    high, low = listed(opened)
    assert (set(high), set(low)) == ({*planted.PRAISE, planted.FILLER}, set(planted.BLAME))
    is_high = FRAME["rating"] > FRAME["rating"].mean()
    assert_counted(low, ~is_high, is_high, has, mentions)
    choose(opened, "price")
    expect(titles).to_have_text(["Commoner where price is high", "Commoner where price is low"])
    choose(opened, "date")
    expect(titles).to_have_text(["Rising", "Falling"])
    assert list(map(list, listed(opened))) == [[planted.RISING], []]


def test_two_groups_are_compared_with_their_sizes_and_intervals(opened, has, mentions):
    choose(opened, "rating", 1, 5)
    worst, best = (FRAME["rating"] == stars for stars in (1, 5))
    said = f"1 ({worst.sum()} documents) against 5 ({best.sum()} documents)"
    expect(opened.locator(".sides").first).to_have_text(said)
    commoner, rarer = found = listed(opened)
    assert set(commoner) >= set(planted.BLAME)  # Fifteen, which is more than a list starts with.
    assert set(rarer) >= set(planted.PRAISE)
    assert_counted(commoner, worst, best, has, mentions)
    assert_counted(rarer, best, worst, has, mentions)
    last = opened.locator("#differences > div > ul .bar").last
    last.click()
    expect(opened.locator("#examples-note")).to_contain_text("Those with rating: 5 come first")
    opened.click("#more-quotes")
    are_best = ["rating: 5" in source for source in opened.locator(".source").all_inner_texts()]
    assert (are_best[0], are_best[-1], are_best) == (True, False, sorted(are_best, reverse=True))
    back(opened)
    expect(last).to_be_focused()
    assert listed(opened) == found
    choose(opened, "rating", 5, 1)
    assert listed(opened) == found[::-1]


@pytest.mark.parametrize(("column", "group"), [("team", "west"), ("rating", 2)])
def test_the_page_lists_what_prevalence_lists(opened, model, column, group):
    table = model.prevalence(FRAME["text"], by=FRAME[column])
    own = table[(table["group"] == group) & table["listed"] & (table["layer"] == 1)]
    choose(opened, column, group)
    for rows, sign in zip(listed(opened), (1, -1), strict=True):
        side = own[sign * own["excess"] > 0].sort_values("excess", ascending=sign < 0)
        assert list(rows) == list(side["topic"])
        figures = side[["share", "low", "high", "others", "mentions"]]
        shown = np.reshape([numbers[:5] for numbers in rows.values()], (-1, 5))
        np.testing.assert_allclose(shown, figures, atol=0.000501)
    assert len(own) > 5
    bars = opened.locator("#differences > div").last.locator("> ul .bar")
    sizes = bars.evaluate_all("(all) => all.map((bar) => bar.style.getPropertyValue('--size'))")
    shares = side["others"]  # The bars of the rarer topics show where they are commoner.
    np.testing.assert_allclose([float(size[:-1]) for size in sizes], 100 * shares / shares.max())


@pytest.mark.parametrize(("column", "groups"), [("rating", (2, 4)), ("team", ("west", "east"))])
def test_the_page_lists_what_compare_prints_for_two_groups(opened, reviews, column, groups):
    flags = ["--text-column=text", "--by", column, "--between", "{},{}".format(*groups)]
    printed = succeed("compare", reviews / "model", reviews / "reviews.csv", *flags, "--count=99")
    choose(opened, column, *groups)
    for rows, text in zip(listed(opened), printed.out.split("\n\n"), strict=False):
        lines = re.findall(r"^ *((?:[\d.]+%\D+){6})(\d+) ", text, re.MULTILINE)
        assert [int(topic) for _, topic in lines] == list(rows) != []
        shown = [[*numbers[:4], *numbers[6:]] for numbers in rows.values()]
        assert shown == [[float(n) / 100 for n in re.findall(r"[\d.]+", f)] for f, _ in lines]


def test_the_command_names_a_trend_as_the_page_does(opened, reviews):
    command = ["compare", reviews / "model", reviews / "reviews.csv", "--text-column=text"]
    for column, words in (("rating", ["is high", "is low"]), ("date", ["Rising", "Falling"])):
        choose(opened, column)
        blocks = succeed(*command, "--by", column, "--count=99").out.split("\n\n")[:2]
        sides = opened.locator("#differences > div > .sides").all_inner_texts()
        for block, word, side, rows in zip(blocks, words, sides, listed(opened), strict=True):
            title, said = block.splitlines()[0].split(": ")
            assert (word in title, said) == (True, side)
            lines = re.findall(r"^ *([\d.]+)% +([\d.]+)%(?: +\S+%){2} +(\d+) ", block, re.M)
            printed = {int(t): [float(a) / 100, float(b) / 100] for a, b, t in lines}
            assert printed == {topic: [row[0], row[3]] for topic, row in rows.items()}


def test_a_difference_that_the_tags_overstate_is_shown_by_its_mentions_alone(page, tmp_path):
    """Glad reviews often have two of the topic's first words, and little else of it."""
    words, others = [f"x{letter}" for letter in "abcdefghijkl"], [f"y{n}" for n in range(12)]
    chances = dict(zip(words, np.linspace(0.9, 0.8, 12), strict=True))
    planted.model_of([chances, dict.fromkeys(others, 0.8)]).save(tmp_path / "model")
    kinds = [words, words[:2] + others[:10], others]
    counts = {"sad": [300, 0, 700], "glad": [30, 120, 850]}
    rows = [(mood, kinds[k]) for mood, own in counts.items() for k in np.repeat(range(3), own)]
    frame = pd.DataFrame({"mood": m, "text": " ".join(w), "id": n} for n, (m, w) in enumerate(rows))
    random = np.random.default_rng(0)  # Unknown words, so that no text is a copy.
    frame["text"] += [" " + " ".join(f"z{n}" for n in random.integers(9999, size=30)) for _ in rows]
    frame.to_csv(tmp_path / "a.csv", index=False)
    inputs = tmp_path / "model", tmp_path / "a.csv", "--text-column=text"
    _, _, row, why = succeed("compare", *inputs, "--by=mood").out.split("\n\n")[1].splitlines()
    assert ("A dash" in why, row.split()[:6]) == (True, [*"---", "30.0%", "15.0%", "0"])
    succeed("report", *inputs, "--keep=mood", "--out", tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    choose(page, "mood", "sad")
    side = page.locator("#differences > div").first
    assert re.findall(r"[\d.]+%", side.inner_text()) == ["30.0%", "15.0%"]
    expect(side.locator(".note")).to_be_visible()


def test_a_group_of_three_is_marked_and_has_a_count_for_its_share(opened):
    find(opened, "euro")
    last = chart(opened, "team").locator(".bar").last  # Though its share is the highest.
    expect(last).to_contain_text(re.compile(r"night tiny group\s*1 of 3 \("))
    assert "33" not in last.inner_text()
    choose(opened, "team", "night")
    expect(opened.locator(".sides").first).to_contain_text("night (3 documents) tiny group")
    assert listed(opened) == [{}, {}]


def test_bins_are_ranges_and_no_line_crosses_empty_months(opened):
    card = chart(opened, "date")
    places = card.locator("circle").evaluate_all("all => all.map((c) => c.cx.baseVal.value)")
    lines = card.locator("svg[role=img] .share").evaluate_all(
        "all => all.map((p) => p.getBBox()).map((box) => [box.x, box.x + box.width])"
    )
    np.testing.assert_allclose(lines, [places[0:5:4], places[5:]], atol=0.01)
    expect(card).to_contain_text("The line breaks where there are no documents.")
    card.get_by_text("The figures").click()
    expect(card.locator(".name")).to_contain_text(["Jan 2023", "May 2023", "Sep 2023"])
    prices = chart(opened, "price").locator(".name").all_text_contents()
    assert (prices[1], prices[-1]) == ("5\N{EN DASH}9", "95 or more")


def test_a_small_files_bins_are_drawn_hollow_but_for_a_stray_one(page, model, tmp_path):
    years = [1990, *(2000 + np.arange(99) % 5)]
    model.report(FRAME["text"][:100], tmp_path / "a.html", {"year": years})
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator("#charts circle.hollow")).to_have_count(5)
    expect(page.locator("#charts")).to_contain_text(re.compile(r"to draw: 1990 \(\d of 1\)"))


@pytest.mark.parametrize(
    ("first", "last", "step", "expected"),
    [
        ("1790", "1790", "10", "1790-1799"),
        ("7", "7", "1", "7"),
        ("-10", "-10", "5", "-10 to -6"),
        ("0.1", "0.2", "0.1", "0.1 to under 0.3"),
        ("0", "2000000", "1e+06", "0-2999999"),
        ("1.5", "4.0", "", "1.5 to 4.0"),
        ("2024-03-05 14:00:00", "2024-03-05 14:00:00", "hour", "5 Mar 2024, 14:00-14:59"),
        ("2024-03-05", "2024-03-05", "day", "5 Mar 2024"),
        ("2024-03-04", "2024-03-04", "week", "4-10 Mar 2024"),
        ("2024-02-26", "2024-02-26", "week", "26 Feb-3 Mar 2024"),
        ("2024-12-30", "2024-12-30", "week", "30 Dec 2024-5 Jan 2025"),
        ("2024-03-01", "2024-03-01", "month", "Mar 2024"),
        ("2024-10-01", "2024-10-01", "quarter", "Oct-Dec 2024"),
        ("2023-10-01", "2024-01-01", "quarter", "Oct 2023-Mar 2024"),
        ("2024-01-01", "2024-01-01", "year", "2024"),
        ("1500-01-01", "1550-01-01", "50 years", "1500-1599"),
    ],
)
def test_a_range_names_the_first_and_the_last_value_in_it(first, last, step, expected):
    assert name_range(first, last, step).replace("\N{EN DASH}", "-") == expected
