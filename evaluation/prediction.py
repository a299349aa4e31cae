"""The probability of each unobserved leaf, given the rest of its row."""

import numpy as np
from scipy import sparse

from noisyor.evaluation.gibbs import chain_at, draw_states, local_networks
from noisyor.inference.interface import Inference
from noisyor.inference.numba_engine.engine import NumbaEngine
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.network.network import Network

_KEPT_STATES, _SWEEPS_PER_STATE, _ROWS_AT_ONCE = 250, 4, 1024


def predict_unobserved(
    network: Network, documents: Documents, threads: int | None = None
) -> Floats:
    """One for each entry of `documents.gaps.words`, by Gibbs sampling from the likeliest state.

    Mean field would be too sure of one explanation. All rows share their noise, so a row's answer
    does not depend on the others.
    """
    n_visible, n_topics = network.n_visible, network.structure.n_hidden
    weights, leaks = network.weights[:, :n_visible], network.leaks[:n_visible]
    from_words, from_topics = weights[:n_visible], weights[n_visible:]
    noise = np.random.default_rng(0).logistic(size=(_KEPT_STATES * _SWEEPS_PER_STATE, n_topics))
    engine, states = (
        NumbaEngine(network.structure, threads),
        np.zeros((_KEPT_STATES, n_topics), bool),
    )
    found = [np.zeros(0)]
    for batch in documents.take(np.flatnonzero(documents.gaps.lengths)).batches(_ROWS_AT_ONCE):
        starts = np.asarray(engine.infer(network.parameters, batch, Inference()).states)
        rows = zip(local_networks(network, batch), starts, batch.batches(1), strict=True)
        for local, start, row in rows:
            draw_states(local, chain_at(local, start), noise, states)
            gaps = row.gaps.words
            certain = leaks[gaps] + from_words[row.words].sum(axis=0)[gaps]
            drives = (sparse.csr_array(states) @ from_topics)[:, gaps].toarray() + certain
            found.append(-np.expm1(-drives).mean(axis=0))
    return np.concatenate(found)
