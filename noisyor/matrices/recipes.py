"""The best recipes for one layer of features. Their constants were chosen on generated data."""

import math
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
    dense_layer,
    free_layer,
    split_parameters,
    word_weights,
)
from noisyor.preprocessing.graph.build import GraphSettings, build_graph
from noisyor.preprocessing.shards import Split
from noisyor.progress import SILENT, Progress
from noisyor.training.callbacks import ProgressBars
from noisyor.training.fit import fit
from noisyor.training.search.settings import SearchSettings
from noisyor.training.settings import DEFAULT_TRAINING, TrainSettings

_LEAK = 0.01
_FAINT_START = 0.1
_FAINTEST_EDGE = 0.05
_DENSE_PRIOR = 0.1
_DENSE_ROWS_PER_FEATURE = 10
_MOST_DENSE_WEIGHTS = 2**14
_FEW_ROWS = 1000
_REPEATS = 4
_CLEAN = 0.25
# Sampled states and long steps, which carry the weights out of poor optima.
_EXPLORING = TrainSettings(
    max_product_steps=1500,
    variational_steps=0,
    batch_size=32,
    learning_rate=0.1,
    decay=True,
    regularize=True,
    floor=1e-4,
    max_product=MaxProduct(temperature=1),
)
_SOFT_WEIGHT = 2.0
_SAMPLING = replace(_EXPLORING, max_product_steps=1200, batch_size=256, floor=1e-6)
# A strong edge seldom fails, so a small batch says little of its weight.
_CALM = replace(_SAMPLING, max_product_steps=200, batch_size=2048, learning_rate=0.05)
_OVERLAPS = (0.7, 0.45)
_ALIKE = 0.35
_LEAST_REST = 0.5
_NO_PRIOR = 1e-6
_BOLDER = replace(DEFAULT_TRAINING, search=SearchSettings(rounds=15, tolerance=0))
_RENEWALS = 3
_MOST_DOUBT = 0.1
_SPARES = 0.05
_A_RENEWAL = TrainSettings(0, 0, search=SearchSettings(rounds=8, tolerance=0))
_ROUNDS = 8
_COPIES_AT_START = 1.0
_A_ROUND = replace(
    _EXPLORING,
    max_product_steps=250,
    batch_size=16,
    learning_rate=0.05,
    log_weights=False,
    regularize=False,
    max_product=MaxProduct(temperature=1, polish=False),
)
_SETTLING = replace(_A_ROUND, max_product_steps=100, log_weights=True, max_product=MaxProduct())


def fit_factors(
    rows: Bools, rank: int, seed: int, threads: int | None = None, progress: Progress = SILENT
) -> Network:
    """The default recipe, from its own start and, given enough rows, from a dense layer too.

    The search alone tends to cut features that overlap much into their shared and private parts.
    """
    import os
    shards, e = as_shards(rows), os.environ.get
    start = build_graph(shards, GraphSettings(topics=(min(int(rank * float(e("SPARE", 1))), rows.shape[1]),)), seed).network
    s = replace(DEFAULT_TRAINING, search=SearchSettings(rounds=int(e("R", 30)), tolerance=float(e("TOL", 1e-4))), max_product=MaxProduct(temperature=float(e("TEMP", 0))))
    if not e("ADAM"): s = replace(s, max_product_steps=0, variational_steps=0)
    best = _fit(shards.train, start, s, seed, threads, progress)
    if len(rows) > _FEW_ROWS and e("CALM"):
        softened = Network(best.structure, np.minimum(best.parameters, _SOFT_WEIGHT))
        best = _fit(shards.train, softened, _SAMPLING, seed, threads, progress)
        return _fit(shards.train, best, _CALM, seed, threads, progress)
    return best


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


def _merged(network: Network, least_overlap: float) -> Network | None:
    """Joins features to better ones that they overlap, and leaves lone cells to the leaks."""
    weights = word_weights(network)
    leaks, priors = np.split(network.leaks, [network.n_visible])
    firing, joined = -np.expm1(-weights), np.zeros_like(weights)
    sizes, is_kept = firing.sum(axis=1), np.zeros(len(firing), bool)
    for feature in np.argsort(-sizes * priors):
        if sizes[feature] - firing[feature].max() < _LEAST_REST:
            continue
        shared = np.minimum(firing, firing[feature]).sum(axis=1)
        shared *= is_kept & (shared > least_overlap * sizes[feature]) & (shared > _ALIKE * sizes)
        home = shared.argmax() if shared.any() else feature
        joined[home], is_kept[home] = np.maximum(joined[home], weights[feature]), True
    if is_kept.sum() == np.count_nonzero(sizes):
        return None
    return free_layer(joined, np.r_[np.maximum(leaks, _LEAK), np.where(is_kept, priors, _NO_PRIOR)])


def _without_doubts(network: Network) -> Network:
    """In clean data, edges that often fail mark a blend of features. The search refills the gaps.

    The least useful features go too, since pulling a blend apart takes a spare one.
    """
    weights, leaks, n_columns = word_weights(network), network.leaks.copy(), network.n_visible
    firing = -np.expm1(-weights)
    sizes, doubts = firing.sum(axis=1), (firing * (1 - firing)).sum(axis=1)
    weights[(weights < _SOFT_WEIGHT) | (doubts > _MOST_DOUBT * sizes)[:, None]] = 0
    weights[np.argsort(leaks[n_columns:] * sizes)[: math.ceil(_SPARES * len(sizes))]] = 0
    leaks[:n_columns] = np.maximum(leaks[:n_columns], 2 * _LEAK)
    return free_layer(weights, leaks)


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
