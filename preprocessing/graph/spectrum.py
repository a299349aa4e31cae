"""How many subjects the rows show, by Horn's parallel analysis.

On a small corpus the likelihood prefers no topics to readable ones, so it cannot give this count.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from noisyor.network.arrays import Floats

_WINDOW = 8  # Eigenvalues are summed in runs, since short texts spread their evidence over many.
_DEALS = 12
_DEVIATIONS = 3.5  # With so many deals, under one corpus of noise in a hundred gets that far.
_REDEALS = 12
_STAYING = 0.4


def tf_idf(rows: sparse.csr_array) -> sparse.csr_array:
    """Each row has a length of 1."""
    rarity = np.log((1 + rows.shape[0]) / (0.5 + rows.sum(axis=0)))
    weighted = rows @ sparse.diags_array(rarity)
    lengths = np.sqrt(weighted.power(2).sum(axis=1) + 1e-12)
    return sparse.csr_array(sparse.diags_array(1 / lengths) @ weighted, dtype=np.float32)


def leading_directions(rows: sparse.csr_array, count: int) -> tuple[Floats, Floats]:
    """The greatest eigenvalues of the columns' products with each other, and their vectors.

    A column's product with itself is left out, or else every common word would be a direction.
    """
    n_columns, own = rows.shape[1], rows.power(2).sum(axis=0)
    if n_columns <= 10 * count:
        values, vectors = np.linalg.eigh((rows.T @ rows).toarray() - np.diag(own))
    else:
        columns, own = rows.T.tocsr(), own.astype(rows.dtype)
        # The shift keeps the operator from being zero, which the solver refuses.
        shifted = LinearOperator(
            (n_columns, n_columns), lambda v: columns @ (rows @ v) + (1 - own) * v, dtype=rows.dtype
        )
        values, vectors = eigsh(
            shifted, count, which="LA", v0=np.cos(np.arange(n_columns, dtype=rows.dtype)), tol=1e-2
        )
        values = values - 1
    order = np.argsort(-values, kind="stable")[:count]
    return values[order], vectors[:, order]


def count_subjects(rows: sparse.csr_array, most: int, random: np.random.Generator) -> int:
    """How many directions stand above those of the same words, dealt out at random.

    The first direction is the words' frequencies, and does not count.
    """
    rows = rows[:, np.flatnonzero(rows.sum(axis=0) >= 2)]  # No other word can tie rows together.

    def strengths(matrix: sparse.csr_array, count: int) -> Floats:
        """(2, count): each eigenvalue alone, and the run that it begins."""
        values = leading_directions(tf_idf(matrix), count + _WINDOW)[0][1:]
        padded = np.r_[np.maximum(values, 0), np.zeros(count + _WINDOW)]
        return np.array([padded[:count], np.convolve(padded, np.ones(_WINDOW), "valid")[:count]])

    firsts = np.hstack([strengths(dealt(rows, random), 1) for _ in range(_DEALS)])
    # One eigenvalue must beat the greatest of chance, and a run must beat the run of its own rank.
    chance = firsts.mean(axis=1, keepdims=True).repeat(most, axis=1)
    chance[1, 1:] = strengths(dealt(rows, random), most)[1, 1:]
    margins = _DEVIATIONS * firsts.std(axis=1, ddof=1, keepdims=True) + 1e-3
    stands_out = (strengths(rows, most) > chance + margins).any(axis=0)
    return int(np.argmin(np.r_[stands_out, False]))


def count_regions(rows: sparse.csr_array) -> int:
    """How many sets of landmarks keep to themselves.

    The likelihood cannot tell: a text's landmarks are neighbours, so it pays for ever smaller
    topics. A walk goes from a landmark to another of the same text. For each set that the walk
    tends to stay in, it has an eigenvalue near the chance of staying.
    """
    together = (rows.T @ rows).toarray().astype(np.float32)
    counts = together.diagonal().copy()
    np.fill_diagonal(together, 0)
    # A text that is near one landmark alone keeps the walk there.
    np.fill_diagonal(together, (rows.sum(axis=1) == 1) @ rows)
    scales = 1 / np.sqrt(np.maximum(together.sum(axis=1), counts) + 1e-9)
    return int((np.linalg.eigvalsh(together * scales * scales[:, None]) > _STAYING).sum())


def dealt(rows: sparse.csr_array, random: np.random.Generator) -> sparse.csr_array:
    """The same words in random rows. Each row keeps its length, and each word its count."""
    homes, words = rows.tocoo().row.astype(np.int64), random.permutation(rows.indices)
    for _ in range(_REDEALS):  # A row cannot hold a word twice.
        cells = homes * rows.shape[1] + words
        order = np.argsort(cells, kind="stable")
        twice = order[1:][np.diff(cells[order]) == 0]
        if not len(twice):
            break
        again = random.random(len(words)) < 2 * len(twice) / len(words)
        again[twice] = True
        words[again] = random.permutation(words[again])
    return sparse.csr_array((np.ones(len(words), bool), (homes, words)), rows.shape).astype(float)
