"""A run reads its input once, and a table's rows stay numbers."""

import gzip
import io
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from noisyor.preprocessing import cells
from noisyor.preprocessing.examples import read_examples
from noisyor.preprocessing.kept_columns import read_columns
from noisyor.preprocessing.reading import delimited, files, streams
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.survey import survey_corpus
from noisyor.preprocessing.tokenizers import joined_tokens
from tests import corpora
from tests.commands import SHORT, UNTRACKED, succeed

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=250),
    "parquet.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.to_parquet())),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


class Watched(io.FileIO):
    """Counts the reads of its middle byte, which no look at its start or its footer needs."""

    def __init__(self, path, counts):
        super().__init__(path)
        self.counts, self.middle = counts, Path(path).stat().st_size // 2

    def read(self, size=-1):
        first, content = self.tell(), super().read(size)
        self.counts[Path(self.name).stem.split(".")[0]] += first <= self.middle < self.tell()
        return content


@pytest.fixture
def readings(monkeypatch):
    counts, listing = Counter(), files._list

    class Disk:
        type_name = "local"

        def open_input_file(self, path):
            return pa.PythonFile(Watched(path, counts), "r")

    monkeypatch.setattr(files, "_list", lambda source: (Disk(), *listing(source)[1:]))
    # A look at a file's start takes megabytes, which would be all of these files.
    monkeypatch.setattr(streams, "_BUFFER_BYTES", 4096)
    monkeypatch.setattr(delimited, "HEAD_LENGTH", 20_000)
    return counts


@pytest.mark.parametrize("kind", WRITERS)
def test_a_whole_run_reads_each_input_once(tmp_path, readings, kind):
    random, out = np.random.default_rng(0), tmp_path / "run"
    for name, texts in [("train", corpora.themed(1500)), ("test", corpora.themed(1500)[::-1])]:
        padding = [int(n) for n in random.integers(10**14, size=1500)]
        noted = [f"{text} {' '.join(map(str, random.integers(10**9, size=9)))}" for text in texts]
        frame = pd.DataFrame({"text": noted, "shop": np.arange(1500) % 3, "number": padding})
        WRITERS[kind](frame, tmp_path / f"{name}.{kind}")
    inputs = [tmp_path / f"train.{kind}", "--test", tmp_path / f"test.{kind}"]
    succeed("run", *inputs, "--keep", "shop", "--topics", 4, "--out", out, *SHORT, *UNTRACKED)
    # These two have no start to look at, short of a reading.
    times = 2 if kind in ("xlsx", "parquet.gz") else 1
    assert readings == {"train": times, "test": times}
    assert read_columns(out / "kept-columns", np.arange(4))[0]["shop"].to_pylist() == list("0120")
    assert len(read_examples(out / "examples")) == 1500
    assert (out / "report.html").is_file()


def test_a_workbook_that_has_changed_is_looked_at_again(tmp_path):
    source = tmp_path / "a.xlsx"
    for name in ("review", "answer"):
        pd.DataFrame({name: corpora.themed(30)}).to_excel(source, index=False)
        found = survey_corpus(DataSettings(str(source)), 0, tmp_path / "scratch")
        assert found.text_columns == (name,)


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "xlsx"])
def test_the_text_may_be_kept_too(tmp_path, kind):
    texts, source = corpora.themed(40), tmp_path / f"a.{kind}"
    WRITERS[kind](pd.DataFrame({"n": range(40), "text": texts}), source)
    succeed("prepare", source, "--keep", "TEXT", "--keep", "n", "--out", tmp_path / "run")
    kept = read_columns(tmp_path / "run/kept-columns", np.arange(40))[0]
    assert [each.to_pylist() for each in kept.columns] == [texts, list(map(str, range(40)))]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_table_reaches_its_shards_without_a_tokenizer(tmp_path, monkeypatch, kind):
    monkeypatch.delattr("noisyor.preprocessing.bags.tokens_of")
    values = np.random.default_rng(0).choice([0, 1, np.nan], (60, 4))
    frame = pd.DataFrame(values, columns=list("abcd"))
    WRITERS[kind](frame.assign(ward=np.arange(60) % 5), tmp_path / f"a.{kind}")
    WRITERS[kind](frame[["d", "a", "c"]], tmp_path / f"b.{kind}")
    inputs = [tmp_path / f"a.{kind}", "--test", tmp_path / f"b.{kind}", "--keep", "ward"]
    succeed("prepare", *inputs, "--unobserved", "--out", tmp_path / "run")
    shards = Shards.open(tmp_path / "run/shards")
    for split, given in [(shards.train, values), (shards.test, frame.assign(b=np.nan).to_numpy())]:
        rows = split.read(0)
        np.testing.assert_array_equal(rows.to_matrix(4).toarray(), given[rows.ids] == 1)
        np.testing.assert_array_equal(rows.gaps.to_matrix(4).toarray(), np.isnan(given[rows.ids]))
    quoted = {row: joined_tokens(frame.columns[values[row] == 1]) for row in range(60)}
    assert read_examples(tmp_path / "run/examples") == quoted


@pytest.mark.parametrize("kind", [pa.bool_(), pa.uint8(), pa.int64(), pa.float32(), pa.float64()])
def test_a_cell_means_the_same_as_a_number_and_as_text(kind):
    values = [0, 1, None, 2, 2**60, 0.5, float("nan"), float("inf")]
    n_fitting = {"bool": 3, "uint8": 4, "int64": 5}.get(str(kind), len(values))
    numbers = pa.array([v if v is None else float(v) for v in values[:n_fitting]])
    column = numbers.cast(kind, safe=False)
    np.testing.assert_array_equal(
        cells.states_of(column), cells.states_of(column.cast(pa.string()))
    )
