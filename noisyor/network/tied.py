"""One layer of causes over a matrix's columns, or over an image's pixels."""

import numpy as np
from numpy.typing import ArrayLike

from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.network.network import Network
from noisyor.network.structure import Structure

STRONG = np.log(2)  # An edge that fires half the time. Reconstruction keeps those from here up.


def dense_layer(weights: Floats, priors: ArrayLike, leak: float, learn_leak: bool) -> Network:
    """`weights` is (topics, columns). One prior serves all topics, unless each has its own."""
    n_topics, n_columns = weights.shape
    topics, columns = np.indices(weights.shape).reshape(2, -1)
    edges = (topics, columns, np.arange(weights.size))
    own_prior = np.arange(n_topics) % np.size(priors)
    return _layer(n_columns, edges, own_prior, np.r_[weights.ravel(), priors, leak], learn_leak)


def free_layer(weights: Floats, leaks: Floats) -> Network:
    """With nothing tied, and no edge where (topics, columns) `weights` has 0."""
    (n_topics, n_columns), (columns, topics) = weights.shape, np.nonzero(weights.T)
    structure = Structure.build(n_columns, [n_topics], n_columns + topics, columns)
    return Network(structure, np.r_[weights[topics, columns], leaks])


def placements(feature: tuple[int, ...], image: tuple[int, ...], overhang: int = 0) -> Ints:
    """The pixel that a feature's cell covers at each place, as (down, across, height, width).

    A feature may stand out over each border by `overhang`. A cell that is outside has -1.
    """
    pixels = np.arange(image[0] * image[1]).reshape(image)
    padded = np.pad(pixels, overhang, constant_values=-1)
    return np.lib.stride_tricks.sliding_window_view(padded, feature)


def convolutional_layer(
    features: Floats,
    image: tuple[int, ...],
    priors: Floats,
    leak: float,
    learn_leak: bool,
    overhang: int = 0,
) -> Network:
    """A topic for each (feature, down, across). A feature's weights and prior are tied."""
    pixels = placements(features.shape[1:], image, overhang)
    n_places, n_cells = pixels.shape[0] * pixels.shape[1], features[0].size
    pixels = np.tile(pixels.reshape(n_places, n_cells), (len(features), 1))
    topics, cells = np.nonzero(pixels >= 0)
    edges = (topics, pixels[topics, cells], topics // n_places * n_cells + cells)
    own_prior = np.arange(len(pixels)) // n_places
    values = np.r_[features.ravel(), priors, leak]
    return _layer(image[0] * image[1], edges, own_prior, values, learn_leak)


def _layer(
    n_words: int, edges: tuple[Ints, Ints, Ints], own_prior: Ints, values: Floats, learn_leak: bool
) -> Network:
    """The parameters are the weights, then the priors, and last the leak that all words share."""
    (topics, words, ties), last = edges, len(values) - 1
    first_prior = last - 1 - own_prior.max()
    all_ties = np.r_[ties, np.full(n_words, last), first_prior + own_prior]
    frozen = (np.arange(len(values)) == last) & (not learn_leak)
    layers = [len(own_prior)]
    return Network(
        Structure.build(n_words, layers, n_words + topics, words, all_ties, frozen), values
    )


def split_parameters(network: Network, shape: tuple[int, ...]) -> tuple[Floats, Floats, float]:
    """The weights in their `shape`, the priors and the leak of a network that was built here."""
    values, size = network.parameters, int(np.prod(shape))
    return values[:size].reshape(shape), values[size:-1], float(values[-1])


def word_weights(network: Network) -> Floats:
    """Of any network, as dense (topics, words)."""
    return np.asarray(network.weights[network.n_visible :, : network.n_visible].toarray())


def boolean_product(states: Bools, factors: Bools) -> Bools:
    return np.asarray(states.astype(np.float32) @ factors.astype(np.float32) > 0)
