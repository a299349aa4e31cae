"""PGMax's schedule: all messages at once, damped, and through the auxiliary variables.

Between topics that are alike it does not settle, and leaves none or many of them on, where sweeping
in order picks one. The paper's start has only such topics, so what it learns depends on this.

No word waits for another, so here the lanes are eight words: a row's grids are (blocks, members).
"""

import numpy as np

from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.dense import lanes
from noisyor.inference.numba_engine.dense.lanes import WIDTH, Lanes, larger, load, smaller, store
from noisyor.inference.numba_engine.dense.layout import NEVER, Layer, Workspace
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
        for part in (_LEAK, _BEST, _SECOND):
            store(work.words, block * _WORD + part, lanes.spread(0))
        for at in range(block * size * _EDGE, (block + 1) * size * _EDGE, _EDGE):
            store(work.edges, at + _ODDS, lanes.spread(NEVER))
            for part in (_OFFER, _RIVAL, _UPWARD):
                store(work.edges, at + part, lanes.spread(0))
    for index, word in enumerate(words):
        block, lane = divmod(index, WIDTH)
        work.words[block * _WORD + _LEAK + lane] = layer.leak_odds[word]
        source, target = np.uint64(word * layer.width), np.uint64(block * size * _EDGE + lane)
        for slot in range(np.uint32(size)):
            odds = layer.firing_odds[source + work.members[slot]]
            work.edges[target + np.uint64(slot * _EDGE)] = odds


@inlined
def _update_block(work: Workspace, block: int, size: int, step: Lanes) -> None:
    edges, word = work.edges, block * _WORD
    leak, best = load(work.words, word + _LEAK), load(work.words, word + _BEST)
    against_most = smaller(larger(best, leak), 0)
    against_best = smaller(larger(load(work.words, word + _SECOND), leak), 0)
    next_best = next_second = lanes.spread(NEVER)
    for slot in range(np.uint32(size)):
        at = (block * size + slot) * _EDGE
        odds, offer = load(edges, at + _ODDS), load(edges, at + _OFFER)
        rival, upward = load(edges, at + _RIVAL), load(edges, at + _UPWARD)
        against = lanes.if_below(offer, best, against_most, against_best)
        offer = offer + step * (odds + smaller(work.belief[slot] - upward, 0) - offer)
        upward = upward + step * (larger(odds - rival, 0) - upward)
        store(edges, at + _OFFER, offer)
        store(edges, at + _RIVAL, rival + step * (against - rival))
        store(edges, at + _UPWARD, upward)
        store(work.totals, slot * WIDTH, load(work.totals, slot * WIDTH) + upward)
        next_second = larger(next_second, smaller(next_best, offer))
        next_best = larger(next_best, offer)
    store(work.words, word + _BEST, next_best)
    store(work.words, word + _SECOND, next_second)


@kernel
def pass_messages(layer: Layer, work: Workspace, plan: Plan, words: Ints, size: int) -> None:
    """From the members' beliefs alone to those given the words."""
    step, n_blocks, calm = lanes.spread(1 - plan.damping), (len(words) + WIDTH - 1) // WIDTH, 0
    _gather(layer, work, words, size, n_blocks)
    for slot in range(np.uint32(size)):
        work.support[slot] = work.belief[slot]
    for _ in range(plan.sweeps):
        for block in range(n_blocks):
            _update_block(work, block, size, step)
        longest = np.float32(0)
        for slot in range(np.uint32(size)):
            belief = work.support[slot] + lanes.first(lanes.total(load(work.totals, slot * WIDTH)))
            store(work.totals, slot * WIDTH, lanes.spread(0))
            longest, work.belief[slot] = max(longest, abs(belief - work.belief[slot])), belief
        calm = calm + 1 if longest <= plan.tolerance else 0
        if calm == _CALM_ITERATIONS:
            break
