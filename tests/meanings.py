"""Short texts that share few words, and an encoder that knows what they mean."""

import zlib
from collections import Counter
from itertools import product

import numpy as np

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
_SYLLABLES = ["".join(each) for each in product("bdgklmnprtvz", "aiou")]
_WORDS = ["".join(each) + "x" for each in product(_SYLLABLES, repeat=2)]
SUBJECTS = [_WORDS[first::8][:280] for first in range(8)]  # No corpus has the last two.
_SUBJECT_OF = {word: subject for subject, words in enumerate(SUBJECTS) for word in words}


def synonyms(n_texts, seed=0, subjects=range(5)):
    """Texts and their subjects. Each has so many words that two of its texts seldom share one."""
    random = np.random.default_rng(seed)
    labels = random.choice(subjects, n_texts)
    return [" ".join(random.choice(SUBJECTS[label], 2, False)) for label in labels], labels


class Thesaurus:
    """A word's vector is its subject's, and as much again of its own. It counts what it reads."""

    def __init__(self, seed=0):
        self.seed, self.read = seed, Counter()

    def _direction(self, key):
        return np.random.default_rng([self.seed, zlib.crc32(repr(key).encode())]).normal(size=48)

    def encode(self, texts):
        self.read.update(texts)
        words = ([word.strip(".,:") for word in text.lower().split()] for text in texts)
        return np.array(
            [
                sum(self._direction(w) + self._direction(_SUBJECT_OF.get(w, (w,))) for w in own)
                for own in words
            ]
        )


_COMPLAINTS = {
    "Delivery": (
        ["My parcel", "The package", "Our order", "The shipment", "The courier's van"],
        [
            "never turned up",
            "arrived a week late",
            "is stuck in transit",
            "went to the wrong street",
        ],
    ),
    "Billing": (
        ["The invoice", "My bill", "Your fee", "The subscription charge", "This month's payment"],
        ["is far too high", "was taken twice", "has the wrong tax", "needs refunding"],
    ),
    "Login": (
        ["My password", "The sign-in code", "My username", "The login link", "Two-factor access"],
        ["is rejected", "has expired", "locks me out", "cannot be reset"],
    ),
    "Food": (
        ["The soup", "My pizza", "Our dessert", "The steak", "That curry"],
        ["tasted stale", "was too salty", "was undercooked", "had no flavour"],
    ),
}
_ENDINGS = ["", " again", " today", ", sadly", " as usual"]


def complaints():
    """400 English texts, and the kind of each."""
    found = [
        (f"{what} {fault}{ending}", kind)
        for kind, parts in _COMPLAINTS.items()
        for what, fault, ending in product(*parts, _ENDINGS)
    ]
    texts, kinds = np.random.default_rng(0).permutation(found).T
    return texts.tolist(), kinds
