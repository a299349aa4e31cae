"""Mean-field inference on a local network, by coordinate ascent on the bound of Ji et al.

Each node splits its bound over its parents by shares that sum to one. With `f = log(1 - exp(-.))`:

    coupling = weight + share * (f(leak + weight / share) - f(leak))
    bound    = -sum(leaks) + sum(q_i * (log_odds(leak_i) - cost_i + sum(q_k * coupling_ki))) + H(q)

The paper multiplies each share by `q_k * d coupling / d share`, which can overshoot and lower the
bound. We multiply by the square root of that. It has the same fixed points, and it maximises a
minorant, so the bound never falls.
"""

import math

import numpy as np

from noisyor.inference.interface import IDLE_PARENT_SHARE, MIN_SHARE
from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import ABSENT, Local, MeanField, Tables
from noisyor.inference.numba_engine.numerics import CERTAIN, log, most_gain, on_probability

_TINY = 1e-200  # Keeps a node's shares defined when all its weights or probabilities are zero.
_SATURATED = 40.0  # From here 1 - exp(-x) rounds to 1.
# As parts of the tolerance:
_NEGLIGIBLE = 0.03  # A gain that is not worth a refit.
_DORMANT = 0.003  # A probability that is not worth updating.


@inlined
def _set_shares(local: Local, field: MeanField, slot: int, total: float) -> None:
    """Divide the node's shares by their `total`, and update what follows from them."""
    leak = local.leak[slot]
    log_alone = local.leak_odds[slot] - leak
    first, stop = np.uint64(local.link_starts[slot]), np.uint64(local.link_starts[slot + 1])
    for link in range(first, stop):
        share = field.share[link] = max(field.share[link] / total, MIN_SHARE)
        field.share_slope[link] = min(local.link_weight[link] / share, _SATURATED)
    for link in range(first, stop):  # Few arrays to a loop, or it would not be vector code.
        probability = on_probability(leak + field.share_slope[link])
        field.coupling[link], field.weight_slope[link] = log(probability), 1 / probability
    for link in range(first, stop):
        lift, boost = field.coupling[link] - log_alone, field.share_slope[link]
        field.coupling[link] = local.link_weight[link] + field.share[link] * lift
        field.share_slope[link] = max(lift - boost * (field.weight_slope[link] - 1), 0.0)


@inlined
def _share_by_weight(local: Local, field: MeanField, slot: int, idle: float) -> None:
    """Shares in proportion to the weights, scaled by `idle` for parents that are off."""
    total = 0.0
    for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
        scale = max(local.value[local.link_parent[link]], idle)
        field.share[link] = local.link_weight[link] * scale + _TINY
        total += field.share[link]
    _set_shares(local, field, slot, total)
    field.refitted[slot] = True


@inlined
def _add_support(local: Local, field: MeanField, slot: int, amount: float) -> None:
    """Tell the node's parents of a change in its probability."""
    for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
        field.support[local.link_parent[link]] += amount * field.coupling[link]


@kernel
def start_mean_field(
    tables: Tables, local: Local, field: MeanField, size: int, from_half: bool
) -> None:
    """Start from the slots' values, at which the bound is the log joint, or from one half."""
    for slot in range(size):
        field.support[slot] = 0
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        causes = 0.0
        for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
            causes += local.value[local.link_parent[link]]
        if from_half and local.is_topic[slot]:
            local.value[slot] = 0.5
        field.refitted[slot], field.from_parents[slot] = False, CERTAIN
        if causes and not from_half:
            _share_by_weight(local, field, slot, IDLE_PARENT_SHARE)
        elif not local.is_topic[slot]:
            _share_by_weight(local, field, slot, 1.0)
        else:  # A topic's shares in proportion to its weights need no logarithm that tables lack.
            node = local.node[slot]
            rise = max(tables.top_odds[node] - tables.leak_odds[node], 0.0)
            slope = rise / (tables.incoming[node] + _TINY)
            for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
                field.coupling[link] = local.link_weight[link] * slope
        if local.value[slot]:
            _add_support(local, field, slot, local.value[slot])


@inlined
def _update_probability(local: Local, field: MeanField, slot: int, from_below: float) -> None:
    from_parents = 0.0
    for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
        from_parents += local.value[local.link_parent[link]] * field.coupling[link]
    odds = from_below + from_parents
    ratio = math.exp(-abs(odds))
    rarer = ratio / (1 + ratio)
    probability = 1 - rarer if odds > 0 else rarer
    _add_support(local, field, slot, probability - local.value[slot])
    local.value[slot] = probability
    field.from_parents[slot] = from_parents
    field.entropy[slot] = rarer * abs(odds) + (log(1 + ratio) if ratio > 1e-5 else rarer)


@kernel
def _sweep(local: Local, field: MeanField, size: int, dormant: float) -> float:
    """Update each topic's probability, children first, and return the bound but for the leaks.

    A topic is passed over while its probability is below `dormant`, and would stay so if its
    parents were as it last saw them. That is most of a document's ancestors.
    """
    bound, dormant_odds = 0.0, math.log(dormant) if dormant else -CERTAIN
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        from_below = local.leak_odds[slot] - local.cost[slot] + field.support[slot]
        if local.is_topic[slot]:
            stirring = from_below + field.from_parents[slot] > dormant_odds
            if stirring or local.value[slot] > dormant:
                _update_probability(local, field, slot, from_below)
            bound += field.entropy[slot]
        bound += local.value[slot] * from_below
    return bound


@kernel
def _refit_shares(local: Local, field: MeanField, size: int, refits: int, least: float) -> None:
    for slot in range(np.uint32(ABSENT + 1), np.uint32(size)):
        probability = local.value[slot]
        if probability < least:
            continue
        first, stop = local.link_starts[slot], local.link_starts[slot + 1]
        room = 0.0
        for link in range(first, stop):
            most = most_gain(local.link_weight[link], local.odds_against[slot])
            room += local.value[local.link_parent[link]] * (most - field.coupling[link])
        if probability * room < least:
            continue
        _add_support(local, field, slot, -probability)
        if not field.refitted[slot]:
            _share_by_weight(local, field, slot, 1.0)
        for _ in range(refits):
            total = 0.0
            for link in range(first, stop):
                pull = local.value[local.link_parent[link]] * field.share_slope[link]
                field.share[link] *= math.sqrt(pull + _TINY)
                total += field.share[link]
            _set_shares(local, field, slot, total)
        _add_support(local, field, slot, probability)


@kernel
def fit_mean_field(
    local: Local,
    field: MeanField,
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
            _refit_shares(local, field, size, refits, _NEGLIGIBLE * tolerance)
        for _ in range(sweeps):
            before, bound = bound, _sweep(local, field, size, _DORMANT * tolerance)
            if bound - before < tolerance:
                break
        if bound - before_round < tolerance:
            break
    return bound
