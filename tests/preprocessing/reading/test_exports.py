"""Exports of surveys, databases, bibliographies and spreadsheets, and their other columns."""

import gzip
import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io as matrix_market
from scipy import sparse

from noisyor import InputError, NoisyOR, paths
from noisyor.pipeline.config.overrides import read_yaml, resolve
from noisyor.preprocessing.kept_columns import read_columns
from noisyor.preprocessing.tokenizers import joined_tokens
from tests import corpora
from tests.commands import UNTRACKED, call, refused, succeed
from tests.preprocessing.reading.test_reading import as_csv, reader_in, texts_of

WORDS = sorted(set().union(*corpora.THEMES))
TEXTS = [
    f"The {WORDS[n % 24]} was near a {WORDS[n * 7 % 23]}, and day {n} went by." for n in range(60)
]
ROWS = [[n + 1, f"2024-03-{n % 28 + 1:02d}", text] for n, text in enumerate(TEXTS)]
HEADER = ["id", "date", "review"]
QUALTRICS = [
    ["ResponseId", "StartDate", "Q1"],
    ["Response ID", "Start Date", "What did you see today?"],
    [json.dumps({"ImportId": name}) for name in ("_recordId", "startDate", "QID1_TEXT")],
]


@pytest.fixture
def read(tmp_path):
    return reader_in(tmp_path)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def workbook(engine, **sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine=engine) as writer:
        for name, rows in sheets.items():
            pd.DataFrame(rows).to_excel(writer, sheet_name=name, header=False, index=False)
    return content.getvalue()


