"""A trained model, from Python."""

import json

import numpy as np
import pandas as pd
import pytest

import noisyor
from noisyor import InputError
from noisyor.preprocessing.shards import Shards
from tests import corpora


@pytest.fixture(scope="module")
def model(themed_run):
    return noisyor.load(themed_run)


def test_binarize_gives_the_rows_that_training_saw(model, themed_run):
    shard = Shards.open(themed_run / "shards").train.read(0)
    assert (model.binarize(corpora.themed(600))[shard.ids] != shard.to_matrix(24)).nnz == 0
    assert model.binarize(["A BEAR!"]).indices.tolist() == [model.vocabulary_["bear"]]


def test_missing_and_unknown_text_is_an_empty_row(model):
    texts = pd.Series([None, float("nan"), pd.NA, "zebra", "bear"], index=[9, 3, 1, 0, 2])
    assert model.binarize(texts).sum(axis=1).tolist() == [0, 0, 0, 0, 1]
    assert model.binarize([]).shape == (0, 24)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("bear wolf", "list of texts"),
        (pd.DataFrame({"text": ["bear"]}), r"table\['text'\]"),
        (["bear", ["wolf"]], "Text 1 is a list"),
    ],
)
def test_what_is_not_a_list_of_texts_is_refused(model, texts, message):
    with pytest.raises(InputError, match=message):
        model.binarize(texts)


def test_one_answer_alone_in_a_batch_and_after_saving(model, tmp_path):
    model.save(tmp_path / "copy")
    copy, texts = noisyor.load(str(tmp_path / "copy")), corpora.themed(30, seed=1)
    together = noisyor.map_states(model.network_, model.binarize(texts)).toarray()
    alone = [noisyor.map_states(copy.network_, copy.binarize([t])).toarray()[0] for t in texts]
    np.testing.assert_array_equal(alone, together)
    assert together.any()
    assert copy.top_words() == model.top_words()
    with pytest.raises(InputError, match="holds a model"):
        model.save(tmp_path / "copy")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vocabulary": ["bear"]}, "does not fit"),
        ({"vocabulary": ["bear"] * 24}, "does not fit"),
        ({"frequencies": "none"}, "damaged.*frequencies"),
        ({"tokenizer": "future"}, "upgrade"),
    ],
)
def test_a_damaged_manifest_is_refused(model, tmp_path, change, message):
    model.save(tmp_path)
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        noisyor.load(tmp_path)
