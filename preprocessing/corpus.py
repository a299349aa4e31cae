"""An input that has been read, as pieces that know where their rows go."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.network.arrays import Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing import shards
from noisyor.preprocessing.meaning.vectors import Points
from noisyor.preprocessing.reading.pieces import PIECE_BYTES
from noisyor.preprocessing.shuffle import shuffled_positions
from noisyor.preprocessing.spills import Scratch, Segment, spill
from noisyor.preprocessing.taught import Taught

FIRST_COPY = 2**62  # Its position. Copies come in their input's order, past all other rows.
_PIECES_OF_A_WORKER = 4  # So that the last ones leave few workers idle.
_SMALLEST_PIECE = 1 / 16  # Of the largest. Each piece's counts of words go to the driver.


class Batch(NamedTuple):
    """Neighbouring rows: a column of texts, or a table's rows in the form of a shard."""

    segment: Segment
    n_rows: int
    n_bytes: int

    @classmethod
    def of(
        cls,
        rows: pa.Array | Documents,
        scratch: Scratch = None,
        name: str = "",
        vectors: Points | None = None,
    ) -> "Batch":
        """The user may have brought the texts' `vectors`."""
        if isinstance(rows, Documents):
            table = shards.to_table(rows)
            n_bytes = table.nbytes
        else:
            table, n_bytes = pa.table({"text": rows}), pc.sum(pc.binary_length(rows)).as_py() or 0
        if vectors is not None:
            starts = np.arange(len(rows) + 1) * vectors.shape[1]
            table = table.append_column(
                "vector", pa.LargeListArray.from_arrays(starts, vectors.ravel())
            )
        return cls(spill(scratch, name, [table])[0], len(rows), n_bytes)

    def vectors(self) -> Points:
        values = np.asarray(self.segment.read()["vector"].combine_chunks().flatten())
        return values.reshape(self.n_rows, len(values) // self.n_rows)


@dataclass(frozen=True)
class PlacedPiece:
    """A task's share of one input, and where its rows stand in that input."""

    batches: tuple[Batch, ...]
    name: str
    n_bytes: int  # Without copies, once they are known.
    first_row: int
    input_rows: int  # Likewise.
    train_rows: int  # The input's rows are shuffled. So many are for training, the rest for tests.
    seed: int
    # Each row's position, where copies or documents make that more than a shuffle of the rows.
    position_table: Ints | None = None
    n_validation: int | None = None

    def places(self) -> Iterator[tuple[int, Ints]]:
        """Each batch's first row, and its rows' positions after the shuffle."""
        first = self.first_row
        for batch in self.batches:
            rows, table = first + np.arange(batch.n_rows), self.position_table
            if table is None:
                yield first, shuffled_positions(rows, self.input_rows, self.seed)
            else:
                yield first, table[rows - self.first_row]
            first += batch.n_rows

    def texts(self) -> Iterator[pa.Array]:
        return (batch.segment.read()["text"].combine_chunks() for batch in self.batches)

    def placed_texts(self) -> Iterator[tuple[pa.Array, int, Ints]]:
        return ((texts, *place) for texts, place in zip(self.texts(), self.places(), strict=True))


class Input(NamedTuple):
    batches: Sequence[Batch]

    @property
    def n_rows(self) -> int:
        return sum(batch.n_rows for batch in self.batches)

    def pieces(
        self, name: str, train_rows: int, seed: int, width: int, most_bytes: int
    ) -> Iterator[PlacedPiece]:
        """For `width` workers. No result depends on where they are cut."""
        share = sum(batch.n_bytes for batch in self.batches) / (_PIECES_OF_A_WORKER * width)
        first, n_rows = 0, self.n_rows
        for group in _grouped(
            self.batches, np.clip(share, _SMALLEST_PIECE * most_bytes, most_bytes)
        ):
            size = sum(batch.n_bytes for batch in group)
            yield PlacedPiece(group, f"{name}-{first}", size, first, n_rows, train_rows, seed)
            first += sum(batch.n_rows for batch in group)


def _grouped(batches: Iterable[Batch], n_bytes: float) -> Iterator[tuple[Batch, ...]]:
    group, size = list[Batch](), 0
    for batch in batches:
        group.append(batch)
        if (size := size + batch.n_bytes + batch.n_rows) >= n_bytes:
            yield tuple(group)
            group, size = [], 0
    if group:
        yield tuple(group)


@dataclass(frozen=True)
class Corpus:
    """A training input, and perhaps a test input. Neither is needed again."""

    train: tuple[PlacedPiece, ...]
    test: tuple[PlacedPiece, ...]
    n_train: int
    n_test: int
    held_out: float  # The share of the training input's rows that are for testing.
    scratch: Scratch
    is_table: bool = False  # Then its rows have their columns' numbers, and are not tokenised.
    tests_itself: bool = False  # Whether the test input is the training input.
    documents: Ints | None = None  # Each row's in the training input, if rows are passages.
    n_validation: int | None = None
    earlier_texts: str = ""  # The filter of those that taught a model which is continued.
    taught: Taught | None = None  # The training input's rows that are among them.
    originals: Ints | None = None  # The first row of each one's group, in the training input.

    @classmethod
    def of(
        cls,
        train: Input,
        test: Input | None,
        held_out: float,
        seed: int,
        scratch: Scratch = None,
        width: int = 1,
        piece_bytes: int = PIECE_BYTES,
    ) -> "Corpus":
        """With a test input, nothing is held out."""
        held_out = 0 if test else held_out
        n_train = training_rows(train.n_rows, held_out)
        return cls(
            tuple(train.pieces("train", n_train, seed, width, piece_bytes)),
            tuple(test.pieces("test", 0, seed, width, piece_bytes)) if test else (),
            n_train,
            test.n_rows if test else train.n_rows - n_train,
            held_out,
            scratch,
        )

    @property
    def pieces(self) -> tuple[PlacedPiece, ...]:
        return (*self.train, *self.test)


def training_rows(n_rows: int, held_out: float) -> int:
    """Of the training input's. The rest are held out."""
    return n_rows - (min(max(1, round(held_out * n_rows)), n_rows - 2) if held_out else 0)
