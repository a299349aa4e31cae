"""`noisyor.factorize` and `noisyor.deconvolve`, and what they return."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from noisyor.errors import InputError, require
from noisyor.inference.queries import map_states
from noisyor.matrices import pictures, recipes
from noisyor.matrices.labels import are_names
from noisyor.network.arrays import Bools, Floats, Ints, Matrix
from noisyor.network.network import Network
from noisyor.network.tied import (
    STRONG,
    convolutional_layer,
    free_layer,
    split_parameters,
    word_weights,
)
from noisyor.progress import Progress, Warnings
from noisyor.topics.inputs import Table, as_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CELLS = 2**28
_MOST_EDGES = 2**24
_ROWS_TO_TELL_NAMES = 10
_MOSTLY_ON = 0.6
_WARNINGS = Warnings()


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """The binary features that `factorize` or `deconvolve` found, and where they are used.

    Features that no row uses are empty, and come last.

    Attributes
    ----------
    probabilities : ndarray
        The probability that a feature switches a cell on. Its shape is (features, columns), or
        for images (features, height, width).
    uses : ndarray of bool
        Which features each row uses. Its shape is (rows, features), or for images (images,
        features, down, across).
    error : float
        The share of the data's cells that `reconstruct()` gets wrong.
    network : Network
        The trained network. It has one topic for each entry of a row's `uses`.
    shape : tuple of int
        The shape of one row, or of one image.
    columns : tuple of str or None
        The names of a table's columns.

    Examples
    --------
    >>> found = noisyor.factorize(blocks, rank=2)
    >>> found.uses.shape
    (200, 2)
    """

    probabilities: Floats
    uses: Bools
    error: float
    network: Network
    shape: tuple[int, ...]
    columns: tuple[str, ...] | None = None

    @cached_property
    def features(self) -> Bools:
        """The cells that a feature puts on at least half the time."""
        return np.asarray(self.probabilities >= -np.expm1(-STRONG))

    @property
    def background(self) -> Bools:
        """The cells that are mostly on with no feature's help."""
        return _background(self.network).reshape(self.shape)

    def find_uses(self, X: Matrix) -> Bools:
        """Find the likeliest uses of these features in new rows or images.

        Parameters
        ----------
        X : matrix, or array of images

        Returns
        -------
        ndarray of bool
            It is laid out like `uses`, with one entry for each row of `X`.

        Examples
        --------
        >>> found = noisyor.factorize(blocks, rank=2)
        >>> found.find_uses([[1] * 8]).tolist()
        [[True, True]]
        """
        cells = _as_images(X) if len(self.shape) == 2 else _as_matrix(X, self.columns)[0]
        require(
            cells.shape[1:] == self.shape,
            f"The features were found in rows of shape {self.shape}, not {cells.shape[1:]}.",
        )
        return _states(self.network, cells).reshape(len(cells), *self.uses.shape[1:])

    def reconstruct(self, uses: Bools | None = None) -> Bools:
        """Rebuild each row as the union of the background and the features that it uses.

        Parameters
        ----------
        uses : ndarray of bool, optional
            By default these are the uses in the data that was fitted.

        Returns
        -------
        ndarray of bool

        Examples
        --------
        >>> found = noisyor.factorize(blocks, rank=2)
        >>> bool((found.reconstruct() == blocks).all())
        True
        """
        uses = self.uses if uses is None else np.asarray(uses, bool)
        require(
            uses.shape[1:] == self.uses.shape[1:],
            f"Each row of uses must have the shape {self.uses.shape[1:]}, not {uses.shape[1:]}.",
        )
        return _reconstruct(self.network, uses).reshape(len(uses), *self.shape)

    def picture(self, shape: tuple[int, int] | None = None) -> "Figure":
        """Draw the features.

        Parameters
        ----------
        shape : (int, int), optional
            If it is given, a matrix's features are drawn as images of this height and width.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> found = noisyor.factorize(blocks, rank=2)
        >>> found.picture().savefig("features.png")
        """
        return pictures.draw_features(self.probabilities, self.counts, shape, self.columns)

    @property
    def counts(self) -> Ints:
        """How often each feature is used."""
        return np.asarray(self.uses.reshape(*self.uses.shape[:2], -1).sum(axis=(0, 2)))

    def __repr__(self) -> str:
        return f"Features(shape={self.probabilities.shape}, error={self.error:.4f})"


