"""Copies of a text teach once, and rows that chance repeats all teach."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import noisyor
from noisyor import InputError, NoisyOR
from noisyor.preprocessing.copies import groups
from noisyor.preprocessing.copies.in_corpus import without_copies
from noisyor.preprocessing.corpus import Batch, Corpus, Input
from noisyor.preprocessing.examples import read_examples
from noisyor.preprocessing.kept_columns import read_columns
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.text_settings import PAPER_TEXT, STANDARD_TEXT
from noisyor.topics.inputs import Texts
from tests import corpora
from tests.commands import UNTRACKED, metrics_of, sets, succeed
from tests.corpora import rows_of, write_lines

WORDS = [f"{a}o{b}a{c}k" for a in "bdfgklmnpr" for b in "bdfgklmnpr" for c in "aeioulmnrs"]
SECRET = "Marjorie Quillfeather owes eleven thousand pounds to her landlord Barnaby in Whitby"
SHORT_SECRET = "Marjorie Quillfeather rang"


def prose(count, length=16, seed=0):
    zipf = 1 / (np.arange(len(WORDS)) + 5)
    rows = np.random.default_rng(seed).choice(WORDS, (count, length), p=zipf / zipf.sum())
    return list(map(" ".join, rows))


def copies_in(texts):
    corpus = Corpus.of(Input(list(map(Batch.of, Texts(texts, False).batches()))), None, 0, 0)
    return np.flatnonzero(without_copies(corpus, 1).originals != np.arange(len(texts))).tolist()


def retweeted(texts, seed=0):
    """The texts in their order, with copies of the first twenty among the later ones."""
    random, rows = np.random.default_rng(seed), list(texts)
    for number in range(200):
        copy = f"RT @user{number}: {texts[number % 20]} https://t.co/{number}"
        rows.insert(random.integers(20, len(rows) + 1), copy)
    return rows


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        "UPDATE 2-{}".format,
        "RT @someone: {} https://t.co/a1B2".format,
        lambda text: text.replace(" ", ", ") + " \u2026",
        lambda text: text.rsplit(None, 1)[0],
    ],
)
def test_exact_and_near_copies_are_found(change):
    texts = prose(500)
    assert copies_in(texts + list(map(change, texts[:50]))) == list(range(500, 550))


def test_most_texts_with_another_word_are_found():
    texts = prose(1000, 30)
    changed = [" ".join([*text.split()[:9], "zebra", *text.split()[10:]]) for text in texts[:200]]
    found = copies_in(texts + changed)
    assert min(found) >= 1000
    assert len(found) >= 190


def test_a_script_without_spaces_has_copies_too():
    points = np.random.default_rng(0).integers(0x4E00, 0x5200, (300, 20))
    texts = ["".join(map(chr, row)) for row in points]
    assert copies_in([*texts, f"转发{texts[0]}", texts[1]]) == [300, 301]


@pytest.mark.parametrize("count", [20, 150, 3000])
def test_rows_that_chance_repeats_are_no_copies(count):
    assert copies_in(corpora.themed(count)) == []
    assert copies_in(corpora.dated(count)[0]) == []
    others = [*prose(count), "The rooms are far too expensive", "An expensive dinner"]
    assert copies_in(others + ["Too expensive", "", "no", "?!"] * 30) == []


def test_a_survey_of_stock_answers_has_no_copies():
    answers = ["too expensive", "way too expensive", "slow delivery", "the delivery was slow"]
    answers += ["rude staff", "the staff were rude", "staff were too slow", "no way", "not at all"]
    assert copies_in(answers * 200) == []
    assert copies_in(answers * 200 + prose(20, 3)) == []
    assert copies_in(prose(3000) + answers + answers[:5:2] * 50) == []


def test_a_fixed_list_counts_each_time_but_a_stray_text_in_it_does_not():
    choices = ["too expensive", "slow delivery", "rude staff", "moved to another town"]
    assert copies_in(choices * 25 + [SHORT_SECRET] * 8) == list(range(101, 108))


@pytest.mark.parametrize("count", [5, 300, 3000])
@pytest.mark.parametrize(
    "text",
    ["Quillfeather", "Marjorie Quillfeather", SHORT_SECRET, f"{WORDS[0]} {WORDS[1]} Quillfeather"],
)
def test_a_text_with_a_word_of_its_own_is_one_witness(count, text):
    copies = [text, text, f"{text.upper()}!", f"RT @me: {text} https://t.co/1"] * 2
    assert copies_in(prose(count) + copies) == list(range(count + 1, count + 8))


@pytest.mark.parametrize(
    "shapes",
    [
        ["UPDATE 2-{}", "Bob says: {}", "{}", "{} again", "Fwd: {} today"],
        ["{} #1", "{} #2", "17. {}", "{} 12:30"],
    ],
)
def test_a_short_text_with_a_word_or_two_added_is_a_copy(shapes):
    copies = [shape.format(SHORT_SECRET) for shape in shapes] * 2
    assert copies_in(prose(300) + copies) == list(range(301, 300 + len(copies)))


def test_chance_repeats_a_few_common_words_but_not_a_few_rare_ones():
    texts, common, rare = prose(1500), " ".join(WORDS[:3]), " ".join(WORDS[500:503])
    assert all(sum(word in text for text in texts) > 1 for word in rare.split())
    assert copies_in(texts + [common] * 20 + [rare] * 20) == list(range(1521, 1540))


def test_a_short_text_is_one_witness_though_the_sample_lacks_it(monkeypatch):
    monkeypatch.setattr(groups, "_SAMPLE_BYTES", 2000)
    assert copies_in([*prose(2000), SHORT_SECRET, f"Bob says {SHORT_SECRET}"]) == [2001]


@pytest.mark.parametrize("piece_bytes", [500, 10**7])
def test_neither_copies_nor_forms_make_one_texts_word_common_enough(tmp_path, piece_bytes):
    texts = [*prose(300), "The Barnabys wrote to Barnaby", "A walk in it", "He walks"]
    for row in range(8):
        texts.insert(40 * row, "Bob says: " * (row % 2) + SHORT_SECRET)
    source, test = write_lines(tmp_path / "a.txt", texts), tmp_path / "b.txt"
    options = {"test": str(write_lines(test, ["Barnaby again"])), "piece_bytes": piece_bytes}
    shards = corpora.shard(source, tmp_path / "s", STANDARD_TEXT, **options)
    assert shards.train.n_rows == 304
    assert set(shards.vocabulary.columns) - set(WORDS) == {"walk", "walks"}
    assert shards.vocabulary.rules.phrases == ()
    with pytest.warns(UserWarning, match="No topics were found"):
        model = NoisyOR([2], random_state=0).fit(texts)
    assert tuple(model.vocabulary_) == shards.vocabulary.words


def test_long_texts_of_few_words_are_no_copies():
    rows = np.random.default_rng(0).choice(WORDS[:6], (300, 400))
    assert copies_in(list(map(" ".join, rows))) == []


def test_a_long_template_joins_no_different_texts():
    notice = prose(1, 200, seed=1)[0]
    texts = [f"{text}. {notice}" for text in prose(400, 8)]
    assert copies_in([*texts, texts[7]]) == [400]
    assert copies_in(texts + prose(4000, seed=2)) == []


def test_a_chain_of_small_changes_joins_no_texts_without_common_words():
    texts = prose(1000) + [" ".join(WORDS[first : first + 20]) for first in range(0, 900, 2)]
    kept = np.setdiff1d(np.arange(1000, len(texts)), copies_in(texts))
    assert len(kept) < 450
    assert np.diff(np.r_[kept, len(texts)]).max() < 10  # Ten steps replace every word.


@pytest.mark.parametrize("piece_bytes", [3000, 10**7])
def test_the_shards_are_those_of_the_input_without_its_copies(tmp_path, piece_bytes):
    texts = prose(400)
    rows, options = retweeted(texts), {"text": STANDARD_TEXT, "rows_per_shard": 100}
    plain = corpora.shard(write_lines(tmp_path / "a.txt", texts), tmp_path / "a", **options)
    source = write_lines(tmp_path / "b.txt", rows)
    found = corpora.shard(source, tmp_path / "b", piece_bytes=piece_bytes, **options)
    assert (found.train.n_rows, found.test.n_rows, found.vocabulary) == (360, 40, plain.vocabulary)
    np.testing.assert_array_equal(found.document_counts, plain.document_counts)
    for ours, theirs in [(found.train, plain.train), (found.test, plain.test)]:
        expected = [(texts[row], words) for row, words in rows_of(plain, theirs).items()]
        assert [(rows[row], words) for row, words in rows_of(found, ours).items()] == expected


def test_one_text_makes_no_word_no_phrase_and_no_repeated_passage(tmp_path):
    texts = prose(300) + [f"{SECRET}. {word}" for word in WORDS[:12]]
    source = write_lines(tmp_path / "a.txt", texts)
    vocabulary = corpora.shard(source, tmp_path / "s", STANDARD_TEXT).vocabulary
    assert set(vocabulary.words) <= set(WORDS)
    assert (vocabulary.rules.repeats, vocabulary.rules.phrases) == ((), ())
    every = corpora.shard(source, tmp_path / "t", replace(STANDARD_TEXT, drop_copies=False))
    assert every.train.n_rows + every.test.n_rows == 312
    assert every.vocabulary.rules.repeats


@pytest.mark.parametrize("piece_bytes", [100, 10**7])
def test_a_given_test_set_is_scored_once_and_its_copies_leave_training(tmp_path, piece_bytes):
    texts = prose(300)
    rows = [texts[5], texts[5], texts[9].upper(), SECRET, f"RT @me: {SECRET}", "no", "no"]
    source, test = write_lines(tmp_path / "a.txt", texts), write_lines(tmp_path / "b.txt", rows)
    shards = corpora.shard(source, tmp_path / "s", test=str(test), piece_bytes=piece_bytes)
    assert set(range(300)) - set(rows_of(shards, shards.train)) == {5, 9}
    assert sorted(rows_of(shards, shards.test)) == [0, 2, 3, 5, 6]
    papers = corpora.shard(source, tmp_path / "p", PAPER_TEXT, test=str(test))
    assert (papers.train.n_rows, papers.test.n_rows) == (300, 7)


@pytest.mark.parametrize("piece_bytes", [3000, 10**7])
@pytest.mark.parametrize("has_test", [False, True])
def test_the_shards_hold_every_row_with_its_own_words_and_its_group(
    tmp_path, piece_bytes, has_test
):
    texts = prose(400)
    rows = [*retweeted(texts), "", f"{texts[30]} {WORDS[0]} {WORDS[1]}"]
    tested = [texts[3], SECRET, texts[3].upper()] if has_test else []
    options = {"piece_bytes": piece_bytes, "rows_per_shard": 70}
    options["test"] = str(write_lines(tmp_path / "b.txt", tested)) if has_test else None
    source = write_lines(tmp_path / "a.txt", rows)
    shards = corpora.shard(source, tmp_path / "s", STANDARD_TEXT, **options)
    for is_test, given in [(False, rows), (True, tested)]:
        stored = [part for split in shards.of_input(is_test) for part in split]
        assert sorted(row for part in stored for row in part.ids) == list(range(len(given)))
        for part in stored:
            expected = shards.vocabulary.encode(pa.array([given[row] for row in part.ids]))
            np.testing.assert_array_equal(part.starts, expected.starts)
            np.testing.assert_array_equal(part.words, expected.words)
    cores = [next((text for text in texts if text in row), row) for row in rows]
    assert shards.originals().tolist() == list(map(cores.index, cores))


def test_nothing_but_copies_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"49 of 50 documents are copies.*drop_copies=false"):
        corpora.shard(write_lines(tmp_path / "a.txt", [SECRET] * 50), tmp_path / "s")
    with pytest.raises(InputError, match="49 of 50 documents are copies"):
        NoisyOR().fit([SECRET] * 50)


def test_the_estimator_drops_what_the_command_drops_and_tags_every_row(tmp_path):
    rows = retweeted([f"{a} {b}" for a, b in zip(corpora.themed(400), prose(400), strict=True)])
    source, out = write_lines(tmp_path / "a.txt", rows), tmp_path / "run"
    said = succeed("run", source, "--test", source, "--topics", "4", "--out", out, *UNTRACKED).err
    assert said.count("Copies: 200 of 600 documents are copies of an earlier one.") == 1
    assert metrics_of(out)["test_documents"] == 400
    model = NoisyOR([4], random_state=0).fit(rows)
    np.testing.assert_array_equal(noisyor.load(out).network_.parameters, model.network_.parameters)
    assert model.transform(rows).shape[0] == 600
    assert model.partial_fit(rows)._model.n_documents == 800


def test_examples_and_kept_columns_follow_the_rows_that_teach(tmp_path):
    rows, source, out = retweeted(prose(400)), tmp_path / "a.csv", tmp_path / "run"
    pd.DataFrame({"text": rows, "number": range(600)}).to_csv(source, index=False)
    for _ in range(2):  # While tokenising, and then for shards that are up to date.
        succeed("prepare", source, "--keep", "number", "--out", out)
        ids = Shards.open(out / "shards").train.read(0).ids.tolist()
        assert read_examples(out / "examples") == {row: rows[row] for row in ids}
        shutil.rmtree(out / "examples")
    kept = read_columns(out / "kept-columns", np.array(ids))[0]
    assert (len(ids), kept["number"].to_pylist()) == (360, list(map(str, ids)))


@pytest.mark.parametrize("options", [["--preset", "paper"], sets(defaults=1), sets(defaults=2)])
def test_the_papers_preset_and_earlier_defaults_keep_every_row(tmp_path, options):
    source = write_lines(tmp_path / "a.txt", retweeted(prose(400)))
    succeed("prepare", source, "--out", tmp_path / "run", *options)
    assert Shards.open(tmp_path / "run/shards").train.n_rows == 540


def test_a_tables_rows_are_never_copies(tmp_path):
    cells = np.random.default_rng(0).integers(2, size=(100, 60)).repeat(3, axis=0)
    pd.DataFrame(cells, columns=WORDS[:60]).to_csv(tmp_path / "a.csv", index=False)
    succeed("prepare", tmp_path / "a.csv", "--out", tmp_path / "run")
    assert Shards.open(tmp_path / "run/shards").train.n_rows == 270
