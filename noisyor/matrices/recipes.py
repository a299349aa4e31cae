"""The best recipes for one layer of features. Their constants were chosen on generated data."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from noisyor.evaluation.elbo import score
from noisyor.inference.engines import EngineChoice
from noisyor.inference.interface import MaxProduct
from noisyor.matrices.rows import as_shards, as_split
from noisyor.network.arrays import Bools, Floats
from noisyor.network.network import Network
from noisyor.network.tied import (
    STRONG,
    convolutional_layer,
    split_parameters,
)
from noisyor.preprocessing.graph.build import GraphSettings, build_graph
from noisyor.preprocessing.shards import Split
from noisyor.progress import SILENT, Progress
from noisyor.training.callbacks import ProgressBars
from noisyor.training.fit import fit
from noisyor.training.search.settings import SearchSettings
from noisyor.training.settings import TrainSettings

_LEAK = 0.01
_FAINT_START = 0.1
# Sampled states, since modes turn a feature of a few cells into a copy of its strongest cell.
_SAMPLED = MaxProduct(temperature=1)
_SEARCHING = TrainSettings(0, 0, max_product=_SAMPLED, search=SearchSettings(120, tolerance=1e-4))
_ROUNDS = 8
_COPIES_AT_START = 1.0
_A_ROUND = TrainSettings(
    max_product_steps=250,
    variational_steps=0,
    batch_size=16,
    learning_rate=0.05,
    decay=True,
    log_weights=False,
    floor=1e-4,
    max_product=MaxProduct(temperature=1, polish=False),
)
_SETTLING = replace(_A_ROUND, max_product_steps=100, log_weights=True, max_product=MaxProduct())


def fit_factors(
    rows: Bools, rank: int, seed: int, threads: int | None = None, progress: Progress = SILENT
) -> Network:
    """The structure search on one layer, with sampled states and more patience than text needs."""
    shards = as_shards(rows)
    start = build_graph(shards, GraphSettings(topics=(rank,)), seed).network
    return _fit(shards.train, start, _SEARCHING, seed, threads, progress)


def _fit(
    rows: Split,
    start: Network,
    settings: TrainSettings,
    seed: int,
    threads: int | None,
    progress: Progress = SILENT,
) -> Network:
    bars = ProgressBars(progress, settings, with_notes=False)
    return fit(rows, start, settings, seed, EngineChoice("numba", threads), callbacks=[bars])


def _merit(network: Network, n_weights: int, split: Split, threads: int | None) -> float:
    """The training Elbo, less the Bayesian information criterion's charge for the weights."""
    elbo = score(EngineChoice("numba", threads).make(network.structure), network, split).elbo
    return float(elbo - n_weights * np.log(split.n_rows) / 2 / split.n_rows)


def fit_patterns(
    images: Bools,
    shape: tuple[int, ...],
    seed: int,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> Network:
    """Short rounds of training. Each starts from the best so far, with a new feature or two."""
    split, image = as_split(images.reshape(len(images), -1)), images.shape[1:]
    random, margin = np.random.default_rng(seed), overhang(shape)
    prior = _COPIES_AT_START / (image[0] * image[1])
    weights, priors = _fresh(shape, random), np.full(shape[0], prior)
    best: tuple[float, Network] | None = None
    with progress.task("Searching for the features", _ROUNDS) as advance:
        for _ in range(_ROUNDS):
            start = convolutional_layer(weights, image, priors, _LEAK, False, margin)
            network = _fit(split, start, _A_ROUND, int(random.integers(2**32)), threads)
            n_strong = int((split_parameters(network, shape)[0] >= STRONG).sum())
            merit = _merit(network, n_strong, split, threads)
            if best is None or merit > best[0]:
                best = merit, network
            weights, priors, _ = split_parameters(best[1], shape)
            weights, priors = np.stack(list(map(_centred, weights))), priors.copy()
            renewed = _least_useful(weights, priors, random)
            weights[renewed], priors[renewed] = _fresh(shape, random)[renewed], prior
            advance(1)
    assert best is not None
    weights, priors, _ = split_parameters(best[1], shape)
    start = convolutional_layer(weights, image, priors, _LEAK, True, margin)
    return _fit(split, start, _SETTLING, seed, threads)


def overhang(shape: tuple[int, ...]) -> int:
    """A feature that does not fill its window must still reach the image's border."""
    return min(min(shape[1:]) // 2, 1)


def _fresh(shape: tuple[int, ...], random: np.random.Generator) -> Floats:
    return -np.log(random.uniform(0.4, 0.6, shape))


def _centred(weights: Floats) -> Floats:
    """A feature that has grown against its window's edge gets room to go on."""
    cells = np.argwhere(weights >= STRONG)
    if not len(cells):
        return weights
    shift = ((np.array(weights.shape) - 1 - cells.max(axis=0) - cells.min(axis=0)) / 2).round()
    return np.asarray(ndimage.shift(weights, shift, order=0, cval=_FAINT_START))


def _least_useful(weights: Floats, priors: Floats, random: np.random.Generator) -> int:
    """Drawn, so that a feature that is little used but right is not the only one ever tried."""
    ink = priors * -np.expm1(-weights).sum(axis=(1, 2))
    return int(np.argmin(np.log(ink) + random.gumbel(size=len(ink)) / 2))
