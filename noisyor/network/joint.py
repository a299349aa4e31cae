"""The exact log joint."""

import numpy as np
from scipy import sparse

from noisyor.errors import require
from noisyor.network.arrays import Floats, Matrix, as_binary
from noisyor.network.network import Network
from noisyor.network.unobserved import as_documents

_BLOCK_ROWS = 2048  # Bounds the (rows, nodes) table of drives.


def log_odds(drive: Floats) -> Floats:
    """The log odds that a node is on, given its leak plus the weights of its active parents."""
    return np.asarray(drive + np.log(-np.expm1(-drive)))


def log_joint(
    network: Network, X: Matrix, states: Matrix, *, unobserved: Matrix | None = None
) -> Floats:
    """Give the exact log probability of each row together with its hidden state.

    Nodes that are off have no term of their own:
    `log p = -sum(leaks) + sum over nodes that are on of (log_odds(drive) - outgoing weight)`.
    If the network has levels of exposure, the log prior of the row's own level is added.

    Parameters
    ----------
    network : Network
    X : matrix of shape (rows, n_visible)
    states : matrix of shape (rows, hidden nodes)
    unobserved : matrix, optional
        It has the shape of `X`, and marks the cells that were not recorded.

    Returns
    -------
    ndarray of shape (rows,)

    Examples
    --------
    >>> noisyor.log_joint(network, [[0]], [[0]]).round(2).tolist()
    [-0.51]
    """
    documents = network.exposure.applied(as_documents(network.structure, X, unobserved))
    hidden = as_binary(states, network.structure.n_hidden, "states")
    n_rows = len(documents)
    require(hidden.shape[0] == n_rows, f"X has {n_rows} rows, and states has {hidden.shape[0]}.")
    everything = sparse.hstack([documents.to_matrix(network.n_visible), hidden], format="csr")
    gaps, result = (
        documents.gaps.to_matrix(network.n_visible),
        network.exposure.log_priors(documents),
    )
    weights, leaks, first_topic = network.weights, network.leaks, network.n_visible
    of_words, of_topics = (
        (weights[:, part], leaks[part]) for part in np.s_[:first_topic, first_topic:]
    )
    # A parent counts for `s**power / s`, so that `s` can then scale the whole drive.
    dilutions = network.exposure.dilutions(network.exposure.lengths(documents))
    for first in range(0, n_rows, _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        on, scales = everything[rows], documents.scales[rows]
        causes = on.astype(np.float64)
        causes.data *= dilutions[rows].repeat(np.diff(on.indptr))
        result[rows] += _terms(causes, on[:, :first_topic], *of_words, scales)
        result[rows] += _terms(on, on[:, first_topic:], *of_topics, np.ones(len(scales)))
        result[rows] += scales * _drives(causes, gaps[rows], *of_words).sum(axis=1)
    return result


def _drives(
    on: sparse.csr_array, wanted: sparse.csr_array, weights: sparse.csr_array, leaks: Floats
) -> sparse.csr_array:
    return (on @ weights).multiply(wanted) + wanted @ sparse.diags_array(leaks)


def _terms(
    on: sparse.csr_array,
    own: sparse.csr_array,
    weights: sparse.csr_array,
    leaks: Floats,
    scales: Floats,
) -> Floats:
    """Of the nodes that `weights` leads to. `own` says which of those are on."""
    odds = sparse.diags_array(scales) @ _drives(on, own, weights, leaks)
    odds.data = log_odds(odds.data)
    return np.asarray(odds.sum(axis=1) - scales * (leaks.sum() + on @ weights.sum(axis=1)))
