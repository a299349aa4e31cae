"""A run's tags: every document's, made once, and the source of every count."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import noisyor
from noisyor.cli import model_input
from noisyor.evaluation.hierarchy import with_ancestors
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.preprocessing.examples import read_examples
from noisyor.preprocessing.reading.rows import read_rows
from noisyor.topics import tagging
from noisyor.topics.tagging import Tagger
from tests import corpora, oracles
from tests.commands import SHORT, UNTRACKED, call, metrics_of, refused, sets, succeed
from tests.pipeline.test_report_stage import part_of
from tests.preprocessing.test_copies import prose

QUICK = [*SHORT, *UNTRACKED, "--topics", "4,2", "--text-column", "text", "--keep", "year"]


@pytest.fixture(scope="module")
def frame():
    """With copies, some under a prefix and in another year, and with rows of no known word."""
    texts, years = corpora.dated(700)
    texts = [f"{text} {rare}" for text, rare in zip(texts, prose(700, 3), strict=True)]
    texts += [*texts[:90], *(f"RT @wolf: {text}" for text in texts[90:120]), "the", "?"]
    return pd.DataFrame({"text": texts, "year": np.resize(years[::-1], len(texts))})


@pytest.fixture(scope="module")
def finished(tmp_path_factory, frame):
    folder = tmp_path_factory.mktemp("tags")
    frame.to_csv(folder / "a.csv", index=False)
    assert "Copies" in succeed("run", folder / "a.csv", "--out", folder / "run", *QUICK).err
    return folder / "run"


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def inferred(monkeypatch):
    """The ids of the rows that have been sent to be tagged."""
    ids, tag = [], Tagger.tag

    def counting(self, documents, *others):
        ids.extend(documents.ids.tolist())
        return tag(self, documents, *others)

    monkeypatch.setattr(Tagger, "tag", counting)
    return ids


def stored_tags(run, splits=("train", "test", "copies")):
    files = [file for split in splits for file in (run / "tags" / split).glob("*.parquet")]
    return pd.concat(map(pd.read_parquet, files)).sort_values("row")


def test_the_stored_tags_are_those_of_transform_for_every_row(finished, frame):
    model, stored = noisyor.load(finished), stored_tags(finished)
    expected = model.transform(frame["text"])
    assert stored["row"].tolist() == list(range(len(frame)))
    assert list(map(list, stored["topics"])) == expected.tolil().rows.tolist()
    np.testing.assert_array_equal(np.concatenate(stored["probabilities"].tolist()), expected.data)
    np.testing.assert_array_equal(stored["elbo"], model.score_samples(frame["text"]))


def test_the_shares_and_the_scores_are_counts_of_the_tags(finished, frame):
    model, metrics = noisyor.load(finished), metrics_of(finished)
    having = (model.transform(frame["text"]) >= 0.5).sum(axis=0)
    np.testing.assert_array_equal(model.topic_table()["share"], having / len(frame))
    held_out = stored_tags(finished, ["test"])
    assert len(held_out) == metrics["test_documents"]
    for name in ("elbo_mp", "elbo_vi", "topics_on"):
        assert metrics[f"test_{name}"] == pytest.approx(held_out[name].mean(), abs=1e-12)
    novelty = np.sort(model.novelty(frame["text"][held_out["row"]]))
    np.testing.assert_allclose(model.held_out_novelty_, novelty, atol=1e-4)


def test_the_report_counts_every_row_and_tags_none(run, frame, inferred):
    (run / "report.html").unlink()
    succeed("report", "--out", run)
    assert not inferred
    content, (chart,) = part_of(run, "content"), part_of(run, "documents")["groups"]
    has = pd.DataFrame(noisyor.load(run).transform(frame["text"]).toarray() >= 0.5)
    assert content["total"] == len(frame)
    assert [topic["having"] for topic in content["topics"]] == has.sum().tolist()
    bins = has.groupby(frame["year"] // 2)
    assert chart["sizes"] == bins.size().tolist()
    assert chart["counts"] == bins.sum().T.to_numpy().tolist()


def test_a_topic_that_the_sample_lacks_has_examples(finished, frame, tmp_path, monkeypatch):
    monkeypatch.setattr("noisyor.pipeline.stages.texts.MOST_EXAMPLES", 1)
    monkeypatch.setattr("noisyor.topics.excerpts.MOST_EXAMPLES", 1)
    source, run = finished.parent / "a.csv", tmp_path / "run"
    succeed("run", source, "--out", run, *QUICK)
    kept = read_examples(run / "examples")
    assert 3 <= len(kept) <= 1 + 3 * 6
    assert all(text == frame["text"][row] for row, text in kept.items())
    first = part_of(run, "documents")
    (run / "report.html").unlink()
    succeed("report", "--out", run)  # It has no input.
    assert part_of(run, "documents") == first
    noisyor.load(run).report(frame["text"], tmp_path / "report.html")
    for folder in (run, tmp_path):
        quoted, topics = part_of(folder, "documents"), part_of(folder, "content")["topics"]
        assert all(len(quoted["best"][topic]) >= 3 for topic in range(4))
        assert len(quoted["documents"]) <= 1 + 3 * len(topics)


@pytest.mark.parametrize("command", [["compare", "--by", "year"], ["report", "--keep", "year"]])
def test_another_input_is_read_and_tagged_once(finished, frame, tmp_path, monkeypatch, command):
    readings, sizes, tag = [], [], Tagger.tag
    monkeypatch.setattr(
        model_input, "read_rows", lambda piece: readings.append(piece) or read_rows(piece)
    )
    monkeypatch.setattr(
        Tagger,
        "tag",
        lambda self, rows, *others: sizes.append(len(rows)) or tag(self, rows, *others),
    )
    out = tmp_path / ("a.html" if "report" in command else "a.csv")
    succeed(*command, finished, finished.parent / "a.csv", "--out", out)
    assert (len(readings), sum(sizes)) == (1, len(frame))


def test_the_groups_that_an_earlier_release_kept_of_a_sample_are_charted(run):
    succeed("report", "--out", run, "--no-examples")
    column = {"name": "shop", "labels": ["a", "b"], "positions": None, "step": ""}
    sample = {"rows": [3, 5, 8, 9], "witnesses": [3, 5, 8, 9], "read_as": []}
    header = {"format": "chart groups", "format_version": 1}
    columns = {"columns": [column | {"codes": [0, 1, -1, 1]}]}
    (run / "chart-groups.json").write_text(json.dumps(header | sample | columns))
    succeed("report", "--out", run)
    assert [chart["sizes"] for chart in part_of(run, "documents")["groups"]] == [[1, 2]]


def test_a_given_test_set_is_tagged_and_is_in_no_share(frame, tmp_path):
    frame[:500].to_csv(tmp_path / "a.csv")
    pd.DataFrame({"text": [f"wolf bear elk {text}" for text in prose(80, 1)] * 2}).to_csv(
        tmp_path / "b.csv"
    )
    run = tmp_path / "run"
    succeed("run", tmp_path / "a.csv", "--test", tmp_path / "b.csv", "--out", run, *QUICK)
    assert stored_tags(run, ["test", "test-copies"])["row"].tolist() == list(range(160))
    model = noisyor.load(run)
    having = (model.transform(frame["text"][:500]) >= 0.5).sum(axis=0)
    np.testing.assert_array_equal(model.topic_table()["share"], having / 500)


def test_a_killed_run_tags_only_the_rows_that_it_had_not(run, finished, monkeypatch, inferred):
    for name in ("metrics.json", "report.html"):
        (run / name).unlink()
    shutil.rmtree(run / "tags")
    tag = Tagger.tag

    def dying(self, documents):
        if inferred:
            raise OSError("The node was lost")
        return tag(self, documents)

    with monkeypatch.context() as patch:
        patch.setattr(Tagger, "tag", dying)
        assert call("evaluate", "--out", run).status
    assert inferred
    assert not (run / "tags/manifest.json").exists()
    succeed("evaluate", "--out", run)
    assert sorted(inferred) == stored_tags(finished)["row"].tolist()
    pd.testing.assert_frame_equal(stored_tags(run), stored_tags(finished))


def test_tags_follow_the_model(run, frame):
    before = stored_tags(run)
    succeed("train", "--out", run, *sets(train__variational_steps=40))
    assert (stored_tags(run)["elbo"] != before["elbo"]).all()
    noisyor.load(run).merge_topics([[0, 1]]).save(run / "model", overwrite=True)
    succeed("evaluate", "--out", run)
    model = noisyor.load(run)
    np.testing.assert_array_equal(stored_tags(run)["elbo"], model.score_samples(frame["text"]))
    having = (model.transform(frame["text"]) >= 0.5).sum(axis=0)
    np.testing.assert_array_equal(model.topic_table()["share"], having / len(frame))


def test_damaged_tags_are_named_and_newer_ones_are_left_alone(run):
    (run / "metrics.json").unlink()
    part, manifest = run / "tags/test/00000.parquet", run / "tags/manifest.json"
    part.write_bytes(part.read_bytes()[:-20])
    assert f"delete {run / 'tags'}" in refused("evaluate", "--out", run)
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    assert "upgrade noisyor" in refused("evaluate", "--out", run)
    shutil.rmtree(run / "tags")
    succeed("evaluate", "--out", run)


def test_rows_with_the_same_words_are_inferred_once(monkeypatch):
    network, sizes = oracles.layered_network(0, (30, 6, 2)), []
    distinct = np.unique(network.sample(40, 0)[0].toarray(), axis=0)
    rows = oracles.as_documents(distinct[np.random.default_rng(0).integers(20, size=300)])
    expected = infer_rows(EngineChoice().make(network.structure), network, rows, threshold=0.1)

    def counting(engine, network, documents, threshold):
        sizes.append(len(documents))
        return infer_rows(engine, network, documents, threshold=threshold)

    monkeypatch.setattr(tagging, "infer_rows", counting)
    tags = Tagger(network).tag(rows)
    assert sizes == [20]
    np.testing.assert_array_equal(tags.probabilities.toarray(), expected.probabilities.toarray())
    np.testing.assert_array_equal(tags.elbo_vi, expected.bound)
    np.testing.assert_array_equal(tags.elbo_mp, expected.log_joint)


@pytest.mark.parametrize("seed", range(5))
def test_a_theme_is_as_likely_as_the_likeliest_topic_beneath_it(seed):
    random = np.random.default_rng(seed)
    homes = np.array([random.choice([-1, *range(topic + 1, 12)]) for topic in range(12)])
    values = random.random((10 * seed, 12)) * (random.random((10 * seed, 12)) < 0.15)
    found = with_ancestors(homes, sparse.csr_array(values))
    for topic in np.flatnonzero(homes >= 0):
        values[:, homes[topic]] = np.maximum(values[:, homes[topic]], values[:, topic])
    np.testing.assert_array_equal(found.toarray(), values)
    assert found.nnz == np.count_nonzero(values)
