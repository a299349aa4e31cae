"""Perturb-and-max-product (Lazaro-Gredilla et al., 2021): the baseline that has no training.

An entry is the OR of several ANDs, each of one of its row's *uses* and one shared *feature* cell.
Parallel damped max-product runs over both kinds at once. The messages are PGMax's, without its
factor graph, which is built in Python one AND at a time. Features lie along the vector lanes.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from noisyor.inference.numba_engine.compiler import entry_point, inlined
from noisyor.inference.numba_engine.dense import lanes
from noisyor.inference.numba_engine.dense.lanes import WIDTH, Lanes, larger, load, smaller, store
from noisyor.network.arrays import Bools, Floats, Ints, starts_of
from noisyor.network.tied import placements

ITERATIONS = 1000
_WARM_UP = 10  # At first, messages move while no belief does.
_DAMPING, _CERTAIN, _ABSENT = 0.5, 1e6, -1e12


class Problem(NamedTuple):
    """For each feature, AND `a` joins a use at `places[a]` and `cells[a]`, under `columns[a]`."""

    n_features: int
    columns: Ints  # Sorted.
    places: Ints
    cells: Ints
    use_odds: float  # Log odds, like the next two.
    cell_odds: float
    entry_odds: float  # That an entry is as it was seen.


class _Side(NamedTuple):
    """The uses, or the cells."""

    offsets: Ints  # (blocks,), where each block of ANDs finds its variables
    belief: Floats
    next_belief: Floats
    message: Floats  # (rows * blocks * lanes,), from the ANDs


def factorization_problem(n_columns: int, rank: int, prior: float) -> Problem:
    columns = np.arange(n_columns)
    return Problem(rank, columns, 0 * columns, columns, logit(prior), logit(prior), _CERTAIN)


def deconvolution_problem(features: tuple[int, ...], image: tuple[int, ...]) -> Problem:
    """With the priors of the method's authors."""
    pixels = placements(features[1:], image).ravel()
    order = np.argsort(pixels, kind="stable")
    places, cells = np.divmod(order, features[1] * features[2])
    odds = (logit(1e-75), logit(0.25), -logit(1e-100))
    return Problem(features[0], pixels[order], places, cells, *odds)


def sample(
    problem: Problem,
    rows: Bools,
    random: np.random.Generator,
    iterations: int = ITERATIONS,
    cells: Bools | None = None,
) -> tuple[Bools, Bools]:
    """Uses as (rows, places, features), and cells as (cells, features), which may be clamped."""
    n_places, n_cells = problem.places.max() + 1, problem.cells.max() + 1
    uses = problem.use_odds + random.logistic(size=(len(rows), n_places, problem.n_features))
    if cells is None:
        shared = problem.cell_odds + random.logistic(size=(n_cells, problem.n_features))
    else:
        shared = np.where(cells, _CERTAIN, -_CERTAIN)
    found = beliefs(problem, rows, uses, shared, iterations)
    return found[0] > 0, found[1] > 0


def reconstruct(problem: Problem, uses: Bools, cells: Bools) -> Bools:
    fired = (uses[:, problem.places] & cells[None, problem.cells]).any(axis=2)
    return np.logical_or.reduceat(fired, starts_of(np.bincount(problem.columns))[:-1], axis=1)


def held_out_error(
    problem: Problem, train: Bools, test: Bools, random: np.random.Generator, iterations: int
) -> tuple[Bools, float]:
    """The cells that `train` gives, and the share of `test` that is wrong with those clamped."""
    _, cells = sample(problem, train, random, iterations)
    uses, _ = sample(problem, test, random, iterations, cells)
    return cells, float(np.mean(reconstruct(problem, uses, cells) != test))


def beliefs(
    problem: Problem, rows: Bools, uses: Floats, cells: Floats, iterations: int
) -> tuple[Floats, Floats]:
    """From the log odds of each variable alone to its max-marginal ones."""
    blocks = np.arange(0, problem.n_features, WIDTH)
    width = len(blocks) * WIDTH
    n_messages = len(rows) * len(problem.columns) * width
    sides, unaries = [], []
    for indices, odds in ((problem.places, uses), (problem.cells, cells)):
        unary = np.full((*odds.shape[:-1], width), _ABSENT, np.float32)
        unary[..., : problem.n_features] = odds
        offsets = (indices[:, None] * width + blocks[None]).ravel()
        sides.append(
            _Side(offsets, unary.flatten(), unary.flatten(), np.zeros(n_messages, np.float32))
        )
        unaries.append(unary)
    starts = starts_of(np.bincount(problem.columns) * len(blocks))
    evidence = np.where(rows, problem.entry_odds, -problem.entry_odds).astype(np.float32, order="C")
    upward, downward = np.zeros((2, n_messages), np.float32)
    for iteration in range(iterations):
        _iterate(evidence, starts, sides[0], sides[1], upward, downward)
        if iteration > _WARM_UP and all(
            np.array_equal(side.belief, side.next_belief) for side in sides
        ):
            break  # A fixed point.
        for side, unary in zip(sides, unaries, strict=True):
            side.belief[:], side.next_belief[:] = side.next_belief, unary.ravel()
    found = (side.belief.reshape(unary.shape) for side, unary in zip(sides, unaries, strict=True))
    uses, cells = (each[..., : problem.n_features] for each in found)
    return uses, cells


@inlined
def _damp(messages: Floats, at: int, new: Lanes) -> Lanes:
    damped = load(messages, at) * _DAMPING + new * (1 - _DAMPING)
    damped = lanes.if_below(lanes.absolute(damped), 1e-20, 0, damped)  # Subnormals are slow.
    store(messages, at, damped)
    return damped


@inlined
def _answer(side: _Side, variable: int, at: int, partner: Lanes, output: Lanes) -> None:
    """From an AND to one input, given what its other input and its output say."""
    message = _damp(side.message, at, larger(partner + output, 0) - larger(partner, 0))
    store(side.next_belief, variable, load(side.next_belief, variable) + message)


@entry_point
def _iterate(
    evidence: Floats, starts: Ints, uses: _Side, cells: _Side, upward: Floats, downward: Floats
) -> None:
    """An AND's output gets `downward` from its inputs, and `upward` from the entry's OR."""
    n_rows, n_columns = evidence.shape
    for row in range(n_rows):
        first_use, first_block = row * (len(uses.belief) // n_rows), row * starts[-1]
        for column in range(n_columns):
            total, best = lanes.spread(0), lanes.spread(_ABSENT)
            second = best
            for block in range(starts[column], starts[column + 1]):
                offer = load(downward, (first_block + block) * WIDTH)
                total = total + larger(offer, 0)
                second = larger(second, smaller(best, offer))
                best = larger(best, offer)
            best, second = lanes.two_largest(best, second)
            total = lanes.total(total) + evidence[row, column]
            for block in range(starts[column], starts[column + 1]):
                at = (first_block + block) * WIDTH
                use, cell = first_use + uses.offsets[block], cells.offsets[block]
                from_use = load(uses.belief, use) - load(uses.message, at)
                from_cell = load(cells.belief, cell) - load(cells.message, at)
                offer, output = load(downward, at), load(upward, at)
                rival = lanes.if_below(offer, best, best, second)
                _damp(upward, at, smaller(total - larger(offer, 0), 0 - smaller(rival, 0)))
                _damp(downward, at, smaller(from_use + from_cell, smaller(from_use, from_cell)))
                _answer(uses, use, at, from_cell, output)
                _answer(cells, cell, at, from_use, output)
