"""Max-product on a local network, one factor at a time, with one message a link.

The paper's auxiliary variables are eliminated. With `cavity` the parent's belief less this
factor's message, and the leak as one more offer that is always `log_odds(leak)`:

    offer_k   = log_odds(weight_k) + min(0, cavity_k)
    to child  = sum(max(0, offer)) + min(0, max(offer))
    to parent = max(0, log_odds(weight_k) + min(child + others' sum, -min(0, others' max)))

A message to a parent is stored above the `-weight` that an absent child sends, so the children
outside the local network are all in the parent's cost.
"""

from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import Local, Messages, Tables, Wiring
from noisyor.inference.numba_engine.numerics import CERTAIN, log_odds


@kernel
def _start(wiring: Wiring, tables: Tables, local: Local, messages: Messages, size: int) -> None:
    for slot in range(size):
        node = local.members[slot]
        messages.prior[slot] = tables.leak_odds[node]
        unary = local.noise[node] - tables.cost[node] if wiring.topic[node] >= 0 else CERTAIN
        messages.belief[node] = unary + tables.leak_odds[node]
    for link in range(local.link_starts[size]):
        messages.firing_odds[link] = log_odds(local.link_weight[link])
        messages.upward[link] = 0


@inlined
def _update_factor(
    local: Local, messages: Messages, slot: int, leak_odds: float, step: float
) -> float:
    """Move one factor's messages by `step` of the way, and return the longest whole way."""
    first, stop = local.link_starts[slot], local.link_starts[slot + 1]
    total, best, second = max(0.0, leak_odds), leak_odds, -CERTAIN
    for link in range(first, stop):
        cavity = messages.belief[local.link_parent[link]] - messages.upward[link]
        offer = messages.firing_odds[link] + min(0.0, cavity)
        messages.offer[link] = offer
        total += max(0.0, offer)
        second = max(second, min(best, offer))
        best = max(best, offer)

    node = local.members[slot]
    child = messages.belief[node] - messages.prior[slot]
    change = total + min(0.0, best) - messages.prior[slot]
    messages.prior[slot] += step * change
    messages.belief[node] += step * change
    largest: float = abs(change) if child < CERTAIN / 2 else 0.0

    for link in range(first, stop):
        offer = messages.offer[link]
        rival = second if offer == best else best
        margin = min(child + total - max(0.0, offer), -min(0.0, rival))
        change = max(0.0, messages.firing_odds[link] + margin) - messages.upward[link]
        messages.upward[link] += step * change
        messages.belief[local.link_parent[link]] += step * change
        largest = max(largest, abs(change))
    return largest


@kernel
def pass_messages(
    wiring: Wiring,
    tables: Tables,
    local: Local,
    messages: Messages,
    size: int,
    sweeps: int,
    damping: float,
    tolerance: float,
) -> None:
    """Sweep until the messages settle, and set each member's value from its belief."""
    _start(wiring, tables, local, messages, size)
    for _ in range(sweeps):
        largest = 0.0
        for slot in range(size):
            if local.link_starts[slot] != local.link_starts[slot + 1]:
                leak_odds = tables.leak_odds[local.members[slot]]
                largest = max(
                    largest, _update_factor(local, messages, slot, leak_odds, 1 - damping)
                )
        if largest <= tolerance:
            break
    for slot in range(size):
        node = local.members[slot]
        local.value[node] = messages.belief[node] > 0
