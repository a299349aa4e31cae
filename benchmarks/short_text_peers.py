"""BERTopic and Turftopic, for `benchmarks.short_texts`, which runs this file in their environment.

Each argument is a pickle of texts, their vectors and numbers of topics. It is replaced by a file of
each peer's weights, of texts by topics. Turftopic needs an older Rich than noisyor does.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
from bertopic import BERTopic
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer
from turftopic import SensTopic
from umap import UMAP

Matrix = NDArray[Any]


class _Reduced:
    """UMAP's result, so that both forms of BERTopic share one run of it."""

    def __init__(self, points: Matrix) -> None:
        self.points = points

    def fit(self, *_: Any, **__: Any) -> "_Reduced":
        return self

    def transform(self, _: Any) -> Matrix:
        return self.points


class _NoWords:
    """SensTopic encodes its vocabulary only to name its topics."""

    def __init__(self, width: int) -> None:
        self.width = width

    def encode(self, texts: list[str], **_: Any) -> Matrix:
        return np.ones((len(texts), self.width), np.float32)


def _one_hot(topics: list[int]) -> Matrix:
    return np.asarray(np.array(topics)[:, None] == np.unique(topics))


def fit_all(texts: list[str], vectors: Matrix, counts: list[int]) -> dict[str, Matrix]:
    reducer = UMAP(15, 5, metric="cosine", min_dist=0.0, random_state=0)  # BERTopic's default.
    reduced, found = _Reduced(reducer.fit_transform(vectors)), dict[str, Matrix]()
    for count in counts:
        model = BERTopic(umap_model=reduced, nr_topics=count + 1)  # One is for the outliers.
        topics = model.fit_transform(texts, vectors)[0]
        if -1 in topics:
            topics = model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors)
        other = BERTopic(umap_model=reduced, hdbscan_model=KMeans(count, random_state=0))
        words = CountVectorizer(max_features=10)
        senses = SensTopic(count, _NoWords(vectors.shape[1]), words, random_state=0)
        found |= {
            f"{count} BERTopic": _one_hot(topics),
            f"{count} BERTopic with k-means": _one_hot(other.fit_transform(texts, vectors)[0]),
            f"{count} SensTopic": np.asarray(senses.fit_transform(texts, embeddings=vectors)),
        }
    return found


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        weights: dict[str, Any] = fit_all(*pickle.loads(path.read_bytes()))
        np.savez_compressed(path.with_suffix(".npz"), **weights)
        path.unlink()
