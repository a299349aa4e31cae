"""How a document's length scales its words' drives. The score chooses, as it does for topics."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from noisyor.network.documents import Documents
from noisyor.network.exposure import PLAIN, Exposure
from noisyor.network.joint import log_odds
from noisyor.network.network import Network
from noisyor.training.search.score import ScoredNetwork

_SPACINGS = (1.6, 0.8, 0.56, 0.4, 0.28, 0.2, 0.14)  # Between the levels' logarithms.
_POWER_STEP = 0.25


def choose_exposure(
    network: Network, rows: Documents, pilot: Callable[[Network], ScoredNetwork]
) -> Network:
    """Independent words propose the levels, and a round with and without them decides.

    Where topics alone make a document long, as in a table, the network does better without.
    """
    rates = (np.bincount(rows.words, minlength=network.n_visible) + 0.5) / (len(rows) + 1)
    leaks = -np.log1p(-rates)

    def log_likelihood(exposure: Exposure) -> float:
        scales = exposure.applied(rows).scales
        present = log_odds(scales.repeat(rows.lengths) * leaks[rows.words]).sum()
        return float(present - scales.sum() * leaks.sum() + exposure.log_priors(rows).sum())

    def score(exposure: Exposure) -> float:
        net = pilot(replace(network, exposure=exposure))
        return float(net.score / net.n_rows + exposure.log_priors(rows).mean())

    spaced = (replace(Exposure.fitted(rows.lengths, each), power=0.5) for each in _SPACINGS)
    proposed = max([PLAIN, *spaced], key=log_likelihood)
    return (
        network if proposed.is_plain else replace(network, exposure=max(PLAIN, proposed, key=score))
    )


def revise_power(net: ScoredNetwork) -> ScoredNetwork:
    """The best of the power and its two neighbours, each after the same step of EM."""
    steps = () if net.exposure.is_plain else (-_POWER_STEP, _POWER_STEP)
    powers = dict.fromkeys(np.clip(net.exposure.power + np.array([0, *steps]), 0, 1).tolist())
    trials = (replace(net, exposure=replace(net.exposure, power=each)).fitted() for each in powers)
    return max(trials, key=lambda trial: trial.score)
