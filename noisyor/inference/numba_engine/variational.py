"""Mean-field inference on a local network, by coordinate ascent on the bound of Ji et al.

Each node splits its bound over its parents by shares that sum to one. With `f = log(1 - exp(-.))`:

    coupling = weight + share * (f(leak + weight / share) - f(leak))
    bound    = -sum(leaks) + sum(q_i * (log_odds(leak_i) - cost_i + sum(q_k * coupling_ki))) + H(q)

The paper multiplies each share by `q_k * d coupling / d share`, which can overshoot and lower the
bound. We multiply by the square root of that. It has the same fixed points, and it maximises a
minorant, so the bound never falls.
"""

import math
from typing import Any

import numpy as np

from noisyor.inference.interface import IDLE_PARENT_SHARE, MIN_SHARE
from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import ABSENT, Lanes, Local, MeanField, Tables
from noisyor.inference.numba_engine.numerics import (
    CERTAIN,
    exp_minus,
    log,
    most_gain,
    on_probability,
)

_TINY = 1e-200  # Keeps a node's shares defined when all its weights or probabilities are zero.
_SATURATED = 40.0  # From here 1 - exp(-x) rounds to 1.
# As parts of the tolerance:
_NEGLIGIBLE = 0.03  # A gain that is not worth a refit.
_DORMANT = 0.003  # A probability that is not worth updating.


@inlined
def _links(local: Local, slot: Any) -> Any:
    return range(
        np.uint64(local.link_starts[slot]), np.uint64(local.link_starts[np.uint32(slot + 1)])
    )


@inlined
def _enlist(local: Local, lanes: Lanes, slot: Any, count: Any) -> Any:
    """Copy the slot's links to the lanes from `count` on. Returns their end."""
    leak, log_alone = local.leak[slot], local.leak_odds[slot] - local.leak[slot]
    for link in _links(local, slot):
        lanes.weight[count], lanes.cause[count] = (
            local.link_weight[link],
            local.value[local.link_parent[link]],
        )
        lanes.leak[count], lanes.log_alone[count] = leak, log_alone
        count += np.uint64(1)
    return count


@kernel
def _set_shares(local: Local, lanes: Lanes, n_slots: int) -> None:
    """Divide each node's shares by their total, and update what follows from them."""
    count = np.uint64(0)
    for slot in lanes.slots[:n_slots]:
        first, total = count, 0.0
        count += np.uint64(local.link_starts[np.uint32(slot + 1)] - local.link_starts[slot])
        for at in range(first, count):
            total += lanes.share[at]
        for at in range(first, count):
            lanes.total[at] = total
    # With more arrays to a loop, the compiler would not make vector code of it.
    for at in range(count):
        share = lanes.share[at] = max(lanes.share[at] / lanes.total[at], MIN_SHARE)
        lanes.boost[at] = min(lanes.weight[at] / share, _SATURATED)
    for at in range(count):
        lanes.weight_slope[at] = on_probability(lanes.leak[at] + lanes.boost[at])
    for at in range(count):
        lanes.lift[at] = log(lanes.weight_slope[at]) - lanes.log_alone[at]
    for at in range(count):
        slope = lanes.weight_slope[at] = 1 / lanes.weight_slope[at]
        lanes.share_slope[at] = max(lanes.lift[at] - lanes.boost[at] * (slope - 1), 0.0)


@kernel
def _keep_shares(local: Local, field: MeanField, lanes: Lanes, n_slots: int) -> None:
    """Copy them back, and tell the parents of the change in each coupling."""
    at = np.uint64(0)
    for slot in lanes.slots[:n_slots]:
        value, field.refitted[slot] = local.value[slot], True
        for link in _links(local, slot):
            coupling = lanes.weight[at] + lanes.share[at] * lanes.lift[at]
            field.support[local.link_parent[link]] += value * (coupling - field.coupling[link])
            field.coupling[link], field.share[link] = coupling, lanes.share[at]
            field.share_slope[link] = lanes.share_slope[at]
            field.weight_slope[link] = lanes.weight_slope[at]
            at += np.uint64(1)


@inlined
def _add_support(local: Local, field: MeanField, slot: int, amount: float) -> None:
    """Tell the node's parents of a change in its probability."""
    for link in _links(local, slot):
        field.support[local.link_parent[link]] += amount * field.coupling[link]


@kernel
def start_mean_field(
    tables: Tables, local: Local, field: MeanField, lanes: Lanes, size: int, from_half: bool
) -> None:
    """Start from the slots' values, at which the bound is the log joint, or from one half.

    Shares go by the weights, but where a parent is on, those that are off get little.
    """
    for slot in range(np.uint64(size)):
        field.support[slot], field.refitted[slot], field.from_parents[slot] = 0, False, CERTAIN
        if from_half and local.is_topic[slot]:
            local.value[slot] = 0.5
    n_slots, count = 0, np.uint64(0)
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        causes, slope = 0.0, 0.0
        if local.is_topic[slot]:  # Shares by its weights need no logarithm that the tables lack.
            node = local.node[slot]
            rise = max(tables.top_odds[node] - tables.leak_odds[node], 0.0)
            slope = rise / (tables.incoming[node] + _TINY)
        for link in _links(local, slot):
            causes += local.value[local.link_parent[link]]
            field.coupling[link] = local.link_weight[link] * slope
        if local.value[slot] and slope:
            _add_support(local, field, slot, local.value[slot])
        is_caused = causes > 0 and not from_half
        if is_caused or not local.is_topic[slot]:
            first, idle = count, IDLE_PARENT_SHARE if is_caused else 1.0
            count, lanes.slots[n_slots] = _enlist(local, lanes, slot, count), slot
            n_slots += 1
            for at in range(first, count):
                lanes.share[at] = lanes.weight[at] * max(lanes.cause[at], idle) + _TINY
    _set_shares(local, lanes, n_slots)
    _keep_shares(local, field, lanes, n_slots)


