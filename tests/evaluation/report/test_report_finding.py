"""Finding a topic in the report, and opening it."""

import re

import pytest
from playwright.sync_api import expect

import noisyor
from tests.browsers import back, find
from tests.commands import succeed
from tests.evaluation.report import planted
from tests.evaluation.report.test_report_reading import private_part

PHONE, LAPTOP = {"width": 360, "height": 700}, {"width": 1280, "height": 680}
NAMES = planted.model().topic_names_
# Each tile's topic, the text of its name, and whether every line of that lies inside the tile.
TILES = """(tiles) => tiles.map((tile) => {
  const [name, box] = [tile.querySelector(".title span"), tile.getBoundingClientRect()];
  const isOnTop = (line) => [line.left + 1, line.right - 1].every((x) =>
    document.elementFromPoint(x, line.bottom - 3)?.closest(".tile") === tile);
  return [+tile.dataset.topic, name.innerText, [...name.getClientRects()].every(isOnTop)];
})"""


def tile(page, topic):
    return page.locator(f"#map [data-topic='{topic}']")


def assert_whole_names(page, names):
    page.locator("#map").evaluate("(map) => map.scrollIntoView()")
    tiles = page.locator("#map [data-topic]").evaluate_all(TILES)
    assert tiles
    assert tiles == [[topic, names[topic], True] for topic, _, _ in tiles]


