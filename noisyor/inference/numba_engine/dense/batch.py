"""A batch in three stages: the tables, the rows, and the sum of the gradient."""

import math
from typing import NamedTuple

import numpy as np

from noisyor.inference.numba_engine.compiler import entry_point, kernel
from noisyor.inference.numba_engine.dense import lanes, max_product, variational
from noisyor.inference.numba_engine.dense.lanes import WIDTH, larger, load, store
from noisyor.inference.numba_engine.dense.layout import FAINT, NEVER, Layer, Workspace
from noisyor.inference.numba_engine.gradients import UNIT, fixed
from noisyor.inference.numba_engine.local import hash_id
from noisyor.inference.numba_engine.numerics import log_odds
from noisyor.inference.numba_engine.rows import Plan
from noisyor.network.arrays import Floats, Ints

TABLES = 1
ROWS = 2
GRADIENT = 4


class Batch(NamedTuple):
    ids: Ints
    starts: Ints
    words: Ints
    elbos: Floats  # (rows,)
    topics: Floats  # (rows, topics), the states or the probabilities. Empty if not wanted.
    gradient: Floats  # (parameters,)


@kernel
def _fill_tables(layer: Layer, wants_messages: bool) -> None:
    for at in range(np.uint32(len(layer.weight))):
        layer.weight[at] = layer.parameters[layer.edge_ties[at]]
    for node, tie in enumerate(layer.leak_ties):
        leak = layer.leak[node] = layer.parameters[tie]
        is_repeat = node > 0 and leak == layer.leak[node - 1]
        layer.leak_odds[node] = layer.leak_odds[node - 1] if is_repeat else log_odds(leak)
    for lane in range(0, layer.width, WIDTH):
        store(layer.cost, lane, lanes.spread(0))
        store(layer.first_upward, lane, lanes.spread(0))
    for word in range(layer.n_words):
        log_alone = layer.leak_odds[word] - layer.leak[word]
        alone = math.exp(log_alone)
        for lane in range(0, layer.width, WIDTH):
            at = word * layer.width + lane
            weight = load(layer.weight, at)
            store(layer.cost, lane, load(layer.cost, lane) + weight)
            if wants_messages:
                fires = lanes.on_probability(larger(weight, FAINT))
                odds = weight + lanes.log(fires)
                gain = weight + lanes.log(fires * (1 - alone) + alone) - log_alone
                store(layer.firing_odds, at, lanes.if_below(weight, FAINT, NEVER, odds))
                store(layer.first_upward, lane, load(layer.first_upward, lane) + larger(odds, 0))
                store(layer.most_gain, at, lanes.if_below(weight, FAINT, 0, gain))


@kernel
def _solve_row(layer: Layer, work: Workspace, plan: Plan, batch: Batch, row: int) -> float:
    words = batch.words[batch.starts[row] : batch.starts[row + 1]]
    if plan.find_state:
        n_on = max_product.find_state(layer, work, plan, words, hash_id(batch.ids[row]))
        for slot in range(0 if plan.want_gradient else n_on):
            batch.topics[row, work.members[slot]] = 1
        return max_product.score_state(layer, work, words, n_on, plan.want_gradient)
    bound = variational.fit_mean_field(layer, work, plan, words)
    if plan.want_gradient:
        variational.credit_mean_field(layer, work, words)
    for topic in range(0 if plan.want_gradient else layer.n_topics):
        batch.topics[row, topic] = work.probability[topic]
    return bound


@kernel
def _collect_gradient(layer: Layer, work: Workspace, batch: Batch) -> float:
    """Leaves the sums at zero, and returns how many topics were on."""
    for word in range(layer.n_words):
        start = np.uint64(word * layer.width)
        for topic in range(np.uint32(layer.n_topics)):
            work.credit[layer.edge_ties[start + topic]] -= work.times_on[topic]
    for tie in layer.leak_ties:
        work.credit[tie] -= len(batch.ids) * fixed(1.0)
    for tie in range(np.uint32(len(batch.gradient))):
        batch.gradient[tie] = work.credit[tie] * UNIT
        work.credit[tie] = 0
    topics_on = 0.0
    for topic in range(layer.n_topics):
        topics_on += work.times_on[topic] * UNIT
        work.times_on[topic] = 0
    return topics_on


@entry_point
def run(
    layer: Layer, work: Workspace, plan: Plan, batch: Batch, stages: int, first: int, step: int
) -> float:
    """Do the `stages`, on every `step`th row. The last returns how many topics were on."""
    if stages & TABLES:
        _fill_tables(layer, plan.find_state)
    if stages & ROWS:
        all_leaks = 0.0
        for leak in layer.leak:
            all_leaks += leak
        for row in range(first, len(batch.ids), step):
            batch.elbos[row] = _solve_row(layer, work, plan, batch, row) - all_leaks
    if stages & GRADIENT:
        return _collect_gradient(layer, work, batch)
    return 0.0
