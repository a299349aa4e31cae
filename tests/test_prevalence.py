"""Shares by group: their intervals, their bins, and `noisyor compare`."""

import datetime
import tracemalloc
from itertools import cycle, islice

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from benchmarks.analyst import coverage
from noisyor import InputError
from noisyor.topics.grouping import group_rows
from tests.commands import refused, succeed


@pytest.mark.slow
@pytest.mark.parametrize("ratio", [1, 10])
def test_intervals_hold_the_planted_rate_as_often_as_they_say(ratio):
    held, count = np.sum([coverage(ratio, seed, 15) for seed in range(3)], axis=0)
    assert 0.92 <= held / count <= 0.98


def test_ten_times_the_length_gives_a_group_no_more_of_a_topic():
    held, count = coverage(10, 0, 15)
    assert held / count > 0.88


def test_the_planted_trend_comes_first_and_no_other_shows(dated):
    model, texts, years = dated
    table, music = model.prevalence(texts, by=years, bins=6), model.find_topics("oboe")[0]
    assert list(table.columns[:5]) == ["topic", "group", "share", "low", "high"]
    own = table[:6]
    assert (set(own["topic"]), own["group"].tolist()) == ({music}, list(range(1990, 2020, 5)))
    np.testing.assert_allclose(own["share"], 0.08 + 0.075 * np.arange(6), atol=0.07)
    assert own["trend"].min() > 8
    assert table[6:]["trend"].abs().max() < 3


def test_copies_of_a_passage_narrow_no_interval(dated):
    model, texts, years = dated
    texts, late = texts[:300], years[:300] > 2005

    def widths(*arguments, **options):
        table = model.prevalence(*arguments, **options).sort_values(["topic", "group"])
        return (table["high"] - table["low"]).to_numpy()

    once, by = widths(texts, late), np.tile(late, 9)
    np.testing.assert_allclose(widths(texts * 9, by, documents=list(range(300)) * 9), once, 0.05)
    np.testing.assert_allclose(widths(texts * 9, by), once / 3, 0.1)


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


DAY = pd.Timestamp


@pytest.mark.parametrize(
    ("values", "labels", "codes"),
    [
        (["b", None, "a", " ", "b"], ["a", "b"], [1, -1, 0, -1, 1]),
        (["wave 10", "wave 9"], ["wave 9", "wave 10"], [1, 0]),
        (["10", "9", "NA"], [9, 10], [1, 0, -1]),
        (["007", "010"], ["007", "010"], [0, 1]),
        (["2,5", "10,25"], [2.5, 10.25], [0, 1]),
        ([True, False], [False, True], [1, 0]),
        (["13/02/2024", "01/02/2024"], [DAY("2024-02-01"), DAY("2024-02-13")], [1, 0]),
        (
            [datetime.date(2020, 5, 9), datetime.date(2021, 5, 1)],
            [DAY("2020-05"), DAY("2021-05")],
            [0, 1],
        ),
        (pd.Categorical(["low", "high"], ["low", "high"], True), ["low", "high"], [0, 1]),
    ],
)
def test_values_become_groups(values, labels, codes):
    groups = group_rows(values)
    assert (groups.labels, groups.codes.tolist()) == (labels, codes)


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
