"""One topic for each document, for those who need a single label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from noisyor.evaluation.top_words import column_reach
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.preprocessing.meaning.landmarks import Landmarks
from noisyor.preprocessing.meaning.vectors import Points, cosines
from noisyor.topics.tagging import THRESHOLD

NO_TOPIC = -1
_ROWS_AT_ONCE = 1024
_CLAIM_POWER = 0.75  # Of the share of documents in which a topic causes a word.


@dataclass(frozen=True)
class MainTopics:
    topics: Ints  # Those that may be chosen, the commonest first.
    claims: sparse.csr_array  # (words, those topics)
    landmarks: Landmarks | None = None
    centres: Points | None = None  # Of those topics' landmarks.

    @classmethod
    def of(
        cls,
        network: Network,
        frequencies: Floats,
        kinds: Sequence[str],
        landmarks: Landmarks | None,
    ) -> "MainTopics":
        """Of the first layer, with background and unused topics left out."""
        shown = np.flatnonzero(np.array(kinds[: network.structure.layers[0]]) == "topic")
        shares = network.approximate_marginals()[network.n_visible + shown]
        order = np.argsort(-shares, kind="stable")
        caused = sparse.diags_array(shares[order]) @ column_reach(network)[shown[order]]
        claims = caused.power(_CLAIM_POWER) @ sparse.diags_array(frequencies**-0.5)
        if landmarks is None:
            return cls(shown[order], claims.T.tocsr())
        alone = replace(landmarks, encoder=None)  # Tasks are sent this, and need no encoder.
        return cls(shown[order], claims.T.tocsr(), alone, landmarks.means(caused))

    def choose(self, documents: Documents, probabilities: sparse.csr_array) -> Ints:
        """By their claims to the words: of those that are on, or else of all, or the commonest.

        With landmarks, a row in which none is on gets the nearest in meaning.
        """
        if not len(self.topics) or not len(documents):
            return np.full(len(documents), NO_TOPIC)
        is_on = (probabilities[:, self.topics] >= THRESHOLD).astype(np.float64)
        words, chosen = documents.to_matrix(self.claims.shape[0]), []
        # A common word has claims from many topics, so all the rows at once would be nearly dense.
        for first in range(0, len(documents), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            nearness = words[rows] @ self.claims
            best = _first_greatest(nearness + is_on[rows] * (nearness.data.max(initial=0) + 1))
            if self.landmarks is not None and self.centres is not None:
                bare = np.flatnonzero(is_on[rows].sum(axis=1) == 0)
                near = cosines(self.landmarks.means(words[rows][bare]), self.centres)
                best[bare] = np.where(near.max(axis=1) > 0, near.argmax(axis=1), best[bare])
            chosen.append(best)
        return np.where(documents.lengths > 0, self.topics[np.concatenate(chosen)], NO_TOPIC)


def _first_greatest(scores: sparse.csr_array) -> Ints:
    """0 for an empty row. SciPy's `argmax` sorts every row, and loops over them in Python."""
    sizes, columns = np.diff(scores.indptr), np.zeros(scores.shape[0], np.int64)
    starts = scores.indptr[:-1][sizes > 0]
    is_greatest = scores.data == np.maximum.reduceat(scores.data, starts).repeat(sizes[sizes > 0])
    candidates = np.where(is_greatest, scores.indices, scores.shape[1])
    columns[sizes > 0] = np.minimum.reduceat(candidates, starts)
    return columns
