"""However an input is cut up, and in whatever order its tasks run, the shards are the same."""

import gzip
import hashlib
import json
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisyor import InputError
from noisyor.pool import Pool
from noisyor.preprocessing import prepare, seen_words, sharding, survey
from noisyor.preprocessing.digest import Digest
from noisyor.preprocessing.reading import pieces
from noisyor.preprocessing.reading.rows import read_piece
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.text_settings import TextSettings
from tests import corpora

TEXTS = corpora.themed(600)


class Unreliable(Pool):
    """Runs every task twice, and backwards."""

    width = 8

    def map(self, task, items):
        return reversed([[task(item), task(item)][1] for item in reversed(list(items))])


def write(path, texts):
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"text": texts}), path, row_group_size=50)
        return
    rows = {
        ".jsonl": [json.dumps({"text": text}) for text in texts],
        ".json": json.dumps([{"text": text} for text in texts], indent=1).splitlines(),
        ".csv": ["id,text", *(f'"a\nb",{text}' for text in texts)],
    }.get(path.suffix, texts)
    content = "".join(f"{row}\r\n" for row in rows).encode(
        "utf-16" if "16" in path.name else "utf-8"
    )
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


@pytest.mark.parametrize(
    "name", ["a.txt", "a.jsonl", "a.json", "a.parquet", "a.csv", "a.txt.gz", "a16.txt"]
)
def test_one_large_file_becomes_many_tasks_and_the_same_shards(
    tmp_path, monkeypatch, name, themed_file, themed_shards
):
    monkeypatch.setattr(survey, "_BATCH_ROWS", 40)
    monkeypatch.setattr(sharding, "_BUCKET_TEXT_BYTES", 1)
    write(tmp_path / name, TEXTS)
    pool, settings = Unreliable(), DataSettings(str(tmp_path / name))
    found = survey.survey_corpus(settings, 0, tmp_path / "scratch", pool=pool, piece_bytes=1500)
    whole = survey.survey_corpus(DataSettings(str(themed_file)), 0, tmp_path / "other")
    assert found.digest == whole.digest
    assert len(found.corpus.pieces) >= 5
    tokenised = prepare.tokenise_corpus(found.corpus, TextSettings(), pool=pool)
    sharding.write_shards(tokenised, tmp_path / "s", pool=pool, rows_per_shard=200)
    assert corpora.files_of(tmp_path / "s") == corpora.files_of(
        themed_shards.train.paths[0].parents[1]
    )


@pytest.mark.parametrize(
    ("name", "line"), [("a.txt", b"caf\xe9 au lait\n"), ("a.jsonl", b'{"text": ["list"]}\n')]
)
def test_a_fault_in_a_later_piece_has_its_line_in_the_file(tmp_path, name, line):
    write(tmp_path / name, TEXTS)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + line)
    with pytest.raises(InputError, match="line 601,"):
        survey.survey_corpus(
            DataSettings(str(tmp_path / name)), 0, tmp_path / "s", piece_bytes=1500
        )


def test_only_a_files_own_start_says_what_it_is(tmp_path):
    texts = ["plain"] + ["%PDF- \ufeff PK\x03\x04", "\x1f\u008b", "\ufeffmark"] * 30
    source = corpora.write_lines(tmp_path / "a.txt", texts)
    cut = pieces.plan_pieces(str(source), DataSettings(), piece_bytes=7)
    assert len(cut) > 60
    assert [t for piece in cut for b in read_piece(piece) for t in b.to_pylist()] == texts


@given(st.lists(st.binary(max_size=3)), st.lists(st.binary(max_size=3)))
def test_the_digest_sees_order_and_not_cuts(first, second):
    whole = Digest.of(first + second)
    assert Digest.of(first).followed_by(Digest.of(second)) == whole
    assert (Digest.of(second + first) == whole) == (first + second == second + first)


def test_the_digest_is_the_number_that_stored_runs_hold():
    texts, value = [str(n**3).encode() for n in range(5000)], 0
    for text in texts:
        digit = int.from_bytes(hashlib.blake2b(text, digest_size=15).digest())
        value = (value * 0x5851F42D4C957F2D14057B7EF767814F + digit) % (2**127 - 1)
    assert Digest.of(texts) == (5000, sum(map(len, texts)), value)


@given(st.lists(st.text(), min_size=1))
def test_a_texts_bit_in_a_stored_filter_is_from_its_crc(texts):
    expected = [zlib.crc32(text.encode()) % 2**20 for text in texts]
    assert seen_words.places_of(texts).tolist() == expected
    assert seen_words.places_of(pa.array(texts)[1:]).tolist() == expected[1:]
