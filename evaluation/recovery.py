"""How much of a known structure a model has found."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from noisyor.network.arrays import Bools, Floats
from noisyor.network.network import Network
from noisyor.network.tied import STRONG, boolean_product, word_weights

_LEAST_PRIOR, _LARGEST_ERROR = 0.02, 1.0


def used_features(network: Network) -> Floats:
    """The (topics, words) weights of the topics that are not too rare to count."""
    priors = -np.expm1(-network.leaks[network.n_visible :])
    return np.asarray(word_weights(network)[priors >= _LEAST_PRIOR])


def count_recovered(truth: Floats, features: Floats) -> int:
    """Buhai et al.'s rule: after matching, no weight of a feature is out by more than 1."""
    errors = np.abs(truth[:, None] - features[None]).max(axis=2)
    return int((errors[linear_sum_assignment(errors)] <= _LARGEST_ERROR).sum())


def feature_ious(truth: Bools, features: Bools) -> Floats:
    """Each true feature's intersection over union with the best crop of the one matched to it."""
    windows = np.lib.stride_tricks.sliding_window_view(features, truth.shape[1:], axis=(1, 2))
    crops, wanted = windows[None], truth[:, None, None, None]
    shared, either = ((crops & wanted).sum(axis=(4, 5)), (crops | wanted).sum(axis=(4, 5)))
    table, ious = (shared / np.maximum(either, 1)).max(axis=(2, 3)), np.zeros(len(truth))
    matched, partners = linear_sum_assignment(table, maximize=True)
    ious[matched] = table[matched, partners]
    return ious


def reconstruction_error(network: Network, rows: Bools, states: Bools) -> float:
    """The share of entries that the strong edges of the topics that are on get wrong."""
    return float(np.mean(boolean_product(states, word_weights(network) >= STRONG) != rows))
