"""Simpler models whose held-out log likelihood is exact: a tree, and a mixture.

Each chooses its smoothing on a slice of the training split, and then learns from that slice too.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from noisyor.errors import require
from noisyor.network.arrays import Floats, Ints
from noisyor.network.documents import Documents
from noisyor.preprocessing.shards import Split

MAX_TREE_WORDS = 30_000  # Four bytes for each ordered pair: 3.6 GB.
MAX_MIXTURE_ROWS = 100_000
_MAX_HELD_ROWS, _ROWS_AT_ONCE, _WORDS_AT_ONCE = 4096, 8192, 512
_TREE_STRENGTHS = 2.0 ** np.arange(-2, 11)
_FOLDS, _SEED_ROWS, _MAX_SWEEPS, _PATIENCE = 10, 4, 25, 3
_LEAST_PROGRESS = 0.005  # Nats a document, in one sweep.
_FAINT = 0.01  # Of a row's largest responsibility. Dropping fainter ones keeps the counts sparse.


def chow_liu(train: Split, test: Split) -> float:
    """The mean test log likelihood under the tree of words with the most mutual information."""
    require(
        train.n_words <= MAX_TREE_WORDS,
        f"The Chow-Liu tree holds a table of words by words, so it takes at most "
        f"{MAX_TREE_WORDS:,} words, not {train.n_words:,}. Use a smaller vocabulary.",
    )
    _check(train, test)
    held = _first_rows(train, _held_rows(train.n_rows))
    together = np.zeros((train.n_words, train.n_words), np.int32)
    for shard in train:
        _add_pairs(together, shard.to_matrix(train.n_words), 1)
    tree = _grow_tree(together, train.n_rows)
    # The edges were picked for their counts, so only rows that had no say can judge the smoothing.
    _add_pairs(together, held, -1)
    trial = _grow_tree(together, train.n_rows - held.shape[0])
    strength = max(_TREE_STRENGTHS, key=lambda value: _tree_scores(trial, value, held).sum())
    return _mean_over(test, partial(_tree_scores, tree, strength))


def bernoulli_mixture(train: Split, test: Split, seed: int, components: int = 500) -> float:
    """The mean test log likelihood under a mixture of independent words, fitted by EM.

    It learns from the first `MAX_MIXTURE_ROWS` training rows, which are in random order.
    """
    require(components >= 1, f"components must be at least 1, not {components}.")
    _check(train, test)
    rows = _first_rows(train, MAX_MIXTURE_ROWS).astype(np.float32)
    n_held = _held_rows(rows.shape[0])
    held, rest = rows[:n_held], rows[n_held:]
    counts, shrinkage = _fit_mixture(rest, held, components, np.random.default_rng(seed))
    counts.add(held, _responsibilities(counts.mixture(shrinkage), held), 1)
    counts.frequencies = _frequencies(rows)
    return _mean_over(test, partial(_mixture_scores, counts.mixture(shrinkage)))


def _check(train: Split, test: Split) -> None:
    require(train.n_rows >= 2, f"A baseline needs 2 training documents, and has {train.n_rows}.")
    require(test.n_rows, "There are no test documents to score.")
    require(
        train.n_words == test.n_words,
        f"The training split has {train.n_words} words, and the test split {test.n_words}.",
    )


def _held_rows(n_rows: int) -> int:
    return min(max(n_rows // 10, 1), _MAX_HELD_ROWS)


def _first_rows(split: Split, count: int) -> sparse.csr_array:
    n_shards = int(np.searchsorted(np.cumsum(split.shard_rows), count)) + 1
    documents = Documents.concatenate(list(split.part(0, n_shards)))
    return documents.slice(0, count).to_matrix(split.n_words)


def _mean_over(split: Split, scores: Callable[[sparse.csr_array], Floats]) -> float:
    batches = (batch for shard in split for batch in shard.batches(_ROWS_AT_ONCE))
    sums = (scores(batch.to_matrix(split.n_words)).sum(dtype=np.float64) for batch in batches)
    return float(sum(sums) / split.n_rows)


class _Tree(NamedTuple):
    """Word 0 is the root. The rest is counts of training documents."""

    parents: Ints  # (words,)
    alone: Ints  # (words,)
    with_parent: Ints  # (words,)
    n_rows: int


def _add_pairs(together: Ints, rows: sparse.csr_array, sign: int) -> None:
    by_word = rows.T.tocsr()
    for first in range(0, len(together), _WORDS_AT_ONCE):
        block = slice(first, first + _WORDS_AT_ONCE)
        together[block] += sign * (by_word[block] @ rows).toarray()


def _grow_tree(together: Ints, n_rows: int) -> _Tree:
    """Prim's algorithm, which needs the mutual information of only one word at a time."""
    alone = together.diagonal().astype(np.int64)

    def spread(counts: Ints) -> Floats:
        return np.asarray(counts * np.log(np.maximum(counts, 1)))

    margins = spread(alone) + spread(n_rows - alone)
    parents, best = np.zeros(len(alone), np.int64), np.full(len(alone), -np.inf)
    word, outside = 0, np.arange(1, len(alone))
    while outside.size:
        both, theirs, ours = together[word, outside], alone[outside], alone[word]
        cells = (both, ours - both, theirs - both, n_rows - ours - theirs + both)
        # The mutual information times the rows, less a constant.
        information = sum(map(spread, cells)) - margins[word] - margins[outside]
        better = information > best[outside]
        parents[outside[better]], best[outside[better]] = word, information[better]
        nearest = best[outside].argmax()
        word, outside = int(outside[nearest]), np.delete(outside, nearest)
    return _Tree(parents, alone, together[np.arange(len(alone)), parents], n_rows)


