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
    """`log p(x, h)` for each row `x` of `X` and the same row `h` of the hidden `states`.

    Nodes that are off have no term of their own:
    `log p = -sum(leaks) + sum over nodes that are on of (log_odds(drive) - outgoing weight)`.
    `unobserved`, shaped like `X`, marks leaves that drop out.
    """
    documents = as_documents(network.structure, X, unobserved)
    visible, gaps = (
        documents.to_matrix(network.n_visible),
        documents.gaps.to_matrix(network.structure.n_nodes),
    )
    hidden = as_binary(states, network.structure.n_hidden, "states")
    n_rows = visible.shape[0]
    require(hidden.shape[0] == n_rows, f"X has {n_rows} rows, and states has {hidden.shape[0]}.")
    weights, leaks = network.weights, network.leaks
    everything = sparse.hstack([visible, hidden], format="csr")
    result = np.asarray(gaps @ leaks - leaks.sum() - everything @ weights.sum(axis=1))
    for first in range(0, n_rows, _BLOCK_ROWS):
        on = everything[first : first + _BLOCK_ROWS]
        caused = on @ weights
        result[first : first + _BLOCK_ROWS] += caused.multiply(
            gaps[first : first + _BLOCK_ROWS]
        ).sum(axis=1)
        terms = caused.multiply(on) + on @ sparse.diags_array(leaks)
        terms.data = log_odds(terms.data)
        result[first : first + _BLOCK_ROWS] += terms.sum(axis=1)
    return result
