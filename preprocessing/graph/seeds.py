"""Topics that the user asks for: the rows that each starts on, and the edges that hold it there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor.errors import require
from noisyor.network.arrays import Floats, Ints
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.preprocessing.reading.columns import listed
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import SILENT, Progress

_SEED_WEIGHT, _ALL_SEEDS_WEIGHT = 0.5, 1.5


class Seed(NamedTuple):
    pinned: Ints  # The columns to which its topic has frozen edges.
    cues: Ints  # It starts on the rows in which these columns' votes add up to 1.
    votes: Floats

    @classmethod
    def of_words(cls, columns: Ints) -> "Seed":
        return cls(columns, columns, np.ones(len(columns)))

    def joined(self, other: "Seed | None") -> "Seed":
        return Seed._make(map(np.concatenate, zip(self, other, strict=True))) if other else self


def columns_of(words: Sequence[str], vocabulary: Vocabulary) -> tuple[Ints, list[str]]:
    """Also gives the words that have none."""
    found = vocabulary.encode_words(pa.array(map(vocabulary.respelt, words), pa.string()))
    absent = [word for word, length in zip(words, found.lengths, strict=True) if not length]
    return np.unique(found.words), absent


def seeds_of_words(
    lists: Sequence[Sequence[str]], vocabulary: Vocabulary, progress: Progress = SILENT
) -> list[Seed]:
    seeds = []
    for words in lists:
        columns, absent = columns_of(words, vocabulary)
        require(
            len(columns),
            f"No seed word of {listed(absent)} is in the vocabulary; choose commoner ones.",
        )
        if absent:
            progress.warn(
                f"Leaving out the seed word {listed(absent)}, which is not in the vocabulary."
            )
        seeds.append(Seed.of_words(columns))
    return seeds


def with_seeds(
    states: sparse.csr_array, rows: sparse.csr_array, seeds: Sequence[Seed]
) -> sparse.csr_array:
    """Each seed's states come first, in place of the factor that is most like them."""
    others = list(range(states.shape[1]))
    seeded = np.array([rows[:, seed.cues] @ seed.votes >= 1 for seed in seeds], np.float64)
    for likeness in seeded @ states / np.sqrt(states.sum(axis=0) + 1):
        others.pop(int(likeness[others].argmax()))
    return sparse.hstack([sparse.csr_array(seeded.T), states[:, others]], format="csr")


def pinned(network: Network, seeds: Sequence[Seed]) -> Network:
    """Topic `t` gets the frozen edges of seed `t`."""
    structure, weights = network.structure, network.weights.tolil()
    for topic, seed in enumerate(seeds, network.n_visible):
        weight = min(_SEED_WEIGHT, _ALL_SEEDS_WEIGHT / len(seed.pinned))
        weights[topic, seed.pinned] = -weight  # Marked by sign.
    edges = weights.tocoo()
    frozen = np.r_[edges.data < 0, np.zeros(structure.n_nodes, bool)]
    found = Structure.build(network.n_visible, structure.layers, edges.row, edges.col, None, frozen)
    return Network(found, np.r_[np.abs(edges.data), network.leaks], network.exposure)
