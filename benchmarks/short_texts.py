"""Words and landmarks, beside k-means, BERTopic and Turftopic on the same sentence vectors.

A set is `$NOISYOR_DATA/NAME/train.parquet`, with `text` and either `label` or a list of `labels`.
Parallel sentences also have a `language`, and a `sentence` that their translations share. Every
system is fitted to all the texts, and sees no label.
"""

import argparse
import hashlib
import os
import pickle
import subprocess
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import yaml
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score as nmi
from threadpoolctl import threadpool_limits

from benchmarks.stored_encoder import StoredEncoder
from noisyor import NoisyOR
from noisyor.preprocessing.meaning.encoders import Encoder
from noisyor.preprocessing.meaning.library import ENGLISH, MULTILINGUAL
from noisyor.preprocessing.meaning.vectors import SCALE

Matrix = NDArray[Any]
_FEWEST_TEXTS = 50  # Of a label that is scored, where texts have several.
_SPARE = 3  # Such texts are about more than their labels, so they get so many times the topics too.
_CUTS = np.arange(0.05, 1, 0.05)
_FOLDS = 5  # Each codebook has one of so many parts of the labels.
_ABSENT = 3  # Of its labels, whose texts are then taken out of the corpus.


@dataclass
class Corpus:
    name: str
    table: pd.DataFrame
    encoder: StoredEncoder

    @classmethod
    def read(cls, name: str, cache: Path, precision: str) -> "Corpus":
        table = pd.read_parquet(Path(os.environ["NOISYOR_DATA"]) / name / "train.parquet")
        model = MULTILINGUAL if "language" in table else ENGLISH
        return cls(name, table, StoredEncoder(model, cache, precision))

    @cached_property
    def texts(self) -> list[str]:
        return list(self.table["text"])

    @cached_property
    def vectors(self) -> Matrix:
        """A long text's is the mean of its pieces', so that no peer reads less of it than we do."""
        return (Encoder.of(self.encoder).encode(self.texts).wholes / SCALE).astype(np.float32)

    @cached_property
    def truth(self) -> Matrix:
        """(texts, labels), of bool."""
        if "labels" not in self.table:
            return _one_hot(self.table["label"].to_numpy())
        counts = Counter(label for own in self.table["labels"] for label in own)
        names = [name for name, count in counts.items() if count >= _FEWEST_TEXTS]
        return np.array([[name in own for name in names] for own in self.table["labels"]])

    @property
    def counts(self) -> list[int]:
        """The numbers of topics to try."""
        count = self.truth.shape[1]
        return [count, _SPARE * count] if "labels" in self.table else [count]

    @property
    def widths(self) -> list[int | str]:
        return [*self.counts, "auto"]

    def fit(self, topics: int | str, seed: int, by_meaning: bool = True, **more: Any) -> NoisyOR:
        encoder = self.encoder if by_meaning else None
        model = NoisyOR(topics, embeddings=encoder, random_state=seed, n_jobs=1, **more)
        return model.fit(self.texts)

    def k_means(self, count: int, seed: int) -> KMeans:
        return KMeans(count, random_state=seed).fit(self.vectors)


def _one_hot(values: Matrix) -> Matrix:
    return np.asarray(values[:, None] == np.unique(values))


def _f1(tags: Matrix, truth: Matrix) -> Matrix:
    """(topics, labels)."""
    return np.asarray(2 * (tags.T.astype(float) @ truth) / (tags.sum(0)[:, None] + truth.sum(0)))


def _shown(model: NoisyOR) -> Matrix:
    return np.asarray(model.topic_table().query("layer == 1 and kind == 'topic'")["id"])


def _say(corpus: Corpus, system: str, scores: list[float], more: str = "") -> None:
    spread = f" ({min(scores):.3f} to {max(scores):.3f})" * (len(scores) > 1)
    print(f"{corpus.name}, {system}: {np.mean(scores):.3f}{spread}{more}", flush=True)


