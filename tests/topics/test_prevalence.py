"""Shares by group: their intervals, their bins, and `noisyor compare`."""

import tracemalloc
from itertools import cycle, islice

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from noisyor import InputError
from noisyor.topics.model import load
from tests.commands import call, refused, succeed
from tests.evaluation.report.test_report_reading import private_part


def test_the_planted_trend_comes_first_and_no_other_shows(dated):
    model, texts, years = dated
    table, music = model.prevalence(texts, by=years, bins=6), model.find_topics("oboe")[0]
    assert list(table.columns[:5]) == ["topic", "group", "share", "low", "high"]
    own = table[:6]
    assert (set(own["topic"]), own["group"].tolist()) == ({music}, list(range(1990, 2020, 5)))
    np.testing.assert_allclose(own["share"], 0.08 + 0.075 * np.arange(6), atol=0.07)
    assert own["trend"].min() > 8
    assert table[6:]["trend"].abs().max() < 3


def test_passages_and_a_file_that_is_there_many_times_narrow_no_interval(dated):
    model, texts, years = dated
    texts, late = texts[:300], years[:300] > 2005
    once, by = _widths(model.prevalence(texts, late)), late.repeat(9)
    np.testing.assert_allclose(_widths(model.prevalence(np.repeat(texts, 9), by)), once, 0.05)
    passages = model.prevalence(texts * 9, np.tile(late, 9), documents=list(range(300)) * 9)
    np.testing.assert_allclose(_widths(passages), once, 0.05)


def test_texts_that_chance_repeats_are_separate_witnesses(dated):
    texts, by = ["harp, drum", "wolf, bear"] * 400, np.arange(800) < 400
    assert _widths(dated[0].prevalence(texts, by)).max() < 0.11


def _widths(table):
    table = table.sort_values(["topic", "group"])
    return (table["high"] - table["low"]).to_numpy()


def test_copies_are_one_witness_by_every_route(dated, tmp_path):
    model, random = dated[0], np.random.default_rng(0)
    own = [" ".join(f"w{n}" for n in row) for row in random.integers(10**6, size=(300, 12))]
    texts = [f"{text} {words}" for text, words in zip(dated[1], own, strict=False)]
    once = pd.DataFrame({"text": texts, "side": random.choice(list("abcd"), 300)})
    copies = [once.assign(text=f"RT @user{n}: " * (n % 2) + once["text"]) for n in range(10)]
    frame = pd.concat(copies).sample(frac=1, random_state=0)
    expected, table = (model.prevalence(each["text"], each["side"]) for each in (once, frame))
    assert table["documents"].sum() == 10 * expected["documents"].sum()
    np.testing.assert_allclose(_widths(table), _widths(expected), 0.05)
    assert table["difference"].max() < 3

    model.save(tmp_path / "model")
    frame.to_csv(tmp_path / "a.csv", index=False)
    command = ["compare", tmp_path / "model", tmp_path / "a.csv", "--by", "side"]
    assert succeed(*command, "--out", tmp_path / "b.csv").out.count("No topic") == 4
    np.testing.assert_allclose(_widths(pd.read_csv(tmp_path / "b.csv")), _widths(table), atol=2e-4)

    model.report(frame["text"], tmp_path / "a.html", frame[["side"]])
    (chart,) = private_part(tmp_path / "a.html")["groups"]
    # The page has plain counts, so this is Wilson's interval among the originals, with Student's t.
    sides = pd.DataFrame(model.transform(once["text"]).toarray() >= 0.5).groupby(once["side"])
    shares, n = sides.mean().to_numpy().T, sides.size().to_numpy() - 1
    t = stats.t.ppf(0.975, n)
    wilson = 2 * t * np.sqrt(shares * (1 - shares) / n + (t / (2 * n)) ** 2) / (1 + t**2 / n)
    np.testing.assert_allclose(np.subtract(chart["high"], chart["low"]) / 100, wilson, atol=2e-3)


def test_a_documents_rows_need_not_be_neighbours(dated, tmp_path):
    model, texts, years = dated
    frame = pd.DataFrame({"text": texts[:200], "late": years[:200] > 2005, "id": range(200)})
    model.save(tmp_path / "model")
    pd.concat([frame] * 5).to_csv(tmp_path / "a.csv", index=False)
    flags = ["--by", "late", "--document", "id", "--out", tmp_path / "b.csv"]
    succeed("compare", tmp_path / "model", tmp_path / "a.csv", *flags)
    expected = _widths(model.prevalence(frame["text"], frame["late"]))
    np.testing.assert_allclose(_widths(pd.read_csv(tmp_path / "b.csv")), expected, 0.05)


def test_a_stream_is_not_held_whole(dated):
    model, texts, _ = dated
    by = np.arange(60_000) % 2
    stream = (text + " " * 2000 for text in islice(cycle(texts), len(by)))
    tracemalloc.start()
    table = model.prevalence(stream, by)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table["documents"].tolist()[:2] == [30_000, 30_000]
    assert peak < 100e6  # The texts take 120 MB.


