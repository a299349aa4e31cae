"""Thai, Lao, Khmer and Burmese words that the dictionaries lack, and that are cut into syllables.

A piece that is seldom found but beside one neighbour is no word, so the two are joined again.
"""

import numpy as np
import pyarrow.compute as pc

from noisyor.preprocessing.standard.phrases import Pair, Phrases, Words
from noisyor.preprocessing.standard.stream import Stream

_SCRIPTS = r"^[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_MOST_ROUNDS = 4  # Each may double a word's pieces.
_LEAST_SHARE = 0.5  # A pair must have more than this part of the uses of one of its pieces.
_LONGEST_SYLLABLE = 4  # Letters, without marks. Two longer pieces are two words.


def find_compounds(
    stream: Stream, words: Words, fewest: int
) -> tuple[tuple[tuple[Pair, ...], ...], Stream]:
    """Each round's pairs that `fewest` documents hold, the surest first, and the joined stream."""
    rounds = list[tuple[Pair, ...]]()
    while len(rounds) < _MOST_ROUNDS and (pairs := _bound_pairs(stream, words, fewest)):
        rounds.append(pairs)
        stream = Phrases.of(pairs).join(stream)
    return tuple(rounds), stream


def _bound_pairs(stream: Stream, words: Words, fewest: int) -> tuple[Pair, ...]:
    is_piece = pc.match_substring_regex(stream.words, _SCRIPTS).to_numpy(zero_copy_only=False)
    if not is_piece.any():
        return ()
    spellings, n_words, codes = stream.words.to_pylist(), len(stream.words), stream.codes
    is_piece[is_piece] = [words.may_join(spellings[code]) for code in np.flatnonzero(is_piece)]
    # Only a piece from inside a run of letters has no bits in its gap.
    at = np.flatnonzero(is_piece[codes[:-1]] & is_piece[codes[1:]] & (stream.gaps[1:] == 0))
    keys, which, times = np.unique(
        codes[at].astype(np.int64) * n_words + codes[at + 1],
        return_inverse=True,
        return_counts=True,
    )
    homes = np.unique(stream.rows[at].astype(np.int64) * len(keys) + which) % max(len(keys), 1)
    pairs = np.array(divmod(keys, n_words))
    shares = times / np.bincount(codes, minlength=n_words)[pairs]
    letters = np.asarray(pc.count_substring_regex(stream.words, r"\pL"))
    is_bound = (shares.max(axis=0) > _LEAST_SHARE) & (np.bincount(homes) >= fewest)
    is_bound &= letters[pairs].min(axis=0) <= _LONGEST_SYLLABLE
    found = [(spellings[left], spellings[right]) for left, right in pairs.T[is_bound].tolist()]
    ranked = sorted(zip((-shares.prod(axis=0)[is_bound]).tolist(), found, strict=True))
    return tuple(pair for _, pair in ranked)