def peers_of(corpora: list[Corpus], python: str, cache: Path) -> list[dict[str, Matrix]]:
    """They are seeded and slow, so their results are kept under a digest of all that they read."""
    script, paths = Path(__file__).with_name("short_text_peers.py"), []
    for corpus in corpora:
        job = corpus.texts, corpus.vectors, corpus.counts
        digest = hashlib.sha256(repr(job[::2]).encode() + corpus.vectors.tobytes()).hexdigest()
        paths.append(cache / f"peers-{digest[:16]}.npz")
        if not paths[-1].exists():
            paths[-1].with_suffix(".job").write_bytes(pickle.dumps(job))
    if jobs := [path.with_suffix(".job") for path in paths if not path.exists()]:
        subprocess.run([python, "-P", script, *jobs], check=True, stdout=sys.stderr)
    return [dict(np.load(path)) for path in paths]


def _peer_score(corpus: Corpus, weights: Matrix) -> float:
    """With several labels a text, a peer of soft weights gets the cut that suits it best."""
    main = weights.argmax(axis=1)
    if "labels" not in corpus.table:
        return float(nmi(corpus.table["label"], main))
    choices = [_one_hot(main)]
    if weights.dtype != bool:
        wholes = weights.sum(1, keepdims=True), weights.max(1, keepdims=True), weights.max(0)
        choices += [weights >= cut * whole for whole in wholes for cut in _CUTS]
    return max(float(_f1(tags, corpus.truth).max(axis=0).mean()) for tags in choices)


def _own_score(corpus: Corpus, model: NoisyOR) -> float:
    if "labels" not in corpus.table:
        return float(nmi(corpus.table["label"], model.predict(corpus.texts)))
    tags = model.transform(corpus.texts)[:, _shown(model)].toarray() >= 0.5
    return float(_f1(tags, corpus.truth).max(axis=0, initial=0).mean())


def compare(corpus: Corpus, peers: dict[str, Matrix], seeds: list[int]) -> None:
    """The main topic's NMI, or the mean F1 of each label's best topic."""
    for name, weights in peers.items():
        _say(corpus, name, [_peer_score(corpus, weights)], f", with {weights.shape[1]} topics")
    for count in corpus.counts:
        found = (_one_hot(corpus.k_means(count, seed).labels_) for seed in seeds)
        _say(corpus, f"{count} k-means", [_peer_score(corpus, each) for each in found])
    for topics in corpus.widths:
        for system, by_meaning in (("words", False), ("words and landmarks", True)):
            models = [corpus.fit(topics, seed, by_meaning) for seed in seeds]
            shown = f", with {[len(_shown(model)) for model in models]} topics"
            _say(corpus, f"{topics} {system}", [_own_score(corpus, m) for m in models], shown)


def _codebooks(
    corpus: Corpus, seed: int, wording: Path | None
) -> Iterator[tuple[Matrix, list[str]]]:
    """A category has only a name, which is its label unless the `wording` has another."""
    worded = yaml.safe_load(wording.read_text()) if wording else {}
    names = np.unique(corpus.table["label"])
    for fold in np.array_split(np.random.default_rng(seed).permutation(len(names)), _FOLDS):
        yield fold, [worded.get(name, name.replace("_", " ")) for name in names[fold]]


