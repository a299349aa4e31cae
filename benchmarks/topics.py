"""100 topics on a labelled corpus, beside LDA and CorEx, on one core and one vocabulary."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tomotopy
from corextopic.corextopic import Corex
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks import workloads
from noisyor.evaluation.affinity import affinities
from noisyor.evaluation.coherence import diversity, npmi
from noisyor.evaluation.figures import topic_figures
from noisyor.evaluation.top_words import top_columns
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.preprocessing.graph.build import GraphSettings, build_graph
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.text_settings import STANDARD_TEXT
from noisyor.preprocessing.tokenizers import tokens_of
from noisyor.training.search.settings import SearchSettings
from noisyor.training.settings import TrainSettings

_TOPICS = 100
_WORDS = 10
_LDA_ITERATIONS = 500
_COREX_ITERATIONS = 100


class Part(NamedTuple):
    """One split, in the shards' order."""

    documents: Documents
    tokens: list[list[str]]  # With repeats, which LDA uses.
    labels: list[object]


class Fitted(NamedTuple):
    seconds: float
    rankings: dict[str, list[list[int]]]
    features: dict[str, Callable[[Part], Floats]]


def _noisyor(shards: Shards, train: Part) -> Fitted:
    warm_up = TrainSettings(1, 1, search=SearchSettings(2, sample_words=1000))  # Loads the kernels.
    workloads.fitted(shards, GraphSettings((2,)), warm_up)
    began = time.process_time()
    network = workloads.fitted(shards, GraphSettings((_TOPICS,)), threads=1)
    seconds, n_words = time.process_time() - began, network.n_visible
    words = top_columns(network, shards.frequencies, _WORDS)[:_TOPICS]
    floor = build_graph(shards, GraphSettings((_TOPICS,)), 0).floor
    is_filler = topic_figures(network, shards, floor)["background"]
    rankings = {
        "noisyor, the topics shown": [
            w for w, no in zip(words, is_filler, strict=False) if w and not no
        ],
        "noisyor, with its background": list(filter(None, words)),
    }
    engine = EngineChoice("numba", 1).make(network.structure)

    def features(part: Part) -> Floats:
        answer: Any = infer_rows(engine, network, part.documents)
        return np.asarray(answer.probabilities[:, :_TOPICS].toarray())

    def affinity(part: Part) -> Floats:
        found = affinities(network, shards.frequencies, part.documents.to_matrix(n_words))
        return np.asarray(found[:, :_TOPICS].toarray())

    return Fitted(seconds, rankings, {"probabilities": features, "affinities": affinity})


def _lda(shards: Shards, train: Part) -> Fitted:
    began, model = time.process_time(), tomotopy.LDAModel(k=_TOPICS, seed=0)
    for words in filter(None, train.tokens):
        model.add_doc(words)
    model.train(_LDA_ITERATIONS, workers=1)
    seconds, column = time.process_time() - began, shards.vocabulary.words.index
    ranking = [[column(w) for w, _ in model.get_topic_words(t, _WORDS)] for t in range(_TOPICS)]

    def features(part: Part) -> Floats:
        shares = np.zeros((len(part.tokens), _TOPICS))
        filled = [row for row, words in enumerate(part.tokens) if words]
        shares[filled] = model.infer([model.make_doc(part.tokens[r]) for r in filled], workers=1)[0]
        return shares

    return Fitted(seconds, {"tomotopy LDA": ranking}, {"shares": features})


def _corex(shards: Shards, train: Part) -> Fitted:
    def matrix(part: Part) -> sparse.csr_matrix:
        return sparse.csr_matrix(part.documents.to_matrix(shards.train.n_words))

    began = time.process_time()
    model = Corex(n_hidden=_TOPICS, max_iter=_COREX_ITERATIONS, seed=0).fit(matrix(train))
    seconds = time.process_time() - began
    ranking = [
        [int(word[0]) for word in topic] for topic in model.get_topics(_WORDS, print_words=False)
    ]
    features = {"probabilities": lambda part: model.transform(matrix(part), details=True)[0]}
    return Fitted(seconds, {"CorEx": ranking}, features)


def _part(shards: Shards, documents: Documents, path: Path) -> Part:
    table, known = pq.read_table(path).take(documents.ids), shards.vocabulary.columns
    found = tokens_of(table["text"].combine_chunks().cast(pa.string()), shards.vocabulary.reader)
    tokens: list[list[str]] = [[] for _ in range(len(table))]
    for row, word in zip(
        found.rows.tolist(), found.words.take(found.codes).to_pylist(), strict=True
    ):
        if word in known:
            tokens[row].append(shards.vocabulary.words[known[word]])
    return Part(documents, tokens, table["label"].to_pylist())


def _accuracy(features: Callable[[Part], Floats], train: Part, test: Part) -> float:
    """Logistic regression. A fifth of the training rows choose its C, and whether to take roots."""
    seen, labels, held = features(train), train.labels, len(train.labels) // 5

    def fitted(power: float, strength: float, first: int) -> LogisticRegression:
        return LogisticRegression(C=strength, max_iter=1000).fit(
            seen[first:] ** power, labels[first:]
        )

    power, strength = max(
        product((1, 0.5), (1, 10, 100)),
        key=lambda choice: fitted(choice[0], choice[1], held).score(
            seen[:held] ** choice[0], labels[:held]
        ),
    )
    return float(fitted(power, strength, 0).score(features(test) ** power, test.labels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="20newsgroups", help="a folder under $NOISYOR_DATA")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    options = parser.parse_args()
    name = options.corpus
    folder = Path(os.environ.get("NOISYOR_DATA", "")) / name
    if not folder.is_dir():
        parser.error(f"{folder} is missing, and labels cannot be generated")
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        shards = workloads.corpus(Path(scratch), name, STANDARD_TEXT)
        train, test = (
            _part(shards, Documents.concatenate(list(split)), folder / f"{which}.parquet")
            for which, split in [("train", shards.train), ("test", shards.test)]
        )
        for system in [_noisyor] if options.alone else [_noisyor, _lda, _corex]:
            fitted = system(shards, train)
            for title, ranking in fitted.rankings.items():
                coherence, distinct = npmi(ranking, shards.test).mean(), diversity(ranking)
                print(
                    f"{title}: {len(ranking)} topics, NPMI {coherence:.3f}, {distinct:.0%} distinct"
                )
            print(f"  {fitted.seconds:.1f} CPU s")
            for title, features in fitted.features.items():
                print(f"  accuracy on {title}: {_accuracy(features, train, test):.1%}", flush=True)


if __name__ == "__main__":
    main()
