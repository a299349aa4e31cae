"""Mean-field inference on a local network, by coordinate ascent on the bound of Ji et al.

Each node splits its bound over its parents by shares that sum to one. With `f = log(1 - exp(-.))`:

    coupling = weight + share * (f(leak + weight / share) - f(leak))
    bound    = -sum(leaks) + sum(q_i * (log_odds(leak_i) - cost_i + sum(q_k * coupling_ki))) + H(q)

The paper multiplies each share by `q_k * d coupling / d share`, which can overshoot and lower the
bound. We multiply by the square root of that. It has the same fixed points, and it maximises a
minorant, so the bound never falls.
"""

import math

from noisyor.inference.interface import IDLE_PARENT_SHARE, MIN_SHARE
from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import Local, MeanField, Tables, Wiring
from noisyor.inference.numba_engine.numerics import CERTAIN, most_gain, on_probability

_TINY = 1e-200  # Keeps a node's shares defined when all its weights or probabilities are zero.
_SATURATED = 37.0  # From here 1 - exp(-x) rounds to 1.
# As parts of the tolerance: a gain that is not worth a refit, and a probability not worth updating.
_NEGLIGIBLE, _DORMANT = 0.03, 0.003


@inlined
def _set_shares(wiring: Wiring, tables: Tables, field: MeanField, node: int, total: float) -> None:
    """Divide the node's shares by their `total`, and update what follows from them."""
    leak = tables.leak[node]
    log_alone = tables.leak_odds[node] - leak
    for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
        share = max(field.share[edge] / total, MIN_SHARE)
        boost = tables.weight[edge] / share
        lift, slope = -log_alone, 1.0
        if boost < _SATURATED:
            probability = on_probability(leak + boost)
            lift, slope = math.log(probability) - log_alone, 1 / probability
        field.share[edge] = share
        field.coupling[edge] = tables.weight[edge] + share * lift
        field.weight_slope[edge] = slope
        field.share_slope[edge] = max(lift - boost * (slope - 1), 0.0)


@inlined
def _share_by_weight(
    wiring: Wiring, tables: Tables, local: Local, field: MeanField, node: int, idle: float
) -> None:
    """Shares in proportion to the weights, scaled by `idle` for parents that are off."""
    total = 0.0
    for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
        scale = max(local.value[wiring.parent[edge]], idle)
        field.share[edge] = tables.weight[edge] * scale + _TINY
        total += field.share[edge]
    _set_shares(wiring, tables, field, node, total)
    field.refitted[node] = True


@inlined
def _add_support(wiring: Wiring, local: Local, field: MeanField, node: int, amount: float) -> None:
    """Tell the node's parents of a change in its probability."""
    for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
        local.support[wiring.parent[edge]] += amount * field.coupling[edge]


@kernel
def start_mean_field(
    wiring: Wiring, tables: Tables, local: Local, field: MeanField, size: int, from_half: bool
) -> None:
    """Start from the members' values, at which the bound is the log joint, or from one half."""
    for slot in range(size):
        node = local.members[slot]
        is_topic = wiring.topic[node] >= 0
        if from_half and is_topic:
            local.value[node] = 0.5
        # A topic's shares in proportion to its weights need no logarithm that the tables lack.
        rise = max(tables.top_odds[node] - tables.leak_odds[node], 0.0)
        slope, causes = rise / (tables.incoming[node] + _TINY), 0.0
        for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
            field.coupling[edge] = tables.weight[edge] * slope
            causes += local.value[wiring.parent[edge]]
        field.refitted[node] = False
        field.from_parents[node] = CERTAIN
        if causes and not from_half:
            _share_by_weight(wiring, tables, local, field, node, IDLE_PARENT_SHARE)
        elif not is_topic:
            _share_by_weight(wiring, tables, local, field, node, 1.0)
        if local.value[node]:
            _add_support(wiring, local, field, node, local.value[node])


@inlined
def _update_probability(
    wiring: Wiring, local: Local, field: MeanField, node: int, from_below: float
) -> None:
    from_parents = 0.0
    for edge in range(wiring.edge_starts[node], wiring.edge_starts[node + 1]):
        from_parents += local.value[wiring.parent[edge]] * field.coupling[edge]
    odds = from_below + from_parents
    ratio = math.exp(-abs(odds))
    rarer = ratio / (1 + ratio)
    probability = 1 - rarer if odds > 0 else rarer
    _add_support(wiring, local, field, node, probability - local.value[node])
    local.value[node] = probability
    field.from_parents[node] = from_parents
    field.entropy[node] = rarer * abs(odds) + (math.log(1 + ratio) if ratio > 1e-5 else rarer)


@kernel
def _sweep(
    wiring: Wiring, tables: Tables, local: Local, field: MeanField, size: int, dormant: float
) -> float:
    """Update each topic's probability, children first, and return the bound but for the leaks.

    A topic is passed over while its probability is below `dormant`, and would stay so if its
    parents were as it last saw them. That is most of a document's ancestors.
    """
    bound, dormant_odds = 0.0, math.log(dormant) if dormant else -CERTAIN
    for slot in range(size):
        node = local.members[slot]
        from_below = tables.leak_odds[node] - tables.cost[node] + local.support[node]
        if wiring.topic[node] >= 0:
            stirring = from_below + field.from_parents[node] > dormant_odds
            if stirring or local.value[node] > dormant:
                _update_probability(wiring, local, field, node, from_below)
            bound += field.entropy[node]
        bound += local.value[node] * from_below
    return bound


@kernel
def _refit_shares(
    wiring: Wiring,
    tables: Tables,
    local: Local,
    field: MeanField,
    size: int,
    refits: int,
    negligible: float,
) -> None:
    for slot in range(size):
        node = local.members[slot]
        probability = local.value[node]
        if probability < negligible:
            continue
        first, stop = wiring.edge_starts[node], wiring.edge_starts[node + 1]
        room = 0.0
        for edge in range(first, stop):
            most = most_gain(tables.weight[edge], tables.odds_against[node])
            room += local.value[wiring.parent[edge]] * (most - field.coupling[edge])
        if probability * room < negligible:
            continue
        _add_support(wiring, local, field, node, -probability)
        if not field.refitted[node]:
            _share_by_weight(wiring, tables, local, field, node, 1.0)
        for _ in range(refits):
            total = 0.0
            for edge in range(first, stop):
                pull = local.value[wiring.parent[edge]] * field.share_slope[edge]
                field.share[edge] *= math.sqrt(pull + _TINY)
                total += field.share[edge]
            _set_shares(wiring, tables, field, node, total)
        _add_support(wiring, local, field, node, probability)


@kernel
def fit_mean_field(
    wiring: Wiring,
    tables: Tables,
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
            _refit_shares(wiring, tables, local, field, size, refits, _NEGLIGIBLE * tolerance)
        for _ in range(sweeps):
            before, bound = bound, _sweep(wiring, tables, local, field, size, _DORMANT * tolerance)
            if bound - before < tolerance:
                break
        if bound - before_round < tolerance:
            break
    return bound