def assert_in_first_screen(page):
    for selector in ("#name", "#share"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    assert page.locator(".quote p").first.bounding_box()["y"] + 40 < page.viewport_size["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_a_lit_tile_opens_with_the_word_and_back_returns_to_the_results(opened):
    first = opened.inner_text("#name")
    opened.fill("#search", "visa")  # A tenth of its topic's documents have it.
    results = opened.inner_text("#results")
    opened.locator("#map .tile:not(.dim)").last.click()
    expect(opened.locator("#name")).to_have_text(NAMES[planted.REFORM])
    expect(opened.locator(".quote p .sought")).to_have_text(["visa"] * 3)
    back(opened)
    expect(opened.locator("#search")).to_have_value("visa")
    expect(opened.locator("#results")).to_be_visible()
    assert opened.inner_text("#results") == results
    back(opened)
    expect(opened.locator("#search")).to_have_value("")
    expect(opened.locator(".tile.dim")).to_have_count(0)
    expect(opened.locator("#name")).to_have_text(first)


def test_a_lit_theme_keeps_the_search_and_a_dim_tile_ends_it(opened):
    opened.set_viewport_size(PHONE)
    opened.fill("#search", "visa")
    opened.locator("#search").blur()
    opened.locator("#map .outer:not(.dim)").click(position={"x": 10, "y": 8})
    expect(opened.locator(".quote p").first).to_contain_text("visa")
    expect(opened.locator("#map .tile:not(.dim)")).to_have_attribute("data-topic", "4")
    tile(opened, planted.CARS).click()
    expect(opened.locator("#search")).to_have_value("")
    expect(opened.locator(".sought")).to_have_count(0)


def test_a_phrase_is_found_and_a_line_says_what_was_searched(opened):
    opened.fill("#search", "new deal")
    said = r"“new deal” is in \d+ quoted documents. Also searched for “deal” alone. .* out “new”"
    expect(opened.locator("#found")).to_contain_text(re.compile(said))
    opened.keyboard.press("Enter")
    for quote in opened.locator(".quote").all():
        assert "".join(quote.locator(".sought").all_text_contents()) == "New Deal"
    opened.fill("#search", "pension tyres zzz")
    said = "No quoted document has the phrase “pension tyres zzz”. Searched for “pension” and"
    expect(opened.locator("#found")).to_contain_text(said)
    expect(opened.locator("#results .name")).to_have_count(2)


def test_the_exact_word_beats_a_longer_one_which_is_named_if_it_stands_in(opened):
    opened.fill("#search", "deal")
    assert NAMES[planted.CARS] not in opened.inner_text("#results")
    expect(opened.locator("#results .name").first).to_have_text(NAMES[planted.TRADE])
    opened.fill("#search", "dealers")
    expect(opened.locator("#found")).to_contain_text("taken as the start of “dealership”")
    expect(opened.locator("#results .name")).to_have_text([NAMES[planted.CARS]])


def test_a_rare_topic_that_always_brings_a_word_does_not_come_first(opened, reviews):
    texts = planted.reviews()["text"]
    has = noisyor.load(reviews / "model").transform(texts).toarray() >= 0.5
    with_word = has[texts.str.contains("greece")]
    opened.fill("#search", "greece")  # The lottery is far likelier to bring it, and is rare.
    expect(opened.locator("#found")).to_contain_text(f"is in {len(with_word)} documents")
    first = opened.locator("#results li").first
    expect(first.locator(".name")).to_have_text(NAMES[planted.EURO])
    counts = (each[:, planted.EURO].sum() for each in (with_word, has))
    expect(first.locator(".reasons")).to_have_text("{} of its {}".format(*counts))


@pytest.mark.parametrize("size", [PHONE, LAPTOP])
def test_an_opened_topic_has_its_examples_in_view_also_after_a_reload(page, reviews, size):
    page.set_viewport_size(size)
    page.goto(f"{(reviews / 'report.html').as_uri()}#topic-{planted.CARS}")
    for action in (lambda: None, page.reload, tile(page, planted.REFORM).click, page.reload):
        action()
        assert_in_first_screen(page)
    expect(page.locator("#name")).to_have_text(NAMES[planted.REFORM])
    page.locator("#differences .bar").first.click()
    assert_in_first_screen(page)


@pytest.mark.parametrize("width", [330, 820, 1400])
def test_every_tile_has_its_whole_name(page, reviews, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((reviews / "report.html").as_uri())
    assert_whole_names(page, NAMES)
    for theme in (41, 42):
        tile(page, theme).press("Enter")
        assert_whole_names(page, NAMES)
        page.keyboard.press("Escape")
    find(page, "administrationalism")
    expect(tile(page, planted.LONG)).to_have_text(re.compile(f"^{NAMES[planted.LONG]}"))
    assert_whole_names(page, NAMES)


def test_a_theme_of_one_topic_is_not_shown(opened, reviews):
    expect(opened.locator("#summary")).to_contain_text("39 topics, in 4 themes")
    best = private_part(reviews / "report.html")["best"]
    lone = {planted.LONE_THEME: planted.ALONE, planted.OTHER_LONE_THEME: planted.OTHER_ALONE}
    for theme, topic in lone.items():
        opened.fill("#search", NAMES[topic].split(",")[0])
        expect(opened.locator("#results .name")).to_have_text([NAMES[topic]])
        opened.keyboard.press("Enter")
        expect(tile(opened, topic)).to_have_class(re.compile("outer"))
        assert (tile(opened, theme).count(), opened.locator("#parents").count()) == (0, 0)
        assert best[theme] == []


def test_background_is_marked_in_every_list(opened):
    marked = re.compile(rf"{NAMES[planted.FILLER]}\s+background")
    opened.locator("#differences button.more").first.click()
    assert marked.search(opened.inner_text("#differences"))
    opened.fill("#search", "somewhat")
    assert marked.search(opened.inner_text("#results"))
    opened.keyboard.press("Enter")
    for place in (opened.locator(".quote ul").first, tile(opened, planted.FILLER)):
        assert marked.search(place.inner_text())
    expect(opened.locator("#topic .label")).to_contain_text("background")


def report_in(folder, language, topics, texts, column):
    planted.model_of([dict.fromkeys(own, 0.8) for own in topics], language=language).save(
        folder / "model"
    )
    name, labels = column
    rows = [f"{text} {row},{labels[row % 2]}" for row, text in enumerate(texts * 40)]
    (folder / "a.csv").write_text("\n".join([f"text,{name}", *rows]), "utf-8")
    flags = ["--text-column=text", f"--keep={name}", "--out", folder / "a.html"]
    succeed("report", folder / "model", folder / "a.csv", *flags)
    return (folder / "a.html").as_uri(), noisyor.load(folder / "model").topic_names_


def test_a_vast_topic_that_seldom_brings_a_word_does_not_come_first(page, tmp_path):
    topics = [["crime", "police", "court", "border"], ["border", "visa", "asylum"]]
    texts = ["crime police court"] * 9 + ["crime police court border"] * 3
    texts += ["border visa asylum"] * 2
    address, names = report_in(tmp_path, "en", topics, texts, ("side", ["a", "b"]))
    page.goto(address)
    page.fill("#search", "border")
    expect(page.locator("#results .name")).to_have_text(names[::-1])
    expect(page.locator("#results .reasons")).to_have_text(["80 of its 80", "120 of its 480"])


def test_arabic_runs_from_the_right_and_is_found_however_it_is_spelt(page, tmp_path):
    topics = [["الغرفة", "نظيفة", "واسعة"], ["الطعام", "لذيذ", "طازج"]]
    texts = ["كانت الغرفة نظيفة جدا و واسعة", "الطعام لذيذ و طازج"]
    address, names = report_in(tmp_path, "ar", topics, texts, ("الحكم", ["جيد", "سيء"]))
    page.set_viewport_size(PHONE)
    page.goto(address)
    assert_whole_names(page, names)
    for query in ("الغُرْفَة", "الغرفه", "غرفة"):
        page.fill("#search", query)
        expect(page.locator("#results .name")).to_have_text(names[:1])
    page.keyboard.press("Enter")
    assert_in_first_screen(page)
    quote = page.locator(".quote").first
    expect(quote.locator("p")).to_have_attribute("lang", "ar")
    expect(quote.locator(".sought")).to_have_text("الغرفة")
    starts = [mark.bounding_box()["x"] for mark in quote.locator("mark").all()]
    assert (len(starts), starts) == (3, sorted(starts, reverse=True))
    # In the page's own sentences, a column and its value keep their order.
    name, value = (each.bounding_box()["x"] for each in quote.locator(".source bdi").all()[-2:])
    assert name < value


def test_chinese_is_searched_without_spaces(page, tmp_path):
    topics = [["神经", "网络", "模型"], ["水稻", "产量", "品种"]]
    texts = ["基于神经网络的模型", "水稻品种与产量"]
    address, names = report_in(tmp_path, "zh", topics, texts, ("学科", ["工学", "农学"]))
    page.goto(address)
    assert_whole_names(page, names)
    page.fill("#search", "水稻的产量")
    expect(page.locator("#found")).to_contain_text("Searched for “水稻” and “产量”")
    expect(page.locator("#results .name")).to_have_text(names[1:])
    page.fill("#search", "神经网络")
    page.keyboard.press("Enter")
    expect(page.locator("#name [lang=zh]")).to_have_text(names[0])
    expect(page.locator(".quote").first.locator(".sought")).to_have_text(["神经", "网络"])
