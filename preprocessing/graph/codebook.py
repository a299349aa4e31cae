"""A codebook's categories, and where each one's topic starts. The corpus says where it ends."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor.errors import require
from noisyor.network.arrays import Floats, Ints
from noisyor.preprocessing.bags import tokenise
from noisyor.preprocessing.graph.seeds import Seed, columns_of
from noisyor.preprocessing.meaning.vectors import cosines
from noisyor.preprocessing.outside_words import count_outside
from noisyor.preprocessing.reading.columns import listed, normalised
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import Progress

# As settings hold it: each category's name, its description, and then its words.
Codebook = tuple[tuple[str, ...], ...]
MOST_CATEGORIES, MOST_BYTES = 1000, 300_000  # A run's settings have a limit too.
_LONGEST_NAME = 200
_LEAST_LIFT, _FEWEST_MEETINGS = 3.0, 2  # Of a word's rate with another, over that without it.
_LEAST_NEARNESS = 0.5
_NEARLY = 0.8  # Of the nearest landmark's cosine, for the others that a category starts on.


class Category(NamedTuple):
    name: str
    description: str
    words: tuple[str, ...]

    @property
    def text(self) -> str:
        """What an encoder reads."""
        said = ". ".join(filter(None, [self.description, ", ".join(self.words)]))
        return f"{self.name}: {said}" if said else self.name


def categories_of(codebook: Codebook) -> list[Category]:
    return [Category(each[0], "".join(each[1:2]), each[2:]) for each in codebook]


def check_codebook(codebook: Codebook) -> None:
    require(
        len(codebook) <= MOST_CATEGORIES
        and sum(len(cell.encode()) for each in codebook for cell in each) <= MOST_BYTES,
        f"A codebook holds at most {MOST_CATEGORIES:,} categories and {MOST_BYTES // 1000} kB.",
    )
    seen = set[str]()
    for number, each in enumerate(codebook, 1):
        name = "".join(each[:1])
        require(
            name.strip() and len(name) <= _LONGEST_NAME,
            f"Category {number} of the codebook needs a name of 1 to {_LONGEST_NAME} characters.",
        )
        require(normalised(name) not in seen, f"The codebook has {name!r} twice; keep one.")
        seen.add(normalised(name))


def find_seeds(codebook: Codebook, shards: Shards, progress: Progress) -> list[Seed | None]:
    """None for a category that the corpus lacks. It gets no chance to drift to something else."""
    categories, vocabulary = categories_of(codebook), shards.vocabulary
    rows = shards.train.read(0).to_matrix(len(vocabulary.words)).tocsc()
    is_encoded = vocabulary.landmarks is not None and vocabulary.landmarks.encoder is not None
    places = _by_meaning(categories, vocabulary) if is_encoded else [None] * len(categories)
    seeds = list[Seed | None]()
    for category, place in zip(categories, places, strict=True):
        columns, unknown = columns_of(category.words, vocabulary)
        if unknown and not is_encoded:
            progress.warn(
                f"Leaving out {listed(unknown)} of {category.name!r}, which the vocabulary lacks."
            )
        if len(columns):
            seeds.append(Seed.of_words(columns).joined(place))
        else:
            seeds.append(place if is_encoded else _by_words(category, rows, vocabulary))
    if absent := [each.name for each, seed in zip(categories, seeds, strict=True) if seed is None]:
        progress.warn(
            f"Nothing in these texts is like {listed(absent)} of the codebook, so the share is 0. "
            "If that is wrong, list words that the texts use for it."
        )
    return seeds


def _by_meaning(categories: Sequence[Category], vocabulary: Vocabulary) -> list[Seed | None]:
    """Each starts on its nearest landmarks, but for those that are nearer to another."""
    landmarks = vocabulary.landmarks
    assert landmarks is not None
    points = landmarks.vectors_of([category.text for category in categories]).wholes
    nearness = cosines(landmarks.placed(points), landmarks.centres)
    is_there = landmarks.covers(points)
    nearness[~is_there], anchors = -1, _matched(nearness, np.flatnonzero(is_there))
    owners = nearness.argmax(axis=0)
    owners[list(anchors.values())] = list(anchors)
    seeds = list[Seed | None]([None] * len(categories))
    for at, anchor in anchors.items():
        cues = np.flatnonzero((owners == at) & (nearness[at] >= _NEARLY * nearness[at, anchor]))
        least = min(len(cues), landmarks.n_near // 3) or 1
        seeds[at] = Seed(np.array([anchor]), cues, np.full(len(cues), 1 / least))
    return seeds


def _matched(nearness: Floats, categories: Ints) -> dict[int, int]:
    """A landmark of its own for each, while there are any. The nearest pair chooses first."""
    anchors, left = dict[int, int](), nearness.copy()
    for at in categories[np.argsort(-nearness[categories].max(axis=1), kind="stable")].tolist():
        if left[at].max() > 0:
            anchors[at] = int(left[at].argmax())
            left[:, anchors[at]] = -1
    return anchors


def _by_words(category: Category, rows: sparse.csc_array, vocabulary: Vocabulary) -> Seed | None:
    """By those words of its name and description that meet in the corpus.

    One known word among unknown ones shows nothing: "space travel" is not "travel".
    """
    texts = pa.array([vocabulary.respelt(category.name), category.description], pa.string())
    known = vocabulary.encode_words(texts)
    words, n_rows = np.unique(known.words), rows.shape[0]
    together = (rows[:, words].T @ rows[:, words]).toarray()
    counts = together.diagonal().copy()
    np.fill_diagonal(together, 0)
    elsewhere = (counts - together) / np.maximum(n_rows - counts[:, None], 1)
    is_bond = together >= np.maximum(_FEWEST_MEETINGS, _LEAST_LIFT * counts[:, None] * elsewhere)
    lone = [
        own.words
        for own, text in zip(known.batches(1), texts, strict=True)
        if _is_one_word(text, vocabulary)
    ]
    is_used = (is_bond.any(axis=1) | np.isin(words, np.concatenate([words[:0], *lone]))) & (
        counts > 0
    )
    if not is_used.any():
        return None
    words, counts = words[is_used], counts[is_used]
    rarities = np.log((n_rows + 1) / counts)
    votes = rarities / np.quantile(rarities, 0.5, method="lower")
    is_on = rows[:, words] @ votes >= 1
    anchor = words[((is_on @ rows[:, words]) * rarities).argmax()]
    return Seed(np.array([anchor]), words, votes)


def _is_one_word(text: pa.Scalar, vocabulary: Vocabulary) -> bool:
    """Apart from stop words."""
    bags = tokenise(pa.array([text.as_py()], pa.string()), vocabulary.reader)[0]
    return bool(
        len(vocabulary.encode_bags(bags).words) == 1 and not count_outside(vocabulary, bags).any()
    )
