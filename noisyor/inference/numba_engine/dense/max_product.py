"""The general kernels' pruning and schedule, for factors whose child is a word that is present."""

import numpy as np

from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.dense import lanes, parallel
from noisyor.inference.numba_engine.dense.lanes import WIDTH, Lanes, larger, load, smaller, store
from noisyor.inference.numba_engine.dense.layout import NEVER, Layer, Workspace
from noisyor.inference.numba_engine.gradients import fixed
from noisyor.inference.numba_engine.local import logistic_draw
from noisyor.inference.numba_engine.numerics import on_probability
from noisyor.inference.numba_engine.rows import Plan
from noisyor.network.arrays import Ints

_SLACK = -1e-2  # Rounding in float32 must not prune a tie.


@kernel
def _gather_members(layer: Layer, work: Workspace, plan: Plan, words: Ints, row_hash: int) -> int:
    """List the topics that pass the flip bound, and start their beliefs."""
    for lane in range(0, layer.width, WIDTH):
        support = lanes.spread(0)
        for word in words:
            support = support + load(layer.most_gain, word * layer.width + lane)
        store(work.support, lane, support)
    size = np.uint32(0)
    for topic in range(np.uint32(layer.n_topics)):
        belief = layer.leak_odds[layer.n_words + topic] - layer.cost[topic]
        if plan.temperature:
            belief += plan.temperature * logistic_draw(plan.key, row_hash, layer.topic_hash[topic])
        work.members[size], work.belief[size] = topic, belief
        size = np.uint32(size + (belief + work.support[topic] >= _SLACK or not plan.prune))
    return int(size)


@kernel
def _gather_links(layer: Layer, work: Workspace, words: Ints, size: int, width: int) -> None:
    for slot in range(size, width):
        work.belief[slot] = 0
    for index, word in enumerate(words):
        source, target = np.uint64(word * layer.width), np.uint64(index * width)
        for lane in range(0, width, WIDTH):
            store(work.upward, index * width + lane, lanes.spread(0))
            store(work.firing_odds, index * width + lane, lanes.spread(NEVER))
        for slot in range(np.uint32(size)):
            work.firing_odds[target + slot] = layer.firing_odds[source + work.members[slot]]


@inlined
def _update_word(work: Workspace, start: int, width: int, leak_odds: float, step: Lanes) -> Lanes:
    """Move one word's messages by `step` of the way, and return each lane's longest whole way."""
    best = second = lanes.spread(NEVER)
    for lane in range(0, width, WIDTH):
        cavity = load(work.belief, lane) - load(work.upward, start + lane)
        offer = load(work.firing_odds, start + lane) + smaller(cavity, 0)
        store(work.offer, lane, offer)
        second = larger(second, smaller(best, offer))
        best = larger(best, offer)
    best, second = lanes.two_largest(best, second)
    against_most = smaller(larger(best, leak_odds), 0)
    against_best = smaller(larger(second, leak_odds), 0)

    longest = lanes.spread(0)
    for lane in range(0, width, WIDTH):
        rival = lanes.if_below(load(work.offer, lane), best, against_most, against_best)
        upward = load(work.upward, start + lane)
        change = larger(load(work.firing_odds, start + lane) - rival, 0) - upward
        store(work.upward, start + lane, upward + step * change)
        store(work.belief, lane, load(work.belief, lane) + step * change)
        longest = larger(longest, lanes.absolute(change))
    return longest


@kernel
def _sweep_in_order(layer: Layer, work: Workspace, plan: Plan, words: Ints, size: int) -> None:
    width, step = (size + WIDTH - 1) // WIDTH * WIDTH, lanes.spread(1 - plan.damping)
    _gather_links(layer, work, words, size, width)
    for _ in range(plan.sweeps):
        longest = lanes.spread(0)
        for index, word in enumerate(words):
            moved = _update_word(work, index * width, width, layer.leak_odds[word], step)
            longest = larger(longest, moved)
        if lanes.first(lanes.largest(longest)) <= plan.tolerance:
            break


@kernel
def find_state(layer: Layer, work: Workspace, plan: Plan, words: Ints, row_hash: int) -> int:
    """Leave the topics that are on as the members, and return their number."""
    size = _gather_members(layer, work, plan, words, row_hash)
    if size and layer.in_parallel:
        parallel.pass_messages(layer, work, plan, words, size)
    elif size:
        _sweep_in_order(layer, work, plan, words, size)
    n_on = 0
    for slot in range(size):
        work.members[n_on] = work.members[slot]
        n_on += work.belief[slot] > 0
    return n_on


@kernel
def score_state(layer: Layer, work: Workspace, words: Ints, n_on: int, earn: bool) -> float:
    """The log joint but for the sum of all leaks. With `earn`, the state's credit is added up."""
    total, product, topics = 0.0, 1.0, work.members[:n_on]
    for word in words:
        start, drive = np.uint64(word * layer.width), layer.leak[word]
        for topic in topics:
            drive += layer.weight[start + topic]
        probability = on_probability(drive)
        total, product = total + drive, product * probability
        if product < 1e-100:  # One logarithm serves many words.
            total, product = total + np.log(product), 1.0
        if earn:
            credit = fixed(1 / probability)
            work.credit[layer.leak_ties[word]] += credit
            for topic in topics:
                work.credit[layer.edge_ties[start + topic]] += credit
    for topic in topics:
        node = layer.n_words + topic
        total += layer.leak_odds[node] - layer.cost[topic]
        if earn:
            work.credit[layer.leak_ties[node]] += fixed(1 / on_probability(layer.leak[node]))
            work.times_on[topic] += fixed(1.0)
    return float(total + np.log(product))