def factorize(
    X: Matrix, rank: int, *, random_state: int = 0, progress: Progress = _WARNINGS
) -> Features:
    """Write a binary matrix as the Boolean product of `uses` and `features`.

    The examples' `blocks` has 200 rows, in which each half of 8 columns is on or off as one.

    Parameters
    ----------
    X : array, sparse matrix or data frame
        Any positive value means that the cell is present.
    rank : int
        The most features to find.
    random_state : int
    progress : Progress
        The object that receives warnings. By default they are Python warnings.

    Returns
    -------
    Features

    Examples
    --------
    >>> sorted(noisyor.factorize(blocks, rank=2).features.astype(int).tolist())
    [[0, 0, 0, 0, 1, 1, 1, 1], [1, 1, 1, 1, 0, 0, 0, 0]]
    """
    cells, names = _as_matrix(X)
    _check_data(cells, random_state, progress)
    n_columns = cells.shape[1]
    require(
        _is_whole(rank) and 1 <= rank <= n_columns,
        f"The rank must be a whole number from 1 to the {n_columns:,} columns, not {rank!r}.",
    )
    network = recipes.fit_factors(cells, int(rank), int(random_state), progress=progress)
    counts = _states(network, cells).sum(axis=0)
    order = np.argsort(-counts, kind="stable")
    weights = (word_weights(network) * (counts > 0)[:, None])[order]
    leaks = np.r_[network.leaks[:n_columns], network.leaks[n_columns:][order]]
    return _result(free_layer(weights, leaks), weights, cells, (rank,), names)


def deconvolve(
    images: Matrix,
    n_features: int,
    size: int | tuple[int, int],
    *,
    random_state: int = 0,
    progress: Progress = _WARNINGS,
) -> Features:
    """Find small features whose copies, at any places, make up binary images.

    Ask for one more feature than you expect, and for one more pixel in each direction.

    Parameters
    ----------
    images : array of shape (images, height, width)
    n_features : int
        The most features to find.
    size : int or (int, int)
        A feature's height and width.
    random_state : int
    progress : Progress
        The object that receives warnings. By default they are Python warnings.

    Returns
    -------
    Features

    Examples
    --------
    >>> images = np.zeros((36, 8, 8), bool)
    >>> for image, (y, x) in zip(images, np.ndindex(6, 6)):
    ...     image[y : y + 3, x : x + 3] = np.eye(3)
    >>> noisyor.deconvolve(images, n_features=2, size=4).error
    0.0
    """
    cells = _as_images(images)
    _check_data(cells, random_state, progress)
    image, sides = cells.shape[1:], tuple(size) if isinstance(size, tuple | list) else (size, size)
    require(
        _is_whole(n_features) and n_features >= 1,
        f"The number of features must be a whole number of at least 1, not {n_features!r}.",
    )
    require(
        len(sides) == 2
        and all(
            _is_whole(side) and 1 <= side <= most for side, most in zip(sides, image, strict=True)
        ),
        f"The size must be a height and a width that fit images of {image[0]} by {image[1]}, not "
        f"{size!r}.",
    )
    shape = (int(n_features), int(sides[0]), int(sides[1]))
    margin = recipes.overhang(shape)
    places = [whole - side + 1 + 2 * margin for whole, side in zip(image, shape[1:], strict=True)]
    n_edges = math.prod([*shape, *places])
    require(
        n_edges <= _MOST_EDGES,
        f"That makes a network of {n_edges:,} edges, and the limit is {_MOST_EDGES:,}; cut the "
        "images into tiles, or ask for fewer or smaller features.",
    )
    network = recipes.fit_patterns(cells, shape, int(random_state), progress=progress)
    counts = _states(network, cells).reshape(len(cells), shape[0], -1).sum(axis=(0, 2))
    order = np.argsort(-counts, kind="stable")
    weights, priors, leak = split_parameters(network, shape)
    weights = (weights * (counts > 0)[:, None, None])[order]
    network = convolutional_layer(weights, image, priors[order], leak, True, margin)
    return _result(network, weights, cells, (shape[0], *places), None)