def codebook(corpus: Corpus, seed: int, wording: Path | None) -> None:
    """The mean F1 of the categories. The cosine gets its best threshold for each codebook."""
    clusters, scores = corpus.k_means(corpus.counts[0], seed), dict[str, list[float]]()
    centres = clusters.cluster_centers_
    centres = centres / np.linalg.norm(centres, axis=1, keepdims=True)
    lost = filled = 0
    for fold, names in _codebooks(corpus, seed, wording):
        points, book = corpus.encoder.encode(names), dict.fromkeys(names, "")
        cosines, truth = corpus.vectors @ points.T, corpus.truth[:, fold]
        choices = {
            "cosine": [cosines >= cut for cut in np.arange(0.1, 0.9, 0.01)],
            "nearest cluster": [clusters.labels_[:, None] == (points @ centres.T).argmax(axis=1)],
        }
        for system, by_meaning in (("words", False), ("words and landmarks", True)):
            model = corpus.fit("auto", seed, by_meaning, codebook=book)
            choices[system] = [model.transform(corpus.texts)[:, : len(fold)].toarray() >= 0.5]
        for system, each in choices.items():
            best = max(float(_f1(tags, truth).diagonal().mean()) for tags in each)
            scores.setdefault(system, []).append(best)
        lost += int((~choices["words and landmarks"][0].any(axis=0)).sum())
        rest = Corpus(corpus.name, corpus.table[~truth[:, :_ABSENT].any(axis=1)], corpus.encoder)
        shares = rest.fit("auto", seed, codebook=book).topic_table()["share"][:_ABSENT]
        filled += int((shares > 0).sum())
    for system, own in scores.items():
        _say(corpus, f"codebook, {system}", own)
    print(f"  {lost} of {corpus.counts[0]} categories were wrongly left empty.")
    print(f"  {filled} of {_FOLDS * _ABSENT} were filled although their texts had been taken out.")


def translations(corpus: Corpus, seeds: list[int]) -> None:
    """How often a sentence and its translation get the same main topic, and how often any two."""

    def say(system: str, mains: list[Matrix]) -> None:
        same, chance = [], []
        for main in mains:
            table = corpus.table.assign(main=main)
            each = table.pivot_table("main", "sentence", "language").to_numpy().T
            same.append(float(np.mean([(a == b) & (a >= 0) for a, b in combinations(each, 2)])))
            chance.append(np.square(_one_hot(main).mean(axis=0)).sum())
        counts = [len(set(main) - {-1}) for main in mains]
        _say(corpus, system, same, f", with {counts} topics; by chance {np.mean(chance):.3f}")

    for count in corpus.counts:
        say(f"{count} k-means", [corpus.k_means(count, seed).labels_ for seed in seeds])
    for topics in corpus.widths:
        for system, by_meaning in (("words", False), ("words and landmarks", True)):
            models = (corpus.fit(topics, seed, by_meaning) for seed in seeds)
            say(f"{topics} {system}", [model.predict(corpus.texts) for model in models])


def cost(corpus: Corpus, seeds: list[int]) -> None:
    """CPU time over that of words alone. Reading the stored vectors stands for the encoder."""
    corpus.fit(2, 0)  # It loads the kernels, and encodes what is new.
    for topics in (corpus.counts[0], "auto"):
        seconds = np.zeros((len(seeds), 2))
        for at, by_meaning in np.ndindex(seconds.shape):
            began = time.process_time()
            corpus.fit(topics, seeds[at], bool(by_meaning))
            seconds[at, by_meaning] = time.process_time() - began
        words, both = seconds.T
        _say(corpus, f"cost at {topics}", list(both / words), f", of {words.mean():.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["compare", "codebook", "translations", "cost"])
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--python", help="one that has bertopic and turftopic")
    parser.add_argument("--wording", type=Path, help="YAML that names each label in words")
    parser.add_argument("--cache", type=Path, help="a folder for vectors and the peers' results")
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # Of the categories that a corpus lacks.
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        (cache := options.cache or Path(scratch)).mkdir(parents=True, exist_ok=True)
        corpora = [Corpus.read(name, cache, options.precision) for name in options.sets]
        peers = peers_of(corpora, options.python, cache) if options.python else [{}] * len(corpora)
        for corpus, theirs in zip(corpora, peers, strict=True):
            if options.measure == "compare":
                compare(corpus, theirs, options.seeds)
            elif options.measure == "codebook":
                codebook(corpus, options.seeds[0], options.wording)
            else:
                {"translations": translations, "cost": cost}[options.measure](corpus, options.seeds)


if __name__ == "__main__":
    main()
