"""Whether samples of real corpora, small and large, get topics that are as coherent as NMF's.

This file uses only the estimator, so `python -P benchmarks/sweep.py` measures whichever version
`PYTHONPATH` names. The corpora are folders under `$NOISYOR_DATA`.
"""

import argparse
import os
import re
import time
import warnings
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfTransformer

from noisyor import NoisyOR

CORPORA = ("ag_news", "imdb", "20newsgroups", "stackoverflow", "csl", "reuters21578", "massive")
SIZES = (100, 300, 1000, 3000, 10_000)
_WORDS, _UNSEEN = 5, 20_000
_FEWEST_TOPICS, _FEWEST_DOCUMENTS, _MARGIN = 3, 300, 0.03
# Chinese has no spaces, and most of its words are two characters long.
_WORD = re.compile(r"[\u4e00-\u9fff]{1,2}|[^\W_\u4e00-\u9fff]+(?:'\w+)?")


class Run(NamedTuple):
    """One fit has its shown first-layer topics. Without any, both coherences are NaN."""

    documents: int
    topics: list[list[str]]
    warned: list[str]
    seconds: float
    npmi: float = np.nan
    nmf_npmi: float = np.nan
    nmf_topics: Sequence[list[str]] = ()


@lru_cache(1)
def _texts(corpus: str) -> list[list[str]]:
    folder = Path(os.environ["NOISYOR_DATA"]) / corpus
    return [pq.read_table(folder / f"{s}.parquet")["text"].to_pylist() for s in ("train", "test")]


def sample(corpus: str, size: int, seed: int) -> tuple[list[str], list[str]]:
    """Draw `size` training texts, or all that there are, and other texts that differ from them."""
    (train, test), random = _texts(corpus), np.random.default_rng([seed, size])
    seen = [train[row] for row in random.permutation(len(train))[:size]]
    known = set(seen)
    others = [text for text in train + test if text not in known]
    return seen, [others[row] for row in random.permutation(len(others))[:_UNSEEN]]


def dealt(texts: list[str], seed: int) -> list[str]:
    """Deal the words out at random, keeping each text's length and each word's count."""
    rows = [_WORD.findall(text) for text in texts]
    words = np.array([word for row in rows for word in row], object)
    np.random.default_rng(seed).shuffle(words)
    return [" ".join(row) for row in np.split(words, np.cumsum([len(r) for r in rows])[:-1])]


def mean_npmi(topics: Sequence[Sequence[int]], rows: sparse.csr_array) -> float:
    """Average the topics' NPMI. A pair that never meets scores -1, and so does a lone word."""
    columns, scores = rows.tocsc().astype(float), []
    for topic in topics:
        held = columns[:, list(topic)]
        joint = (held.T @ held).toarray() / rows.shape[0]
        first, second = np.triu_indices(len(topic), 1)
        both, apart = joint[first, second], joint[first, first] * joint[second, second]
        pairs, met = np.full(len(both), -1.0), both > 0
        pairs[met] = np.log(apart[met]) / np.log(both[met]) - 1
        scores.append(pairs.mean() if len(pairs) else -1.0)
    return float(np.mean(scores))


def _nmf(rows: sparse.csr_array, n_topics: int, seed: int) -> list[list[int]]:
    with warnings.catch_warnings(action="ignore"):  # It seldom converges to its own tolerance.
        model = NMF(n_topics, random_state=seed).fit(TfidfTransformer().fit_transform(rows))
    return [np.argsort(-weights)[:_WORDS].tolist() for weights in model.components_]


def measure(corpus: str, size: int, seed: int, is_control: bool = False) -> Run:
    """Fit one sample with the defaults, and NMF to the same rows. A control is only fitted."""
    seen, unseen = sample(corpus, size, seed)
    seen = dealt(seen, seed) if is_control else seen
    with warnings.catch_warnings(record=True, action="always") as caught:
        began = time.process_time()
        model = NoisyOR(random_state=seed, n_jobs=1).fit(seen)
        seconds = time.process_time() - began
    shown = model.topic_table().query("layer == 1 and kind == 'topic'")
    topics = [words[:_WORDS] for words in shown["words"]]
    run = Run(len(seen), topics, [str(each.message) for each in caught], seconds)
    if is_control or not topics:
        return run
    columns, rows = model.vocabulary_, model.binarize(unseen)
    words = {column: word for word, column in columns.items()}
    theirs = _nmf(model.binarize(seen), len(topics), seed)
    return run._replace(
        npmi=mean_npmi([[columns[word] for word in topic] for topic in topics], rows),
        nmf_npmi=mean_npmi(theirs, rows),
        nmf_topics=[[words[column] for column in topic] for topic in theirs],
    )


def summary(runs: list[Run], is_control: bool = False) -> str:
    """Count the runs that meet each aim. One that shows no topic has no coherence to compare."""
    if is_control:
        aims = {"Dealt at random, no topic is shown": [not run.topics for run in runs]}
    else:
        small = [run for run in runs if run.documents < _FEWEST_DOCUMENTS]
        large = [run for run in runs if run.documents >= _FEWEST_DOCUMENTS]
        aims = {
            f"From {_FEWEST_DOCUMENTS} documents, {_FEWEST_TOPICS} topics or more are shown": [
                len(run.topics) >= _FEWEST_TOPICS for run in large
            ],
            "With fewer documents, they are shown or there is a warning": [
                len(run.topics) >= _FEWEST_TOPICS or bool(run.warned) for run in small
            ],
            f"Where topics are shown, their NPMI is at most {_MARGIN} below NMF's": [
                run.npmi >= run.nmf_npmi - _MARGIN for run in runs if run.topics
            ],
        }
    lines = [
        f"{aim}: {sum(met)} of {len(met)} ({np.mean(met):.0%})" for aim, met in aims.items() if met
    ]
    return "\n".join([*lines, f"The fits took {sum(run.seconds for run in runs):.0f} CPU s."])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--control", action="store_true", help="deal the words out at random")
    parser.add_argument("--verbose", action="store_true", help="print our topics, and NMF's")
    options = parser.parse_args()
    measure(options.corpora[0], _FEWEST_DOCUMENTS, 0, is_control=True)  # Loads the kernels.
    print("corpus        documents  seed  topics    NPMI     NMF   CPU s")
    runs = []
    for corpus, size, seed in product(options.corpora, options.sizes, options.seeds):
        runs.append(run := measure(corpus, size, seed, options.control))
        lines = [f"warning: {message}" for message in run.warned]
        if options.verbose:
            lines += [", ".join(words) for words in run.topics]
            lines += [f"NMF: {', '.join(words)}" for words in run.nmf_topics]
        head = (
            f"{corpus:14}{run.documents:9,}{seed:6}{len(run.topics):8}"
            f"{run.npmi:8.3f}{run.nmf_npmi:8.3f}{run.seconds:8.1f}"
        )
        print(head, *lines, sep="\n    ", flush=True)
    print(summary(runs, options.control))


if __name__ == "__main__":
    main()
