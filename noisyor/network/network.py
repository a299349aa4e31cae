"""A structure with its weights."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from noisyor.errors import require
from noisyor.network.arrays import Floats, Ints, Matrix, as_binary, as_sparse
from noisyor.network.documents import Documents
from noisyor.network.exposure import PLAIN, Exposure
from noisyor.network.sampling import draw_rows
from noisyor.network.structure import Structure

# Wide enough for any model (exp(-1e4) is 0), and narrow enough that no sum or ratio overflows.
MIN_LEAK = 1e-100
MAX_THETA = 1e4


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A noisy-OR Bayesian network.

    Node `i` is off with probability `exp(-leaks[i] - sum(weights[k, i] for k that are on))`.
    The visible nodes come first, and topic `t` is node `n_visible + t`. For a visible node, the
    leak is multiplied by the row's exposure, and the weights by `exposure ** exposure_power`. In
    the paper's model the exposure is always 1. The examples' `network` is the one below.

    Examples
    --------
    >>> network = noisyor.Network.from_arrays([[0, 0], [3, 0]], leaks=[0.01, 0.5], n_visible=1)
    >>> network
    Network(n_visible=1, layers=(1,), edges=1)
    """

    structure: Structure
    parameters: Floats
    exposure: Exposure = PLAIN
    outline: Ints | None = None  # Each topic's theme, or -1. It has no part in the probabilities.
    # (topics, words): how much likelier a word is in a theme's documents. It only names the theme.
    theme_words: sparse.csr_array | None = None
    # VI leaves a topic at 0 if max-product rules it out, and a row's words give it lower odds.
    least_odds: float = 0.0

    def __post_init__(self) -> None:
        values = np.array(self.parameters, dtype=np.float64)
        values.flags.writeable = False
        object.__setattr__(self, "parameters", values)
        expected = self.structure.n_parameters
        require(values.shape == (expected,), f"Expected {expected} parameters, not {values.shape}.")
        for value in values[~((values >= 0) & (values <= MAX_THETA))][:1]:
            require(False, f"Weights and leaks must be from 0 to {MAX_THETA:g}; one is {value}.")
        leaks = self.leaks
        for node in np.flatnonzero(leaks < MIN_LEAK)[:1]:
            require(
                False, f"Node {node} has a leak of {leaks[node]}; make it at least {MIN_LEAK:g}."
            )
        require(
            0 <= self.least_odds <= 1, f"least_odds must be from 0 to 1, not {self.least_odds}."
        )
        if self.outline is not None:
            themes, topics = self.outline, np.arange(self.structure.n_hidden)
            require(
                themes.shape == topics.shape
                and themes.dtype.kind == "i"
                and ((themes == -1) | ((topics < themes) & (themes < len(topics)))).all(),
                "An outline must put each topic under a later one, or under -1.",
            )
        if (shared := self.theme_words) is not None:
            shared.check_format(full_check=True)
            require(
                shared.shape == (self.structure.n_hidden, self.n_visible)
                and ((shared.data > 0) & (shared.data <= 1)).all(),
                "The themes' words must be probabilities, by topic and word.",
            )

    @classmethod
    def from_arrays(
        cls,
        weights: Matrix,
        leaks: ArrayLike,
        n_visible: int,
        *,
        weight_groups: Matrix | None = None,
        leak_groups: ArrayLike | None = None,
        frozen_weights: Matrix | None = None,
        frozen_leaks: ArrayLike | None = None,
    ) -> "Network":
        """Make a network from its weights and leaks.

        Parameters
        ----------
        weights : dense or sparse matrix of shape (nodes, nodes)
            It is indexed by [parent, child], and 0 means that there is no edge.
        leaks : array of shape (nodes,)
            The weight with which each node comes on by itself.
        n_visible : int
            The number of visible nodes, which come first.
        weight_groups, leak_groups : arrays, optional
            Entries with the same positive number are tied in training, and must be equal.
        frozen_weights, frozen_leaks : arrays, optional
            Marked entries never change in training, and nor does anything tied to them.

        Returns
        -------
        Network

        Examples
        --------
        >>> noisyor.Network.from_arrays([[0, 0], [3, 0]], [0.01, 0.5], 1).leaks.tolist()
        [0.01, 0.5]
        """
        matrix = as_sparse(weights, "weights").T.tocsr().tocoo()
        n_nodes = matrix.shape[0]
        require(matrix.shape[1] == n_nodes, f"weights must be square, not {matrix.shape[::-1]}.")
        require(
            isinstance(n_visible, int | np.integer) and 1 <= n_visible <= n_nodes,
            f"n_visible must be a whole number from 1 to {n_nodes}, not {n_visible!r}.",
        )
        children, parents = matrix.coords

        def per_edge(values: Matrix | None, name: str) -> Floats:
            if values is None or not matrix.nnz:
                return np.zeros(matrix.nnz)
            table = as_sparse(values, name)
            require(table.shape == matrix.shape, f"{name} must have the shape of weights.")
            return np.asarray(table[parents, children])

        def per_node(values: ArrayLike | None, name: str) -> Floats:
            array = np.zeros(n_nodes) if values is None else np.asarray(values, np.float64)
            require(
                array.shape == (n_nodes,),
                f"{name} must hold one value for each of {n_nodes} nodes, not {array.shape}.",
            )
            return array

        thetas = np.r_[matrix.data, per_node(leaks, "leaks")]
        groups = np.r_[
            per_edge(weight_groups, "weight_groups"), per_node(leak_groups, "leak_groups")
        ]
        fixed = np.r_[
            per_edge(frozen_weights, "frozen_weights"), per_node(frozen_leaks, "frozen_leaks")
        ]
        labels = np.where(groups > 0, groups, np.arange(-len(thetas), 0))
        _, firsts, ties = np.unique(labels, return_index=True, return_inverse=True)
        for group in groups[(groups > 0) & (thetas != thetas[firsts][ties])][:1]:
            require(False, f"The tied values in group {group:g} differ; make them equal.")
        layers = [n_nodes - n_visible] if n_nodes > n_visible else []
        frozen = np.bincount(ties, fixed != 0) > 0
        structure = Structure.build(n_visible, layers, parents, children, ties, frozen)
        return cls(structure, thetas[firsts])

    @property
    def n_visible(self) -> int:
        """The number of visible nodes, which are the words and landmarks, or a table's columns."""
        return self.structure.n_visible

    @property
    def n_landmarks(self) -> int:
        """How many of the first visible nodes are landmarks, and not words."""
        return self.exposure.n_landmarks

    @property
    def weights(self) -> sparse.csr_array:
        """A sparse (nodes, nodes) copy of the weights, indexed by [parent, child]."""
        structure = self.structure
        values, _ = structure.expand(self.parameters)
        shape = (structure.n_nodes, structure.n_nodes)
        return sparse.csr_array((values, (structure.parents, structure.children)), shape=shape)

    @property
    def leaks(self) -> Floats:
        """Each node's leak, which is the weight with which it comes on by itself."""
        return self.structure.expand(self.parameters)[1]

    @property
    def exposure_levels(self) -> Floats:
        """The exposures that a row may have. A longer row has a higher one."""
        return self.exposure.levels

    @property
    def exposure_prior(self) -> Floats:
        """The prior probability of each of the `exposure_levels`."""
        return self.exposure.prior

    @property
    def exposure_power(self) -> float:
        """The power, from 0 to 1, to which an exposure is raised before it scales the weights."""
        return self.exposure.power

    def exposures(self, X: Matrix) -> Floats:
        """Give each row's exposure, which follows from its number of words.

        Parameters
        ----------
        X : matrix of shape (rows, n_visible)

        Returns
        -------
        ndarray of shape (rows,)

        Examples
        --------
        >>> network.exposures([[1], [0]]).tolist()
        [1.0, 1.0]
        """
        lengths = self.exposure.lengths(Documents.from_matrix(as_binary(X, self.n_visible, "X")))
        return np.asarray(self.exposure.levels[self.exposure.level_of(lengths)])

    def approximate_marginals(self) -> Floats:
        """Estimate each node's probability of being on, as if its parents were independent.

        Returns
        -------
        ndarray of shape (nodes,)

        Examples
        --------
        >>> network.approximate_marginals().round(2).tolist()
        [0.38, 0.39]
        """
        structure = self.structure
        weights, leaks = structure.expand(self.parameters)
        on = np.zeros(structure.n_nodes)
        for _ in range(structure.heights.max() + 1):
            spared = np.log(np.maximum(1 + on[structure.parents] * np.expm1(-weights), 1e-300))
            on = -np.expm1(np.bincount(structure.children, spared, len(on)) - leaks)
        return on

    def sample(
        self, n_rows: int, seed: int | np.random.Generator | None = None
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Draw rows from the network.

        Parameters
        ----------
        n_rows : int
        seed : int or Generator, optional

        Returns
        -------
        visible, hidden : scipy.sparse.csr_array
            Each has a 1 where a node of that kind is on in a row.

        Examples
        --------
        >>> round(float(network.sample(10_000, seed=0)[1].mean()), 1)
        0.4
        """
        require(n_rows >= 0, f"n_rows must not be negative, and is {n_rows}.")
        random = np.random.default_rng(seed)
        rows = draw_rows(self.structure, self.parameters, self.exposure, n_rows, random)
        return rows[:, : self.n_visible], rows[:, self.n_visible :]

    def __repr__(self) -> str:
        structure = self.structure
        return (
            f"Network(n_visible={self.n_visible}, layers={structure.layers}, "
            f"edges={structure.n_edges})"
        )
