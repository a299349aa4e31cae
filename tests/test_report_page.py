"""The report, driven in headless Chromium."""

import html
import json
import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import noisyor
from noisyor.evaluation.report import page as report_page
from noisyor.evaluation.report.topics import describe_topics
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from tests import corpora
from tests.commands import SHORT, UNTRACKED, metrics_of, succeed

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror='window.hacked=1'><!-- $x"
FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
NARROW = {"width": 360, "height": 740}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(browser):
    """Whatever a test does, the page may report no error and ask for nothing but a file."""
    context = browser.new_context(viewport={"width": 1400, "height": 900}, offline=True)
    page, faults = context.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.is_navigation_request() or faults.append(r.url))
    yield page
    assert page.evaluate("window.hacked") is None
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Each document ends in markup, whose words are in too many of them to be kept."""
    folder = tmp_path_factory.mktemp("report")
    texts = [f"{text} {HOSTILE}" for text in corpora.themed(600)]
    source, out = corpora.write_lines(folder / "a.txt", texts), folder / "<i>run"
    succeed("run", source, "--out", out, "--topics", "4,2", *SHORT, *UNTRACKED)
    return out


def topic_of(run, word):
    return next(t for t, words in enumerate(noisyor.load(run).top_words(6)) if word in words)


def show(page, path):
    page.goto(path.as_uri())


def find(page, query):
    page.keyboard.press("/")
    page.keyboard.type(query)
    page.keyboard.press("Enter")


def test_clicking_a_topic_shows_its_words_share_and_documents(page, run):
    show(page, run / "report.html")
    theme_of = {word: topic_of(run, min(theme)) for theme in corpora.THEMES for word in theme}
    names, texts = noisyor.load(run).topic_names_, corpora.themed(600)
    for theme in corpora.THEMES:
        topic = theme_of[min(theme)]
        page.click(f"#map [data-topic='{topic}']")
        expect(page.locator("#name")).to_have_text(names[topic])
        assert set(page.locator("#words .clip").all_inner_texts()[:6]) == theme
        assert 24 <= int(re.search(r"(\d+)%", page.inner_text("#share"))[1]) <= 36  # Planted: 30.
        assert page.locator(".quote").count() == 3
        for quote in page.locator(".quote").all():
            row = int(re.search(r"row (\d+)", quote.locator("ul").inner_text())[1])
            assert quote.locator("p").text_content() == f"{texts[row]} {HOSTILE}"
            assert len(own := quote.locator("mark.own").all_inner_texts()) >= 4
            assert set(own) <= theme
    marks = "marks => marks.map((m) => [m.textContent, m.title])"
    coloured = page.locator("mark").evaluate_all(marks)
    assert [title for _, title in coloured] == [
        f"{names[theme_of[word]]} (topic {theme_of[word]})" for word, _ in coloured
    ]
    page.go_back()
    expect(page.locator("#name")).to_have_text(names[theme_of["violin"]])


def test_searching_by_keyboard_finds_a_words_topic(page, run):
    show(page, run / "report.html")
    names = noisyor.load(run).topic_names_
    for query, word in [("OBOE", "oboe"), ("rádi", "radish"), ("zzz lynx", "lynx")]:
        find(page, query)
        expect(page.locator("#name")).to_have_text(names[topic_of(run, word)])
        expect(page.locator("#name")).to_be_focused()
    page.fill("#search", HOSTILE)
    expect(page.locator("#found")).to_contain_text(f"No topic has “{HOSTILE}”")


def test_the_elbo_stands_beside_its_baseline_and_the_timings(page, run):
    show(page, run / "report.html")
    metrics, minus = metrics_of(run), "\N{MINUS SIGN}"
    expect(page.locator("#verdict")).to_contain_text(f"{minus}{-metrics['test_elbo']:.2f} on 60")
    expect(page.locator("#curve")).to_contain_text(
        f"words {minus}{-metrics['test_independent']:.2f}"
    )
    end = "path => path.getPointAtLength(path.getTotalLength()).y"
    y = {s: page.locator(f"#curve .{s}").evaluate(end) for s in ("test", "final", "baseline")}
    assert y["test"] == pytest.approx(y["final"], abs=1)  # The sample is the whole test set.
    assert y["final"] < y["baseline"] - 50
    assert f"{metrics['seconds']['train']:.1f} s" in page.inner_text("#timings")


def test_a_hostile_name_stays_text(page, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "<i>run")
    (copy / "model/names.csv").write_text(f"topic,name\n2,{HOSTILE}\n")
    succeed("report", "--out", copy)
    show(page, copy / "report.html")
    find(page, "onerror")
    expect(page.locator("#name")).to_have_text(HOSTILE)
    expect(page.locator("h1")).to_have_text("Topics of <i>run")
    assert page.locator("img, i").count() == 0


def test_the_private_copy_works_in_a_sandboxed_frame_as_in_mlflow(page, run, tmp_path):
    private = report_page.without_documents((run / "report.html").read_text())
    frame = f'<iframe sandbox="allow-scripts" width=900 height=800 srcdoc="{html.escape(private)}">'
    (tmp_path / "outer.html").write_text(f"<meta charset=utf-8>{frame}</iframe>")
    show(page, tmp_path / "outer.html")
    inner = page.frame_locator("iframe")
    for topic in (0, 1):
        inner.locator(f"#map [data-topic='{topic}']").click()
        expect(inner.locator("#topic")).to_contain_text(f"Topic {topic}")
    expect(inner.locator("#examples")).to_contain_text("quotes no documents")


@pytest.fixture(scope="module")
def wide(tmp_path_factory, run):
    """5,000 topics. Topic `t` causes word `t`; some have two parents, and many have none."""
    random, n_words = np.random.default_rng(0), 4000
    edges = {(n_words + topic, topic): 2.0 for topic in range(n_words)}
    for children, parents in [(range(3000), (4000, 4900)), (range(3900, 4900), (4900, 5000))]:
        for child in children:
            for parent, weight in zip(random.integers(*parents, 2), (1.0, 0.5), strict=True):
                edges.setdefault((n_words + parent, n_words + child), weight)
    structure = Structure.build(n_words, [4000, 900, 100], *zip(*edges, strict=True))
    network = Network(structure, np.r_[[*edges.values()], np.full(9000, 0.01)])
    words, names = [HOSTILE, *(f"w{n}x" for n in range(1, n_words))], map("n{}".format, range(5000))
    content = json.loads(re.search('id="content">([^<]*)', (run / "report.html").read_text())[1])
    content |= describe_topics(
        network, words, np.full(n_words, 0.01), list(names), random.random(5000) ** 9 / 10
    )
    path = tmp_path_factory.mktemp("wide") / "report.html"
    path.write_text(report_page.render(content, None, "0"))
    parents = {t: [p - n_words for p, c in edges if c == n_words + t] for t in (0, 3500)}
    return path, parents


@pytest.mark.parametrize("size", [{"width": 1400, "height": 900}, NARROW])
def test_any_of_5000_topics_is_reached_and_only_a_few_are_drawn(page, wide, size):
    page.set_viewport_size(size)
    show(page, wide[0])
    for query, topic in [("w3500x", 3500), ("#3950", 3950), ("</script>", 0)]:
        find(page, query)
        expect(page.locator("#map .chosen")).to_have_attribute("data-topic", str(topic))
        assert page.locator("body *").count() < 3000
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
    expect(page.locator("#words .clip")).to_have_text([HOSTILE])
    parents = [f"n{parent}" for parent in wide[1][0]]
    expect(page.locator("#parents .clip")).to_have_text(parents)
    page.locator("#parents button").last.click()
    expect(page.locator("#name")).to_have_text(parents[-1])
    assert page.locator("img").count() == 0


def test_the_map_works_by_keyboard(page, wide):
    show(page, wide[0])
    for key in ("Tab", "Tab", "Tab", "Home", "ArrowRight", "ArrowLeft"):  # Search, trail, map.
        page.keyboard.press(key)
    first = page.locator("#map .tile").first
    expect(first).to_be_focused()
    name = f"n{first.get_attribute('data-topic')}"
    page.keyboard.press("Enter")
    expect(page.locator("#trail button")).to_have_text(["All topics", name])
    expect(page.locator("#name")).to_have_text(name)
    expect(page.locator("#map :focus")).to_have_count(1)
    for key in ("Escape", "End", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#trail button").last).to_have_text(re.compile(r"[\d,]+ more"))