def test_pandas_and_polars_are_read_by_position(dated):
    model, texts, years = dated
    expected = model.prevalence(texts, years)
    shuffled = pd.DataFrame({"text": texts, "year": years}, index=np.arange(len(texts))[::-1])
    for frame in (shuffled, pl.DataFrame({"text": texts, "year": years})):
        pd.testing.assert_frame_equal(model.prevalence(frame["text"], frame["year"]), expected)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("year", "one value for each text"),
        ([1], "2 texts and 1 values"),
        ([1, 2, 3], "2 texts and 3 values"),
        ([None, None], "empty in every row"),
        ([[1], [2]], "lists"),
        (["01/02/2024", "03/04/2024"], "the day from the month"),
        (["1,200", "3,400"], "decimals or thousands"),
    ],
)
def test_doubtful_groups_are_refused(dated, by, message):
    with pytest.raises(InputError, match=message):
        dated[0].prevalence(["a wolf", "a harp"], by)


def test_the_command_prints_what_differs_and_its_sheets_hold_no_formula(dated, tmp_path):
    model, texts, years = dated
    music, source = model.find_topics("oboe")[0], tmp_path / "a.csv"
    model.rename_topics({music: "=Music()"}).save(tmp_path / "model")
    era = np.where(years > 2005, "=late()", "early")
    pd.DataFrame({"Year": years, "era": era, "text": texts}).to_csv(source, index=False)
    command = ["compare", tmp_path / "model", source]
    rising, falling, _ = succeed(*command, "--by", "year").out.split("\n\n")
    assert ("=Music()" in rising, "No topic" in falling) == (True, True)
    late, early = succeed(*command, "--by", "era", "--out", tmp_path / "a.xlsx").out.split("\n\n")
    assert ("=Music()" in late, "No topic" in early) == (True, True)
    first = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [(c.value, c.data_type) for c in first[1:3]] == [("=Music()", "s"), ("=late()", "s")]
    assert first[3].value == pytest.approx(model.prevalence(texts, era)["share"][0], abs=1e-4)
    succeed(*command, "--by", "era", "--out", tmp_path / "b.csv")
    assert pd.read_csv(tmp_path / "b.csv").iloc[0, 1:3].tolist() == ["'=Music()", "'=late()"]
    assert "--overwrite" in refused(*command, "--by", "era", "--out", tmp_path / "b.csv")
    assert "part of the input" in refused(*command, "--by", "era", "--out", source, "--overwrite")
    assert "'era'" in refused(*command, "--by", "party")


def test_without_groups_the_shares_are_counts_and_the_main_shares_add_up(dated):
    model, texts, _ = dated
    table, main = model.prevalence(iter(texts)), model.predict(texts)
    assert table["share"].is_monotonic_decreasing
    table = table.sort_values("topic")
    np.testing.assert_array_equal(
        table["share"], (model.transform(texts) >= 0.5).sum(axis=0) / 1500
    )
    np.testing.assert_array_equal(table["main_share"], np.bincount(main[main >= 0]) / 1500)
    assert table["main_share"].sum() == pytest.approx((main >= 0).mean())
    for name in ("share", "main_share"):
        np.testing.assert_array_equal(table[name], model.topic_table()[name])
    assert not {"others", "excess", "listed"} & set(table.columns)
    with pytest.raises(InputError, match="no texts"):
        model.prevalence([])


def test_a_merged_topic_has_no_share_until_it_is_counted(dated):
    merged = dated[0].merge_topics([[0, 1]])
    assert merged.topic_table()["share"].isna().tolist() == [True, False, False]
    assert merged.prevalence(dated[1])["share"].notna().all()


