"""The units of work between texts and shards.

Each takes picklable arguments, streams, and shares nothing with the others but files that it names
after its own arguments. So they can run in any order or place, and running one twice is harmless.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.network.arrays import Bools, Ints
from noisyor.paths import AnyPath
from noisyor.preprocessing import seen_words, shards
from noisyor.preprocessing.bags import Bags, merge_counts, tokenise
from noisyor.preprocessing.examples import MOST_EXAMPLES, examples_in
from noisyor.preprocessing.reading.pieces import Piece, read_piece
from noisyor.preprocessing.shards import SPLITS, SplitName
from noisyor.preprocessing.shuffle import shuffled_positions
from noisyor.preprocessing.spills import Segment, write_spill
from noisyor.preprocessing.tokenizers import Tokenizer
from noisyor.preprocessing.validation import fair_sample
from noisyor.preprocessing.vocabulary import Vocabulary

_SPILL_BYTES = 32 * 2**20
FIRST_COPY = 2**62  # Its position. Copies come in their input's order, past all other rows.
_SAMPLE = pa.schema({"position": pa.int64(), "text": pa.string()})


@dataclass(frozen=True)
class PlacedPiece:
    """A piece that knows where its rows stand in its input."""

    source: Piece | list[Segment]
    name: str
    n_bytes: int
    first_row: int
    input_rows: int  # Without copies, once they are known.
    train_rows: int  # The input's rows are shuffled. So many are for training, the rest for tests.
    seed: int
    # Each row's position, where copies or documents make that more than a shuffle of the rows.
    position_table: Ints | None = None
    n_validation: int | None = None

    def texts(self) -> Iterator[pa.Array]:
        if isinstance(self.source, Piece):
            return read_piece(self.source)
        return (segment.read()["text"].combine_chunks() for segment in self.source)

    def batches(self) -> Iterator[tuple[pa.Array, int, Ints]]:
        """Each batch's texts, its first row's id, and its rows' positions after the shuffle."""
        first = self.first_row
        for texts in self.texts():
            yield texts, first, self.positions(first, len(texts))
            first += len(texts)

    def positions(self, first: int, n_rows: int) -> Ints:
        start, table = first - self.first_row, self.position_table
        if start + n_rows > (self.input_rows - self.first_row if table is None else len(table)):
            raise OSError("The input grew while it was being read")
        if table is None:
            return shuffled_positions(first + np.arange(n_rows), self.input_rows, self.seed)
        return table[start : start + n_rows]


class TokenisedPiece(NamedTuple):
    placed: PlacedPiece
    bags: list[Segment]


class Bucket(NamedTuple):
    """Neighbouring shards of one split, which one task holds in memory and writes."""

    split: SplitName
    first_shard: int
    segments: list[Segment]


class BucketSummary(NamedTuple):
    shard_rows: list[int]
    n_empty: int
    document_counts: Ints  # (2, words): present, and unobserved


def divide_piece(placed: PlacedPiece, scratch: AnyPath, piece_bytes: int) -> list[PlacedPiece]:
    """Copy a piece's texts into pieces of bounded size, which need no more parsing."""
    parts: list[PlacedPiece] = []
    first = placed.first_row
    for tables in _grouped((pa.table({"text": texts}) for texts in placed.texts()), piece_bytes):
        name = f"{placed.name}-{len(parts)}"
        segments = write_spill(scratch / f"{name}.texts", tables)
        size = sum(table.nbytes for table in tables)
        parts.append(replace(placed, source=segments, name=name, n_bytes=size, first_row=first))
        first += sum(map(len, tables))
    return parts


def sample_piece(placed: PlacedPiece, count: int, longest: int) -> pa.Table:
    """The start of each text that the shuffle puts among the first `count` training rows."""
    parts = [_SAMPLE.empty_table()]
    for texts, _, positions in placed.batches():
        chosen = positions < min(count, placed.train_rows)
        starts = pc.utf8_slice_codeunits(texts.filter(chosen), 0, longest)
        parts.append(pa.table([positions[chosen], starts], schema=_SAMPLE))
    return pa.concat_tables(parts)


