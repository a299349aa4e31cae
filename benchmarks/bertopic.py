"""Beside BERTopic, at its own number of topics: coherence, agreement with labels, and coverage.

BERTopic needs PyTorch, so it gets an environment of its own, whose Python `--python` names.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import normalized_mutual_info_score

from benchmarks import workloads
from noisyor import NoisyOR
from noisyor.evaluation.coherence import npmi

_CORPORA = {"stackoverflow": None, "20newsgroups": 4000}
_PEER = """
import json, sys, time
from bertopic import BERTopic
from sklearn.feature_extraction.text import CountVectorizer
from umap import UMAP

train, test = json.load(sys.stdin)
reducer = UMAP(15, 5, metric="cosine", min_dist=0.0, random_state=0)  # Its default, but seeded.
model = BERTopic(
    embedding_model="sentence-transformers/all-MiniLM-L6-v2",
    vectorizer_model=CountVectorizer(stop_words="english"),
    umap_model=reducer,
)
began = time.process_time()
model.fit(train)
seconds = time.process_time() - began
words = [[w for w, _ in each if w] for topic, each in model.get_topics().items() if topic >= 0]
topics = [[int(t) for t in each] for each in (model.topics_, model.transform(test)[0])]
print(json.dumps({"words": words, "topics": topics, "seconds": seconds}))
"""


def _bertopic(python: str, texts: list[list[str]]) -> dict[str, Any]:
    printed = subprocess.check_output([python, "-P", "-c", _PEER], input=json.dumps(texts).encode())
    return dict(json.loads(printed.splitlines()[-1]))


def _noisyor(n_topics: int, texts: list[list[str]], tokenizer: str) -> dict[str, Any]:
    began = time.process_time()
    model = NoisyOR(n_topics, tokenizer=tokenizer, random_state=0).fit(texts[0])
    seconds, table = time.process_time() - began, model.topic_table()
    words = table.words[table.kind == "topic"].tolist()
    return {"words": words, "topics": list(map(model.predict, texts)), "seconds": seconds}


def _coherence(topics: list[list[str]], texts: list[str]) -> float:
    """With one reading of the texts for both systems. A phrase counts as its words."""
    split = CountVectorizer().build_analyzer()
    topics = [list(dict.fromkeys(split(" ".join(words))))[:10] for words in topics]
    reader = CountVectorizer(vocabulary=sorted({w for words in topics for w in words}), binary=True)
    columns = [[reader.fit([]).vocabulary_[word] for word in words] for words in topics]
    with tempfile.TemporaryDirectory() as scratch:
        rows = workloads.stored(reader.transform(texts), Path(scratch))
        return float(npmi(columns, rows.test).mean())


def describe(found: dict[str, Any], texts: list[list[str]], labels: list[list[Any]]) -> str:
    lines = [f"{len(found['words'])} topics, in {found['seconds']:.0f} CPU s"]
    for at, split in enumerate(("training", "test")):
        topics = np.array(found["topics"][at])
        lines.append(
            f"  {split}: NPMI {_coherence(found['words'], texts[at]):.3f}, "
            f"NMI {normalized_mutual_info_score(labels[at], topics):.3f}, "
            f"{(topics >= 0).mean():.1%} with a topic"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="one that has bertopic")
    python = parser.parse_args().python
    for name, count in _CORPORA.items():
        folder = Path(os.environ["NOISYOR_DATA"]) / name
        train, test = (pq.read_table(folder / f"{split}.parquet") for split in ("train", "test"))
        train = train.take(np.random.default_rng(0).permutation(len(train))[:count])
        texts, labels = (
            [t[column].to_pylist() for t in (train, test)] for column in ("text", "label")
        )
        peer = _bertopic(python, texts)
        print(f"{name}, BERTopic: {describe(peer, texts, labels)}", flush=True)
        for tokenizer in ("standard", "unicode"):
            ours = _noisyor(len(peer["words"]), texts, tokenizer)
            print(f"{name}, noisyor, {tokenizer}: {describe(ours, texts, labels)}", flush=True)


if __name__ == "__main__":
    main()
