"""Held-out log likelihood by annealed importance sampling.

A chain is drawn from independent topics `q`, and takes a Gibbs sweep under `q^(1 - b) p^b` at each
of several `b` between 0 and 1, where `p` is the joint. Its weight is unbiased for the document's
probability, so the log of the chains' mean weight is a lower bound in expectation.
A row stays at its own level of exposure.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from noisyor.errors import require
from noisyor.evaluation.gibbs import Local, anneal, chain_at, fill_gains, local_networks
from noisyor.network.arrays import Bools, Floats
from noisyor.network.documents import Documents
from noisyor.network.network import Network

# The start is wider than the conditionals at one state, which hide the topics that it explains
# away. About `_STRAYS` unlikely topics are on in a draw, however many topics there are.
_SOFTENING, _LEAST_DOUBT, _STRAYS = 0.5, 0.05, 0.1
_SWEEPS_AT_ONCE = 256  # Bounds the memory for noise.


class Likelihood(NamedTuple):
    """In nats a document."""

    mean: float
    error: float  # The sampler's standard error. It covers neither bias nor the choice of rows.
    per_document: Floats  # (rows,)


def estimate_likelihood(
    network: Network,
    documents: Documents,
    states: Bools,
    seed: int,
    chains: int = 16,
    temperatures: int = 200,
) -> Likelihood:
    """Estimate each document's log likelihood, with the chains centred on its row of `states`.

    Any states are valid, and likely ones give a tighter estimate. A row's noise follows from the
    seed and its id, so its answer does not depend on the other rows.
    """
    _check(network, documents, states)
    require(chains >= 2, f"An error needs at least 2 chains, not {chains}.")
    require(temperatures >= 1, f"temperatures must be at least 1, not {temperatures}.")
    # Small steps come first, where a draw can miss a topic that is worth tens of nats.
    schedule = np.linspace(0, 1, temperatures + 1) ** 2
    log_weights = np.empty((len(documents), chains))
    for row, local in enumerate(local_networks(network, documents)):
        start = _start_odds(local, states[row])
        random = np.random.default_rng([seed, int(documents.ids[row])])
        log_weights[row] = [_log_weight(local, start, schedule, random) for _ in range(chains)]
    of_words, of_topics = np.split(network.leaks, [network.n_visible])
    recorded = of_words.sum() - documents.gaps.to_matrix(len(of_words)) @ of_words
    leaks = network.exposure.applied(documents).scales * recorded + of_topics.sum()
    per_document = special.logsumexp(log_weights, axis=1) - math.log(chains) - leaks
    per_document += network.exposure.log_priors(documents)
    error = math.sqrt(_jackknife_variances(log_weights).sum()) / len(documents)
    return Likelihood(float(per_document.mean()), error, per_document)


def _check(network: Network, documents: Documents, states: Bools) -> None:
    expected, words = (len(documents), network.structure.n_hidden), documents.words
    require(len(documents), "There are no documents to score.")
    require(states.shape == expected, f"Expected states of shape {expected}, not {states.shape}.")
    for word in words[(words < 0) | (words >= network.n_visible)][:1]:
        require(False, f"The word {word} is out of range: it must be 0 to {network.n_visible - 1}.")


def _jackknife_variances(log_weights: Floats) -> Floats:
    """Of each row's log mean weight. The delta method is too hopeful when one chain dominates."""
    chains = log_weights.shape[1]
    without = [special.logsumexp(np.delete(log_weights, c, axis=1), axis=1) for c in range(chains)]
    return np.asarray((chains - 1) * np.var(without, axis=0))


def _start_odds(local: Local, state: Bools) -> Floats:
    """Each topic's log odds under `q`."""
    gains = np.empty(len(state))
    fill_gains(local, chain_at(local, state), gains)
    least = min(_LEAST_DOUBT, _STRAYS / max(len(state), 1))
    return np.asarray(np.clip(_SOFTENING * gains, *special.logit([least, 1 - _LEAST_DOUBT])))


def _log_weight(
    local: Local, start: Floats, schedule: Floats, random: np.random.Generator
) -> float:
    """Run one chain. The sum of all leaks is left out."""
    chain = chain_at(local, random.logistic(size=len(start)) < start)
    total = float(np.logaddexp(0, start).sum())  # Normalises q.
    for first in range(0, len(schedule) - 1, _SWEEPS_AT_ONCE):
        steps = schedule[first : first + _SWEEPS_AT_ONCE + 1]
        noise = random.logistic(size=(len(steps) - 1, len(start)))
        total += anneal(local, chain, start, steps, noise)
    return total
