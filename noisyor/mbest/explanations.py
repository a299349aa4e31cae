"""A row's M likeliest hidden states."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.errors import InputError, require
from noisyor.mbest.narrowing import Core
from noisyor.mbest.posterior import LogPosterior
from noisyor.mbest.search import DEFAULT_SECONDS, Deadline, Leaders, Task, search
from noisyor.network.arrays import Ints, Matrix
from noisyor.network.network import Network
from noisyor.network.unobserved import as_documents


class Explanation(NamedTuple):
    """One hidden state of a row."""

    state: Ints  # (hidden nodes,) of 0 and 1
    log_joint: float
    certified: bool  # No state that is missing from the list has a higher log joint.
    gap: float  # How much higher a missing one's might be. It is 0 when certified.


def m_best(
    network: Network,
    x: Matrix,
    m: int = 10,
    *,
    time_limit: float = DEFAULT_SECONDS,
    unobserved: Matrix | None = None,
) -> list[Explanation]:
    """List one row's likeliest hidden states, and prove that no likelier one is missing.

    Parameters
    ----------
    network : Network
    x : vector of 0 and 1
    m : int
        The number of states to list. A network that has fewer gives all that it has.
    time_limit : float
        After so many seconds, the best that were found are returned, and those whose rank is
        not proved have `certified=False`.
    unobserved : matrix, optional
        It has the shape of `x`, and marks the cells that were not recorded.

    Returns
    -------
    list of Explanation
        The best comes first. Each has its `state` and `log_joint`. `certified` says whether its
        rank is proved, and `gap` is the most by which a missing state could beat it.

    Examples
    --------
    >>> [(each.state.tolist(), each.certified) for each in noisyor.m_best(network, [1])]
    [([1], True), ([0], True)]
    """
    require(
        isinstance(network, Network),
        f"Pass a Network, such as `model.network_`, not a {type(network).__name__}.",
    )
    deadline, width = Deadline(time_limit), network.n_visible
    gaps = None if unobserved is None else _as_row(unobserved, "unobserved", width)
    row = as_documents(network.structure, _as_row(x, "x", width), gaps)
    posterior = LogPosterior.of(network, row)
    leaders, size = Leaders(posterior, m, deadline), posterior.n_variables
    whole = Core(posterior, np.arange(size), np.zeros(size, np.int8), leaders)
    ranking = search(Task(min(posterior.ceiling(), 0.0), whole.start), leaders)
    return [
        Explanation(found.assignment, found.log_score, found.certified, found.gap)
        for found in ranking.solutions
    ]


def _as_row(values: Matrix, name: str, n_visible: int) -> Matrix:
    """A vector, or a matrix of one row, either of which may be sparse."""
    try:
        row = values if sparse.issparse(values) else np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold 0 and 1; for a text, use `binarize`.") from error
    require(
        row.shape in ((n_visible,), (1, n_visible)),
        f"{name} must be one row of {n_visible} values, and has shape {row.shape}.",
    )
    return row.reshape(1, -1)
