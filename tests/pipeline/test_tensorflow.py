"""TFDS's real builders, tensorflow-text, and Keras as the paper's tokenizer."""

import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import noisyor
from noisyor.pipeline.config.overrides import read_yaml, resolve
from noisyor.preprocessing.bags import tokenise
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.text_settings import PAPER_TEXT
from noisyor.preprocessing.tokenizers import TOKENIZERS
from noisyor.preprocessing.vocabulary import choose_vocabulary
from tests import archives, corpora
from tests.commands import SHORT, UNTRACKED, refused, sets, succeed

CONFIGS = Path(__file__).parents[2] / "configs"
TRAIN, TEST = corpora.themed(120), corpora.themed(30, seed=1)


def bags(texts):
    return Counter(frozenset(text.lower().split()) - {"the"} for text in texts)


def stored_bags(shards, split):
    return Counter(frozenset(row - {"the"}) for row in corpora.rows_of(shards, split).values())


@pytest.mark.parametrize(
    ("config", "name", "file_format"),
    [
        ("ag_news", "ag_news_subset", "array_record"),
        ("imdb", "imdb_reviews", "tfrecord"),
        ("yelp", "yelp_polarity_reviews", "tfrecord"),
    ],
)
def test_a_data_set_is_prepared_once_and_read_whole(tmp_path, config, name, file_format):
    where = sets(
        data__tfds__data_dir=tmp_path / "data[1]",
        data__tfds__manual_dir=tmp_path,
        data__tfds__file_format=file_format,
    )
    command = ["prepare", "--config", CONFIGS / f"{config}.yaml", "--out", tmp_path / "run", *where]
    with archives.homemade(name, tmp_path, train=TRAIN, test=TEST):
        first = succeed(*command)
        assert ("Preparing" in first.err, first.out) == (True, "")
        assert "Preparing" not in succeed(*command).err
    shards = Shards.open(tmp_path / "run/shards")
    assert stored_bags(shards, shards.train) == bags(TRAIN)
    assert stored_bags(shards, shards.test) == bags(TEST)


def test_a_data_set_is_prepared_into_a_store(tmp_path, bucket):
    where = sets(data__tfds__data_dir=f"{bucket}/tfds", data__tfds__manual_dir=tmp_path)
    where += sets(data__tfds__file_format="array_record")
    command = ["prepare", "tfds:ag_news_subset", "--out", tmp_path / "run", *where]
    with archives.homemade("ag_news_subset", tmp_path, train=TRAIN, test=TEST):
        assert "Preparing" in succeed(*command).err
        assert "Preparing" not in succeed(*command).err
    shards = Shards.open(tmp_path / "run/shards")
    assert stored_bags(shards, shards.train) == bags(TRAIN)


@pytest.mark.parametrize("path", sorted(CONFIGS.iterdir()), ids=lambda path: path.name)
def test_each_config_names_a_text_of_a_real_builder(tmp_path, path):
    import tensorflow_datasets as tfds

    data = resolve(read_yaml(path)).data
    builder = tfds.builder(data.train.removeprefix("tfds:"), data_dir=tmp_path)
    assert isinstance(builder.info.features[data.text_column], tfds.features.Text)


def test_faults_of_a_data_set_are_named(tmp_path, tfds_folder):
    folder = shutil.copytree(tfds_folder, tmp_path / "data")
    rest = ["--out", tmp_path / "run", *sets(data__tfds__data_dir=folder)]
    command = ["prepare", "tfds:ag_news_subset", *rest]
    assert "not in TFDS" in refused("prepare", "tfds:ag_newz", *rest)
    assert "one of train, test" in refused(*command, *sets(data__tfds__test_split="dev"))
    assert "no single text in 'label'" in refused(*command, "--text-column", "label")
    (shard,) = folder.glob("*/*/*train.tfrecord*")
    shard.write_bytes(shard.read_bytes().replace(b"tiger", b"tigor", 1))
    assert "is damaged" in refused(*command)
    shard.unlink()
    assert "holds no files" in refused(*command)


def test_without_the_extra_the_error_gives_the_command(tmp_path, monkeypatch, themed_file):
    for module in ("tensorflow_datasets", "tensorflow_text"):
        monkeypatch.setitem(sys.modules, module, None)
    for source in (["tfds:imdb_reviews"], [themed_file, "--tokenizer", "tftext"]):
        assert "pip install '.[tfds]'" in refused("run", *source, "--out", tmp_path / "run")


def test_tftext_cuts_japanese_where_its_script_changes():
    texts = ["コンピューターで今日は天気。", "", "ÉTÉ e\u0301te\u0301 end,start", "机器学习 हिन्दी"]
    tokens = TOKENIZERS["tftext"](pa.array(texts))
    words = np.array(tokens.words.to_pylist())[tokens.codes]
    assert [words[tokens.rows == row].tolist() for row in range(4)] == [
        ["コンピューター", "で", "今日", "は", "天気"],
        [],
        ["été", "été", "end", "start"],
        ["机器", "器学", "学习", "हिन्दी"],
    ]


def test_a_tftext_model_reads_new_text_the_same_way(tmp_path):
    source = corpora.write_lines(tmp_path / "a.txt", ["クマとトラ", "トマトやニンジン"] * 9)
    flags = ["--tokenizer", "tftext", "--set", "text.drop_copies=false", *SHORT, *UNTRACKED]
    succeed("run", source, "--out", tmp_path / "run", *flags)
    model = noisyor.load(tmp_path / "run")
    assert set(model.binarize(["ｸﾏのトマト"]).indices) == {
        model.vocabulary_[word] for word in ("クマ", "トマト")
    }


def awkward_texts():
    """More than 10,000 words, many ties, long rows, and every sort of space and punctuation."""
    random = np.random.default_rng(0)
    letters = [*"abcXYZ019", *"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", *"éÉİß’—我\u00a0\u2028\x85\x1c"]
    words = ["".join(random.choice(letters, random.integers(2, 12))) for _ in range(40_000)]
    spaces = [" ", " ", "  ", "\t", "\n", "\r", "\x0b", "\x0c"]
    return [
        "".join(words[int(40_000 * u**2)] + spaces[int(u * 1e6) % 8] for u in random.random(length))
        for length in random.integers(0, 700, 300)
    ]


@pytest.mark.parametrize("corpus", ["awkward", "ag_news"])
def test_the_papers_tokenizer_is_keras(request, corpus):
    import keras

    if corpus == "awkward":
        texts = awkward_texts()
    else:
        path = request.getfixturevalue(corpus) / "train.parquet"
        texts = pq.read_table(path)["text"].to_pylist()
    layer = keras.layers.TextVectorization(max_tokens=10_000, output_sequence_length=500)
    layer.adapt(texts, batch_size=4096)
    bags, counts = tokenise(pa.array(texts), "paper")
    vocabulary = choose_vocabulary(
        counts, len(texts), PAPER_TEXT, lambda w: w.count_documents([bags])
    )
    assert list(vocabulary.words) == layer.get_vocabulary()[2:]
    assert len(vocabulary.words) == 9998
    ours = vocabulary.encode(pa.array(texts))
    for row, ids in zip(np.split(ours.words, ours.starts[1:-1]), layer(texts).numpy(), strict=True):
        assert row.tolist() == sorted(set(ids[ids >= 2] - 2))
