"""The units of work between texts and shards.

Each takes picklable arguments, streams, and shares nothing with the others but files that it names
after its own arguments. So they can run in any order or place, and running one twice is harmless.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from noisyor.network.arrays import Ints
from noisyor.preprocessing import shards
from noisyor.preprocessing.reading.pieces import Piece, read_piece
from noisyor.preprocessing.shards import SplitName
from noisyor.preprocessing.shuffle import shuffled_positions
from noisyor.preprocessing.tokenizers import TokenizerName
from noisyor.preprocessing.vocabulary import Vocabulary, count_words, merge_counts

_SPILL_BYTES = 64 * 2**20


class Survey(NamedTuple):
    n_rows: int
    digest: str


@dataclass(frozen=True)
class PlacedPiece:
    """A piece that knows where its rows stand in its input."""

    piece: Piece
    name: str
    first_row: int
    input_rows: int
    train_rows: int  # The input's rows are shuffled. So many are for training, the rest for tests.
    seed: int

    def batches(self) -> Iterator[tuple[pa.Array, int, Ints]]:
        """Each batch's texts, its first row's id, and its rows' positions after the shuffle."""
        first = self.first_row
        for texts in read_piece(self.piece):
            rows = first + np.arange(len(texts))
            if rows[-1] >= self.input_rows:
                raise OSError(f"{self.piece.files[0].path} grew while it was being read")
            yield texts, first, shuffled_positions(rows, self.input_rows, self.seed)
            first += len(texts)


class ShardSummary(NamedTuple):
    n_rows: int
    n_empty: int
    document_counts: Ints


def survey_piece(piece: Piece) -> Survey:
    """Read everything once, so that bad input is met before any long work."""
    n_rows, lengths, content = 0, hashlib.sha256(), hashlib.sha256()
    for texts in read_piece(piece):
        n_rows += len(texts)
        sizes = np.asarray(pc.binary_length(texts))
        lengths.update(sizes.tobytes())
        content.update(texts.buffers()[2][: int(sizes.sum())])
    return Survey(n_rows, lengths.hexdigest() + content.hexdigest())


def count_piece(placed: PlacedPiece, tokenizer: TokenizerName) -> pa.Table:
    """Count the words of the training rows only."""
    return merge_counts(
        count_words(texts.filter(positions < placed.train_rows), tokenizer)
        for texts, _, positions in placed.batches()
    )


def encode_piece(
    placed: PlacedPiece, vocabulary: Vocabulary, rows_per_shard: int, spill: Path
) -> list[Path]:
    """Write the piece's binary rows into spill files, with a row group for each shard."""
    written: list[Path] = []
    pending: list[pa.Table] = []

    def flush() -> None:
        table = pa.concat_tables(pending).sort_by("position")
        positions = np.asarray(table["position"])
        # Test positions are negative, so floor division keeps the splits apart.
        firsts = np.unique(positions // rows_per_shard, return_index=True)[1]
        written.append(spill / f"{placed.name}-{len(written)}.parquet")
        with pq.ParquetWriter(written[-1], table.schema, compression="lz4") as writer:
            for first, stop in zip(firsts, [*firsts[1:], len(table)], strict=True):
                writer.write_table(table.slice(first, stop - first))
        pending.clear()

    for texts, first, positions in placed.batches():
        signed = np.where(
            positions < placed.train_rows, positions, placed.train_rows - 1 - positions
        )
        table = shards.to_table(vocabulary.encode(texts, first))
        pending.append(table.append_column("position", pa.array(signed)))
        if sum(part.nbytes for part in pending) > _SPILL_BYTES:
            flush()
    if pending:
        flush()
    return written


def gather_shard(
    spills: list[Path],
    folder: Path,
    split: SplitName,
    index: int,
    rows_per_shard: int,
    n_words: int,
) -> ShardSummary:
    """Collect one shard's rows from every spill file, in their shuffled order."""
    low = (index if split == "train" else -index - 1) * rows_per_shard
    wanted = [("position", ">=", low), ("position", "<", low + rows_per_shard)]
    table = pq.read_table(spills, filters=wanted, partitioning=None)
    order = "ascending" if split == "train" else "descending"
    documents = shards.from_table(table.sort_by([("position", order)]))
    shards.write_shard(shards.shard_path(folder, split, index), documents)
    counts = np.bincount(documents.words, minlength=n_words)
    return ShardSummary(len(documents), int((documents.lengths == 0).sum()), counts)
