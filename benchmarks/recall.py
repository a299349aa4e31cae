"""How many of Reuters-21578's categories have a topic with an F1 of 0.5, beside NMF and LDA.

Every model is fitted to all the labelled articles, and sees no label. We tag at a probability of
a half. A peer tags where a topic's part of an article reaches a threshold, and is given the one
that finds the most categories. This file uses only the estimator, so `python -P
benchmarks/recall.py` measures whichever version `PYTHONPATH` names.
"""

import argparse
import os
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import tomotopy
from numpy.typing import NDArray
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from noisyor import NoisyOR

_FEWEST_ARTICLES, _LEAST_F1 = 50, 0.5
_THRESHOLDS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
_LDA_ITERATIONS = 500


def articles() -> tuple[list[str], list[str], NDArray[np.bool_]]:
    """Give the texts, the large categories, and which articles are in each of those."""
    folder = Path(os.environ["NOISYOR_DATA"]) / "reuters21578"
    rows = [
        r for s in ("train", "test") for r in pq.read_table(folder / f"{s}.parquet").to_pylist()
    ]
    counts = Counter(label for row in rows for label in row["labels"])
    names = [name for name, count in counts.most_common() if count >= _FEWEST_ARTICLES]
    truth = np.array([[name in row["labels"] for name in names] for row in rows])
    return [row["text"] for row in rows], names, truth


def best_f1(tags: NDArray[np.bool_], truth: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Give each category the F1 of the topic that fits it best."""
    both = tags.T.astype(float) @ truth
    scores = 2 * both / (tags.sum(axis=0)[:, None] + truth.sum(axis=0))
    return np.asarray(scores.max(axis=0, initial=0))


def _nmf(counts: sparse.csr_matrix, n_topics: int, seed: int) -> NDArray[np.float64]:
    model = NMF(n_topics, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # It seldom converges to its own tolerance.
        loads = model.fit_transform(TfidfTransformer().fit_transform(counts))
    loads *= model.components_.sum(axis=1)  # The factors' own scales are arbitrary.
    return np.asarray(loads / np.maximum(loads.sum(axis=1, keepdims=True), 1e-12))


def _lda(counts: sparse.csr_matrix, n_topics: int, seed: int) -> NDArray[np.float64]:
    model, filled = tomotopy.LDAModel(k=n_topics, seed=seed), np.flatnonzero(counts.getnnz(axis=1))
    for row in counts[filled]:
        model.add_doc([str(word) for word in row.indices.repeat(row.data)])
    model.train(_LDA_ITERATIONS, workers=1)
    parts = np.zeros((counts.shape[0], n_topics))
    parts[filled] = [document.get_topic_dist() for document in model.docs]
    return parts


def _report(model: str, scores: NDArray[np.float64], names: list[str], is_verbose: bool) -> None:
    found = (scores >= _LEAST_F1).sum()
    print(f"{model}: {found} of {len(names)}, and a mean F1 of {scores.mean():.3f}", flush=True)
    if is_verbose:
        print("   ", ", ".join(f"{n} {s:.2f}" for n, s in zip(names, scores, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topics", nargs="+", default=["auto", "100"], help="auto, or a width")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peers", nargs="*", choices=["NMF", "LDA"], default=["NMF", "LDA"])
    parser.add_argument("--verbose", action="store_true", help="print each category's F1")
    options = parser.parse_args()
    texts, names, truth = articles()
    # The peers count repeats, which `binarize` drops, and should not change with our tokenizer.
    counter = CountVectorizer(stop_words="english", min_df=5, token_pattern="[a-z]{2,}")
    counts = counter.fit_transform(texts)
    for width in options.topics:
        topics = width if width == "auto" else int(width)
        model = NoisyOR(topics, random_state=options.seed, n_jobs=1).fit(texts)
        shown = model.topic_table().query("layer == 1 and kind == 'topic'")["id"].to_numpy()
        scores = best_f1(model.transform(texts)[:, shown].toarray() >= 0.5, truth)
        _report(f"noisyor, topics={width}, {len(shown)} shown", scores, names, options.verbose)
        n_topics = len(shown) if width == "auto" else topics
        for peer in options.peers if n_topics else ():
            parts = {"NMF": _nmf, "LDA": _lda}[peer](counts, n_topics, options.seed)
            tried = {least: best_f1(parts >= least, truth) for least in _THRESHOLDS}
            best = max(tried, key=lambda t: ((tried[t] >= _LEAST_F1).sum(), tried[t].mean()))
            _report(f"{peer}, {n_topics} topics, from {best}", tried[best], names, options.verbose)


if __name__ == "__main__":
    main()
