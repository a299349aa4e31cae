"""The exact log joint of a local state, and greedy flips that raise it."""

import numpy as np

from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import ABSENT, Flips, Local
from noisyor.inference.numba_engine.numerics import log, on_probability

_WORTHWHILE = 1e-9  # A smaller gain may be rounding, and could be flipped back for ever.
_LARGEST_PRODUCT = 1e150  # One more ratio, of 1e100 at most, still fits in a float.


@inlined
def _sum_drive(local: Local, flips: Flips, slot: int) -> None:
    """Afresh: subtracting a weight could wipe out a tiny leak."""
    caused = 0.0
    for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
        caused += local.link_weight[link] * local.value[local.link_parent[link]]
    flips.drive[slot] = local.leak[slot] + caused


@inlined
def _follow_drive(flips: Flips, slot: int) -> None:
    probability = flips.probability[slot] = on_probability(flips.drive[slot])
    flips.odds_against[slot] = (1 - probability) / probability


@kernel
def find_drives(local: Local, flips: Flips, size: int) -> None:
    for slot in range(np.uint64(ABSENT + 1), np.uint64(size)):
        _sum_drive(local, flips, slot)
    for slot in range(np.uint64(ABSENT + 1), np.uint64(size)):
        _follow_drive(flips, slot)


@kernel
def score_state(local: Local, flips: Flips, size: int) -> float:
    """The log joint, but for the sum of all leaks."""
    total, product = 0.0, 1.0
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        if local.value[slot]:
            total += flips.drive[slot] - local.cost[slot]
            product *= flips.probability[slot]
            if product < 1 / _LARGEST_PRODUCT:
                total, product = total + log(product), 1.0
    return total + log(product)


@kernel
def _list_children(local: Local, flips: Flips, size: int) -> None:
    """A counting sort of the links by parent."""
    starts = flips.child_starts
    for slot in range(size + 2):
        starts[slot] = 0
    for link in range(local.link_starts[size]):
        starts[local.link_parent[link] + np.uint32(2)] += 1
    for slot in range(size):
        starts[slot + 2] += starts[slot + 1]
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
            following = local.link_parent[link] + np.uint32(1)
            at = starts[following]
            flips.child[at], flips.link[at], starts[following] = slot, link, at + 1


@inlined
def _advantage_of_on(local: Local, flips: Flips, slot: int) -> float:
    """The perturbed log joint with this topic on, less that with it off.

    The children's ratios of probabilities are multiplied, so that one logarithm serves many.
    """
    total: float = flips.drive[slot] - local.cost[slot] + local.noise[slot]
    product, is_on = flips.probability[slot], local.value[slot] > 0
    for at in range(flips.child_starts[slot], flips.child_starts[slot + 1]):
        child, link = flips.child[at], flips.link[at]
        weight, counts = local.link_weight[link], local.value[child]
        total += counts * weight
        if is_on:
            rest = max(flips.drive[child] - weight, local.leak[child])
            product *= flips.probability[child] / on_probability(rest) if counts else 1.0
        else:
            product *= 1 + counts * local.link_firing[link] * flips.odds_against[child]
        if product > _LARGEST_PRODUCT:
            total, product = total + log(product), 1.0
    return total + log(product)


@kernel
def polish(local: Local, flips: Flips, first: int, size: int) -> None:
    """Go round the slots from `first`, flipping each topic that gains, until a turn flips none."""
    _list_children(local, flips, size)
    slot, unchanged, count = first, 0, size - first
    for _ in range(100 * count):  # Never reached, unless rounding makes two states beat each other.
        unchanged += 1
        if local.is_topic[slot]:
            direction = 1 - 2 * local.value[slot]
            if direction * _advantage_of_on(local, flips, slot) > _WORTHWHILE:
                local.value[slot] += direction
                unchanged = 1
                for child in flips.child[flips.child_starts[slot] : flips.child_starts[slot + 1]]:
                    _sum_drive(local, flips, child)
                    _follow_drive(flips, child)
        if unchanged == count:
            break
        slot = slot + 1 if slot + 1 < size else first
