"""A common word after a negation is a term of its own, so that "not good" is not "good"."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import bdtrc

from noisyor.network.arrays import Ints
from noisyor.preprocessing.standard.english import NEGATABLE
from noisyor.preprocessing.standard.phrases import Words, spelt
from noisyor.preprocessing.standard.scanner import PUNCTUATION
from noisyor.preprocessing.standard.stream import Stream

_MOST_BETWEEN = 3  # As in "not at all a good film". Stored models depend on it.
_BY_CHANCE = 0.001


@dataclass(frozen=True)
class Negation:
    signs: tuple[tuple[str, str], ...]  # Each word that negates, and how a term spells it.
    between: tuple[str, ...]  # Words that are passed over, such as "very".
    words: tuple[str, ...] = ()  # Those that become terms. Any other stays itself.

    def __post_init__(self) -> None:
        if not (all(map(all, self.signs)) and all(self.words)):
            raise ValueError("a negation or a negated word is empty")

    def negated(self, stream: Stream) -> tuple[Ints, Ints, Ints, Ints]:
        """Each negation's token, the token that it negates, and their places in the two lists."""
        known, roles = _table(self)
        sign_of, is_between, word_of = roles[:, stream.places_in(known)]
        firsts = np.flatnonzero((sign_of >= 0).take(stream.codes[:-1]))
        lasts, is_reached = firsts + 1, np.ones(len(firsts), bool)
        for _ in range(_MOST_BETWEEN):
            is_reached &= stream.gaps[lasts] & PUNCTUATION == 0
            lasts += (is_between[stream.codes[lasts]] >= 0) & (lasts + 1 < len(stream.codes))
        is_reached &= stream.gaps[lasts] & PUNCTUATION == 0
        # A text's first words may have been a repeated passage, which took its mark along.
        is_reached &= stream.rows[firsts] == stream.rows[lasts]
        firsts, lasts = firsts[is_reached], lasts[is_reached]
        return firsts, lasts, sign_of[stream.codes[firsts]], word_of[stream.codes[lasts]]

    def join(self, stream: Stream) -> Stream:
        """A term takes the place of all from the negation to its word."""
        found = self.negated(stream)
        firsts, lasts, signs, words = (each[found[-1] >= 0] for each in found)
        if not len(firsts):
            return stream
        keys, which = np.unique(words * len(self.signs) + signs, return_inverse=True)
        pairs = (divmod(key, len(self.signs)) for key in keys.tolist())
        spellings = [spelt((self.signs[sign][1], self.words[word])) for word, sign in pairs]
        terms = pc.dictionary_encode(pa.array(spellings, pa.string()))
        is_kept = np.ones(len(stream.codes), bool)
        for step in range(1, _MOST_BETWEEN + 2):
            is_kept[np.minimum(firsts + step, lasts)] = False
        if stream.spans is not None:
            stream.spans[firsts, 1] = stream.spans[lasts, 1]
        which = np.asarray(terms.indices)[which]
        return stream.with_terms(firsts, terms.dictionary, which).where(is_kept)


@lru_cache(4)
def _table(negation: Negation) -> tuple[pa.Array, Ints]:
    """The three lists' words, and (3, words + 1): each one's place in each list, or -1."""
    lists = [sign for sign, _ in negation.signs], negation.between, negation.words
    words = pc.dictionary_encode(pa.array([word for each in lists for word in each], pa.string()))
    roles = np.full((len(lists), len(words.dictionary) + 1), -1)
    parts = np.split(np.asarray(words.indices), np.cumsum(list(map(len, lists)))[:-1])
    for row, part in zip(roles, parts, strict=True):
        row[part] = np.arange(len(part))
    return words.dictionary, roles


def find_negated(
    stream: Stream, negation: Negation, words: Words, fewest: int
) -> tuple[Negation | None, list[str]]:
    """The negation with its words, and their terms with the commonest first.

    A word, in all its forms, must be negated in `fewest` documents, since a rarer term would miss
    the vocabulary and take the word with it. It must also be negated more often than words are by
    chance: "not a movie for children" is still about a movie.
    """
    _, lasts, signs, _ = negation.negated(stream)
    codes, which = np.unique(stream.codes[lasts], return_inverse=True)
    spellings = stream.words.take(codes).to_pylist()
    passed = {*negation.between, *dict(negation.signs)}

    def stem(word: str) -> str | None:
        is_usable = words.keeps(word) or (word in NEGATABLE and not words.is_listed(word))
        return words.stem(word) if is_usable and word not in passed else None

    stems = pc.dictionary_encode(pa.array(map(stem, spellings), pa.string()), "encode")
    of_spelling, n_stems = np.asarray(stems.indices, np.int64), len(stems.dictionary)
    if not n_stems:
        return None, []
    of_use, uses = of_spelling[which], np.bincount(stream.codes, minlength=len(stream.words))
    n_documents = np.bincount(np.unique(stream.rows[lasts] * np.int64(n_stems) + of_use) % n_stems)
    n_negated, n_uses = np.bincount(of_use), np.bincount(of_spelling, uses[codes]).astype(np.int64)
    is_between = stream.places_in(pa.array(negation.between, pa.string())) >= 0
    rate = len(lasts) / max(uses[~is_between].sum(), len(lasts))
    is_chosen = (n_documents >= fewest) & (bdtrc(n_negated - 1, n_uses, rate) < _BY_CHANCE)
    is_chosen &= stems.dictionary.is_valid().to_numpy(zero_copy_only=False)
    if not is_chosen.any():
        return None, []
    firsts = np.unique(of_use, return_index=True)[1][is_chosen]
    firsts = firsts[np.argsort(-n_documents[is_chosen], kind="stable")]
    terms = [spelt((negation.signs[signs[at]][1], spellings[which[at]])) for at in firsts]
    return replace(
        negation, words=tuple(sorted(compress(spellings, is_chosen[of_spelling])))
    ), terms
