"""The default recipe with no widths named: its Elbo, its outline, and how far seeds agree."""

import argparse
import os
import tempfile
import time
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv as pacsv
import pyarrow.parquet as pq
from sklearn.metrics import normalized_mutual_info_score

from noisyor import NoisyOR
from noisyor.cli import demo


def _column(corpus: str, split: str, name: str = "text") -> list[Any]:
    path = Path(os.environ["NOISYOR_DATA"]) / corpus / f"{split}.parquet"
    return list(pq.read_table(path)[name].to_pylist())


def _fitted(title: str, train: list[str], test: list[str], **options: Any) -> NoisyOR:
    began = time.process_time()
    model = NoisyOR(random_state=0, n_jobs=1, **options).fit(train)
    seconds, layers = time.process_time() - began, model.network_.structure.layers
    print(
        f"{title}: test Elbo {model.score(test):.2f}, layers {layers}, {seconds:.0f} CPU s",
        flush=True,
    )
    return model


def _elbo() -> None:
    for corpus in ("ag_news", "imdb"):
        train, test = _column(corpus, "train"), _column(corpus, "test")
        layers = _fitted(corpus, train, test, tokenizer="paper").network_.structure.layers
        _fitted("  with those widths named", train, test, tokenizer="paper", topics=layers)
        _fitted(
            "  four times as wide", train, test, tokenizer="paper", topics=[4 * w for w in layers]
        )


def _growth() -> None:
    """On the vocabulary of the smaller corpus, so that the Elbos compare."""
    train, test = _column("reuters", "train"), _column("reuters", "test")
    quarter = train[: len(train) // 4]
    reader = NoisyOR(1, settings={"train.search.rounds": 0}, random_state=0).fit(quarter)
    words = np.array(list(reader.vocabulary_), object)

    def tokens(texts: list[str]) -> list[Any]:
        rows = reader.binarize(texts)
        return [row.tolist() for row in np.split(words[rows.indices], rows.indptr[1:-1])]

    every_word = {"text.vocabulary_size": len(words), "text.max_share": 1, "text.min_documents": 1}
    for texts in (quarter, train):
        _fitted(f"{len(texts):,} of reuters", tokens(texts), tokens(test), settings=every_word)


def _outline() -> None:
    for corpus in ("20newsgroups", "stackoverflow"):
        test = _column(corpus, "test")
        model = _fitted(corpus, _column(corpus, "train"), test)
        layers = model.network_.structure.layers
        # Background has no theme, and the added last place carries that -1 upward.
        outline, tops = np.r_[np.asarray(model.network_.outline), -1], np.arange(layers[0])
        for _ in layers[1:]:
            tops = outline[tops]
        main = model.predict(test)
        score = normalized_mutual_info_score(
            _column(corpus, "test", "label"), np.where(main < 0, -1, tops[main])
        )
        print(
            f"  top level: NMI {score:.3f}; the largest has "
            f"{np.bincount(tops[tops >= 0]).max() / len(tops):.0%} of the topics"
        )


def _print_length(model: NoisyOR, texts: list[str]) -> None:
    n_on = (model.transform(texts)[:, : model.network_.structure.layers[0]] > 0.5).sum(axis=1)
    lengths = [len(text.split()) for text in texts]
    print(f"  topics on correlate {np.corrcoef(n_on, lengths)[0, 1]:.2f} with length", flush=True)


def _length_and_seeds() -> None:
    test = _column("imdb", "test")
    _print_length(_fitted("imdb", _column("imdb", "train"), test), test)
    with tempfile.TemporaryDirectory() as scratch:
        demo.write_paragraphs(Path(scratch) / "demo.csv")
        texts = pacsv.read_csv(Path(scratch) / "demo.csv")["text"].to_pylist()
    parts = np.random.default_rng(0).permutation(len(texts)) % 20
    found = []
    for seed in range(4):
        train, test = (
            [t for t, p in zip(texts, parts, strict=True) if (p == seed) == held]
            for held in (False, True)
        )
        model = NoisyOR(random_state=seed).fit(train)
        found.append(
            [set(words) for words in model.top_words(10)[: model.network_.structure.layers[0]]]
        )
    shared = [
        np.mean([max(len(a & b) for b in other) for a in one])
        for one, other in permutations(found, 2)
    ]
    print(
        f"demo: two seeds share {np.mean(shared):.2f} of ten words ({min(shared):.2f} to "
        f"{max(shared):.2f})"
    )
    _print_length(model, test)


_PARTS = {"elbo": _elbo, "growth": _growth, "outline": _outline, "seeds": _length_and_seeds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(_PARTS))
    for name in parser.parse_args().parts:
        _PARTS[name]()


if __name__ == "__main__":
    main()
