"""Tokens, and which of them become the vocabulary."""

import unicodedata
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisyor import InputError
from noisyor.preprocessing.bags import merge_counts, tokenise
from noisyor.preprocessing.text_settings import PAPER_TEXT, TextSettings
from noisyor.preprocessing.tokenizers import TOKENIZERS
from noisyor.preprocessing.unicode_words import words_of
from noisyor.preprocessing.vocabulary import Vocabulary, choose_vocabulary

corpora = st.lists(st.text("abcÉé .,'\n\u00a0", max_size=20), max_size=12)


def tokens(text, tokenizer="unicode"):
    found = TOKENIZERS[tokenizer](pa.array([text]))
    return found.words.take(found.codes).to_pylist()


def vocabulary(texts, settings):
    bags, counts = tokenise(pa.array(texts, pa.string()), settings.tokenizer)
    return choose_vocabulary(
        counts, len(texts), settings, lambda w: w.count_documents([bags])
    ).words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Яблоко яблоко ÉTÉ " + unicodedata.normalize("NFD", "été"), "яблоко яблоко été été"),
        ("आधुनिक मानक हिन्दी", "आधुनिक मानक हिन्दी"),
        ("end,start done.Next", "end start done next"),
        ("我喜欢机器学习", "我喜 喜欢 欢机 机器 器学 学习"),
        ("ｆｕｌｌ ﬁne hy\u00adphen İstanbul", "full fine hyphen istanbul"),
        ("... !? \t", ""),
    ],
)
def test_unicode_words(text, expected):
    assert tokens(text) == expected.split()


def test_the_paper_tokenizer_knows_only_ascii():
    found = tokens("End,start ÉTÉ -- don't\u00a0go", "paper")
    assert found == ["endstart", "ÉtÉ", "dont\u00a0go"]


@given(
    st.text(st.characters(max_codepoint=127) | st.sampled_from("éΣ\u0338\u00a0漢字ﬁ"), max_size=40)
)
def test_arrow_cuts_ascii_as_the_rule_for_all_scripts_does(text):
    assert tokens(text, "unicode") == [word for chunk in text.split() for word in words_of(chunk)]


@given(corpora, st.sampled_from(["unicode", "paper"]), st.integers(1, 5))
def test_counts_in_batches_are_counts_by_hand(texts, tokenizer, size):
    parts = (pa.array(texts[at : at + size]) for at in range(0, len(texts), size))
    found = merge_counts(tokenise(part, tokenizer)[1] for part in parts).to_pylist()
    each = [tokens(text, tokenizer) for text in texts]
    occurrences = Counter(word for words in each for word in words)
    documents = Counter(word for words in each for word in set(words))
    assert {row["word"]: (row["tokens"], row["documents"]) for row in found} == {
        word: (count, documents[word]) for word, count in occurrences.items()
    }


@given(corpora, st.sampled_from(["unicode", "paper"]), st.sampled_from([None, 1, 3]))
def test_a_row_holds_the_known_words_among_the_first_tokens(texts, tokenizer, limit):
    words = ("b", "é", "a", "ab")
    rows = Vocabulary(tokenizer, words, limit).encode(pa.array(texts, pa.string())).to_matrix(4)
    assert rows.has_canonical_format
    expected = [[word in tokens(text, tokenizer)[:limit] for word in words] for text in texts]
    assert rows.toarray().tolist() == expected


def test_each_filter_removes_its_words():
    texts = ["the bear 1999 x always", "the bear wolf 1999 x always", "wolf once always", "always"]
    for change, expected in [
        ({}, "wolf bear"),
        ({"stop_words": "none"}, "wolf the bear"),
        ({"stop_words": ("WOLF",)}, "the bear"),
        ({"extra_stop_words": ("WOLF",), "keep_numbers": True}, "bear 1999"),
        ({"extra_stop_words": ("Wolf",), "stop_words": "none"}, "the bear"),
        ({"keep_numbers": True}, "wolf bear 1999"),
        ({"min_length": 1}, "x wolf bear"),
        ({"min_documents": 1, "stop_words": ("the",)}, "wolf bear once"),
        ({"max_share": 1, "stop_words": ("the",), "vocabulary_size": 2}, "always wolf"),
    ]:
        assert vocabulary(texts, TextSettings(**change)) == tuple(expected.split())


def test_the_papers_vocabulary_goes_by_tokens_and_breaks_ties_downward():
    assert vocabulary(["a b c c c", "a b d"], replace(PAPER_TEXT, vocabulary_size=3)) == tuple(
        "cba"
    )


def test_filters_that_remove_every_word_name_their_settings():
    with pytest.raises(InputError, match=r"0 of the 3 in 3 documents.*2 are too rare.*min_doc"):
        vocabulary(["bear the", "wolf the", ""], TextSettings())