CASES = {
    "no header": ("a.csv", as_csv(ROWS), {}),
    "a column by number": ("a.csv", as_csv(ROWS), {"text_column": "3"}),
    "a title": ("a.csv", as_csv([["Reviews of March", "", ""], [], HEADER, *ROWS]), {}),
    "a title over one column": (
        "a.csv",
        as_csv([["Reviews of March 2024"], ["comment"], *zip(TEXTS)]),
        {},
    ),
    "Qualtrics": ("a.csv", as_csv([*QUALTRICS, *ROWS]), {}),
    "a question": ("a.csv", as_csv([*QUALTRICS, *ROWS]), {"text_column": QUALTRICS[1][2]}),
    "single quotes": (
        "a.csv",
        as_csv([HEADER, *ROWS], quotechar="'", delimiter=":", quoting=1),
        {"quote": "'", "separator": ":"},
    ),
    "few values": (
        "a.csv",
        as_csv(
            [
                ["product", "said"],
                *([f"A very long name of {n % 3} " * 9, t] for n, t in enumerate(TEXTS)),
            ]
        ),
        {},
    ),
    "Web of Science's table": (
        "savedrecs.txt",
        "\ufeffPT\tAU\tTI\tAB\r\n" + "".join(f'J\tDoe, J\t"A title\t{t}\r\n' for t in TEXTS),
        {"text_column": "AB"},
    ),
    "Web of Science's records": (
        "savedrecs.txt",
        "FN Web\nVR 1.0\n"
        + "".join("PT J\nAB {}\nER\n\n".format(t.replace(", ", ",\n   ")) for t in TEXTS)
        + "EF",
        {"text_column": "AB"},
    ),
    "RIS": (
        "a.ris",
        "".join(f"TY  - JOUR\r\nPY  - 2020\r\nAB  - {t}\r\nER  - \r\n" for t in TEXTS),
        {},
    ),
    "RIS from a word processor": (
        "a.ris",
        "".join(f"TY  - JOUR\nAB\xa0\xa0\u2013\xa0{t}\nER  - \n" for t in TEXTS),
        {},
    ),
    "MEDLINE": ("a.txt", "".join(f"PMID- {n}\nAB  - {t}\n\n" for n, t in enumerate(TEXTS)), {}),
    "nested": (
        "a.jsonl",
        lines({"id": f"k{n}", "data": {"text": t}} for n, t in enumerate(TEXTS)),
        {},
    ),
    "nested by name": (
        "a.jsonl",
        lines({"data": {"text": t}} for t in TEXTS),
        {"text_column": "data.text"},
    ),
    "wrapped": ("a.json", json.dumps({"rows": [{"body": t} for t in TEXTS]}, indent=2), {}),
    "a reply": (
        "a.json",
        json.dumps({"status": "ok", "data": {"items": [{"text": t} for t in TEXTS]}}),
        {},
    ),
    "Excel": (
        "a.xlsx",
        workbook("openpyxl", one=[["Reviews of March", None, None], [None] * 3, HEADER, *ROWS]),
        {},
    ),
    "OpenDocument": (
        "a.ods",
        workbook("odf", notes=[["x"]], Data=[HEADER, *ROWS]),
        {"sheet": "Data"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_export_gives_its_sixty_texts(read, case):
    name, content, options = CASES[case]
    assert read(name, content, **options) == TEXTS


@pytest.mark.parametrize(
    "texts",
    [
        [f"这个{'手机电脑耳机'[n % 5 :][:2]}用了{n}天质量很好" for n in range(60)],
        [f"{WORDS[n % 24]} {WORDS[n % 23]}" for n in range(60)],
        [""] * 1500 + TEXTS,
    ],
    ids=["chinese", "short", "late"],
)
def test_a_column_of_names_or_dates_is_never_taken_for_the_text(read, texts):
    rows = [
        [f"Model {n % 3} Pro Max Ultra", f"March {n % 28 + 1}, 2024 10:{n % 60:02d}", t]
        for n, t in enumerate(texts)
    ]
    try:
        found = read("a.csv", as_csv([["product", "when", "said"], *rows]))
    except InputError as error:
        found = texts if "'said'" in str(error) and "--text-column" in str(error) else error
    assert found == texts


STRAY = "id\tdate\ttext\n" + "".join(
    "{}\t{}\t{}{}{}\n".format(n, date, '"' * (n == 10), text, '"' * (n == 14))
    for n, date, text in ROWS
)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.tsv", STRAY, {}, "line 11, opens a quote"),
        ("a.jsonl", lines([{"text": TEXTS[0]}, {"text": 5}]), {}, "line 2, has 5 in 'text'"),
        ("a.txt", "\n".join(TEXTS).replace(",", ""), {"text_column": "AB"}, "has no columns"),
        ("a.txt", "@article{key,\n title={Bears}\n}\n", {}, "BibTeX"),
        ("a.xlsx", workbook("openpyxl", a=[HEADER, *ROWS], b=[HEADER, *ROWS]), {}, "--sheet"),
        ("a.xlsx", workbook("openpyxl", a=ROWS)[:-200], {}, "cannot be read as a spreadsheet"),
        ("a.ldac", "2 0:1\n", {}, "line 1, is not LDA-C"),
        (
            "a.mm",
            "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n",
            {},
            "lacks the 2",
        ),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_doubt_is_refused_by_its_cause(tmp_path, name, content, options, message):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    flags = [f"--set=data.{key}={value}" for key, value in options.items()]
    assert re.search(
        message, refused("prepare", tmp_path / name, "--out", tmp_path / "run", *flags)
    )


@pytest.mark.parametrize("name", ["counts.ldac", "counts.mm", "docword.counts.txt.gz"])
def test_counts_come_with_their_vocabulary(tmp_path, name):
    counts = np.random.default_rng(0).poisson(0.2, (120, 24))
    rows, columns = counts.nonzero()
    if name.endswith("mm"):
        with (tmp_path / name).open("wb") as file:
            matrix_market.mmwrite(file, sparse.coo_array(counts))
    elif name.endswith("ldac"):
        cells = ([f"{w}:{row[w]}" for w in row.nonzero()[0]] for row in counts)
        corpora.write_lines(tmp_path / name, (" ".join([str(len(c)), *c]) for c in cells))
    else:
        entries = (f"{r + 1} {c + 1} {counts[r, c]}" for r, c in zip(rows, columns, strict=True))
        content = "\n".join(["120", "24", str(len(rows)), *entries]) + "\n"
        (tmp_path / name).write_bytes(gzip.compress(content.encode()))
    corpora.write_lines(
        tmp_path / ("vocab.counts.txt" if "docword" in name else "vocab.txt"), WORDS
    )
    expected = [joined_tokens(WORDS[w] for w in row.nonzero()[0]) for row in counts]
    assert texts_of(tmp_path / name) == expected
    assert "over 24 words" in succeed("prepare", tmp_path / name, "--out", tmp_path / "run").err


def test_what_was_chosen_is_shown_with_its_first_value(tmp_path):
    (tmp_path / "a.csv").write_text(as_csv([HEADER, *ROWS]))
    said = succeed("prepare", tmp_path / "a.csv", "--out", tmp_path / "run").err
    assert f"column 'review'. The first is {TEXTS[0]!r}" in said


def test_long_documents_bring_a_warning_and_their_passages_keep_their_columns(tmp_path):
    books = [corpora.themed(800, seed) for seed in range(20)]
    rows = [[f"book {n}", "\n\n".join(book)] for n, book in enumerate(books)]
    (tmp_path / "a.csv").write_text(as_csv([["title", "text"], *rows]))
    assert "--split" in call("prepare", tmp_path / "a.csv", "--out", tmp_path / "whole").err
    flags = ["--out", tmp_path / "cut", "--split", "paragraphs", "--keep", "title"]
    assert "16,000" in succeed("prepare", tmp_path / "a.csv", *flags).err
    columns, documents = read_columns(tmp_path / "cut/kept-columns", np.array([800, 799, 15_999]))
    assert columns["title"].to_pylist() == ["book 1", "book 0", "book 19"]
    assert documents.tolist() == [1, 0, 19]


def test_a_sheets_dates_and_numbers_are_kept_as_they_are_shown(tmp_path, themed_run):
    book = openpyxl.Workbook()
    for row in [["when", "stars", "text"], *([pd.Timestamp(d), n % 5, t] for n, d, t in ROWS)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    flags = ["--keep", "when", "--keep", "stars", "--out", tmp_path / "tags.jsonl"]
    succeed("transform", themed_run, tmp_path / "a.xlsx", *flags)
    first = json.loads((tmp_path / "tags.jsonl").read_text().splitlines()[0])
    assert (first["when"], first["stars"]) == ("2024-03-01", "1")


def test_short_answers_list_no_topic_without_words(tmp_path):
    answers = [" ".join(text.split()[1:3]) for text in corpora.themed(300)]
    source, out = corpora.write_lines(tmp_path / "a.txt", answers), tmp_path / "run"
    succeed("run", source, "--out", out, "--topics", "12,6,3", *UNTRACKED)
    listed = succeed("topics", out, "--all").out
    assert ("with no words" in listed, re.search(r"topic \d", listed)) == (True, None)


def test_an_absent_seed_word_warns_and_an_empty_list_is_refused():
    texts = corpora.themed(200)
    with pytest.warns(UserWarning, match="zebra"):
        assert (
            "wolf"
            in NoisyOR([4], seed_words=[["wolf", "zebra"]], random_state=0)
            .fit(texts)
            .top_words()[0]
        )
    with pytest.raises(InputError, match="zebra"):
        NoisyOR([4], seed_words=[["zebra"]]).fit(texts)


def test_yaml_as_people_write_it(tmp_path):
    def settings(text):
        (tmp_path / "a.yaml").write_text(text)
        return resolve(read_yaml(tmp_path / "a.yaml"))

    assert settings("train:\ntext:\n  stop_words: [no, on]\n").text.stop_words == ("no", "on")
    for text, message in [
        ("text: {min_length: 3}\ntext: {max_share: 1}", "text.* twice"),
        ("seed: !!bool x", "seed|YAML"),
    ]:
        with pytest.raises(InputError, match=message):
            settings(text)
    with pytest.raises(InputError) as refusal:
        settings("text.ngram_range: 2")
    assert "learning_rate" not in str(refusal.value)


def test_a_stores_path_may_hold_spaces_accents_and_a_hash(bucket):
    address = f"{bucket}/my data/données#1.csv"
    paths.as_path(address).write_bytes(as_csv([HEADER, *ROWS]).encode())
    assert texts_of(address) == TEXTS
