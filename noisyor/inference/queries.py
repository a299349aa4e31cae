"""Inference on a user's own matrix."""

import numpy as np
from scipy import sparse

from noisyor.inference.engines import make_engine
from noisyor.inference.interface import EngineName, Inference
from noisyor.network.arrays import Matrix
from noisyor.network.network import Network
from noisyor.network.unobserved import as_documents
from noisyor.progress import Warnings

_ROWS_AT_ONCE = 2048  # Bounds an engine's dense (rows, topics) answer.


def map_states(
    network: Network, X: Matrix, engine: EngineName = "auto", *, unobserved: Matrix | None = None
) -> sparse.csr_array:
    """Each row's likeliest hidden state, as a sparse (rows, hidden nodes) matrix of 0 and 1.

    The states come from max-product and greedy flips, so they are not certain to be the best.
    `unobserved`, shaped like `X`, marks leaves that drop out.
    """
    documents = as_documents(network.structure, X, unobserved)
    chosen = make_engine(engine, network.structure, progress=Warnings())
    blocks = [sparse.csr_array((0, network.structure.n_hidden), dtype=np.int32)]
    for batch in documents.batches(_ROWS_AT_ONCE):
        states = chosen.infer(network.parameters, batch, Inference()).states
        blocks.append(sparse.csr_array(states, dtype=np.int32))
    return sparse.vstack(blocks, format="csr")
