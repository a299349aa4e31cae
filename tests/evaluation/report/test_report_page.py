"""The report, driven in real browsers."""

import html
import json
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import noisyor
from noisyor.evaluation.report import page as report_page
from noisyor.evaluation.report.topics import describe_topics
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.preprocessing.vocabulary import Vocabulary
from tests import corpora
from tests.browsers import back, find
from tests.commands import SHORT, UNTRACKED, metrics_of, succeed

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror='window.hacked=1'><!-- $x"
NARROW = {"width": 360, "height": 740}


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


def content_of(path):
    return json.loads(re.search('id="content">([^<]*)', path.read_text())[1])


def show(page, path):
    page.goto(path.as_uri())


def test_clicking_a_topic_shows_its_words_share_and_documents(page, run):
    show(page, run / "report.html")
    theme_of = {word: topic_of(run, min(theme)) for theme in corpora.THEMES for word in theme}
    names, texts = noisyor.load(run).topic_names_, corpora.themed(600)
    for theme in corpora.THEMES:
        topic = theme_of[min(theme)]
        page.click(f"#map [data-topic='{topic}']")
        expect(page.locator("#name")).to_have_text(names[topic])
        assert set(page.locator("#words .name").all_inner_texts()[:6]) == theme
        assert (
            24 <= float(re.search(r"([\d.]+)%", page.inner_text("#share"))[1]) <= 36
        )  # Planted: 30.
        assert page.locator(".quote").count() == 3
        for quote in page.locator(".quote").all():
            source = re.fullmatch(r"Document (\d+) of a.txt", quote.locator(".source").inner_text())
            row = int(source[1]) - 1
            assert quote.locator("p").text_content() == f"{texts[row]} {HOSTILE}"
            assert len(own := quote.locator("mark.own").all_inner_texts()) >= 4
            assert set(own) <= theme
    marks = "marks => marks.map((m) => [m.textContent, m.title])"
    coloured = page.locator("mark").evaluate_all(marks)
    assert [title for _, title in coloured] == [
        f"\u2068{names[theme_of[word]]}\u2069: topic {theme_of[word]}" for word, _ in coloured
    ]
    back(page)
    expect(page.locator("#name")).to_have_text(names[theme_of["violin"]])


def test_searching_by_keyboard_finds_a_words_topic(page, run):
    show(page, run / "report.html")
    names = noisyor.load(run).topic_names_
    for query, word in [("OBOE", "oboe"), ("rádi", "radish"), ("zzz lynx", "lynx")]:
        find(page, query)
        expect(page.locator("#name")).to_have_text(names[topic_of(run, word)])
        expect(page.locator("#name")).to_be_focused()
    page.fill("#search", HOSTILE)
    expect(page.locator("#found")).to_contain_text(f"“{HOSTILE}” is in")


def test_the_curves_have_one_unit_and_say_why_they_end_elsewhere(page, run, tmp_path):
    show(page, run / "report.html")
    metrics = metrics_of(run)
    gain = metrics["test_elbo"] - metrics["test_independent"]
    expect(page.locator("#verdict b")).to_have_text(f"+{gain:.2f} nats a document")
    expect(page.locator("#verdict")).to_contain_text(f"\N{MINUS SIGN}{-metrics['test_elbo']:.2f}")
    search, tuning = page.locator("#curves .chart").all()
    for chart, axis in [(search, "Search round"), (tuning, "Training step")]:
        for text in (axis, "Gain, in nats a document", "Independent words: 0"):
            expect(chart.locator("svg").first).to_contain_text(text)
    assert search.bounding_box()["x"] + search.bounding_box()["width"] < tuning.bounding_box()["x"]
    shown = re.search(r"60 test documents: ends at \+([\d.]+)", tuning.inner_text())
    assert float(shown[1]) == pytest.approx(gain, abs=0.011)  # The sample is the whole test set.
    expect(page.locator("#why-curves")).to_contain_text("Training documents taught the model")
    expect(page.locator("#convergence")).to_contain_text("Training converged")
    assert f"{metrics['seconds']['train']:.1f} s" in page.inner_text("#timings")

    content = content_of(run / "report.html")
    content["metrics"] |= {"test_documents": 900, "test_mixture": metrics["test_independent"] + 1}
    (tmp_path / "a.html").write_text(report_page.render(content, None, "0"))
    show(page, tmp_path / "a.html")
    expect(tuning.locator("svg").first).to_contain_text("Bernoulli mixture: +1.00")
    expect(page.locator("#why-curves")).to_contain_text("only 60 of the 900 test documents")


