"""Counting the words that a vocabulary lacks, which no binary row shows."""

from functools import partial

import numpy as np

from noisyor.network.arrays import Floats
from noisyor.pool import Pool
from noisyor.preprocessing import seen_words
from noisyor.preprocessing.bags import Bags
from noisyor.preprocessing.prepare import TokenisedCorpus
from noisyor.preprocessing.tasks import TokenisedPiece
from noisyor.preprocessing.text_settings import GIVEN_TEXT, STANDARD_TEXT, TextSettings
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.preprocessing.word_filter import WordFilter

OUTSIDE_FIELD = "outside_test_words"  # Of the shards' manifest.
_TEST_ROWS = 1000


def count_outside(vocabulary: Vocabulary, bags: Bags) -> Floats:
    """(2, rows): how many words the vocabulary lacks, and how many of them training never met."""
    counts = np.zeros((2, bags.n_rows))
    if vocabulary.tokenizer == "table":
        return counts
    usual = {"standard": STANDARD_TEXT, "given": GIVEN_TEXT}
    kept = WordFilter(usual.get(vocabulary.tokenizer, TextSettings()), vocabulary.rules)
    used, codes = np.unique(bags.tokens.codes, return_inverse=True)
    words = bags.tokens.words.take(used).to_pylist()
    is_outside = np.array([w not in vocabulary.columns and kept.keeps(w) for w in words], bool)
    unseen = np.full(len(words), 0.5)  # Only the standard tokenizer remembers.
    if vocabulary.seen:
        unseen = 1.0 - seen_words.were_seen(seen_words.unpacked(vocabulary.seen), words)
    for total, each in zip(counts, (is_outside, is_outside * unseen), strict=True):
        total += np.bincount(bags.tokens.rows, each[codes], bags.n_rows)
    return counts


def outside_test_words(tokenised: TokenisedCorpus, pool: Pool) -> list[list[float]]:
    """Those counts for the first test rows, in the order of the shards."""
    counts = np.zeros((2, min(tokenised.corpus.n_test, _TEST_ROWS)))
    task = partial(_count_piece, vocabulary=tokenised.vocabulary, n_rows=counts.shape[1])
    return np.asarray(sum(pool.map(task, tokenised.pieces), counts)).tolist()  # type: ignore[no-any-return]


def _count_piece(piece: TokenisedPiece, vocabulary: Vocabulary, n_rows: int) -> Floats:
    counts = np.zeros((2, n_rows))
    for (size, tokens), _, positions in piece.placed_bags():
        places = positions - piece.placed.train_rows
        if (is_wanted := (places >= 0) & (places < n_rows)).any():
            found = count_outside(vocabulary, Bags(size, tokens.where(is_wanted[tokens.rows])))
            counts[:, places[is_wanted]] = found[:, is_wanted]
    return counts