def _tree_scores(tree: _Tree, strength: float, rows: sparse.csr_array) -> Floats:
    """Each row's log likelihood, with `strength` documents at the word's frequency in each rate."""
    frequencies = (tree.alone + 0.5) / (tree.n_rows + 1)
    prior, above = strength * frequencies, tree.alone[tree.parents]
    if_on = (tree.with_parent + prior) / (above + strength)
    if_off = (tree.alone - tree.with_parent + prior) / (tree.n_rows - above + strength)
    if_on[0] = if_off[0] = frequencies[0]
    parents_on = rows[:, tree.parents]
    return np.asarray(
        np.log1p(-if_off).sum()
        + rows @ special.logit(if_off)
        + parents_on @ (np.log1p(-if_on) - np.log1p(-if_off))
        + (rows * parents_on) @ (special.logit(if_on) - special.logit(if_off))
    )


class _Shrinkage(NamedTuple):
    """How a component's rates are drawn toward the words' frequencies."""

    strength: float = 8.0  # Imagined documents at those frequencies.
    discount: float = 0.5  # Taken from each count and shared out, which suits rare words.

    def neighbours(self) -> Iterator["_Shrinkage"]:
        for factor in (0.5, 2):
            yield self._replace(strength=max(self.strength * factor, 0.25))
        for step in (-0.125, 0.125):
            yield self._replace(discount=max(self.discount + step, 0))


class _Mixture(NamedTuple):
    log_odds: Floats  # (words, components)
    empty: Floats  # (components,), the log joint of the component and an empty document


