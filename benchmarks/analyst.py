"""After training: novelty and growth with a class withheld, similar texts, and prevalence."""

import argparse
import os
import resource
import time
from copy import copy
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

from noisyor import NoisyOR

_WITHHELD = {"ag_news": (1, 0, 2, 3), "20newsgroups": (10, 14, 13, 6)}  # In the labels' order.
_GROWN_ON = 1500
_QUERIES = 200


def _split(corpus: str, split: str) -> tuple[Any, Any]:
    table = pq.read_table(Path(os.environ["NOISYOR_DATA"]) / corpus / f"{split}.parquet")
    table = table.take(np.random.default_rng(0).permutation(len(table)))
    return np.array(table["text"].to_pylist(), object), np.array(table["label"].to_pylist())


def _new() -> None:
    for corpus, classes in _WITHHELD.items():
        (train, known), (test, labels) = _split(corpus, "train"), _split(corpus, "test")
        for label in np.unique(known)[list(classes)]:
            model, is_new = NoisyOR(random_state=0).fit(train[known != label]), labels == label
            area = roc_auc_score(is_new, model.novelty(test))
            grown = copy(model).set_params(grow=True).partial_fit(train[known == label][:_GROWN_ON])
            added = [topic for topic, olds in enumerate(grown.previous_ids_) if not olds]
            before, after = model.predict(test), grown.predict(test)
            print(
                f"{corpus} without {label}: AUC {area:.3f}; {len(added)} new topics take "
                f"{np.isin(after[is_new], added).mean():.1%} of it; "
                f"{(before == after)[~is_new].mean():.1%} of the rest keep their main topic",
                flush=True,
            )


def _similar() -> None:
    for corpus in _WITHHELD:
        train, (test, labels) = _split(corpus, "train")[0], _split(corpus, "test")
        model = NoisyOR(random_state=0).fit(train)
        queries = np.flatnonzero(model.binarize(test[:_QUERIES]).sum(axis=1))
        texts, theirs = test[_QUERIES:3000], labels[_QUERIES:3000]
        peer = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit(train)
        cosines = (peer.transform(test[queries]) @ peer.transform(texts).T).toarray()
        rows = model.binarize(texts)
        found: dict[str, Any] = {
            "similar": [model.similar(query, rows) for query in test[queries]],
            "tf-idf": np.argsort(-cosines, axis=1)[:, :10],
        }
        for name, lists in found.items():
            hits = [
                (theirs[best] == labels[q]).sum() for q, best in zip(queries, lists, strict=True)
            ]
            print(f"{corpus}, {name}: precision at ten {np.mean(hits) / 10:.3f}", flush=True)


def _memory() -> None:
    """Run it alone, since the peak is the process's."""
    texts, labels = _split("ag_news", "train")
    model, began = NoisyOR(random_state=0).fit(texts[:20_000]), time.process_time()
    model.prevalence(islice(cycle(texts), 10**6), by=np.resize(labels, 10**6))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
    print(f"a million rows: {time.process_time() - began:.0f} CPU s, and a peak of {peak} MB")


_PARTS = {"new": _new, "similar": _similar, "memory": _memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(_PARTS))
    for name in parser.parse_args().parts:
        _PARTS[name]()


if __name__ == "__main__":
    main()
