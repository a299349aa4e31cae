"""Inference on a user's own matrix."""

import numpy as np
from scipy import sparse

from noisyor.inference.batched import infer_rows
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import EngineName, Inference
from noisyor.network.arrays import Matrix
from noisyor.network.network import Network
from noisyor.network.unobserved import as_documents
from noisyor.progress import Warnings


def map_states(
    network: Network, X: Matrix, engine: EngineName = "auto", *, unobserved: Matrix | None = None
) -> sparse.csr_array:
    """Find each row's likeliest hidden state.

    The states come from max-product and greedy flips, so they are not certain to be the best.

    Parameters
    ----------
    network : Network
    X : matrix of shape (rows, n_visible)
    engine : {"auto", "numba", "cuda", "jax", "pgmax"}
    unobserved : matrix, optional
        It has the shape of `X`, and marks the cells that were not recorded.

    Returns
    -------
    scipy.sparse.csr_array of shape (rows, hidden nodes)
        It has a 1 where a topic is on in a row.

    Examples
    --------
    >>> noisyor.map_states(network, [[1], [0]]).toarray().tolist()
    [[1], [0]]
    """
    documents = as_documents(network.structure, X, unobserved)
    chosen = EngineChoice(engine).make(network.structure, Warnings())
    return sparse.csr_array(
        infer_rows(chosen, network, documents, Inference()).states, dtype=np.int32
    )
