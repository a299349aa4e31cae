"""BERTopic and Turftopic, for `benchmarks.short_texts`, which runs this file in their environment.

It reads a pickle of fits from one path, and writes each peer's weights of texts by topics to
another. Neither library can be installed beside noisyor's own dependencies.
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


def fit_all(texts: list[str], vectors: Matrix, n_topics: int, seed: int) -> dict[str, Matrix]:
    reducer = UMAP(15, 5, metric="cosine", min_dist=0.0, random_state=seed)  # BERTopic's default.
    reduced = _Reduced(reducer.fit_transform(vectors))
    model = BERTopic(umap_model=reduced, nr_topics=n_topics + 1)  # One is for the outliers.
    topics = model.fit_transform(texts, vectors)[0]
    if -1 in topics:
        topics = model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors)
    clusters = KMeans(n_topics, random_state=seed)
    other = BERTopic(umap_model=reduced, hdbscan_model=clusters).fit_transform(texts, vectors)[0]
    words = CountVectorizer(max_features=10)
    senses = SensTopic(n_topics, _NoWords(vectors.shape[1]), words, random_state=seed)
    return {
        "BERTopic": _one_hot(topics),
        "BERTopic with k-means": _one_hot(other),
        "SensTopic": np.asarray(senses.fit_transform(texts, embeddings=vectors)),
    }


if __name__ == "__main__":
    fits = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_bytes(pickle.dumps([fit_all(*each) for each in fits]))
