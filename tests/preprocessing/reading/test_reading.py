"""Files as people bring them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tracemalloc
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyor import InputError
from noisyor.preprocessing.reading import json_documents
from noisyor.preprocessing.reading.pieces import plan_pieces
from noisyor.preprocessing.reading.rows import read_piece
from noisyor.preprocessing.reading.settings import MAX_DOCUMENT_LENGTH, DataSettings

TEXTS = ["bears eat fish, mostly", 'she said "no" twice', "café au lait; s'il vous plaît"]


def texts_of(source, **options):
    pieces = plan_pieces(str(source), DataSettings(**options))
    return [text for piece in pieces for batch in read_piece(piece) for text in batch.to_pylist()]


@pytest.fixture
def read(tmp_path):
    return reader_in(tmp_path)


def reader_in(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return texts_of(tmp_path / name, **options)

    return write_and_read


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def table(header="text", texts=TEXTS, **dialect):
    return as_csv([["id", header], *enumerate(texts)], **dialect)


def as_parquet(**columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


CLEAN = {
    "a.txt": "\n".join(TEXTS).encode(),
    "a.csv": table().encode(),
    "a.tsv": table(delimiter="\t").encode(),
    "a.jsonl": "".join(json.dumps({"id": 1, "body": text}) + "\n" for text in TEXTS).encode(),
    "a.json": json.dumps([{"id": 1, "body": text} for text in TEXTS], indent=1).encode(),
    "a.parquet": as_parquet(label=["x", "y", "z"], review=TEXTS),
}
PACKERS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    ".lz4": lambda content: pa.compress(content, "lz4", asbytes=True),
}


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize("name", CLEAN)
def test_every_format_packed_or_not(read, name, ending):
    assert read(name + ending, PACKERS[ending](CLEAN[name])) == TEXTS


@pytest.mark.parametrize(
    "content",
    [
        table(delimiter=";"),
        table(delimiter="\t"),
        "\ufeff" + table(),
        table(lineterminator="\r\n"),
        table(lineterminator="\r"),
        table(quoting=csv.QUOTE_ALL),
        "Export of 3 May\n\n" + table(),
        "Export of 3 May,\n,\n" + table("comment"),
        "sep=;\n" + table(delimiter=";"),
        table("Text"),
        table(" text "),
        table() + "\n\n",
        as_csv(enumerate(TEXTS)),
        as_csv([["text"], *zip(TEXTS)]),
        table().encode("utf-16"),
        table().encode("utf-32"),
    ],
)
def test_a_spreadsheets_csv_reads_like_the_clean_one(read, content):
    assert read("a.csv", content) == TEXTS


@settings(max_examples=100)
@given(
    st.lists(st.text(st.sampled_from('ab ,;\t"\n\ré\u2028')).map(str.strip), min_size=1),
    st.sampled_from(",;\t"),
)
def test_whatever_pythons_writer_writes_is_read_back(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(table(texts=texts, delimiter=delimiter, lineterminator="\r\n").encode())
    assert texts_of(path, text_column="text") == texts


@given(
    st.lists(st.text() | st.none(), min_size=1),
    st.integers(1, 30),
    st.sampled_from([None, 1]),
    st.booleans(),
)
def test_a_json_array_is_read_wherever_its_blocks_end(tmp_path_factory, cells, size, indent, bare):
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(
        json.dumps(cells if bare else [{"n": -12.5e30, "text": c} for c in cells], indent=indent)
    )
    with mock.patch.object(json_documents, "_BLOCK", size):
        found = texts_of(path, text_column="text")
    assert found == ["" if cell is None else str(cell) for cell in cells]


def test_a_json_array_on_one_line_may_pass_the_limit_of_a_document(read):
    texts = ["long words " * 10**5] * 20
    assert read("a.json", json.dumps(texts)) == texts
    with pytest.raises(InputError, match="longer than the limit"):
        read("a.json.gz", gzip.compress(b'["', 1) + gzip.compress(b"a" * 10**7, 1) * 100)


def test_a_tsv_that_never_quotes_keeps_its_quotation_marks(read):
    texts = ['"Never" is a long time', 'an "open quote here', "plain text here"]
    assert read("a.tsv", "id\ttext\n" + "".join(f"1\t{text}\n" for text in texts)) == texts


def test_blank_lines_stay_rows_and_only_newlines_end_one(read):
    lines = ["one\u2028two\x85three\ffour", "", "   ", "the of"]
    assert read("a.txt", "\r\n".join(lines) + "\r\n") == lines


def test_missing_values_are_empty_documents(read):
    expected = ["a b c", "", "", "d e f"]
    assert read("a.csv", table(texts=["a b c", None, "", "d e f"])) == expected
    assert read("a.parquet", as_parquet(text=["a b c", None, "", "d e f"])) == expected
    records = '{"text": "a b c"}\n{"text": null}\n{"text": NaN}\n{"text": "d e f"}\n'
    assert read("a.jsonl", records) == expected


def test_a_large_csv_with_newlines_in_every_cell(read):
    texts = [f"row {row}\nsecond line\n" + "word " * 40 + "end" for row in range(20_000)]
    texts[7] = "long " * 200_000 + "end"
    assert read("a.csv", table(texts=texts)) == texts


def test_a_folder_or_a_glob_gives_a_document_a_file(tmp_path):
    for name in ("b/2.txt", "a/1.txt", ".git/config", "a/.DS_Store", "_SUCCESS"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{name}\nmore")
    expected = ["a/1.txt\nmore", "b/2.txt\nmore"]
    assert texts_of(tmp_path) == texts_of(f"{tmp_path}/**/*.txt") == expected
    assert texts_of(tmp_path.as_uri()) == expected
    assert texts_of(tmp_path, format="lines") == ["a/1.txt", "more", "b/2.txt", "more"]


def test_a_named_encoding_is_used(read):
    assert read("a.txt", b"fine\ncaf\xe9\n", encoding="latin-1") == ["fine", "café"]


def test_a_chosen_column_settles_a_doubt(read):
    content = as_csv([["Title", "Body"], *[["one two three", text] for text in TEXTS]])
    with pytest.raises(InputError, match=r"'Title', 'Body'.*--text-column"):
        read("a.csv", content)
    assert read("a.csv", content, text_column="body") == TEXTS
    with pytest.raises(InputError, match=r"no column 'summary'.*'Title', 'Body'"):
        read("a.csv", content, text_column="summary")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"fine\ncaf\xe9\n", r"a\.txt, line 2,.*--encoding"),
        ("a.txt", "no mark here".encode("utf-16-le"), "utf-16-le"),
        ("a.jsonl", '{"text": "a b c"}\n{"text": ["a"]}', r"a\.jsonl, line 2, has a list"),
        ("a.jsonl", '{"text": "a b c"}\n{"text": {"a": 1}}', "line 2, has a list or an object"),
        ("a.jsonl", '{"text": "a b c"}\n{"text": "a', "line 2, is not a JSON object"),
        ("a.json", json.dumps({"text": "a b c"}, indent=1)[:-1], "not valid JSON"),
        ("a.json", '[{"text": "a b c"},\n{"text": ["a"]}]', "line 2, has a list"),
        ("a.json", '[{"text": "a b c"},\n{"text": "a', "line 2, is not valid JSON"),
        ("a.json", '[{"text": "a b c"},\n', "line 2, is not valid JSON"),
        ("a.json", '[{"text": "a b c"}\n{"text": "d"}]', "line 2,.*',' is missing"),
        ("a.json", '["a b c"]\n["d e f"]', "more follows the array"),
        pytest.param("a.json", "[" * 10**5, "is not valid JSON", id="deep"),
        ("a.csv", 'id,text\n1,a b c\n2,"never closed\n3,d e f\n', "line 3, has a stray"),
        ("a.csv", "id,text\n1,a b c\n2,d, e f\n3,g h i\n", "line 3, has 3 cells"),
        ("a.csv", b"PK\x03\x04rest", "Office file"),
        ("a.parquet", as_parquet(text=[[1]]), "row 1, has list"),
        ("a.parquet", CLEAN["a.parquet"][:-20], "cannot be read as parquet"),
        ("a.txt.gz", gzip.compress(b"words\n" * 999, mtime=0)[:-12], "cannot be read"),
    ],
)
def test_bad_input_names_the_place_and_the_remedy(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_missing_empty_and_mixed_inputs_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        texts_of(tmp_path / "absent.txt")
    with pytest.raises(InputError, match="holds no files"):
        texts_of(tmp_path)
    (tmp_path / "a.csv").write_text(table())
    (tmp_path / "README.md").write_text("about")
    with pytest.raises(InputError, match="mixes tables"):
        texts_of(tmp_path)


@pytest.mark.parametrize("name", ["a.txt.gz", "a.csv.gz", "a.jsonl.gz"])
def test_a_small_file_that_unpacks_past_the_limit_is_refused_in_bounded_memory(read, name):
    bomb = gzip.compress(b"a" * MAX_DOCUMENT_LENGTH, 1) * 100
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit of 16,000,000 characters"):
            read(name, bomb)
        assert tracemalloc.get_traced_memory()[1] < 6 * MAX_DOCUMENT_LENGTH
    finally:
        tracemalloc.stop()


def test_a_long_parquet_cell_is_refused_by_row(read):
    with pytest.raises(InputError, match="row 2, is longer than the limit"):
        read("a.parquet", as_parquet(text=["a", "a" * (MAX_DOCUMENT_LENGTH + 1)]))
