"""Columns to group by: dates, numbers and labels, as people write them."""

import datetime
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from noisyor import InputError, NoisyOR
from noisyor.preprocessing.reading.formats import input_files
from noisyor.preprocessing.reading.pieces import Piece
from noisyor.preprocessing.reading.rows import read_rows
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.topics.grouping import group_rows, label_of
from noisyor.topics.long_columns import LongColumn
from tests.commands import SHORT, UNTRACKED, refused, succeed
from tests.evaluation.report.test_report_reading import private_part

MARCH = [f"2024-03-{day:02}" for day in range(1, 13)]
YEAR = [f"2024-{month:02}-{day:02}" for month in range(1, 13) for day in (3, 20)]
MONTHS = [f"{date[:7]}-01" for date in YEAR]


def read(values, **options):
    """Each row's group, as the product prints it."""
    groups = group_rows(values, **options)
    return [None if code < 0 else label_of(groups.labels[code]) for code in groups.codes]


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%Y年%m月%d日",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%A, %dth of %B %Y",
        "%Y-%m-%dT23:30:00-08:00",
        "%Y-%m-%d 00:10:00.123456+14",
        "%Y%m%dT120000Z",
        "%a %b %d 09:00:00 +0000 %Y",
        "%a, %d %b %Y 09:00:00 GMT",
        "%m/%d/%Y 11:59 PM",
    ],
)
def test_a_date_is_read_however_it_is_written(layout):
    days = pd.date_range("2024-08-28", "2024-09-16")
    assert read([day.strftime(layout) for day in days]) == list(days.strftime("%Y-%m-%d"))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*MARCH, "25/03/2024"], [*MARCH, "2024-03-25"]),
        ([*MARCH, "03/25/2024"], [*MARCH, "2024-03-25"]),
        ([*map(datetime.date.fromisoformat, MARCH), "25/03/2024"], [*MARCH, "2024-03-25"]),
        (["2024-01", "2024-03"], ["2024-01-01", "2024-03-01"]),
        (pd.Series([datetime.date(2024, 3, 5)], dtype="date32[pyarrow]"), ["2024-03-05"]),
        ([20240305, None, 20240306], ["2024-03-05", None, "2024-03-06"]),
        ([202312, None, 202401], ["2023-12-01", None, "2024-01-01"]),
        (["202312", "202401"], ["2023-12-01", "2024-01-01"]),
        (["2023.10", "2024.01"], ["2023-10-01", "2024-01-01"]),
        (["13/02/2024", "01/02/2024"], ["2024-02-13", "2024-02-01"]),
        (["25/03/98", "26/03/98"], ["1998-03-25", "1998-03-26"]),
        (["13/02/2024", "02/14/2024"], ["2024-02-13", "2024-02-14"]),
        (["5/13/2024 12:10 AM", "5/13/2024 1:10 pm"], ["2024-05-13", "2024-05-13 13:00:00"]),
        ([datetime.date(2020, 5, 9), datetime.date(2021, 5, 1)], ["2020-05-01", "2021-05-01"]),
        (["1066-10-14", "1415-10-25", "1815-06-18"], ["1050-01-01", "1400-01-01", "1800-01-01"]),
    ],
)
def test_no_date_changes_the_meaning_of_a_sure_one(values, expected):
    assert read(values) == expected


@pytest.mark.parametrize(
    ("layout", "code", "step"),
    [
        *((each, "M", "month") for each in ("%b-%y", "%B %y", "%b'%y", "%y-%b", "%b-%Y")),
        *((each, "Q", "quarter") for each in ("Q%q %Y", "%YQ%q", "%Y-Q%q", "Q%q'%y", "%qQ%y")),
    ],
)
def test_a_period_is_read_as_its_first_day(layout, code, step):
    periods = pd.period_range("2022-10", "2024-02", freq=code)
    values = [*periods.strftime(layout), "unknown"] + [periods[0].strftime(layout)] * 9
    assert read(values)[: len(periods) + 1] == [*periods.start_time.strftime("%Y-%m-%d"), None]
    assert group_rows(values).step == step