def test_a_levels_coherence_is_the_mean_of_what_its_topics_show(page, run):
    figures = []
    for topic in range(4):
        page.goto(f"{(run / 'report.html').as_uri()}#topic-{topic}")
        expect(page.locator("#topic .label")).to_contain_text(f"Topic {topic}")
        figures.append(float(re.search(r"Coherence ([\d.]+)", page.inner_text("#figures"))[1]))
    table = noisyor.load(run).topic_table()[:4]
    np.testing.assert_allclose(figures, table["coherence"], atol=0.0051)
    mean = np.average(table["coherence"], weights=table["share"])
    expect(page.locator("#layers td").nth(3)).to_have_text(f"{mean:.2f}")


def test_a_model_with_no_topics_says_so(page, run, tmp_path):
    content = content_of(run / "report.html")
    content["topics"] = [topic | {"kind": "unused", "words": []} for topic in content["topics"]]
    (tmp_path / "a.html").write_text(report_page.render(content, None, "0"))
    show(page, tmp_path / "a.html")
    expect(page.locator("#notice")).to_contain_text("No topics were found")
    expect(page.locator("#overview")).to_be_hidden()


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
    having = random.binomial(5000, random.random(5000) ** 9 / 10).tolist()
    facts = {"name": list(names), "kind": ["topic"] * 5000, "having": having, "mentions": having}
    facts |= dict.fromkeys(["coherence", "stability"], [None] * 5000)
    vocabulary = Vocabulary("unicode", tuple(words), None)
    content = content_of(run / "report.html") | {"total": 5000, "counts": having[:n_words]}
    content |= describe_topics(
        network, vocabulary, np.full(n_words, 0.01), facts, range(4000, 5000)
    )
    content["index"] = [[entry] for entry in enumerate(having[:n_words])]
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
        assert (
            page.evaluate(
                "document.documentElement.scrollWidth - document.documentElement.clientWidth"
            )
            == 0
        )
    expect(page.locator("#words .name")).to_have_text([HOSTILE])
    parents = [f"n{parent}" for parent in wide[1][0]]
    expect(page.locator("#parents .name")).to_have_text(parents)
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


@pytest.mark.parametrize("tile", [".tile[data-topic]", ".tile.rest"])
def test_back_undoes_a_zoom_and_returns_the_focus(page, wide, tile):
    show(page, wide[0])
    before, pressed = page.inner_text("#overview"), page.locator(f"#map {tile}").first
    pressed.press("Enter")
    assert page.inner_text("#overview") != before
    back(page)
    assert page.inner_text("#overview") == before
    expect(pressed).to_be_focused()


def test_a_tile_grows_with_the_root_of_its_topics_share(page, wide):
    show(page, wide[0])
    tiles = page.locator("#map .outer[data-topic]").evaluate_all(
        "all => all.map((t) => [(t.offsetWidth + 3) * (t.offsetHeight + 3), +t.dataset.topic])"
    )
    topics = content_of(wide[0])["topics"]
    areas, having = np.array([(a, topics[t]["having"]) for a, t in tiles if t < 4000]).T
    assert len(areas) > 10
    assert np.ptp(scales := areas / np.sqrt(having)) < 0.1 * scales.mean()  # Pixels are whole.
