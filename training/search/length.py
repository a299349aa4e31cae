"""How a document's length scales its words' drives. The score chooses, as it does for topics."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from noisyor.network.documents import Documents
from noisyor.network.exposure import PLAIN, Exposure
from noisyor.network.joint import log_odds
from noisyor.network.network import Network
from noisyor.training.ownership import decided
from noisyor.training.process_group import ProcessGroup
from noisyor.training.search.score import ScoredNetwork

_SPACINGS = (1.6, 0.8, 0.56, 0.4, 0.28, 0.2, 0.14)  # Between the levels' logarithms.
_POWER_STEP = 0.25


def choose_exposure(
    network: Network,
    rows: Documents,
    pilot: Callable[[Network], ScoredNetwork],
    group: ProcessGroup,
) -> Network:
    """Independent words propose the levels, and a round with and without them decides.

    Where topics alone make a document long, as in a table, the network does better without.
    """
    proposed = decided(group, _propose_levels, rows, network.n_visible, network.n_landmarks)
    if proposed.is_plain:
        return network

    def score(exposure: Exposure) -> float:
        net = pilot(replace(network, exposure=exposure))
        prior = decided(group, lambda: float(exposure.log_priors(rows).mean()))
        return net.score / net.n_rows + prior

    plain = replace(PLAIN, n_landmarks=network.n_landmarks)
    return replace(network, exposure=max(plain, proposed, key=score))


def _propose_levels(rows: Documents, n_words: int, n_landmarks: int) -> Exposure:
    rates = (np.bincount(rows.words, minlength=n_words) + 0.5) / (len(rows) + 1)
    leaks = -np.log1p(-rates)

    def log_likelihood(exposure: Exposure) -> float:
        scales = exposure.applied(rows).scales
        present = log_odds(scales.repeat(rows.lengths) * leaks[rows.words]).sum()
        return float(present - scales.sum() * leaks.sum() + exposure.log_priors(rows).sum())

    lengths = replace(PLAIN, n_landmarks=n_landmarks).lengths(rows)
    spaced = (Exposure.fitted(lengths, each) for each in _SPACINGS)
    choices = (replace(each, power=0.5, n_landmarks=n_landmarks) for each in spaced)
    return max([PLAIN, *choices], key=log_likelihood)


def revise_power(net: ScoredNetwork) -> ScoredNetwork:
    """The best of the power and its two neighbours, each after the same step of EM."""
    steps = () if net.exposure.is_plain else (-_POWER_STEP, _POWER_STEP)
    powers = dict.fromkeys(np.clip(net.exposure.power + np.array([0, *steps]), 0, 1).tolist())
    trials = (replace(net, exposure=replace(net.exposure, power=each)).fitted() for each in powers)
    return max(trials, key=lambda trial: trial.score)