def test_weeks_and_halves_are_periods_too():
    assert read(["2024-W52", "2025-W01"]) == ["2024-12-23", "2024-12-30"]
    assert read(["H2 2023", "H1 2024"]) == ["2023-07-01", "2024-01-01"]


@pytest.mark.parametrize(
    "values",
    [
        ["Jan-24", "Jan-25", "Jan-26"],
        ["30-Jan", "31-Jan", "01-Feb"],
        ["Jan 10", "Dec 14"],
        ["Q101", "Q102"],
    ],
)
def test_days_with_no_year_and_codes_are_no_periods(values):
    assert (read(values), group_rows(values).positions) == (values, None)


def test_dates_with_offsets_are_written_without_a_warning(dated, tmp_path):
    days = [f"2024-{n % 12 + 1:02}-13T09:00:00+0{n % 2 + 1}:00" for n in range(60)]
    pd.DataFrame({"text": dated[1][:60], "at": days}).to_csv(tmp_path / "a.csv", index=False)
    dated[0].save(tmp_path / "model")
    command = ["compare", tmp_path / "model", tmp_path / "a.csv", "--by", "at"]
    assert "Warning" not in succeed(*command, "--out", tmp_path / "x.csv").err
    assert sorted(set(pd.read_csv(tmp_path / "x.csv")["group"].str[:10])) == MONTHS[::2]


def test_arrows_views_are_read_and_a_lazy_frame_is_told_what_to_pass(dated, tmp_path):
    model, texts, shops = dated[0], list(dated[1][:60]), ["north", "south"] * 30
    views = pa.table({"text": texts, "shop": shops}).cast(
        pa.schema(dict.fromkeys(["text", "shop"], pa.string_view()))
    )
    expected = model.prevalence(texts, shops)
    pd.testing.assert_frame_equal(model.prevalence(views["text"], views["shop"]), expected)
    with pytest.raises(InputError, match="'text' of X holds text"):
        model.transform(views)
    pq.write_table(views, tmp_path / "a.parquet")
    model.save(tmp_path / "model")
    flags = ["--keep", "shop", "--split", "paragraphs", "--out", tmp_path / "a.csv"]
    succeed("transform", tmp_path / "model", tmp_path / "a.parquet", *flags)
    assert pd.read_csv(tmp_path / "a.csv")["shop"].tolist() == shops
    lazy = pl.LazyFrame({"text": texts})
    for use in (NoisyOR().fit, model.transform, partial(model.prevalence, texts)):
        with pytest.raises(InputError, match=r"frame\.collect\(\)"):
            use(lazy)


def test_prices_of_the_size_of_months_stay_numbers():
    assert group_rows([195_000, 199_900, 200_001, 205_500]).labels[0] == 195_000


@pytest.mark.parametrize(
    "stray", ["unknown", "2024-02-31", "45356", "1970-01-01", "2042-05-05", "9999-12-31"]
)
def test_a_stray_among_dates_is_left_out_and_counted(stray):
    values = [*YEAR, stray, stray, ""]
    assert read(values) == [*MONTHS, None, None, None]
    groups = group_rows(values)
    (warning,) = groups.warnings
    assert ("2 of 27 rows" in warning, stray in warning, groups.n_blank) == (True, True, 1)


@pytest.mark.parametrize("counts", [["45356", "45357"], [1709596800, 1709683200]])
def test_counts_of_days_or_seconds_are_dates_under_a_dates_name(counts):
    assert read(pd.Series(counts, name="Order date")) == ["2024-03-05", "2024-03-06"]
    assert read(pd.Series(counts, name="updates")) == list(map(str, counts))


@pytest.mark.parametrize("footer", ["Total,,12\n,,\n", "```\n"])
def test_a_footer_is_no_document(tmp_path, footer):
    source = tmp_path / "a.csv"
    source.write_text(f"text,shop,price\na harp,x,5\nTotal,,1\na drum,y,6\n{footer}")
    settings = DataSettings(str(source), text_column="text", keep=("price",))
    (rows,) = read_rows(Piece(tuple(input_files(settings.train, settings)), settings))
    assert rows.texts.to_pylist() == ["a harp", "Total", "a drum"]


