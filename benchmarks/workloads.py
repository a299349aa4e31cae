"""The corpus and the trained networks that the benchmarks share."""

import os
from pathlib import Path

import numpy as np
from scipy import sparse

from noisyor import Network
from noisyor.inference.engines import EngineChoice
from noisyor.network.documents import Documents
from noisyor.preprocessing.graph.build import PAPER_GRAPH, GraphSettings, build_graph
from noisyor.preprocessing.prepare import (
    ROWS_PER_SHARD,
    survey_corpus,
    tokenise_corpus,
    write_shards,
)
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.shards import Shards, Split, write_shard
from noisyor.preprocessing.text_settings import PAPER_TEXT, TextSettings
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.training.fit import fit
from noisyor.training.search.settings import Freedom
from noisyor.training.settings import DEFAULT_TRAINING, PAPER_TRAINING, TrainSettings

PRESETS = {"paper": (PAPER_GRAPH, PAPER_TRAINING), "default": (GraphSettings(), DEFAULT_TRAINING)}


def corpus(scratch: Path, name: str = "ag_news", text: TextSettings = PAPER_TEXT) -> Shards:
    """`$NOISYOR_DATA/NAME/{train,test}.parquet`, or else generated text of AG News's size."""
    folder = Path(os.environ.get("NOISYOR_DATA", "")) / name
    if (folder / "train.parquet").is_file():
        data = DataSettings(str(folder / "train.parquet"), str(folder / "test.parquet"))
    else:
        name, data = "generated text", DataSettings(str(write_planted_text(scratch / "text.txt")))
    surveyed = survey_corpus(data, seed=0)
    shards = write_shards(tokenise_corpus(surveyed, text, scratch / "bags"), scratch / "shards")
    print(f"{name}: {shards.train.n_rows:,} documents, {len(shards.vocabulary.words):,} words")
    return shards


def write_planted_text(path: Path, n_words: int = 10_000, n_topics: int = 1000) -> Path:
    """76,000 documents of about 25 words, at Zipf's rates, half of them from topics."""
    random = np.random.default_rng(0)
    rates, prior = 1.5 / (np.arange(n_words) + 3), 3 / n_topics
    owners = n_words + random.integers(n_topics, size=n_words)
    size = n_words + n_topics
    edges = (np.minimum(rates / prior, 1.5), (owners, np.arange(n_words)))
    weights = sparse.coo_array(edges, shape=(size, size))
    network = Network.from_arrays(weights, np.r_[rates, np.full(n_topics, prior)], n_words)
    rows = network.sample(76_000, random)[0].tolil().rows
    path.write_text("".join(" ".join(f"w{word}" for word in row) + "\n" for row in rows))
    return path


def fitted(
    shards: Shards,
    graph: GraphSettings,
    settings: TrainSettings = DEFAULT_TRAINING,
    seed: int = 0,
    threads: int | None = None,
) -> Network:
    start = build_graph(shards, graph, seed).network
    freedom = Freedom.of(graph, shards.vocabulary.tokenizer != "table")
    return fit(shards.train, start, settings, seed, EngineChoice("numba", threads), freedom=freedom)


def trained(shards: Shards, preset: str) -> Network:
    network = fitted(shards, *PRESETS[preset])
    print(f"{preset} preset: {network}", flush=True)
    return network


def stored(rows: sparse.csr_array, folder: Path) -> Shards:
    """A binary matrix as shards, which are both the training and the test split."""
    parts = list(Documents.from_matrix(rows).batches(ROWS_PER_SHARD))
    paths = tuple(folder / f"{index}.parquet" for index in range(len(parts)))
    for path, part in zip(paths, parts, strict=True):
        write_shard(path, part)
    split = Split(paths, tuple(map(len, parts)), rows.shape[1])
    vocabulary = Vocabulary("table", tuple(map(str, range(rows.shape[1]))), None)
    return Shards(vocabulary, rows.sum(axis=0), split, split, {})


def held_out(shards: Shards, count: int) -> Documents:
    return shards.test.read(0).slice(0, count)
