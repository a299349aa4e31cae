"""Full VI from one half. Given the shares, one layer's topics are independent: one sweep is all."""

import math

import numpy as np

from noisyor.inference.interface import MIN_SHARE
from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.dense import lanes
from noisyor.inference.numba_engine.dense.lanes import WIDTH, larger, load, store
from noisyor.inference.numba_engine.dense.layout import FAINT, Layer, Workspace
from noisyor.inference.numba_engine.gradients import fixed
from noisyor.inference.numba_engine.numerics import CERTAIN, on_probability
from noisyor.inference.numba_engine.rows import Plan
from noisyor.network.arrays import Ints

# With the least share, a product stays in float32.
_LEAST_PULL = 1e-15
_LEAST_SLOPE = 1e-20


@inlined
def _scale_shares(work: Workspace, start: int, width: int) -> None:
    total = lanes.spread(0)
    for at in range(start, start + width, WIDTH):
        total = total + load(work.share, at)
    scale = 1 / lanes.total(total)
    for at in range(start, start + width, WIDTH):
        store(work.share, at, larger(load(work.share, at) * scale, MIN_SHARE))


@kernel
def _follow_shares(layer: Layer, work: Workspace, words: Ints) -> None:
    """Make each word's shares sum to one, and find their slopes and the topics' support."""
    width = layer.width
    for index in range(len(words)):
        _scale_shares(work, index * width, width)
    for lane in range(0, width, WIDTH):
        support = lanes.spread(0)
        for index, word in enumerate(words):
            at, leak = index * width + lane, layer.leak[word]
            weight, share = load(layer.weight, word * width + lane), load(work.share, at)
            boost = weight / share
            probability = larger(lanes.on_probability(boost + leak), FAINT)
            lift = lanes.log(probability) - (layer.leak_odds[word] - leak)
            lift, slope = lanes.if_below(weight, FAINT, 0, lift), 1 / probability
            store(work.weight_slope, at, slope)
            store(work.share_slope, at, larger(lift - boost * (slope - 1), _LEAST_SLOPE))
            support = support + weight + share * lift
        store(work.support, lane, support)


@inlined
def _pull_shares(work: Workspace, n_words: int, width: int) -> None:
    for start in range(0, n_words * width, width):
        for lane in range(0, width, WIDTH):
            pull = load(work.pull, lane) * lanes.sqrt(load(work.share_slope, start + lane))
            store(work.share, start + lane, load(work.share, start + lane) * pull)


@kernel
def _update_probabilities(layer: Layer, work: Workspace) -> float:
    """Returns the topics' part of the bound."""
    bound, likeliest = 0.0, 1e-300
    for topic in range(layer.n_topics):
        odds = layer.leak_odds[layer.n_words + topic] - layer.cost[topic] + work.support[topic]
        ratio = math.exp(-abs(odds))
        work.probability[topic] = (1 if odds > 0 else ratio) / (1 + ratio)
        bound += max(odds, 0.0) + (math.log(1 + ratio) if ratio > 1e-5 else ratio)
        likeliest = max(likeliest, work.probability[topic])
    for topic in range(layer.n_topics):
        work.pull[topic] = max(math.sqrt(work.probability[topic] / likeliest), _LEAST_PULL)
    return bound


@kernel
def fit_mean_field(layer: Layer, work: Workspace, plan: Plan, words: Ints) -> float:
    """Returns the bound but for the sum of all leaks."""
    width, from_words, bound = layer.width, 0.0, -CERTAIN
    for index, word in enumerate(words):
        from_words += layer.leak_odds[word]
        for lane in range(0, width, WIDTH):
            weight = load(layer.weight, word * width + lane)
            store(work.share, index * width + lane, larger(weight, FAINT))
    _follow_shares(layer, work, words)
    for index in range(plan.vi_rounds):
        for _ in range(plan.vi_refits if index else 0):
            _pull_shares(work, len(words), width)
            _follow_shares(layer, work, words)
        before, bound = bound, _update_probabilities(layer, work)
        if bound - before < plan.vi_tolerance:
            break
    return float(from_words + bound)


@kernel
def credit_mean_field(layer: Layer, work: Workspace, words: Ints) -> None:
    for index, word in enumerate(words):
        source, start = np.uint64(word * layer.width), np.uint64(index * layer.width)
        explained, leak_slope = 0.0, 0.0
        for topic in range(np.uint32(layer.n_topics)):
            cause, slope = work.probability[topic], work.weight_slope[start + topic]
            work.credit[layer.edge_ties[source + topic]] += fixed(cause * slope)
            part = cause * work.share[start + topic] * (layer.weight[source + topic] >= FAINT)
            explained += part
            leak_slope += part * slope
        leak_slope += max(1 - explained, 0.0) / on_probability(layer.leak[word])
        work.credit[layer.leak_ties[word]] += fixed(leak_slope)
    for topic in range(layer.n_topics):
        node, probability = layer.n_words + topic, work.probability[topic]
        work.credit[layer.leak_ties[node]] += fixed(probability / on_probability(layer.leak[node]))
        work.times_on[topic] += fixed(probability)