def tokenise_piece(
    placed: PlacedPiece, tokenizer: Tokenizer, max_tokens: int | None, scratch: AnyPath
) -> tuple[TokenisedPiece, pa.Table, list[pa.Table], Bools]:
    """Spill the bags. Also gives the training rows' counts of words, examples and filter."""
    segments, examples, taught = list[Segment](), list[pa.Table](), seen_words.bits_of([])
    sampled = fair_sample(placed.train_rows, placed.n_validation, MOST_EXAMPLES)

    def counted() -> Iterator[pa.Table]:
        for texts, first, positions in placed.batches():
            bags, counts = tokenise(texts, tokenizer, max_tokens, positions < placed.train_rows)
            segments.extend(write_spill(scratch / f"{placed.name}.{first}.bags", [bags.to_table()]))
            is_sampled = (sampled.start <= positions) & (positions < sampled.stop)
            examples.append(examples_in(texts, first, is_sampled))
            # A copy may come first in a later input.
            is_taught = (positions < placed.train_rows) | (positions >= FIRST_COPY)
            if placed.train_rows:
                taught[seen_words.bits_of(texts.filter(is_taught).to_pylist())] = True
            yield counts

    counts = merge_counts(counted())
    return TokenisedPiece(placed, segments), counts, examples, taught


def count_documents(piece: TokenisedPiece, vocabulary: Vocabulary) -> Ints:
    """How many of the piece's training rows hold each word."""

    def taught() -> Iterator[Bags]:
        placed, first = piece.placed, piece.placed.first_row
        for segment in piece.bags:
            size, tokens = Bags.from_table(segment.read())
            is_taught, first = placed.positions(first, size) < placed.train_rows, first + size
            yield Bags(size, tokens.where(is_taught[tokens.rows]))

    return vocabulary.count_documents(taught())


def examples_of(placed: PlacedPiece, rows: Ints) -> list[pa.Table]:
    """Those of the training input's `rows` that lie in the piece."""
    return [
        examples_in(texts, first, np.isin(first + np.arange(len(texts)), rows))
        for texts, first, _ in placed.batches()
    ]


def encode_piece(
    piece: TokenisedPiece, vocabulary: Vocabulary, rows_per_bucket: int, scratch: AnyPath
) -> list[tuple[SplitName, int, Segment]]:
    """Spill the piece's binary rows by split and bucket."""
    placed = piece.placed
    copies = SPLITS.index("copies" if placed.train_rows else "test-copies")
    firsts = np.array([0, placed.train_rows, FIRST_COPY, FIRST_COPY])  # Of each split.

    def encoded() -> Iterator[pa.Table]:
        first = placed.first_row
        for segment in piece.bags:
            documents = vocabulary.encode_bags(Bags.from_table(segment.read()), first)
            positions, first = placed.positions(first, len(documents)), first + len(documents)
            splits = np.where(positions < FIRST_COPY, positions >= placed.train_rows, copies)
            places = positions - firsts[splits]
            table = shards.to_table(documents).append_column("position", pa.array(places))
            buckets = places // rows_per_bucket * len(SPLITS) + splits
            yield table.append_column("bucket", pa.array(buckets))

    written: list[tuple[SplitName, int, Segment]] = []
    for number, tables in enumerate(_grouped(encoded(), _SPILL_BYTES)):
        table = pa.concat_tables(tables).sort_by("bucket")
        keys, cuts = np.unique(np.asarray(table["bucket"]), return_index=True)
        table = table.drop_columns("bucket")
        parts = (table[first:stop] for first, stop in pairwise([*cuts, len(table)]))
        segments = write_spill(scratch / f"{placed.name}.{number}.rows", parts)
        for key, segment in zip(keys.tolist(), segments, strict=True):
            written.append((SPLITS[key % len(SPLITS)], key // len(SPLITS), segment))
    return written


def write_bucket(
    bucket: Bucket, folder: AnyPath, rows_per_shard: int, n_words: int
) -> BucketSummary:
    """Collect the rows from every spill, and write them in their shuffled order."""
    table = pa.concat_tables(segment.read() for segment in bucket.segments)
    order = np.argsort(np.asarray(table["position"]))
    whole = shards.from_table(table)
    sizes = []
    for index, first in enumerate(range(0, len(order), rows_per_shard), bucket.first_shard):
        documents = whole.take(order[first : first + rows_per_shard])
        shards.write_shard(shards.shard_path(folder, bucket.split, index), documents)
        sizes.append(len(documents))
    counts = np.array([np.bincount(rows.words, minlength=n_words) for rows in (whole, whole.gaps)])
    return BucketSummary(sizes, int((whole.lengths == 0).sum()), counts)


def _grouped(tables: Iterable[pa.Table], n_bytes: int) -> Iterator[list[pa.Table]]:
    group, size = [], 0
    for table in tables:
        group.append(table)
        size += table.nbytes
        if size >= n_bytes:
            yield group
            group, size = [], 0
    if group:
        yield group