@kernel
def _update_probabilities(local: Local, field: MeanField, lanes: Lanes, count: int) -> float:
    """Of slots that share no edge. Returns their part of the bound."""
    for at in range(np.uint64(count)):
        lanes.rarer[at] = exp_minus(abs(lanes.odds[at]))
    for at in range(np.uint64(count)):
        ratio = lanes.rarer[at]
        rarer = lanes.rarer[at] = ratio / (1 + ratio)
        lanes.entropy[at] = rarer * abs(lanes.odds[at]) + log(1 + ratio)
    bound = 0.0
    for at in range(np.uint64(count)):
        slot = lanes.slots[at]
        probability = 1 - lanes.rarer[at] if lanes.odds[at] > 0 else lanes.rarer[at]
        _add_support(local, field, slot, probability - local.value[slot])
        local.value[slot], field.entropy[slot] = probability, lanes.entropy[at]
        bound += lanes.entropy[at] + probability * (lanes.odds[at] - field.from_parents[slot])
    return bound


@kernel
def _sweep(local: Local, field: MeanField, lanes: Lanes, size: int, dormant: float) -> float:
    """Update each topic's probability, children first, and return the bound but for the leaks.

    A topic is passed over while its probability is below `dormant`, and would stay so if its
    parents were as it last saw them. That is most of a document's ancestors. The others wait in
    the lanes until the sweep comes to a parent of one.
    """
    bound, dormant_odds = 0.0, math.log(dormant) if dormant else -CERTAIN
    count, first_parent = 0, size
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        if slot >= first_parent:
            bound += _update_probabilities(local, field, lanes, count)
            count, first_parent = 0, size
        from_below = local.leak_odds[slot] - local.cost[slot] + field.support[slot]
        if not local.is_topic[slot]:
            bound += local.value[slot] * from_below
        elif from_below + field.from_parents[slot] > dormant_odds or local.value[slot] > dormant:
            from_parents = 0.0
            for link in _links(local, slot):
                parent: Any = np.int64(local.link_parent[link])
                from_parents += local.value[local.link_parent[link]] * field.coupling[link]
                first_parent = min(first_parent, size if parent == ABSENT else parent)
            field.from_parents[slot] = from_parents
            lanes.slots[count], lanes.odds[count] = slot, from_below + from_parents
            count += 1
        else:
            bound += field.entropy[slot] + local.value[slot] * from_below
    return bound + _update_probabilities(local, field, lanes, count)


@inlined
def _room(local: Local, field: MeanField, slot: Any) -> float:
    """At least what better shares could gain, if the node were on."""
    room = 0.0
    for link in _links(local, slot):
        most = most_gain(local.link_weight[link], local.odds_against[slot])
        room += local.value[local.link_parent[link]] * (most - field.coupling[link])
    return room


@kernel
def _refit_shares(
    local: Local, field: MeanField, lanes: Lanes, size: int, refits: int, least: float
) -> None:
    n_slots, n_new = 0, 0
    chosen = lanes.chosen
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        if local.value[slot] >= least and local.value[slot] * _room(local, field, slot) >= least:
            chosen[n_slots] = slot
            n_slots += 1
    count = np.uint64(0)
    for slot in chosen[:n_slots]:
        if not field.refitted[slot]:
            count, lanes.slots[n_new] = _enlist(local, lanes, slot, count), slot
            n_new += 1
    if n_new:
        for at in range(count):
            lanes.share[at] = lanes.weight[at] + _TINY
        _set_shares(local, lanes, n_new)
        _keep_shares(local, field, lanes, n_new)
    count = np.uint64(0)
    for place in range(n_slots):
        slot = lanes.slots[place] = chosen[place]
        to, count = count, _enlist(local, lanes, slot, count)
        for link in _links(local, slot):
            lanes.share[to], lanes.share_slope[to] = field.share[link], field.share_slope[link]
            to += np.uint64(1)
    for _ in range(refits):
        for at in range(count):
            lanes.share[at] *= math.sqrt(lanes.cause[at] * lanes.share_slope[at] + _TINY)
        _set_shares(local, lanes, n_slots)
    _keep_shares(local, field, lanes, n_slots * (refits > 0))


@kernel
def fit_mean_field(
    local: Local,
    field: MeanField,
    lanes: Lanes,
    size: int,
    rounds: int,
    sweeps: int,
    refits: int,
    tolerance: float,
) -> float:
    """Alternate until a round gains less than `tolerance`. Returns the bound but for the leaks."""
    bound = -CERTAIN
    for index in range(rounds):
        before_round = bound
        if index:
            _refit_shares(local, field, lanes, size, refits, _NEGLIGIBLE * tolerance)
        for _ in range(sweeps):
            before, bound = bound, _sweep(local, field, lanes, size, _DORMANT * tolerance)
            if bound - before < tolerance:
                break
        if bound - before_round < tolerance:
            break
    return bound
