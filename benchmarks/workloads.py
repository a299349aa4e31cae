"""The corpus and the trained networks that the benchmarks share."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from noisyor import Network
from noisyor.inference.engines import EngineChoice
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.preprocessing.graph.build import PAPER_GRAPH, GraphSettings, build_graph
from noisyor.preprocessing.prepare import tokenise_corpus
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.sharding import write_shards
from noisyor.preprocessing.shards import ROWS_PER_SHARD, Shards, Split, write_shard
from noisyor.preprocessing.survey import survey_corpus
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
    shards = prepared(scratch, data, text)
    print(f"{name}: {shards.train.n_rows:,} documents, {len(shards.vocabulary.words):,} words")
    return shards


def prepared(scratch: Path, data: DataSettings, text: TextSettings = PAPER_TEXT) -> Shards:
    surveyed = survey_corpus(data, 0, scratch / "bags").corpus
    return write_shards(tokenise_corpus(surveyed, text), scratch / "shards")


def planted_text(n_documents: int, n_words: int = 10_000, n_topics: int = 1000) -> Iterator[str]:
    """Documents of about 17 words, at Zipf's rates, three in ten from weak topics."""
    random = np.random.default_rng(0)
    rates, prior = 1.5 / (np.arange(n_words) + 3), 3 / n_topics
    edges = (random.integers(n_topics, size=n_words), np.arange(n_words))
    weights = sparse.csr_array((np.minimum(rates / prior, 1.5), edges), (n_topics, n_words))
    names = np.array([f"w{word}" for word in range(n_words)], object)

    def leaked(leaks: Floats, n_rows: int) -> sparse.csr_array:
        """As Poisson events, which costs far less than a draw for each cell."""
        rows = np.arange(n_rows).repeat(random.poisson(leaks.sum(), n_rows))
        columns = random.choice(len(leaks), len(rows), p=leaks / leaks.sum())
        return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (n_rows, len(leaks)))

    for first in range(0, n_documents, 100_000):
        n_rows = min(100_000, n_documents - first)
        drives = leaked(np.full(n_topics, prior), n_rows) @ weights
        drives.data = random.exponential(size=drives.nnz) < drives.data
        rows = drives + leaked(rates, n_rows)
        yield from map(" ".join, np.split(names[rows.indices], rows.indptr[1:-1]))


def write_planted_text(path: Path) -> Path:
    path.write_text("".join(f"{text}\n" for text in planted_text(76_000)))
    return path


def fitted(
    shards: Shards,
    graph: GraphSettings,
    settings: TrainSettings = DEFAULT_TRAINING,
    seed: int = 0,
    threads: int | None = None,
) -> Network:
    start, floor, *_ = build_graph(shards, graph, seed)
    freedom = Freedom.of(graph, shards.vocabulary.tokenizer != "table", floor)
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