def _result(
    network: Network,
    weights: Floats,
    cells: Bools,
    uses_shape: tuple[int, ...],
    names: tuple[str, ...] | None,
) -> Features:
    uses = _states(network, cells).reshape(len(cells), *uses_shape)
    error = float(np.mean(_reconstruct(network, uses) != cells.reshape(len(cells), -1)))
    return Features(-np.expm1(-weights), uses, error, network, cells.shape[1:], names)


def _states(network: Network, cells: Bools) -> Bools:
    rows = sparse.csr_array(cells.reshape(len(cells), -1))
    return np.asarray(map_states(network, rows, "numba").astype(bool).toarray())


def _reconstruct(network: Network, uses: Bools) -> Bools:
    strong = network.weights[network.n_visible :, : network.n_visible] >= STRONG
    states = sparse.csr_array(uses.reshape(len(uses), strong.shape[0]))
    return np.asarray((states @ strong).toarray() | _background(network))


def _background(network: Network) -> Bools:
    return np.asarray(network.leaks[: network.n_visible] >= STRONG)


def _is_whole(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _check_data(cells: Bools, seed: int, progress: Progress) -> None:
    require(_is_whole(seed) and 0 <= seed < 2**63, "The seed must be from 0 to 2^63 - 1.")
    require(
        len(cells) >= 2 and cells[0].size >= 2,
        f"The data has the shape {cells.shape}; at least 2 "
        f"{'rows' if cells.ndim == 2 else 'images'} of 2 cells are needed.",
    )
    require(cells.any(), "Every cell is 0, so there are no features to find.")
    if cells.mean() > _MOSTLY_ON:
        progress.warn(
            f"{cells.mean():.0%} of the cells are on. Any positive value counts, and features only "
            "put cells on; if that is not meant, threshold or invert the data."
        )


def _as_matrix(
    X: Matrix, columns: tuple[str, ...] | None = None
) -> tuple[Bools, tuple[str, ...] | None]:
    if hasattr(X, "columns") and len(X) >= _ROWS_TO_TELL_NAMES:
        _refuse_names(X)
    table = as_rows(X, unobserved=True)
    if not isinstance(table, Table):
        raise InputError("Pass a binary matrix with at least one row. For texts, use NoisyOR.")
    if columns and table.names:
        table = table.arranged(columns)
    require(
        table.unobserved is None or not table.unobserved.nnz,
        "Some cells are empty or missing; fill them in, or use NoisyOR with unobserved=True.",
    )
    require(
        math.prod(table.present.shape) <= MOST_CELLS,
        f"The matrix has more than {MOST_CELLS:,} cells; use NoisyOR, which keeps it sparse.",
    )
    return table.present.astype(bool).toarray(), table.names


def _refuse_names(frame: Matrix) -> None:
    """Numbers that name the rows would pass for a column that is always on."""
    names = list(getattr(frame, "column_names", frame.columns))
    for name in names if len(set(names)) == len(names) else ():
        require(
            not are_names(np.asarray(frame[name])),
            f"Column {name!r} differs in every row, so it is not binary; drop it, or make it the "
            "index.",
        )


def _as_images(images: Matrix) -> Bools:
    try:
        values = np.asarray(images)
    except ValueError as error:
        raise InputError("The images differ in size; crop or pad them to one.") from error
    require(
        values.ndim == 3 and values.size,
        f"Images must have the shape (images, height, width), not {values.shape}.",
    )
    require(
        values.dtype.kind in "biuf" and np.isfinite(values).all() and values.min() >= 0,
        "Images must hold 0 and 1; some values are negative, missing or not numbers.",
    )
    cells: Bools = values > 0
    require(
        not cells.any() or values[cells].min() == values.max(),
        "The images have shades of grey; threshold them first, as in `images > 127`.",
    )
    return cells
