"""What the report says of documents: causes, marks and examples."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisyor import InputError, Network
from noisyor.evaluation.report.causes import Causes
from noisyor.evaluation.report.marking import mark_words
from noisyor.preprocessing.examples import (
    LONGEST_EXAMPLE,
    examples_of,
    read_examples,
    write_examples,
)
from noisyor.preprocessing.prepare import tokenise_corpus
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.survey import survey_corpus
from noisyor.preprocessing.text_settings import GIVEN_TEXT
from tests import corpora
from tests.preprocessing.test_text import tokens


def test_a_words_cause_is_the_clock_that_most_often_fires_first():
    random = np.random.default_rng(0)
    n_words, on = 40, np.array([0, 2, 3])
    rates = np.array([random.permutation([0, 0.1, 0.3, 1, 3, 9]) for _ in range(n_words)]).T
    weights = np.zeros((n_words + 5, n_words + 5))
    weights[n_words:, :n_words], leaks = rates[:5], rates[5] + 0.01
    network = Network.from_arrays(weights, np.r_[leaks, [0.1] * 5], n_words)
    clocks = random.standard_exponential((500, 4, n_words)) / np.r_[rates[on] + 1e-9, [leaks]]
    winners = [np.bincount(firsts).argmax() for firsts in clocks.argmin(axis=1).T]
    expected = {word: on[winner] for word, winner in enumerate(winners) if winner < 3}
    assert 20 < len(expected) < n_words
    assert Causes(network).of(np.arange(n_words), on) == expected
    assert Causes(network).of(np.arange(n_words), on[:0]) == {}


@pytest.mark.parametrize(
    ("text", "tokenizer", "causes", "expected"),
    [
        ("A BEAR,elk", "unicode", {"bear": 1, "elk": 0}, ["A ", ("BEAR", 1), ",", ("elk", 0)]),
        ("bearing bear", "unicode", {"bear": 1}, ["bearing ", ("bear", 1)]),
        ("bearing-bear", "unicode", {"bear": 1}, ["bearing-", ("bear", 1)]),
        ("(ﬁne) 😀 İz", "unicode", {"fine": 2, "iz": 3}, ["(", ("ﬁne", 2), ") 😀 ", ("İz", 3)]),
        ("我喜欢机器", "unicode", {"喜欢": 0, "欢机": 1}, ["我", ("喜欢", 0), ("机", 1), "器"]),
        ('"Don\'t!"', "paper", {"dont": 4}, ['"', ("Don't", 4), '!"']),
        ("", "unicode", {}, []),
    ],
)
def test_words_are_marked_where_they_stand(text, tokenizer, causes, expected):
    assert mark_words([text], [causes], tokenizer) == [expected]


@given(st.text("abAİßﬁé\u0301我喜 ,'\n\u00a0😀"), st.sampled_from(["unicode", "paper"]))
def test_marking_changes_no_text(text, tokenizer):
    (parts,) = mark_words([text], [dict.fromkeys(tokens(text, tokenizer), 0)], tokenizer)
    assert "".join(part if isinstance(part, str) else part[0] for part in parts) == text


def keep_examples(settings, folder, **cutting):
    corpus = survey_corpus(settings, 0, folder.parent / "scratch", **cutting).corpus
    placed = tokenise_corpus(corpus, replace(GIVEN_TEXT, min_documents=1)).corpus
    write_examples([t for piece in placed.train for t in examples_of(piece, None, 50)], folder)


def test_the_examples_are_the_first_training_rows_however_the_input_is_cut(
    tmp_path, themed_file, themed_shards, monkeypatch
):
    monkeypatch.setattr("noisyor.preprocessing.survey._BATCH_ROWS", 40)
    rows, texts = themed_shards.train.read(0).ids[:50].tolist(), corpora.themed(600)
    for size in (1000, 10**6):
        keep_examples(DataSettings(str(themed_file)), tmp_path / str(size), piece_bytes=size)
        assert read_examples(tmp_path / str(size)) == {row: texts[row] for row in rows}


def test_examples_are_short_and_never_test_documents(tmp_path):
    train = corpora.write_lines(tmp_path / "a.txt", ["grizzly " * 999, "熊" * 9999, "short"])
    test = corpora.write_lines(tmp_path / "b.txt", ["secret"] * 9)
    keep_examples(DataSettings(str(train), str(test)), tmp_path / "e")
    found = read_examples(tmp_path / "e")
    assert [text[-9:] for text in found.values()] == ["grizzly …", "熊" * 7 + " …", "short"]
    assert max(map(len, found.values())) == LONGEST_EXAMPLE
    (tmp_path / "e/texts.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="damaged"):
        read_examples(tmp_path / "e")
