"""Finding the copies in a surveyed corpus, and splitting what is left."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.errors import require
from noisyor.network.arrays import Bools, Ints
from noisyor.paths import AnyPath
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing import tasks
from noisyor.preprocessing.copies import groups
from noisyor.preprocessing.copies.bigrams import NgramModel
from noisyor.preprocessing.copies.sketches import Sketches
from noisyor.preprocessing.holdout import order_rows
from noisyor.preprocessing.prepare import CHANGED, Corpus
from noisyor.preprocessing.reading.pieces import PIECE_BYTES
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.preprocessing.splitting import placed_in_order, split_corpus
from noisyor.preprocessing.tasks import PlacedPiece
from noisyor.progress import SILENT, Progress


def without_copies(
    corpus: Corpus,
    data: DataSettings,
    scratch: AnyPath,
    progress: Progress = SILENT,
    pool: Pool = SERIAL,
    piece_bytes: int = PIECE_BYTES,
) -> Corpus:
    """The first text of each group stands for it. The texts are read from `scratch` from now on.

    A given test set comes first, so its texts' copies leave the training set. If it is the
    training input itself, it takes nothing from that.
    """
    divide = partial(tasks.divide_piece, scratch=scratch, piece_bytes=piece_bytes)
    pieces = [p for parts in pool.shown(divide, corpus.pieces, "Reading", progress) for p in parts]
    train, test = [p for p in pieces if p.train_rows], [p for p in pieces if not p.train_rows]
    require(train, CHANGED)
    n_rows, earlier = train[0].input_rows, [] if data.test in (None, data.train) else test
    n_bytes = sum(piece.n_bytes for piece in corpus.pieces if piece.train_rows)
    model = _learn_model(train, groups.sample_size(n_rows, n_bytes), progress, pool)
    n_sketches = n_rows + (corpus.n_test if earlier else 0)
    lengths = list[Ints]()

    def sketches() -> Iterator[Sketches]:
        task, count = partial(_sketch_piece, model=model), 0
        for parts, sizes in pool.shown(task, [*earlier, *train], "Finding copies", progress):
            lengths.append(sizes)
            require((count := count + len(sizes)) <= n_sketches, CHANGED)
            yield from parts
        require(count == n_sketches, CHANGED)

    originals = groups.originals_of(sketches(), n_sketches, n_rows)
    found = originals == np.arange(n_sketches, dtype=originals.dtype)
    is_first = found[-n_rows:]
    corpus = replace(corpus, originals=_within_the_last(originals, n_rows))
    groups.report(is_first, 2 + (data.test is None), progress, bool(earlier))
    train = _with_kept_bytes(train, is_first, lengths[len(earlier) :])
    if test:
        is_scored = found[: corpus.n_test]  # The training input's own, if it is the test set too.
        test = _scored_once(test, is_scored, progress)
        corpus = replace(corpus, n_test=int(is_scored.sum()))
    return split_corpus(replace(corpus, pieces=(*train, *test)), data, progress, is_first)


def _within_the_last(originals: Ints, n_rows: int) -> Ints:
    """The groups of the last rows alone. One that began earlier begins at its first among them."""
    n_earlier = len(originals) - n_rows
    own = originals[n_earlier:].astype(np.int64) - n_earlier
    rows = np.flatnonzero(own < 0)
    _, firsts, codes = np.unique(own[rows], return_index=True, return_inverse=True)
    own[rows] = rows[firsts][codes]
    return own


def _scored_once(test: list[PlacedPiece], is_first: Bools, progress: Progress) -> list[PlacedPiece]:
    rows = np.flatnonzero(is_first)
    if len(rows) < len(is_first):
        progress.note(
            f"Copies: the {len(is_first):,} test documents are scored as {len(rows):,}, since "
            "each text counts once."
        )
    return placed_in_order(test, is_first, order_rows(rows, len(rows), test[0].seed))


def _learn_model(
    pieces: list[PlacedPiece], count: int, progress: Progress, pool: Pool
) -> NgramModel:
    whole = [replace(p, train_rows=p.input_rows, seed=groups.SAMPLE_SEED) for p in pieces]
    task = partial(tasks.sample_piece, count=count, longest=groups.LONGEST_SAMPLED)
    sample = pa.concat_tables(pool.shown(task, whole, "Sampling", progress)).sort_by("position")
    return groups.learn_model(sample["text"].combine_chunks(), pieces[0].input_rows)


def _sketch_piece(placed: PlacedPiece, model: NgramModel) -> tuple[list[Sketches], Ints]:
    """Also gives each text's bytes."""
    batches = ((Sketches.of(each, model), pc.binary_length(each)) for each in placed.texts())
    parts, lengths = zip(*batches, strict=True)
    return list(parts), np.concatenate(lengths)


def _with_kept_bytes(
    pieces: list[PlacedPiece], is_kept: Bools, lengths: list[Ints]
) -> list[PlacedPiece]:
    masks = np.split(is_kept, [piece.first_row for piece in pieces[1:]])
    return [
        replace(piece, n_bytes=int(sizes[mask].sum()))
        for piece, mask, sizes in zip(pieces, masks, lengths, strict=True)
    ]