def test_an_earlier_wave_of_dates_is_no_stray():
    assert None not in read([*YEAR * 2, "2015-01-01", "2015-02-01", "2015-03-01"])


def test_a_stray_among_numbers_neither_makes_labels_nor_widens_the_bins():
    groups = group_rows([*map(str, range(40)), "unknown", "99999"])
    assert (groups.step, groups.codes[-2:].tolist(), len(groups.warnings)) == ("2", [-1, 19], 1)


@pytest.mark.parametrize(
    ("values", "labels", "codes"),
    [
        (["b", None, "a", " ", "b"], ["a", "b"], [1, -1, 0, -1, 1]),
        (["wave 10", "wave 9"], ["wave 9", "wave 10"], [1, 0]),
        (["north", "North", "NORTH ", " North", "Sud"], ["North", "Sud"], [0, 0, 0, 0, 1]),
        (["Caf\u00e9 A", "Cafe\u0301\u00a0 a"], ["Caf\u00e9 A"], [0, 0]),
        (["No", "No.", "\uff2eo"], ["No"], [0, 0, 0]),
        (["$5", "\u20ac5"], ["$5", "\u20ac5"], [0, 1]),
        (["007", "010"], ["007", "010"], [0, 1]),
        (["1.1", "1.10", "1.2"], ["1.1", "1.2", "1.10"], [0, 2, 1]),
        (["1.10", "1.9"], ["1.9", "1.10"], [1, 0]),
        (["3", "4", "5+"], ["3", "4", "5+"], [0, 1, 2]),
        (["2010-11", "2011-12"], ["2010-11", "2011-12"], [0, 1]),
        ([str(2**60), str(2**60 + 1)], [str(2**60), str(2**60 + 1)], [0, 1]),
        ([True, False], [False, True], [1, 0]),
        (pd.Categorical([990, 101, 205]), [101, 205, 990], [2, 0, 1]),
        (pd.Categorical(["low", "high"], ["low", "high"], True), ["low", "high"], [0, 1]),
    ],
)
def test_labels_have_no_trend(values, labels, codes):
    groups = group_rows(values)
    assert (groups.labels, groups.codes.tolist(), groups.positions) == (labels, codes, None)


@pytest.mark.parametrize(
    ("values", "labels", "codes"),
    [
        (["10", "9", "NA", " 9"], [9, 10], [1, 0, -1, 0]),
        (["$5", "\uff11\uff12", "#DIV/0!", "2.5", "7.50"], [2.5, 5, 7.5, 12], [1, 3, -1, 0, 2]),
        (["2,5", "10,25"], [2.5, 10.25], [0, 1]),
        (["1.200", "950", "1.000.000"], [950, 1200, 10**6], [1, 0, 2]),
        (["1.200", "1.150,50"], [1150.5, 1200], [1, 0]),
        (["1,200", "1,150.50"], [1150.5, 1200], [1, 0]),
        (["1.125", "0.375"], [0.375, 1.125], [1, 0]),
        (["1\u202f200", "\u22125"], [-5, 1200], [1, 0]),
        ([2**60, None, 2**60 + 1], [2**60, 2**60 + 1], [0, -1, 1]),
    ],
)
def test_numbers_are_read_by_the_convention_that_they_show(values, labels, codes):
    groups = group_rows(values)
    assert (groups.labels, groups.codes.tolist()) == (labels, codes)
    assert groups.positions is not None


@pytest.mark.parametrize(
    ("values", "doubt", "kind", "first"),
    [
        (["01/02/2024", "03/04/2024"], "dmy for 2024-02-01 or mdy", "mdy", "2024-01-01"),
        (["05/03/2024", *MARCH], "dmy for 2024-03-05", "dmy", "2024-03-05"),
        (["05.03.2024", "03/25/2024"], "dmy for 2024-03-05", "dmy", "2024-03-05"),
        (["24/03/05"], "dmy for 2005-03-24 or ymd for 2024-03-05", "ymd", "2024-03-05"),
        ([*(f"03/{d}/2024" for d in range(1, 13)), "25/03/2024"], "mdy", "mdy", "2024-03-01"),
        (["Jan-68", "Feb-68"], "1968 or 2068", "labels", "Jan-68"),
        (["25/03/68"], "1968 or 2068", "labels", "25/03/68"),
        (["1.200", "950"], "decimal-point for 1.2 or decimal-comma", "decimal-comma", "1200"),
        (["1,200", "950"], "decimal-point for 1200", "decimal-point", "1200"),
        ([*MARCH, *(f"Q{n} 2024" for n in "1234")], "'Q1 2024'", "labels", "2024-03-01"),
    ],
)
def test_a_doubt_is_refused_with_its_candidates_until_it_is_settled(values, doubt, kind, first):
    with pytest.raises(InputError, match=doubt):
        group_rows(values)
    assert read(values, read_as=kind)[0] == first


