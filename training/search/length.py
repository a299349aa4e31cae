"""Whether a document's length should scale its words' drives, and in how many levels."""

from dataclasses import replace
from typing import Any

import numpy as np

from noisyor.inference.interface import Engine, Inference
from noisyor.network.documents import Documents
from noisyor.network.exposure import PLAIN, Exposure
from noisyor.network.joint import log_odds
from noisyor.network.network import Network
from noisyor.seeding import Stream, generator
from noisyor.training.ownership import OwnedShards
from noisyor.training.search import revision
from noisyor.training.search.passes import Blocks
from noisyor.training.search.working import WorkingNetwork
from noisyor.training.settings import TrainSettings

_SPACINGS = (1.6, 0.8, 0.56, 0.4, 0.28, 0.2, 0.14)  # Between the levels' logarithms.
_SAMPLED_ROWS = 8192
_PILOT_ROUNDS = 3
_PILOT_WORDS = 120_000
_PILOT_ROWS = (4, 500)  # The fewest and the most that judge it: a fifth of its rows.


def choose_exposure(
    network: Network,
    shards: OwnedShards,
    n_held: int,
    settings: TrainSettings,
    seed: int,
    engine: Engine[Any],
) -> Exposure:
    """Independent words propose the levels, and a short search with and without them decides.

    Where topics alone make a document long, as in a table, the search does better without.
    """
    rows = shards.corpus.read(0, np.arange(min(shards.shard_rows[0], _SAMPLED_ROWS)))
    n_judged = min(n_held or len(rows) // 5, _PILOT_ROWS[1])
    if n_judged < _PILOT_ROWS[0]:
        return PLAIN
    first = n_held or n_judged
    proposed = _propose(rows.slice(first, len(rows)), rows.slice(0, first), network.n_visible)
    if proposed.is_plain:
        return PLAIN
    stop = int(np.searchsorted(rows.starts, rows.starts[first] + _PILOT_WORDS))
    window, inference = range(first, min(stop, len(rows))), Inference(settings.max_product)

    def pilot(exposure: Exposure) -> float:
        blocks = Blocks(shards, (n_judged, window.start, window.stop), engine, exposure)
        found, random = replace(network, exposure=exposure), generator(seed, Stream.PILOT)
        for _ in range(_PILOT_ROUNDS):
            net = WorkingNetwork(found, blocks.infer(window, found, inference, 0), len(window))
            net.fit()
            revision.revise_edges(net, settings.search, random)
            found = net.network()
        return blocks.mean_elbo(range(n_judged), found)

    without, with_levels = pilot(PLAIN), pilot(proposed)
    return proposed if with_levels > without + settings.search.tolerance * abs(without) else PLAIN


def _propose(rows: Documents, held: Documents, n_words: int) -> Exposure:
    counts = np.bincount(rows.words, minlength=n_words)
    leaks = -np.log1p(-(counts + 0.5) / (len(rows) + 1))

    def log_likelihood(exposure: Exposure) -> float:
        scales = exposure.applied(held).scales
        present = log_odds(scales.repeat(held.lengths) * leaks[held.words]).sum()
        return float(present - scales.sum() * leaks.sum() + exposure.log_priors(held).sum())

    levels = (Exposure.fitted(rows.lengths, spacing) for spacing in _SPACINGS)
    return max([PLAIN, *levels], key=log_likelihood)
