"""Each document's topics, under a trained model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from noisyor.errors import require
from noisyor.evaluation.hierarchy import with_themes
from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import Engine
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.network.network import Network

THRESHOLD = 0.1
ON = 0.5  # From this probability, a document has a topic.


class Tags(NamedTuple):
    probabilities: sparse.csr_array  # (rows, topics)
    elbo_mp: Floats  # The log joint at the max-product state.
    elbo_vi: Floats
    topics_on: Ints  # In that state.

    @property
    def elbo(self) -> Floats:
        return np.maximum(self.elbo_mp, self.elbo_vi)

    @property
    def on(self) -> sparse.csr_array:
        """(rows, topics), of bool: the topics that each row has."""
        return self.probabilities >= ON

    def take(self, rows: Ints) -> "Tags":
        return Tags._make(each[rows] for each in self)

    def above(self, threshold: float) -> "Tags":
        kept = self.probabilities.copy()
        kept.data[kept.data < np.float32(threshold)] = 0
        kept.eliminate_zeros()
        return self._replace(probabilities=kept)

    def as_table(self, names: list[str]) -> pa.Table:
        topics, named, chances = likeliest_first(self.probabilities, names)
        return pa.table(
            {"topics": topics, "names": named, "probabilities": chances, "elbo": self.elbo.round(4)}
        )


def likeliest_first(probabilities: sparse.csr_array, names: list[str]) -> list[pa.Array]:
    """Each row's columns, their names and their probabilities, as three arrays of lists."""
    starts: Ints = probabilities.indptr
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    order = np.lexsort((probabilities.indices, -probabilities.data, rows))
    columns = probabilities.indices[order].astype(np.int64)
    values = (
        columns,
        pa.array(names, pa.string()).take(columns),
        probabilities.data[order].round(6),
    )
    return [pa.ListArray.from_arrays(pa.array(starts, pa.int32()), each) for each in values]


def check_threshold(threshold: object) -> None:
    require(
        isinstance(threshold, int | float | np.integer | np.floating) and 0 <= threshold <= 1,
        f"threshold must be a probability from 0 to 1, not {threshold!r}.",
    )


@dataclass
class Tagger:
    """The one way from rows to tags. It can be sent to another process until its first use."""

    network: Network
    threshold: float = THRESHOLD
    choice: EngineChoice = EngineChoice()

    def __post_init__(self) -> None:
        check_threshold(self.threshold)

    @cached_property
    def engine(self) -> Engine[Any]:
        return self.choice.make(self.network.structure)

    def tag(self, documents: Documents, threshold: float | None = None) -> Tags:
        threshold = self.threshold if threshold is None else threshold
        check_threshold(threshold)
        distinct, places = _distinct(documents)
        answer: Any = infer_rows(self.engine, self.network, distinct, threshold=threshold)
        tags = Tags(
            with_themes(self.network, answer.probabilities).astype(np.float64),
            np.asarray(answer.log_joint, np.float64),
            np.asarray(answer.bound, np.float64),
            answer.states.sum(axis=1, dtype=np.int32),
        )
        return tags if distinct is documents else tags.take(places)


def _distinct(documents: Documents) -> tuple[Documents, Ints]:
    """One row with each set of words, and each row's place among those."""
    if documents.unobserved is not None:
        return documents, np.arange(len(documents))
    words = np.ascontiguousarray(documents.words)
    ends = documents.starts.astype(np.int64) * words.itemsize
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(words)]
    coded = pa.Array.from_buffers(pa.large_binary(), len(documents), buffers).dictionary_encode()
    places = coded.indices.to_numpy()
    if len(coded.dictionary) == len(documents):
        return documents, places
    rows = np.empty(len(coded.dictionary), np.int64)
    rows[places] = np.arange(len(places))
    return documents.take(rows), places
