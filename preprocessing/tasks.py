"""The units of work between a corpus and its shards.

Each takes picklable arguments, streams, and shares nothing with the others but files that it names
after its own arguments. So they can run in any order or place, and running one twice is harmless.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.network.arrays import Bools, Ints
from noisyor.network.documents import Documents
from noisyor.paths import AnyPath
from noisyor.preprocessing import seen_words, shards
from noisyor.preprocessing.bags import Bags, merge_counts, tokenise
from noisyor.preprocessing.corpus import FIRST_COPY, PlacedPiece
from noisyor.preprocessing.shards import SPLITS, SplitName
from noisyor.preprocessing.spills import Scratch, Segment, spill
from noisyor.preprocessing.tokenizers import Tokenizer
from noisyor.preprocessing.vocabulary import Vocabulary

_SPILL_BYTES = 32 * 2**20
_SAMPLE = pa.schema({"position": pa.int64(), "text": pa.string()})


class TokenisedPiece(NamedTuple):
    placed: PlacedPiece
    bags: list[Segment] | None  # One for each batch. A table has none.
    landmarks: list[Segment] | None = None  # Likewise, in the form of a shard.

    def placed_bags(self) -> Iterator[tuple[Bags, int, Ints]]:
        for segment, place in zip(self.bags or (), self.placed.places(), strict=False):
            yield Bags.from_table(segment.read()), *place

    def placed_rows(self, vocabulary: Vocabulary) -> Iterator[tuple[Documents, Ints]]:
        """Each batch's binary rows, and their positions."""
        if self.bags is not None:
            for at, (bags, first, positions) in enumerate(self.placed_bags()):
                rows = vocabulary.encode_bags(bags, first)
                if self.landmarks:
                    near = shards.from_table(self.landmarks[at].read())
                    rows = rows.joined(near, len(vocabulary.words))
                yield rows, positions
            return
        for batch, (first, positions) in zip(
            self.placed.batches, self.placed.places(), strict=True
        ):
            rows, ids = shards.from_table(batch.segment.read()), first + np.arange(batch.n_rows)
            yield replace(rows, ids=ids, unobserved=rows.gaps), positions


class Bucket(NamedTuple):
    """Neighbouring shards of one split, which one task holds in memory and writes."""

    split: SplitName
    first_shard: int
    segments: list[Segment]


class BucketSummary(NamedTuple):
    shard_rows: list[int]
    n_empty: int
    document_counts: Ints  # (2, words): present, and unobserved
    held: list[Documents]  # The shards, if there is no folder for them.


def find_taught(placed: PlacedPiece, taught: str) -> Bools:
    bits = seen_words.unpacked(taught)
    return np.concatenate([seen_words.were_seen(bits, texts) for texts in placed.texts()])


def sample_piece(placed: PlacedPiece, count: int, longest: int) -> pa.Table:
    """The start of each text that the shuffle puts among the first `count` training rows."""
    parts = [_SAMPLE.empty_table()]
    for texts, _, positions in placed.placed_texts():
        chosen = positions < min(count, placed.train_rows)
        starts = pc.utf8_slice_codeunits(texts.filter(chosen), 0, longest)
        parts.append(pa.table([positions[chosen], starts], schema=_SAMPLE))
    return pa.concat_tables(parts)


def tokenise_piece(
    placed: PlacedPiece, tokenizer: Tokenizer, max_tokens: int | None, scratch: Scratch
) -> tuple[list[Segment], pa.Table, Ints]:
    """Spill the bags. Also gives the training rows' counts of words, and their packed filter."""
    segments, taught = list[Segment](), seen_words.bits_of([])

    def counted() -> Iterator[pa.Table]:
        for texts, first, positions in placed.placed_texts():
            bags, counts = tokenise(texts, tokenizer, max_tokens, positions < placed.train_rows)
            segments.extend(spill(scratch, f"{placed.name}.{first}.bags", [bags.to_table()]))
            # A copy may come first in a later input.
            is_taught = (positions < placed.train_rows) | (positions >= FIRST_COPY)
            if placed.train_rows:
                taught[seen_words.places_of(texts)[is_taught]] = True
            yield counts

    counts = merge_counts(counted())
    return segments, counts, np.packbits(taught)


def count_documents(piece: TokenisedPiece, vocabulary: Vocabulary) -> Ints:
    """How many of the piece's training rows hold each word."""
    return vocabulary.count_documents(
        Bags(size, tokens.where((positions < piece.placed.train_rows)[tokens.rows]))
        for (size, tokens), _, positions in piece.placed_bags()
    )


def encode_piece(
    piece: TokenisedPiece, vocabulary: Vocabulary, rows_per_bucket: int, scratch: Scratch
) -> list[tuple[SplitName, int, Segment]]:
    """Spill the piece's binary rows by split and bucket."""
    placed = piece.placed
    copies = SPLITS.index("copies" if placed.train_rows else "test-copies")
    firsts = np.array([0, placed.train_rows, FIRST_COPY, FIRST_COPY])  # Of each split.

    def encoded() -> Iterator[pa.Table]:
        for documents, positions in piece.placed_rows(vocabulary):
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
        segments = spill(scratch, f"{placed.name}.{number}.rows", parts)
        for key, segment in zip(keys.tolist(), segments, strict=True):
            written.append((SPLITS[key % len(SPLITS)], key // len(SPLITS), segment))
    return written


def write_bucket(
    bucket: Bucket, folder: AnyPath | None, rows_per_shard: int, n_words: int
) -> BucketSummary:
    """Collect the rows from every spill, and write them in their shuffled order."""
    table = pa.concat_tables(segment.read() for segment in bucket.segments)
    order = np.argsort(np.asarray(table["position"]))
    whole = shards.from_table(table).take(order)
    parts = list(whole.batches(rows_per_shard))
    for index, documents in enumerate(parts, bucket.first_shard):
        if folder is not None:
            shards.write_shard(shards.shard_path(folder, bucket.split, index), documents)
    counts = np.array([np.bincount(rows.words, minlength=n_words) for rows in (whole, whole.gaps)])
    held = parts if folder is None else []
    return BucketSummary(list(map(len, parts)), int((whole.lengths == 0).sum()), counts, held)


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
