"""From texts to shuffled, split shards."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisyor import InputError
from noisyor.network.documents import Documents
from noisyor.preprocessing.shards import write_shard
from noisyor.preprocessing.shuffle import shuffled_positions
from tests import corpora
from tests.corpora import rows_of


@given(st.integers(1, 3000), st.integers(0, 2**63 - 1))
def test_the_shuffle_is_a_permutation_that_a_piece_can_evaluate_alone(n_rows, seed):
    whole = shuffled_positions(np.arange(n_rows), n_rows, seed)
    assert sorted(whole) == list(range(n_rows))
    some = np.arange(n_rows)[n_rows // 3 :: 2]
    np.testing.assert_array_equal(shuffled_positions(some, n_rows, seed), whole[some])


def test_every_document_is_in_one_split_with_its_words(themed_shards):
    train, test = (rows_of(themed_shards, s) for s in (themed_shards.train, themed_shards.test))
    assert (themed_shards.train.shard_rows, len(test)) == ((200, 200, 140), 60)
    expected = [set(text.split()) - {"The"} for text in corpora.themed(600)]
    assert train | test == dict(enumerate(expected))
    assert themed_shards.manifest["train"]["empty_rows"] == sum(not row for row in train.values())
    counts = [sum(word in row for row in train.values()) for word in themed_shards.vocabulary.words]
    assert themed_shards.document_counts.tolist() == counts
    assert pq.read_schema(themed_shards.train.paths[0]).names == ["row", "words"]


def test_a_corpus_sorted_by_label_is_mixed_in_every_shard(tmp_path):
    source = corpora.write_lines(tmp_path / "a.txt", ["bear wolf"] * 2500 + ["leek bean"] * 2500)
    shards = corpora.shard(source, tmp_path / "s", rows_per_shard=500)
    for shard in (*shards.train, *shards.test):
        assert (shard.ids < 2500).mean() == pytest.approx(0.5, abs=0.08)
    other = corpora.shard(source, tmp_path / "t", seed=1)
    assert len(set(other.test.read(0).ids) & set(shards.test.read(0).ids)) < 100


def test_the_shards_do_not_depend_on_the_pieces(tmp_path, themed_shards):
    (tmp_path / "parts").mkdir()
    texts = corpora.themed(600)
    for index, first in enumerate(range(0, 600, 70)):
        corpora.write_lines(tmp_path / f"parts/{index}.txt", texts[first : first + 70])
    options = {"format": "lines", "piece_bytes": 1000, "rows_per_shard": 200}
    found = corpora.shard(tmp_path / "parts", tmp_path / "s", **options)
    assert found.vocabulary == themed_shards.vocabulary
    for ours, theirs in [(found.train, themed_shards.train), (found.test, themed_shards.test)]:
        assert list(rows_of(found, ours).items()) == list(rows_of(found, theirs).items())


def test_test_documents_never_shape_the_vocabulary(tmp_path, themed_file):
    test = corpora.write_lines(tmp_path / "test.txt", [f"zebra bear {n}" for n in range(50)])
    shards = corpora.shard(themed_file, tmp_path / "s", test=str(test))
    assert shards.train.n_rows == 600
    assert list(rows_of(shards, shards.test).values()) == [{"bear"}] * 50


@pytest.mark.parametrize(("lines", "count"), [([], "0 documents"), (["bear wolf"], "1 document,")])
def test_too_few_documents_are_refused(tmp_path, lines, count):
    with pytest.raises(InputError, match=f"holds {count}"):
        corpora.shard(corpora.write_lines(tmp_path / "a.txt", lines), tmp_path / "s")


def test_a_damaged_shard_never_reaches_a_kernel(tmp_path, themed_file):
    split = corpora.shard(themed_file, tmp_path / "s").train
    sound = split.read(0)
    write_shard(split.paths[0], Documents(sound.ids, sound.starts, sound.words + 1))
    with pytest.raises(InputError, match="not those of the manifest"):
        split.read(0)
    split.paths[0].write_bytes(split.paths[0].read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        split.read(0)
