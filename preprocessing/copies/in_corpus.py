"""Finding the copies in a corpus, and splitting what is left."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.network.arrays import Bools, Ints
from noisyor.pool import SERIAL, Pool
from noisyor.preprocessing import tasks
from noisyor.preprocessing.copies import groups
from noisyor.preprocessing.copies.bigrams import NgramModel
from noisyor.preprocessing.copies.sketches import Sketches
from noisyor.preprocessing.corpus import Corpus, PlacedPiece
from noisyor.preprocessing.holdout import order_rows
from noisyor.preprocessing.splitting import placed_in_order, split_corpus
from noisyor.progress import SILENT, Progress

Pieces = tuple[PlacedPiece, ...]


def without_copies(
    corpus: Corpus, needed: int, progress: Progress = SILENT, pool: Pool = SERIAL
) -> Corpus:
    """The first text of each group stands for it. There must be `needed` groups.

    A given test set comes first, so its texts' copies leave the training set. If it is the
    training input itself, it takes nothing from that.
    """
    train, test = corpus.train, corpus.test
    n_rows, earlier = train[0].input_rows, () if corpus.tests_itself else test
    count = groups.sample_size(n_rows, sum(piece.n_bytes for piece in train))
    task = partial(_sketch_piece, model=_learn_model(train, count, progress, pool))
    n_sketches, lengths = n_rows + (corpus.n_test if earlier else 0), list[Ints]()

    def sketches() -> Iterator[Sketches]:
        for parts, sizes in pool.shown(task, [*earlier, *train], "Finding copies", progress):
            lengths.append(sizes.copy())  # A view would keep the sketches in Ray's store.
            yield from parts

    originals = groups.originals_of(sketches(), n_sketches, n_rows, pool)
    found = originals == np.arange(n_sketches, dtype=originals.dtype)
    is_first = found[-n_rows:]
    groups.report(is_first, needed, progress, bool(earlier))
    train = _with_kept_bytes(train, is_first, lengths[len(earlier) :])
    corpus = replace(corpus, train=train, originals=_within_the_last(originals, n_rows))
    if test:
        is_scored = found[: corpus.n_test]  # The training input's own, if it is the test set too.
        test = _scored_once(test, is_scored, progress)
        corpus = replace(corpus, test=test, n_test=int(is_scored.sum()))
    return split_corpus(corpus, progress, is_first)


def _within_the_last(originals: Ints, n_rows: int) -> Ints:
    """The groups of the last rows alone. One that began earlier begins at its first among them."""
    n_earlier = len(originals) - n_rows
    own = originals[n_earlier:].astype(np.int64) - n_earlier
    rows = np.flatnonzero(own < 0)
    _, firsts, codes = np.unique(own[rows], return_index=True, return_inverse=True)
    own[rows] = rows[firsts][codes]
    return own


def _scored_once(test: Pieces, is_first: Bools, progress: Progress) -> Pieces:
    rows = np.flatnonzero(is_first)
    if len(rows) < len(is_first):
        progress.note(
            f"Copies: the {len(is_first):,} test documents are scored as {len(rows):,}, since "
            "each text counts once."
        )
    return placed_in_order(test, is_first, order_rows(rows, len(rows), test[0].seed))


def _learn_model(pieces: Pieces, count: int, progress: Progress, pool: Pool) -> NgramModel:
    whole = [replace(p, train_rows=p.input_rows, seed=groups.SAMPLE_SEED) for p in pieces]
    task = partial(tasks.sample_piece, count=count, longest=groups.LONGEST_SAMPLED)
    sample = pa.concat_tables(pool.shown(task, whole, "Sampling", progress)).sort_by("position")
    return groups.learn_model(sample["text"].combine_chunks(), pieces[0].input_rows, pool)


def _sketch_piece(placed: PlacedPiece, model: NgramModel) -> tuple[list[Sketches], Ints]:
    """Also gives each text's bytes."""
    batches = ((Sketches.of(each, model), pc.binary_length(each)) for each in placed.texts())
    parts, lengths = zip(*batches, strict=True)
    return list(parts), np.concatenate(lengths)


def _with_kept_bytes(pieces: Pieces, is_kept: Bools, lengths: list[Ints]) -> Pieces:
    masks = np.split(is_kept, [piece.first_row for piece in pieces[1:]])
    return tuple(
        replace(piece, n_bytes=int(sizes[mask].sum()))
        for piece, mask, sizes in zip(pieces, masks, lengths, strict=True)
    )
