"""The paper's schedule, whose equations are in `paper_schedule`.

No word waits for another, so here the lanes are eight words: a row's grids are (blocks, members).
"""

import numpy as np

from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.dense import lanes
from noisyor.inference.numba_engine.dense.lanes import WIDTH, Lanes, larger, load, smaller, store
from noisyor.inference.numba_engine.dense.layout import FAINT, NEVER, Layer, Workspace
from noisyor.inference.numba_engine.rows import Plan
from noisyor.network.arrays import Ints

# A message takes three hops to come round, and a swinging belief is still for a moment.
_CALM_ITERATIONS = 6
# An edge's four values lie together, like a word's three.
_ODDS, _OFFER, _RIVAL, _UPWARD, _EDGE = (WIDTH * place for place in range(5))
_LEAK, _BEST, _SECOND, _WORD = (WIDTH * place for place in range(4))


@kernel
def _gather(layer: Layer, work: Workspace, words: Ints, size: int, n_blocks: int) -> None:
    for block in range(n_blocks):
        store(work.words, block * _WORD + _LEAK, lanes.spread(0))
        for at in range(block * size * _EDGE, (block + 1) * size * _EDGE, _EDGE):
            store(work.edges, at + _ODDS, lanes.spread(NEVER))
            store(work.edges, at + _UPWARD, lanes.spread(0))
    for index, word in enumerate(words):
        block, lane = divmod(index, WIDTH)
        work.words[block * _WORD + _LEAK + lane] = layer.leak_odds[word]
        source, target = np.uint64(word * layer.width), np.uint64(block * size * _EDGE + lane)
        for slot in range(np.uint32(size)):
            cell, edge = source + work.members[slot], target + np.uint64(slot * _EDGE)
            work.edges[edge] = layer.firing_odds[cell]
            work.edges[edge + np.uint64(_UPWARD)] = layer.weight[cell]


@kernel
def _start(layer: Layer, work: Workspace, plan: Plan, size: int, n_blocks: int) -> None:
    """Split each belief into the part that is there from the start, and those that come or go."""
    for slot in range(np.uint32(size)):
        topic = work.members[slot]
        work.support[slot] = work.belief[slot] - layer.leak_odds[layer.n_words + topic]
        work.belief[slot] = work.support[slot] + layer.cost[topic]
        work.unpaid[slot] = plan.damping * layer.cost[topic]
        work.unpaid[slot] += (1 - plan.damping) * layer.first_upward[topic]
    for block in range(n_blocks):
        best = second = lanes.spread(NEVER)
        for slot in range(np.uint32(size)):
            at = (block * size + slot) * _EDGE
            odds, weight = load(work.edges, at + _ODDS), load(work.edges, at + _UPWARD)
            offer = lanes.if_below(weight, FAINT, NEVER, 0)
            store(work.edges, at + _OFFER, offer)
            store(work.edges, at + _RIVAL, lanes.spread(0))
            store(work.edges, at + _ODDS, (1 - plan.damping) * odds)  # Saves the loop two steps.
            own = plan.damping * weight + (1 - plan.damping) * larger(odds, 0)
            work.unpaid[slot] -= lanes.first(lanes.total(own))
            best, second = larger(best, offer), larger(second, smaller(best, offer))
        store(work.words, block * _WORD + _BEST, best)
        store(work.words, block * _WORD + _SECOND, second)


@inlined
def _update_block(work: Workspace, block: int, size: int, damping: Lanes, arrived: float) -> None:
    edges, word, step = work.edges, block * _WORD, 1 - damping
    leak, best = arrived * load(work.words, word + _LEAK), load(work.words, word + _BEST)
    against_most = step * smaller(larger(best, leak), 0)
    against_best = step * smaller(larger(load(work.words, word + _SECOND), leak), 0)
    next_best = next_second = lanes.spread(NEVER)
    for slot in range(np.uint32(size)):
        at = (block * size + slot) * _EDGE
        stepped_odds, offer = load(edges, at + _ODDS), load(edges, at + _OFFER)
        rival, upward = load(edges, at + _RIVAL), load(edges, at + _UPWARD)
        against = lanes.if_below(offer, best, against_most, against_best)
        offer = damping * offer + (stepped_odds + step * smaller(work.belief[slot] - upward, 0))
        upward = damping * upward + larger(stepped_odds - step * rival, 0)
        store(edges, at + _OFFER, offer)
        store(edges, at + _RIVAL, damping * rival + against)
        store(edges, at + _UPWARD, upward)
        store(work.totals, slot * WIDTH, load(work.totals, slot * WIDTH) + upward)
        next_second = larger(next_second, smaller(next_best, offer))
        next_best = larger(next_best, offer)
    store(work.words, word + _BEST, next_best)
    store(work.words, word + _SECOND, next_second)


@kernel
def pass_messages(layer: Layer, work: Workspace, plan: Plan, words: Ints, size: int) -> None:
    """From the members' beliefs alone to those given the words."""
    damping, n_blocks, calm = lanes.spread(plan.damping), (len(words) + WIDTH - 1) // WIDTH, 0
    _gather(layer, work, words, size, n_blocks)
    _start(layer, work, plan, size, n_blocks)
    fading = 1.0
    for done in range(1, plan.sweeps + 1):
        for block in range(n_blocks):
            _update_block(work, block, size, damping, 1 - fading)
        arrived, longest = 1 - fading * (plan.damping + done * (1 - plan.damping)), np.float32(0)
        for slot in range(np.uint32(size)):
            prior = arrived * layer.leak_odds[layer.n_words + work.members[slot]]
            belief = lanes.first(lanes.total(load(work.totals, slot * WIDTH)))
            belief += np.float32(work.support[slot] + prior + fading * work.unpaid[slot])
            store(work.totals, slot * WIDTH, lanes.spread(0))
            longest, work.belief[slot] = max(longest, abs(belief - work.belief[slot])), belief
        fading *= plan.damping
        calm = calm + 1 if longest <= plan.tolerance else 0
        if calm == _CALM_ITERATIONS:
            break
