"""How strange a text is to a model: its mean surprise at a word, given the text's topics.

The Elbo will not do. It falls with length, and it cannot see the words that the model lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.network.exposure import Exposure
from noisyor.preprocessing.bags import Bags
from noisyor.preprocessing.outside_words import OUTSIDE_FIELD, count_outside
from noisyor.preprocessing.shards import Shards
from noisyor.preprocessing.tokenizers import tokens_of
from noisyor.preprocessing.vocabulary import Vocabulary
from noisyor.progress import Progress
from noisyor.storage import Manifest
from noisyor.topics.model import TopicModel
from noisyor.topics.tag_set import TagSet

_UNSEEN = 8.0  # In nats: how much stranger than a rare word is one that training never met.
_OF_THE_BEST_TOPIC = 1.0  # What its evidence counts. Old words in a new mixture have no such topic.
_ROWS_AT_ONCE = 1024
_USUAL_SHARE = 0.95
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
        vocabulary = self.vocabulary
        if texts is None or vocabulary.tokenizer == "table":
            return self.of_counts(rows, np.zeros((2, len(rows))), topics)
        tokens = tokens_of(texts, vocabulary.reader).first(vocabulary.max_tokens).distinct()
        return self.of_counts(rows, count_outside(vocabulary, Bags(len(texts), tokens)), topics)

    def of_counts(self, rows: Documents, counts: Floats, topics: sparse.csr_array) -> Floats:
        """`counts` are those of `count_outside`."""
        words = rows.to_matrix(self.weights.shape[1]).astype(np.float64)
        surprise = np.concatenate(
            [np.zeros(0)]
            + [
                self._surprise(words[at : at + _ROWS_AT_ONCE], topics[at : at + _ROWS_AT_ONCE])
                for at in range(0, len(rows), _ROWS_AT_ONCE)
            ]
        )
        outside, unseen = counts
        total = surprise + self.rare * outside + _UNSEEN * unseen + self.usual * _PRIOR_WORDS
        return np.asarray(total / (rows.lengths + outside + _PRIOR_WORDS))

    def _surprise(self, words: sparse.csr_array, topics: sparse.csr_array) -> Floats:
        caused = sparse.csr_array((topics @ self.weights).multiply(words))
        lengths = self.exposure.lengths(Documents.from_matrix(words))
        caused.data *= self.exposure.dilutions(lengths).repeat(np.diff(caused.indptr))
        caused.data = np.log1p(caused.data / self.leaks[caused.indices])
        total = words @ -np.log(self.leaks[: words.shape[1]]) - caused.sum(axis=1)
        if self.evidence.shape[1]:
            total -= _OF_THE_BEST_TOPIC * (words @ self.evidence).max(axis=1).toarray().ravel()
        return np.asarray(total)


def held_out_novelty(model: TopicModel, shards: Shards, tags: TagSet) -> Manifest:
    """For the model's manifest. Texts that taught it seem less strange than any others can."""
    counts = np.array(shards.manifest.get(OUTSIDE_FIELD, [[], []]), np.float64)
    if not counts.size:
        return {}
    rows = shards.test.read(0, np.arange(min(counts.shape[1], shards.test.shard_rows[0])))
    topics = tags.test[0].topics()[1][: len(rows)]
    scores = Novelty.under(model).of_counts(rows, counts[:, : len(rows)], topics)
    return {"held_out_novelty": np.sort(scores).round(4).tolist()}


class NoveltyComparison:
    """A stream of scores beside those of the held-out documents."""

    def __init__(self, held_out: Sequence[float]) -> None:
        self._held_out, self._count, self._total, self._above = held_out, 0, 0.0, 0
        self._limit = np.quantile(held_out, _USUAL_SHARE) if held_out else np.inf

    def add(self, scores: Floats) -> None:
        self._count, self._total = self._count + len(scores), self._total + scores.sum()
        self._above += int((scores > self._limit).sum())

    def report(self, progress: Progress) -> None:
        if not self._held_out:
            progress.note(
                "This model has no held-out documents. Judge novelty against texts that are like "
                "its own, and that it has not learned from."
            )
        elif self._count:
            progress.note(
                f"Novelty: {self._total / self._count:.2f} on average, against "
                f"{np.mean(self._held_out):.2f} in {len(self._held_out):,} held-out documents. "
                f"{self._above / self._count:.1%} of the rows are above {self._limit:.2f}, against "
                f"{1 - _USUAL_SHARE:.0%} of those."
            )