class _Counts:
    """The expected number of documents in each component, in all and with each word."""

    def __init__(self, frequencies: Floats, components: int) -> None:
        self.frequencies = frequencies
        self.words = np.zeros((len(frequencies), components), np.float32)
        self.sizes = np.zeros(components)

    def add(self, rows: sparse.csr_array, shares: sparse.csr_array, sign: int) -> None:
        self.words += (rows.T.tocsr() @ (sign * shares)).toarray()
        np.maximum(self.words, 0, out=self.words)  # Taking away can round below zero.
        self.sizes = np.maximum(self.sizes + sign * shares.sum(axis=0, dtype=np.float64), 0)

    def mixture(self, shrinkage: _Shrinkage) -> _Mixture:
        frequencies, sizes = self.frequencies[:, None], self.sizes.astype(np.float32)
        taken = np.minimum(self.words, shrinkage.discount)
        present = self.words - taken
        present += frequencies * (taken.sum(axis=0) / frequencies.sum())
        np.minimum(present, sizes, out=present)
        absent = sizes - present
        present += shrinkage.strength * frequencies
        absent += shrinkage.strength * (1 - frequencies)
        log_odds = np.log(present / absent)
        log_absent = -np.log1p(present / absent).sum(axis=0, dtype=np.float64)
        weights = (self.sizes + 1) / (self.sizes + 1).sum()
        return _Mixture(log_odds, np.log(weights) + log_absent)


def _frequencies(rows: sparse.csr_array) -> Floats:
    return np.asarray((rows.sum(axis=0) + 0.5) / (rows.shape[0] + 1), np.float32)


def _mixture_scores(mixture: _Mixture, rows: sparse.csr_array) -> Floats:
    joint = rows.astype(np.float32) @ mixture.log_odds + mixture.empty
    best = joint.max(axis=1)
    return np.asarray(best + np.log(np.exp(joint - best[:, None]).sum(axis=1)))


def _responsibilities(mixture: _Mixture, rows: sparse.csr_array) -> sparse.csr_array:
    joint = rows @ mixture.log_odds + mixture.empty.astype(np.float32)
    joint -= joint.max(axis=1, keepdims=True)
    row, component = np.nonzero(joint > np.log(_FAINT))
    shares = np.exp(joint[row, component])
    shares /= np.bincount(row, shares)[row]
    return sparse.csr_array((shares, (row, component)), shape=joint.shape)


def _seed_shares(n_rows: int, components: int, random: np.random.Generator) -> sparse.csr_array:
    """A few random rows for each component, and no component yet for the other rows."""
    chosen = random.permutation(n_rows)[: _SEED_ROWS * components]
    places = (chosen, np.arange(len(chosen)) % components)
    return sparse.csr_array((np.ones(len(chosen), np.float32), places), shape=(n_rows, components))


def _tune(
    counts: _Counts, shrinkage: _Shrinkage, held: sparse.csr_array
) -> tuple[float, _Shrinkage]:
    """One step uphill on the held-out rows, and their mean log likelihood there."""
    return max(
        (float(_mixture_scores(counts.mixture(option), held).mean()), option)
        for option in {shrinkage, *shrinkage.neighbours()}
    )


def _fit_mixture(
    rows: sparse.csr_array, held: sparse.csr_array, components: int, random: np.random.Generator
) -> tuple[_Counts, _Shrinkage]:
    """Incremental EM, in which each fold of the rows is assigned by the counts of the others.

    In plain EM a document's own rare words hold it in whichever component it first joins.
    """
    n_folds, seeds = min(_FOLDS, rows.shape[0]), _seed_shares(rows.shape[0], components, random)
    folds = [rows[first::n_folds] for first in range(n_folds)]
    shares = [seeds[first::n_folds] for first in range(n_folds)]
    counts, shrinkage = _Counts(_frequencies(rows), components), _Shrinkage()
    counts.add(rows, seeds, 1)
    best_score, best, stalled = -np.inf, (counts, shrinkage), 0
    for _ in range(_MAX_SWEEPS):
        for index, fold in enumerate(folds):
            counts.add(fold, shares[index], -1)
            shares[index] = _responsibilities(counts.mixture(shrinkage), fold)
            counts.add(fold, shares[index], 1)
        score, shrinkage = _tune(counts, shrinkage, held)
        stalled = 0 if score > best_score + _LEAST_PROGRESS else stalled + 1
        if score > best_score:
            best_score, best = score, (deepcopy(counts), shrinkage)
        if stalled == _PATIENCE:
            break
    return best
