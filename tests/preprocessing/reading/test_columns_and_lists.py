"""Several text columns, and files of stop words."""

import json

import pytest

from noisyor import InputError
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH
from noisyor.preprocessing.reading.word_lists import MOST_LISTED_WORDS, read_word_list
from tests.preprocessing.reading.test_reading import as_csv, as_parquet, texts_of

TITLES = ["Bears", None, "Leeks", None]
BODIES = ["they eat fish", "no title here", None, None]
TABLES = {
    "a.csv": as_csv(
        [["Report"], ["Body", "n", "Title"], *zip(BODIES, "1234", TITLES, strict=True)]
    ),
    "a.jsonl": "".join(
        json.dumps({"Body": body} | ({"Title": title} if title else {})) + "\n"
        for title, body in zip(TITLES, BODIES, strict=True)
    ),
    "a.parquet": as_parquet(Body=BODIES, n=[1, 2, 3, 4], Title=TITLES),
}


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("columns", [("title", "Body"), "title, body", ("Title", "body", "title")])
@pytest.mark.parametrize("name", TABLES)
def test_several_columns_are_joined_in_the_order_given(tmp_path, name, columns):
    found = texts_of(written(tmp_path / name, TABLES[name]), text_column=columns)
    assert found == ["Bears\nthey eat fish", "no title here", "Leeks", ""]


@pytest.mark.parametrize("name", TABLES)
def test_one_misspelt_column_among_several_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"no column 'titel'.*'Title'"):
        texts_of(written(tmp_path / name, TABLES[name]), text_column=("body", "titel"))


def test_a_column_whose_name_has_a_comma_is_one_column(tmp_path):
    source = written(tmp_path / "a.csv", as_csv([["why", "how", "why, how"], ["a", "b", "c"]]))
    assert texts_of(source, text_column="why, how") == ["c"]


@pytest.mark.parametrize("names", [("a", "A"), ("a", "1")])
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_tables_column_under_two_names_is_refused(tmp_path, name, names):
    content = "a,b\n1,0\n0,1\n" if name == "a.csv" else as_parquet(a=[1, 0], b=[0, 1])
    with pytest.raises(InputError, match="are one column"):
        texts_of(written(tmp_path / name, content), table=True, text_column=names)


def test_the_limit_holds_for_the_joined_text(tmp_path):
    half = ["a" * (MAX_DOCUMENT_LENGTH // 2)]
    with pytest.raises(InputError, match="longer than the limit"):
        texts_of(written(tmp_path / "a.parquet", as_parquet(a=half, b=half)), text_column="a,b")


@pytest.mark.parametrize(
    "content",
    [
        "said\nété\nc#\n",
        "\ufeff# Mine\r\nsaid   | a verb\r\n\r\nété # summer\r\nc#\r\nsaid",
        "said, été; c#",
        '["said", "été", "c#"]',
        "said\r\nété\r\nc#\r\n".encode("utf-16"),
    ],
)
def test_a_stop_word_file_as_people_write_it(tmp_path, content):
    assert read_word_list(str(written(tmp_path / "stop.csv", content))) == ("c#", "said", "été")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "holds no words"),
        (b"ok\ncaf\xe9", "line 2, is not valid utf-8"),
        pytest.param("\n".join(map(str, range(MOST_LISTED_WORDS + 1))), "50,000", id="many"),
        pytest.param("a" * 500_000, "400 kB", id="long"),
    ],
)
def test_a_bad_stop_word_file_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_word_list(str(written(tmp_path / "stop.txt", content)))


def test_a_folder_of_stop_words_is_read_unless_it_is_huge(tmp_path):
    (tmp_path / "a.txt").write_text("der die")
    (tmp_path / "b.txt").write_text("das")
    assert read_word_list(str(tmp_path)) == ("das", "der", "die")
    for number in range(9_999):
        (tmp_path / str(number)).touch()
    with pytest.raises(InputError, match="more than 10,000 files"):
        read_word_list(str(tmp_path))
