"""Whether a grown model's new topics rise in new documents that did not teach them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network
from noisyor.preprocessing.shards import Shards
from noisyor.topics.tagging import ON, Tagger

_ROWS = 4096
_UNDERCOUNT = 2.0  # Drawn documents are tidier than real ones, and get fewer false tags.
_LEAST_RISE = 2.0
_FEWEST_CASES = 2
_LEVEL = 0.05


class Trial(NamedTuple):
    taught: Documents
    held_out: Documents
    drawn: Documents  # They stand in for the earlier documents, which are not at hand.

    @classmethod
    def of(cls, shards: Shards, earlier: Network, before: Floats) -> "Trial":
        """`before` has each word's earlier frequency."""
        random, rates = np.random.default_rng(0), before[earlier.n_visible :]
        columns = np.arange(len(rates)).repeat(random.binomial(_ROWS, rates.clip(max=1)))
        cells = random.integers(_ROWS, size=len(columns)), columns
        new_words = sparse.csr_array((np.ones(len(columns)), cells), (_ROWS, len(rates)))
        drawn = sparse.hstack([earlier.sample(_ROWS, 0)[0], new_words], "csr") > 0
        return cls(
            shards.train.sample(_ROWS), shards.test.sample(_ROWS), Documents.from_matrix(drawn)
        )

    def passed_by(self, tagger: Tagger, topics: Ints) -> Bools:
        """A topic must be commoner than before, and not mainly a memory of those that taught it."""
        taught, cases, drawn = (
            (tagger.tag(rows, ON).probabilities[:, topics] > 0).sum(axis=0) for rows in self
        )
        n_rows = len(self.held_out)
        earlier = np.minimum(_UNDERCOUNT * (drawn + 1) / len(self.drawn), 1)
        is_sure = (stats.binom.sf(cases - 1, n_rows, earlier) < _LEVEL) & (cases >= _FEWEST_CASES)
        is_memory = stats.binom.cdf(cases, n_rows, taught / len(self.taught) / 2) < _LEVEL
        return np.asarray(is_sure & (cases >= _LEAST_RISE * earlier * n_rows) & ~is_memory)