def test_python_is_told_of_rows_that_are_left_out(dated):
    with pytest.warns(UserWarning, match="left out 1 of 13 rows"):
        table = dated[0].prevalence(dated[1][:13], [*MARCH, "unknown"])
    assert sorted(set(map(label_of, table["group"]))) == MARCH


def test_the_commands_read_a_workbooks_columns(dated, tmp_path):
    book, source, out = openpyxl.Workbook(), tmp_path / "a.xlsx", tmp_path / "run"
    book.active.append(["text", "day", "shop"])
    for row, text in enumerate(dated[1][:240]):
        book.active.append([text, 45352 + row % 12, (101, 205, 990, 995)[row % 4]])
        book.active.cell(row + 2, 2).number_format = "dd/mm/yyyy"
    book.active.append(["a harp", "25/03/2024", 101])
    book.active.append(["a drum", "unknown", 101])
    book.save(source)
    flags = ["--keep", "day", "--keep", "shop", "--topics", 4, *SHORT, *UNTRACKED]
    succeed("run", source, "--out", out, *flags)
    said = succeed("compare", out, source, "--by", "day", "--out", tmp_path / "a.csv").err
    assert "left out 1 of 242 rows" in said
    assert sorted(set(pd.read_csv(tmp_path / "a.csv")["group"].str[:10])) == [*MARCH, "2024-03-25"]

    command = ["compare", out, source, "--by", "shop", "--read-as"]
    succeed(*command, "labels", "--out", tmp_path / "b.csv")
    assert pd.read_csv(tmp_path / "b.csv")["trend"].isna().all()
    assert "choose one of labels" in refused(*command, "text")
    assert "no column 'store'" in refused(*command, "store=labels")

    def has_trends(page):
        return [chart["positions"] is not None for chart in private_part(page)["groups"]]

    assert has_trends(out / "report.html") == [True, True]
    succeed("report", "--out", out, "--read-as", "Shop=labels")
    succeed(
        "report", out, source, *flags[:4], "--read-as=shop=labels", "--out", tmp_path / "a.html"
    )
    assert has_trends(out / "report.html") == has_trends(tmp_path / "a.html") == [True, False]


def long_column(cells):
    column = LongColumn("mine", None)
    for first in range(0, len(cells), 2500):
        column.add(pa.array(cells[first : first + 2500]))
    return column.coded()


@pytest.mark.parametrize("layout", ["%Y-%m-%dT%H:%M:%S+05:30", "%d %b %Y %I:%M %p", "{:.3f}"])
def test_a_long_column_has_the_groups_of_its_cells(layout, monkeypatch):
    monkeypatch.setattr("noisyor.topics.long_columns._MOST_SPELT", 3000)
    seconds = np.random.default_rng(0).uniform(0, 20 * 86_400, 6000)
    times = pd.to_datetime(1.7e9 + seconds, unit="s")
    cells = list(map(layout.format, seconds) if "{" in layout else times.strftime(layout))
    cells[7] = ""
    coded, expected = long_column(cells), group_rows(cells)
    assert len(coded.values) < 500 or coded.values.dtype == float
    found = group_rows(coded)
    assert (found.labels, found.codes.tolist()) == (expected.labels, expected.codes.tolist())


def test_a_long_column_of_addresses_is_not_held():
    with pytest.raises(InputError, match="over 1,000 different values"):
        long_column([f"user{row}@example.org" for row in range(6000)])
