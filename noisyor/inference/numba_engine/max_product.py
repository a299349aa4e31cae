"""Max-product on a local network, one factor at a time, with one message a link.

The paper's auxiliary variables are eliminated. With `cavity` the parent's belief less this
factor's message, and the leak as one more offer that is always `log_odds(leak)`:

    offer_k   = log_odds(weight_k) + min(0, cavity_k)
    to child  = sum(max(0, offer)) + min(0, max(offer))
    to parent = max(0, log_odds(weight_k) + min(child + others' sum, -min(0, others' max)))

A message to a parent is stored above the `-weight` that an absent child sends, so the children
outside the local network are all in the parent's cost.
"""

import math

import numpy as np

from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import ABSENT, Local, Messages
from noisyor.inference.numba_engine.numerics import CERTAIN

_EVEN_ODDS = math.log(2)


@kernel
def _start(local: Local, messages: Messages, size: int) -> int:
    """List the factors, and return how many there are.

    A link into a word carries nothing if its odds are under both the leak's and one.
    """
    n_factors, count = 0, np.uint32(0)
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        messages.prior[slot] = local.leak_odds[slot]
        unary = local.noise[slot] - local.cost[slot] if local.is_topic[slot] else CERTAIN
        messages.belief[slot] = unary + local.leak_odds[slot]
        silent = -1.0 if local.is_topic[slot] else min(local.leak[slot], _EVEN_ODDS)
        for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
            messages.parent[count], messages.upward[count] = local.link_parent[link], 0
            messages.firing_odds[count] = local.link_odds[link]
            count = np.uint32(count + (local.link_weight[link] > silent))
        messages.factors[n_factors], messages.starts[n_factors + 1] = slot, count
        n_factors += count > messages.starts[n_factors]
    return n_factors


@inlined
def _update_factor(
    messages: Messages, factor: int, leak_odds: float, step: float, is_topic: bool
) -> float:
    """Move one factor's messages by `step` of the way, and return the longest whole way."""
    first, stop = messages.starts[factor], messages.starts[factor + 1]
    total, best, second = max(0.0, leak_odds), leak_odds, -CERTAIN
    for link in range(first, stop):
        cavity = messages.belief[messages.parent[link]] - messages.upward[link]
        offer = messages.firing_odds[link] + min(0.0, cavity)
        messages.offer[link] = offer
        total += max(0.0, offer)
        second = max(second, min(best, offer))
        best = max(best, offer)

    child, largest = CERTAIN, 0.0
    if is_topic:
        slot = messages.factors[factor]
        child = messages.belief[slot] - messages.prior[slot]
        change = total + min(0.0, best) - messages.prior[slot]
        messages.prior[slot] += step * change
        messages.belief[slot] += step * change
        largest = abs(change)

    for link in range(first, stop):
        offer = messages.offer[link]
        margin = -min(0.0, second if offer == best else best)
        if is_topic:
            margin = min(child + total - max(0.0, offer), margin)
        change = max(0.0, messages.firing_odds[link] + margin) - messages.upward[link]
        messages.upward[link] += step * change
        messages.belief[messages.parent[link]] += step * change
        largest = max(largest, abs(change))
    return largest


@kernel
def pass_messages(
    local: Local, messages: Messages, size: int, sweeps: int, damping: float, tolerance: float
) -> None:
    """Sweep until the messages settle, and set each slot's value from its belief."""
    n_factors, step = _start(local, messages, size), 1 - damping
    for _ in range(sweeps):
        largest = 0.0
        for factor in range(np.uint32(n_factors)):
            slot = messages.factors[factor]
            if local.is_topic[slot]:  # Twice, so that a word's update is compiled without its rest.
                moved = _update_factor(messages, factor, local.leak_odds[slot], step, True)
            else:
                moved = _update_factor(messages, factor, local.leak_odds[slot], step, False)
            largest = max(largest, moved)
        if largest <= tolerance:
            break
    for slot in range(ABSENT + 1, size):
        local.value[slot] = messages.belief[slot] > 0
