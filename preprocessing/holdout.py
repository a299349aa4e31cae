"""Which rows are for validation, training and testing. A document's passages stay together."""

from typing import NamedTuple

import numpy as np

from noisyor.network.arrays import Bools, Ints
from noisyor.preprocessing.shards import ROWS_PER_SHARD
from noisyor.preprocessing.shuffle import shuffled_positions
from noisyor.preprocessing.validation import count_validation_rows, most_validation_rows
from noisyor.progress import SILENT, Progress

_FEWEST_DOCUMENTS = 3  # To hold out one of two would be to lose half of the subjects.
_STRETCHES = 20
_VALIDATION, _TRAINING, _TEST = range(3)


class Order(NamedTuple):
    positions: Ints  # Each row's. Validation comes first and testing last, each shuffled by row.
    n_train: int  # With the validation rows.
    n_validation: int | None  # None if each row is a document, so that any first rows will do.


def numbered(documents: Ints) -> Ints:
    """From 0, in the order in which they first appear."""
    if (np.diff(documents) > 0).all():
        return np.arange(len(documents))
    _, firsts, codes = np.unique(documents, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(firsts))[codes])


def order_rows(
    documents: Ints,
    n_test: int,
    seed: int,
    progress: Progress = SILENT,
    is_taught: Bools | None = None,
) -> Order:
    """Hold out about `n_test` rows. Rows with the same number in `documents` are one document's.

    A document whose rows have mostly taught the model already is not held out, if another can be.
    """
    n_rows, documents = len(documents), numbered(documents)
    positions = shuffled_positions(np.arange(n_rows), n_rows, seed)
    n_documents = int(documents.max()) + 1
    if n_documents == n_rows:
        if is_taught is not None:
            lasts = _untaught(np.argsort(-positions), is_taught, progress)
            is_test = np.isin(documents, lasts[:n_test])
            positions, n_test = np.argsort(np.lexsort((positions, is_test))), int(is_test.sum())
        return Order(positions, n_rows - n_test, None)
    if n_documents < _FEWEST_DOCUMENTS:
        stretches = np.argsort(np.argsort(documents, kind="stable")) * _STRETCHES // n_rows
        documents = numbered(stretches)
        if n_test:
            progress.warn(
                f"With only {n_documents} document{'s' * (n_documents > 1)}, none can be held "
                "out, so stretches of passages are. The scores say nothing of other documents; "
                "--test names some."
            )
    sizes = np.bincount(documents)
    shuffled = np.argsort(shuffled_positions(np.arange(len(sizes)), len(sizes), seed))
    sides = np.full(len(sizes), _TRAINING)
    testable: Ints = shuffled
    if is_taught is not None:
        testable = _untaught(shuffled, 2 * np.bincount(documents, is_taught) > sizes, progress)
    sides[_choose(testable, sizes, n_test, n_rows - 2)] = _TEST
    n_train = int(sizes[sides == _TRAINING].sum())
    n_first = min(n_train, ROWS_PER_SHARD)
    others = shuffled[sides[shuffled] == _TRAINING]
    chosen = _choose(others, sizes, count_validation_rows(n_first), most_validation_rows(n_first))
    sides[chosen] = _VALIDATION
    order = np.lexsort((positions, sides[documents]))
    return Order(np.argsort(order), n_train, int(sizes[chosen].sum()))


def _untaught(shuffled: Ints, is_taught: Bools, progress: Progress) -> Ints:
    if is_taught.all():
        progress.warn(
            "The earlier model has learned from all these documents, so the scores say nothing of "
            "others; --test names some."
        )
        return shuffled
    progress.note(
        f"The earlier model has learned from {is_taught.sum():,} of these {len(is_taught):,} "
        "documents, so only others are held out."
    )
    return np.asarray(shuffled[~is_taught[shuffled]])


def _choose(shuffled: Ints, sizes: Ints, wanted: int, most: int) -> Ints:
    """The first few documents, whose rows are nearest to `wanted` in ratio, and at most `most`."""
    if not wanted:
        return shuffled[:0]
    # Those that are far too long wait until last, the shortest first.
    lengths = sizes[shuffled]
    waiting = shuffled[np.argsort(lengths * (lengths > min(2 * wanted, most)), kind="stable")]
    totals = np.cumsum(sizes[waiting])
    misses = np.abs(np.log(totals[totals <= most] / wanted))
    return waiting[: misses.argmin() + 1 if len(misses) else 0]
