"""Whether `auto` finds thousands of planted topics, and what a document costs among them."""

import argparse
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import noisyor
from benchmarks import commands, timing
from noisyor import storage
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Inference
from noisyor.network.arrays import Ints
from noisyor.preprocessing.shards import Shards
from noisyor.topics.model import load

_OWN_WORDS, _BORROWED_WORDS = 10, 2  # Of a topic's. It borrows them from any others.
_FIRING = 0.5
_TOPICS_A_ROW, _STRAY_WORDS, _ROWS_A_TOPIC = 2, 5, 50
_LEAST_FOUND = 9  # Of a planted topic's twelve words, among a learned one's first twelve.
_ROWS_AT_ONCE = 50_000


def spellings(count: int) -> list[str]:
    """No two are forms of one word."""
    syllables = list(map("".join, product("bdfgklmnprtvz", "aeiou")))
    return ["".join(each) + "q" for each in product(syllables, repeat=3)][:count]


def write_planted(path: Path, n_topics: int, random: np.random.Generator) -> Ints:
    """Returns each topic's words. Topics differ fourfold in share, and strays follow Zipf."""
    n_words, names = _OWN_WORDS * n_topics, np.array(spellings(_OWN_WORDS * n_topics), object)
    own = random.permutation(n_words).reshape(n_topics, -1)
    topics = np.c_[own, random.integers(n_words, size=(n_topics, _BORROWED_WORDS))]
    rates = 2 ** random.uniform(-1, 1, n_topics), 1 / (np.arange(n_words) + 10)

    def drawn(kind: int, mean: int, n_rows: int) -> tuple[Ints, Ints]:
        rows, weights = np.arange(n_rows).repeat(random.poisson(mean, n_rows)), rates[kind]
        return rows, random.choice(len(weights), len(rows), p=weights / weights.sum())

    with path.open("w") as file:
        for first in range(0, total := _ROWS_A_TOPIC * n_topics, _ROWS_AT_ONCE):
            n_rows = min(_ROWS_AT_ONCE, total - first)
            (rows, on), strays = drawn(0, _TOPICS_A_ROW, n_rows), drawn(1, _STRAY_WORDS, n_rows)
            at, word = np.nonzero(random.random((len(on), topics.shape[1])) < _FIRING)
            rows, words = np.r_[rows[at], strays[0]], np.r_[topics[on[at], word], strays[1]]
            order = np.lexsort((random.random(len(rows)), rows))
            texts = np.split(names[words[order]], np.bincount(rows, minlength=n_rows).cumsum()[:-1])
            file.writelines(" ".join(text) + "\n" for text in texts)
    return np.asarray(topics)


def count_found(model: noisyor.NoisyOR, planted: Ints) -> int:
    n_words, n_learned = _OWN_WORDS * len(planted), model.network_.structure.layers[0]
    numbers = {word: at for at, word in enumerate(spellings(n_words))}
    tops: Any = model.top_words(planted.shape[1])[:n_learned]
    cells = [(at, numbers[word]) for at, top in enumerate(tops) for word in top if word in numbers]
    learned = sparse.csr_array((np.ones(len(cells)), np.array(cells).T), (n_learned, n_words))
    lines = np.arange(len(planted)).repeat(planted.shape[1])
    wanted = sparse.csr_array((np.ones(planted.size), (lines, planted.ravel()))) > 0
    return int(((wanted @ learned.T).max(axis=1).toarray() >= _LEAST_FOUND).sum())


def _microseconds(out: Path) -> tuple[float, float]:
    """A document's CPU time in a pass of max-product, and in one with VI."""
    network, rows = load(out).network_, Shards.open(out / "shards").train.read(0)
    engine = EngineChoice("numba", 1).make(network.structure)
    states, tags = (
        min(timing.seconds(work, clock=time.process_time) for _ in range(5)) * 1e6 / len(rows)
        for work in (
            lambda: infer_rows(engine, network, rows, Inference()),
            lambda: infer_rows(engine, network, rows, threshold=0.1),
        )
    )
    return states, tags


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topics", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for n_topics in options.topics:
        with tempfile.TemporaryDirectory() as scratch:
            text, out = Path(scratch) / "text.txt", Path(scratch) / "run"
            planted = write_planted(text, n_topics, np.random.default_rng(options.seed))
            size = f"--set=text.vocabulary_size={_OWN_WORDS * n_topics}"
            cost = commands.run(text, f"--out={out}", size)
            model, metrics = noisyor.load(out), storage.read_json(out / "metrics.json")
            states, tags = _microseconds(out)
            spent = metrics["training"]
            print(
                f"{n_topics:,} planted: {count_found(model, planted):,} found, among "
                f"{metrics['layers'][0]:,} over {metrics['words']:,} words; "
                f"{cost.cpu_seconds:.0f} CPU s and {cost.peak_bytes / 1e9:.2f} GB; a document "
                f"costs {states:.1f} us in max-product, {tags:.1f} with VI, and "
                f"{1e6 / spent['search_documents_per_second']:.1f} in a round of the search",
                flush=True,
            )


if __name__ == "__main__":
    main()
