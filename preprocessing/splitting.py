"""Giving a corpus's rows their places, where a plain shuffle would part copies or documents."""

from dataclasses import replace

import numpy as np

from noisyor.network.arrays import Bools
from noisyor.preprocessing import holdout
from noisyor.preprocessing.corpus import FIRST_COPY, Corpus, PlacedPiece, training_rows
from noisyor.progress import SILENT, Progress


def split_corpus(
    corpus: Corpus, progress: Progress = SILENT, is_kept: Bools | None = None
) -> Corpus:
    """Place the training input's rows, or those that are kept, and part no document."""
    if is_kept is None and corpus.documents is None and corpus.taught is None:
        return corpus
    first = corpus.train[0]
    is_kept = np.ones(first.input_rows, bool) if is_kept is None else is_kept
    documents = np.flatnonzero(is_kept) if corpus.documents is None else corpus.documents[is_kept]
    taught = corpus.taught and corpus.taught._replace(rows=corpus.taught.rows[is_kept])
    n_new = max(taught.count_new(), 3) if taught and not taught.rows.all() else len(documents)
    n_held = n_new - training_rows(n_new, corpus.held_out)
    order = holdout.order_rows(
        documents, n_held, first.seed, progress, taught.rows if taught else None
    )
    return replace(
        corpus,
        train=placed_in_order(corpus.train, is_kept, order),
        n_train=order.n_train,
        n_test=corpus.n_test if corpus.test else len(documents) - order.n_train,
        n_validation=order.n_validation,
    )


def placed_in_order(
    pieces: tuple[PlacedPiece, ...], is_kept: Bools, order: holdout.Order
) -> tuple[PlacedPiece, ...]:
    """The pieces of one input. `order` is that of its kept rows."""
    positions = FIRST_COPY - 1 + np.cumsum(~is_kept)
    positions[is_kept] = order.positions
    tables = np.split(positions, [piece.first_row for piece in pieces[1:]])
    return tuple(
        replace(
            piece,
            input_rows=len(order.positions),
            train_rows=order.n_train,
            position_table=table,
            n_validation=order.n_validation,
        )
        for piece, table in zip(pieces, tables, strict=True)
    )
