"""The probability of each unobserved leaf, given the rest of its row."""

from typing import Any

import numpy as np
from scipy import sparse

from noisyor.evaluation.gibbs import chain_at, draw_states, local_networks
from noisyor.inference.batched import infer_rows
from noisyor.inference.interface import Engine, Inference
from noisyor.network.arrays import Floats
from noisyor.network.documents import Documents
from noisyor.network.network import Network

_KEPT_STATES = 250  # Sampling then errs by 0.03 at most.
_SWEEPS_PER_STATE = 4


def predict_unobserved(engine: Engine[Any], network: Network, documents: Documents) -> Floats:
    """One for each entry of `documents.gaps.words`, by Gibbs sampling from the likeliest state.

    Mean field would be too sure of one explanation. All rows share their noise, so a row's answer
    does not depend on the others.
    """
    n_visible, n_topics = network.n_visible, network.structure.n_hidden
    weights, leaks = network.weights[:, :n_visible], network.leaks[:n_visible]
    from_words, from_topics = weights[:n_visible], weights[n_visible:]
    noise = np.random.default_rng(0).logistic(size=(_KEPT_STATES * _SWEEPS_PER_STATE, n_topics))
    states, found = np.zeros((_KEPT_STATES, n_topics), bool), [np.zeros(0)]
    rows = network.exposure.applied(documents.take(np.flatnonzero(documents.gaps.lengths)))
    starts: Any = infer_rows(engine, network, rows, Inference()).states
    for index, (local, row) in enumerate(
        zip(local_networks(network, rows), rows.batches(1), strict=True)
    ):
        draw_states(local, chain_at(local, starts[[index]].toarray()[0]), noise, states)
        gaps, dilution = row.gaps.words, network.exposure.dilutions(network.exposure.lengths(row))
        certain = leaks[gaps] + dilution * from_words[row.words].sum(axis=0)[gaps]
        drives = dilution * (sparse.csr_array(states) @ from_topics)[:, gaps].toarray() + certain
        found.append(-np.expm1(-row.scales * drives).mean(axis=0))
    return np.concatenate(found)
