"""Finding the copies in a surveyed corpus, and splitting what is left."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.errors import require
from noisyor.network.arrays import Bools, Ints, starts_of
from noisyor.paths import AnyPath
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing import tasks
from noisyor.preprocessing.copies import groups
from noisyor.preprocessing.copies.bigrams import NgramModel
from noisyor.preprocessing.copies.sketches import Sketches
from noisyor.preprocessing.prepare import CHANGED, Corpus, training_rows
from noisyor.preprocessing.reading.pieces import PIECE_BYTES
from noisyor.preprocessing.reading.settings import DataSettings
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

    A given test set stays whole, so that its scores compare with others', and its texts' copies
    leave the training set. If it is the training input itself, it takes nothing from that.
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

    is_first = groups.are_first(sketches(), n_sketches, n_rows)[-n_rows:]
    groups.report(is_first, 2 + (data.test is None), progress, bool(earlier))
    n_kept = int(is_first.sum())
    n_train = training_rows(n_kept, data)
    kept = _keeping(train, is_first, lengths[len(earlier) :], n_train)
    n_test = n_kept - n_train if data.test is None else corpus.n_test
    return Corpus((*kept, *test), n_train, n_test, corpus.digest)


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


def _keeping(
    pieces: list[PlacedPiece], is_first: Bools, lengths: list[Ints], n_train: int
) -> Iterator[PlacedPiece]:
    masks = np.split(is_first, [piece.first_row for piece in pieces[1:]])
    firsts = starts_of(np.array([mask.sum() for mask in masks])).tolist()
    for piece, mask, sizes, first in zip(pieces, masks, lengths, firsts, strict=False):
        yield replace(
            piece,
            n_bytes=int(sizes[mask].sum()),
            input_rows=firsts[-1],
            train_rows=n_train,
            kept=tasks.Kept(mask.tobytes(), first),
        )
