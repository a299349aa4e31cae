"""PGMax's schedule: all messages at once, damped, and through the auxiliary variables.

Between topics that are alike it does not settle, and leaves none or many of them on, where sweeping
in order picks one. The paper's start has only such topics, so what it learns depends on this.
"""

from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.dense import lanes
from noisyor.inference.numba_engine.dense.lanes import WIDTH, Lanes, larger, load, smaller, store
from noisyor.inference.numba_engine.dense.layout import NEVER, Layer, Workspace
from noisyor.inference.numba_engine.rows import Plan
from noisyor.network.arrays import Ints

_WARM_UP = 8  # Offers take some iterations to reach the other two messages.
_NUDGE = 1e-20  # Keeps a message that dies away from becoming subnormal, which is slow.


@inlined
def _update_word(work: Workspace, start: int, width: int, leak_odds: float, step: Lanes) -> Lanes:
    """Adds its messages' changes to `support`, and returns each lane's longest whole way."""
    best = second = lanes.spread(NEVER)
    for at in range(start, start + width, WIDTH):
        offer = load(work.offers, at)
        second = larger(second, smaller(best, offer))
        best = larger(best, offer)
    best, second = lanes.two_largest(best, second)
    against_most = smaller(larger(best, leak_odds), 0)
    against_best = smaller(larger(second, leak_odds), 0)

    longest = lanes.spread(0)
    for lane in range(0, width, WIDTH):
        at = start + lane
        odds, upward = load(work.firing_odds, at), load(work.upward, at)
        offer, rival = load(work.offers, at), load(work.rivals, at)
        to_offer = odds + smaller(load(work.belief, lane) - upward, 0) - offer
        to_rival = lanes.if_below(offer, best, against_most, against_best) - rival
        to_upward = larger(odds - rival, 0) - upward
        store(work.offers, at, offer + step * to_offer)
        store(work.rivals, at, rival + step * to_rival + _NUDGE)
        store(work.upward, at, upward + step * to_upward + _NUDGE)
        store(work.support, lane, load(work.support, lane) + step * to_upward)
        longest = larger(longest, larger(lanes.absolute(to_rival), lanes.absolute(to_upward)))
    return longest


@kernel
def pass_messages(layer: Layer, work: Workspace, plan: Plan, words: Ints, width: int) -> None:
    step = lanes.spread(1 - plan.damping)
    for at in range(0, len(words) * width, WIDTH):
        store(work.offers, at, lanes.if_below(load(work.firing_odds, at), NEVER / 2, NEVER, 0))
        store(work.rivals, at, lanes.spread(0))
    for lane in range(0, width, WIDTH):
        store(work.support, lane, load(work.belief, lane))
    for iteration in range(plan.sweeps):
        longest = lanes.spread(0)
        for index, word in enumerate(words):
            moved = _update_word(work, index * width, width, layer.leak_odds[word], step)
            longest = larger(longest, moved)
        for lane in range(0, width, WIDTH):
            store(work.belief, lane, load(work.support, lane))
        if iteration >= _WARM_UP and lanes.first(lanes.largest(longest)) <= plan.tolerance:
            break
