"""How strange a text is to a model: its mean surprise at a word, given the text's topics.

The Elbo will not do. It falls with length, and it cannot see the words that the model lacks.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.network.exposure import Exposure
from noisyor.preprocessing import seen_words
from noisyor.preprocessing.text_settings import GIVEN_TEXT, STANDARD_TEXT, TextSettings
from noisyor.preprocessing.tokenizers import tokens_of
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.preprocessing.word_filter import WordFilter
from noisyor.topics.model import TopicModel

_UNSEEN = 8.0  # In nats: how much stranger than a rare word is one that training never met.
_OF_THE_BEST_TOPIC = 1.0  # What its evidence counts. Old words in a new mixture have no such topic.
_ROWS_AT_ONCE = 1024
_PRIOR_WORDS = 2  # Of the usual surprise, lest the shortest texts take both ends of the scale.


@dataclass(frozen=True)
class Novelty:
    vocabulary: Vocabulary
    weights: sparse.csr_array  # (topics, words)
    evidence: sparse.csr_array  # (words, the first layer's topics that are shown)
    leaks: Floats
    exposure: Exposure
    rare: float  # The surprise at a word outside the vocabulary.
    usual: float = 0.0  # That at a word which the model draws itself.

    @classmethod
    def under(cls, model: TopicModel) -> "Novelty":
        network, rates = model.network_, model.frequencies
        weights = network.weights[network.n_visible :, : network.n_visible]
        shown = np.array(model.kinds[: network.structure.layers[0]]) == "topic"
        evidence = weights[np.flatnonzero(shown)]
        evidence.data = np.log1p(evidence.data / rates[evidence.indices])
        rare = float(np.log(model.n_documents + 2))
        novelty = cls(
            model.encoder, weights, evidence.T.tocsr(), network.leaks, network.exposure, rare
        )
        words, topics = (each.astype(np.float64) for each in network.sample(_ROWS_AT_ONCE, 0))
        return replace(novelty, usual=novelty._surprise(words, topics).sum() / max(words.nnz, 1))

    def of(self, rows: Documents, texts: pa.Array | None, topics: sparse.csr_array) -> Floats:
        """`topics` has the rows' probabilities. A table has no `texts`."""
        words = rows.to_matrix(self.weights.shape[1]).astype(np.float64)
        surprise = np.concatenate(
            [np.zeros(0)]
            + [
                self._surprise(words[at : at + _ROWS_AT_ONCE], topics[at : at + _ROWS_AT_ONCE])
                for at in range(0, len(rows), _ROWS_AT_ONCE)
            ]
        )
        counts = np.zeros((2, len(rows)))
        if texts is not None and self.vocabulary.tokenizer != "table":
            counts = _words_outside(self.vocabulary, texts)
        outside, unseen = counts
        total = surprise + self.rare * outside + _UNSEEN * unseen + self.usual * _PRIOR_WORDS
        return np.asarray(total / (rows.lengths + outside + _PRIOR_WORDS))

    def _surprise(self, words: sparse.csr_array, topics: sparse.csr_array) -> Floats:
        caused = sparse.csr_array((topics @ self.weights).multiply(words))
        caused.data *= self.exposure.dilutions(np.diff(words.indptr)).repeat(np.diff(caused.indptr))
        caused.data = np.log1p(caused.data / self.leaks[caused.indices])
        total = words @ -np.log(self.leaks[: words.shape[1]]) - caused.sum(axis=1)
        if self.evidence.shape[1]:
            total -= _OF_THE_BEST_TOPIC * (words @ self.evidence).max(axis=1).toarray().ravel()
        return np.asarray(total)


def _words_outside(vocabulary: Vocabulary, texts: pa.Array) -> Any:
    """How many of each text's words the vocabulary lacks, and how many training never met."""
    usual = {"standard": STANDARD_TEXT, "given": GIVEN_TEXT}
    kept = WordFilter(usual.get(vocabulary.tokenizer, TextSettings()), vocabulary.rules)
    tokens = tokens_of(texts, vocabulary.reader).distinct()
    words = tokens.words.to_pylist()
    is_outside = np.array([w not in vocabulary.columns and kept.keeps(w) for w in words], bool)
    unseen = np.full(len(words), 0.5)  # Only the standard tokenizer remembers.
    if vocabulary.seen:
        unseen = 1.0 - seen_words.were_seen(seen_words.unpacked(vocabulary.seen), words)
    rows, codes, _ = tokens.where(is_outside[tokens.codes])
    return np.array([np.bincount(rows, each, len(texts)) for each in (None, unseen[codes])], float)
