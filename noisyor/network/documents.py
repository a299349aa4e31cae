"""Binary documents, as every engine takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Floats, Ints, starts_of


@dataclass(frozen=True, eq=False)
class Documents:
    """Row `r` has the id `ids[r]` and the sorted words `words[starts[r] : starts[r + 1]]`."""

    ids: Ints  # int64 (rows,)
    starts: Ints  # int64 (rows + 1,), from 0
    words: Ints  # int32
    # The same rows' leaves that were not recorded. They are neither present nor absent.
    unobserved: "Documents | None" = None
    # What each row multiplies its words' leaks by. None is 1 for all.
    exposures: Floats | None = None
    power: float = 1.0  # The edges into words are multiplied by this power of the exposure.

    @classmethod
    def from_matrix(
        cls, matrix: sparse.csr_array, unobserved: sparse.csr_array | None = None
    ) -> "Documents":
        ids, gaps = (
            np.arange(matrix.shape[0]),
            None if unobserved is None else cls.from_matrix(unobserved),
        )
        return cls(ids, matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), gaps)

    @classmethod
    def concatenate(cls, parts: Sequence["Documents"]) -> "Documents":
        if len(parts) == 1:
            return parts[0]
        has_gaps = any(part.unobserved is not None for part in parts)
        return cls(
            np.concatenate([part.ids for part in parts]),
            starts_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.words for part in parts]),
            cls.concatenate([part.gaps for part in parts]) if has_gaps else None,
            None if parts[0].exposures is None else np.concatenate([p.scales for p in parts]),
            parts[0].power,
        )

    @property
    def gaps(self) -> "Documents":
        """`unobserved`, with empty rows in place of None."""
        if self.unobserved is None:
            return Documents(self.ids, np.zeros_like(self.starts), self.words[:0])
        return self.unobserved

    @property
    def scales(self) -> Floats:
        """`exposures`, with ones in place of None."""
        return np.ones(len(self)) if self.exposures is None else self.exposures

    @property
    def edge_scales(self) -> Floats:
        """What each row multiplies the edges into its words by."""
        return self.scales if self.power == 1 else self.scales**self.power

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    def to_matrix(self, n_words: int) -> sparse.csr_array:
        ones = np.ones(len(self.words), np.int32)
        return sparse.csr_array((ones, self.words, self.starts), shape=(len(self), n_words))

    def joined(self, other: "Documents", n_words: int) -> "Documents":
        """Each row with the words of the other's too."""
        both = (self.to_matrix(n_words) + other.to_matrix(n_words)).sorted_indices()
        return Documents(self.ids, both.indptr.astype(np.int64), both.indices.astype(np.int32))

    def slice(self, first: int, stop: int) -> "Documents":
        starts = self.starts[first : stop + 1]
        words = self.words[starts[0] : starts[-1]]
        gaps = None if self.unobserved is None else self.unobserved.slice(first, stop)
        exposures = None if self.exposures is None else self.exposures[first:stop]
        ids = self.ids[first:stop]
        return Documents(ids, starts - starts[0], words, gaps, exposures, self.power)

    def take(self, rows: Ints) -> "Documents":
        # SciPy gathers rows in one compiled pass. The words go as values, which keep their type.
        shape = (len(self), np.iinfo(np.int32).max)
        taken = sparse.csr_array((self.words, self.words, self.starts), shape=shape)[rows]
        gaps = None if self.unobserved is None else self.unobserved.take(rows)
        exposures = None if self.exposures is None else self.exposures[rows]
        starts = taken.indptr.astype(np.int64)
        return Documents(self.ids[rows], starts, taken.data, gaps, exposures, self.power)

    def batches(self, size: int) -> Iterator["Documents"]:
        return (self.slice(first, first + size) for first in range(0, len(self), size))