def test_two_groups_are_set_side_by_side_and_a_second_by_is_refused(dated, tmp_path):
    model, texts, years = dated
    music, source = model.find_topics("oboe")[0], tmp_path / "a.csv"
    era = np.array(["Old, very", "middle", "new"])[(years - 1990) // 10]
    table = model.prevalence(texts, era, between=("new", "old, very"))
    first, has = table.iloc[0], model.transform(texts)[:, [music]].toarray() >= 0.5
    assert (first["topic"], first["listed"]) == (music, True)
    assert table["group"].tolist() == ["new", "Old, very"] * 4
    assert (first["share"], first["others"]) == pytest.approx(
        (has[era == "new"].mean(), has[era == "Old, very"].mean())
    )
    model.save(tmp_path / "model")
    pd.DataFrame({"year": years, "era": era, "text": texts}).to_csv(source, index=False)
    command = ["compare", tmp_path / "model", source]
    new, old = succeed(*command, "--by", "era", "--between", "new, old, very").out.split("\n\n")
    assert "than where it is Old, very" in new
    figures = [f"{first[name]:.1%}" for name in ("share", "others", "mentions", "other_mentions")]
    assert [cell for cell in new.splitlines()[2].split() if cell in figures] == figures
    assert "No topic" in old
    assert "2018\N{EN DASH}2019" in succeed(*command, "--by=year", "--between=1990,2018").out
    assert "bins start at '1990'" in refused(*command, "--by=year", "--between=1990,2019")
    assert "no group 'newer'" in refused(*command, "--by=era", "--between=middle,newer")
    for slip in ("newer", "new,", "", "new,middle,old"):
        status, _, said = call(*command, "--by=era", f"--between={slip}")
        assert (status, "Tagging" in said) == (2, False)
    assert "different" in refused(*command, "--by=era", "--between=new,New")
    assert "once" in refused(*command, "--by=era", "--between=new,middle", "--between=a,b")
    assert "--by era --adjust year" in refused(*command, "--by=era", "--by=year")


def test_one_group_is_set_against_all_the_others(dated, tmp_path):
    model, texts, years = dated
    music, source = model.find_topics("oboe")[0], tmp_path / "a.csv"
    era = np.array(["Old, very", "middle", "new"])[(years - 1990) // 10]
    has = model.transform(texts)[:, [music]].toarray() >= 0.5
    for between in ("new", ["New"]):
        table = model.prevalence(texts, era, between=between)[:2]
        assert table["group"].tolist() == ["new", "not new"]
        assert table["share"].tolist() == pytest.approx(
            [has[era == "new"].mean(), has[era != "new"].mean()]
        )
    adjusted = model.prevalence(texts, era, between="new", adjust=np.arange(len(era)) % 2)
    assert adjusted["unadjusted"][:2].tolist() == pytest.approx(table["share"].tolist())
    model.save(tmp_path / "model")
    pd.DataFrame({"year": years, "era": era, "text": texts}).to_csv(source, index=False)
    command = ["compare", tmp_path / "model", source]
    assert "where it is not Old, very" in succeed(*command, "--by=era", "--between=old, very").out
    said = succeed(*command, "--by=year", "--between=2018", "--out", tmp_path / "b.parquet").out
    assert "where it is not 2018\N{EN DASH}2019" in said


def test_the_largest_of_many_groups_come_first_with_their_own_topics(dated, tmp_path):
    model, texts, _ = dated
    music = model.find_topics("oboe")[0]
    has, rows = model.transform(texts)[:, [music]].toarray()[:, 0] >= 0.5, np.arange(len(texts))
    who = np.where(has & (rows % 2 == 0), "Ann", [f"writer {row % 50}" for row in rows])
    model.save(tmp_path / "model")
    pd.DataFrame({"who": who, "text": texts}).to_csv(tmp_path / "a.csv", index=False)
    said = succeed("compare", tmp_path / "model", tmp_path / "a.csv", "--by=who").out
    cells = said.splitlines()[2].split()
    assert cells[:4] == [
        "Ann",
        f"{sum(who == 'Ann'):,}",
        "100.0%",
        f"{has[who != 'Ann'].mean():.1%}",
    ]
    assert cells[6:8] == ["listed", str(music)]


def test_a_year_does_not_stand_for_its_first_month(dated):
    model, texts, _ = dated
    days = pd.Timestamp("2018-01-01") + pd.to_timedelta(np.arange(600), "D")
    for between, bins, sizes in [
        (("2018-01", "2019-02"), 25, [31, 28]),
        ((2018, 2019), 2, [365, 235]),
    ]:
        table = model.prevalence(texts[:600], days, between=between, bins=bins)
        assert table["documents"][:2].tolist() == sizes
    for between in [(2018, 2019), ("01/02/2018", "2018-03"), ("soon", "2018-03")]:
        with pytest.raises(InputError, match="bins start at"):
            model.prevalence(texts[:600], days, between=between)


def test_a_groups_own_words_and_background_topics_are_shown(dated, tmp_path):
    model, texts, years = dated
    music, beasts = (model.find_topics(word)[0] for word in ("oboe", "wolf"))
    model.save(tmp_path / "model")
    stored = load(tmp_path / "model")
    stored.origin["background"] = (np.arange(4) == music).tolist()
    stored.save(tmp_path / "model", overwrite=True)
    texts = np.where(years > 2005, texts, np.char.replace(texts, "lynx", ""))
    table = model.prevalence(texts, years, bins=6).set_index("topic")
    assert set(table["rising_words"][beasts]) == {"lynx"}
    assert set(table["rising_words"].drop(beasts)) == {""}
    frame = pd.DataFrame({"year": years, "late": years > 2005, "text": texts})
    frame.to_csv(tmp_path / "a.csv", index=False)
    command = ["compare", tmp_path / "model", tmp_path / "a.csv", "--by"]
    for by, title in (("year", "Words that rise"), ("late", "preferred where late is True")):
        blocks = succeed(*command, by).out.split("\n\n")
        (words,) = (block for block in blocks if title in block)
        assert words.splitlines()[1:] == [f"{beasts:6}  {model.topic_names_[beasts]}: lynx"]
        name = model.topic_names_[music]
        assert "".join(blocks).count(name) == "".join(blocks).count(f"{name} (background)") > 0
    assert "(background)" in succeed("find", tmp_path / "model", "--like", "oboe").out
