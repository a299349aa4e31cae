"""After training, nothing is topics by topics, topics by words or rows by topics."""

import json
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import noisyor
from noisyor import Network
from noisyor.evaluation.figures import topic_figures
from noisyor.network.exposure import Exposure
from noisyor.network.structure import Structure
from noisyor.pipeline.run.folder import RunFolder
from noisyor.pipeline.run.staleness import documents_of, origin
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.topics.model import TopicModel
from tests.commands import UNTRACKED, succeed
from tests.evaluation.report.test_report_reading import private_part

N_WORDS, LAYERS, WORDS_A_TOPIC, N_ROWS = 200_000, (20_000, 1000, 50), 100, 20_000


def wide_network():
    """Each topic has ten strong words and ninety faint ones, among them a common word."""
    random, n_topics, n_hidden = np.random.default_rng(0), LAYERS[0], sum(LAYERS)
    topics, places = np.divmod(np.arange(n_topics * WORDS_A_TOPIC), WORDS_A_TOPIC)
    words = (10 * topics + np.where(places < 10, places, 1999 * places)) % N_WORDS
    words[(places == 10) & (topics >= 10)] = np.arange(10, n_topics) % 100
    outline = np.r_[n_topics + np.arange(n_hidden - LAYERS[2]) // 20, np.full(LAYERS[2], -1)]
    under = np.flatnonzero(outline >= 0)
    parents, children = N_WORDS + np.r_[topics, outline[under]], np.r_[words, N_WORDS + under]
    weights = np.r_[np.where(places < 10, 1.0, 0.005), np.full(len(under), 0.02)]
    leaks = np.r_[np.full(100, 0.01), np.full(N_WORDS - 100, 1e-5), np.full(n_hidden, 1e-4)]
    _, kept = np.unique(parents * 2**20 + children, return_index=True)
    structure = Structure.build(N_WORDS, LAYERS, parents[kept], children[kept])
    parameters = np.r_[weights[kept], leaks] * random.uniform(0.5, 1.5, structure.n_parameters)
    return Network(structure, parameters, Exposure([0.5, 1, 2], [0.25, 0.5, 0.25], 18), outline)


@pytest.mark.slow
def test_twenty_thousand_topics_reach_the_report_with_nothing_dense(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")  # Each thread has sums for all the edges.
    network, run = wide_network(), RunFolder(tmp_path / "run")
    words = np.array([f"w{word}" for word in range(N_WORDS)])
    vocabulary = Vocabulary("unicode", tuple(words.tolist()), None)
    frequencies = network.approximate_marginals()[:N_WORDS]
    TopicModel(network, vocabulary, frequencies, {"documents": 1}).save(tmp_path / "model")
    rows, planted = network.sample(N_ROWS, 0)
    texts = [" ".join(row) for row in np.split(words[rows.indices], rows.indptr[1:-1])]
    frame = pd.DataFrame({"text": texts, "year": 2000 + np.arange(N_ROWS) % 12})
    frame.to_parquet(tmp_path / "a.parquet")
    command = [tmp_path / "a.parquet", "--keep", "year", "--out", run.path, *UNTRACKED]
    command += ["--continue-from", tmp_path / "model"]
    succeed("prepare", *command)
    succeed("graph", "--out", run.path)

    tracemalloc.start()
    try:
        shards, stamp = (
            Shards.open(run.shards),
            origin("train", run.read_config(), documents_of(run)),
        )
        facts = topic_figures(network, shards, 0) | {"documents": N_ROWS, "made_from": stamp}
        TopicModel(network, vocabulary, frequencies, facts).save(run.model)
        assert "train stage is up to date" in succeed("run", *command).err
        model = noisyor.load(run.path)
        shares = model.topic_table()["share"][: LAYERS[0]]
        assert len(model.predict(texts)) == N_ROWS
        assert model.prevalence(texts, frame["year"] > 2005)["documents"][:2].sum() == N_ROWS
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.4e9  # Topics by topics, or rows by topics, is 1.6 GB in single precision.
    assert np.corrcoef(shares, planted.mean(axis=0)[: LAYERS[0]])[0, 1] > 0.9
    content = json.loads(re.search('id="content">([^<]*)', run.report.read_text())[1])
    private = private_part(run.report)
    assert [topic["having"] / N_ROWS for topic in content["topics"][: LAYERS[0]]] == list(shares)
    assert list(map(bool, private["best"][: LAYERS[0]])) == list(shares > 0)
    assert len(private["groups"]) == 1
