"""One layer as a (words, topics) grid, on the paper's schedule. `paper_schedule` has the equations.

The loop holds no gather and no scatter: values by link are (rows, slots, topics), and a row's slots
are its present words.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from noisyor.inference.interface import Gradient, MaxProduct
from noisyor.inference.jax_engine.factors import SMALLEST, log_odds, on_probability
from noisyor.inference.jax_engine.sums import SumPlan, plan_sum, planned_sum, stored, take
from noisyor.inference.noise import hash_ids, logistic_noise
from noisyor.network.structure import Structure

_NEVER = -1e6  # The log odds that a missing edge fires.
_EXACT = jax.lax.Precision.HIGHEST  # A GPU would otherwise multiply with ten bits.


class Grid(NamedTuple):
    edge_ties: Any  # (words + 1, topics). No edge, and the last line, have the parameters' number.
    leak_ties: Any  # (nodes,)
    topic_hash: Any  # (topics,)
    by_parameter: SumPlan  # Over the grid's cells, and then the nodes.


def build_grid(structure: Structure) -> Grid:
    n_words, n_edges, spare = structure.n_visible, structure.n_edges, structure.n_parameters
    ties = np.full((n_words + 1, structure.n_hidden), spare, np.int32)
    ties[structure.children, structure.parents - n_words] = structure.ties[:n_edges]
    leak_ties = structure.ties[n_edges:].astype(np.int32)
    all_ties = np.r_[ties[:-1].ravel(), leak_ties]
    used = np.flatnonzero(all_ties < spare)
    topic_hash = hash_ids(np.arange(n_words, structure.n_nodes))
    return Grid(ties, leak_ties, topic_hash, plan_sum(used, all_ties[used], spare))


class _Batch:
    """`rows` is (rows, 2 + slots): the key, the row's hash, then words, padded by their number."""

    def __init__(self, grid: Grid, parameters: Array, rows: Array) -> None:
        thetas, n_words = jnp.append(jnp.maximum(parameters, SMALLEST), 0), len(grid.edge_ties) - 1
        self.weight, leaks = stored((take(thetas, grid.edge_ties), take(thetas, grid.leak_ties)))
        self.leak, self.prior = leaks[:n_words], leaks[n_words:]
        self.words = rows[:, 2:].astype(jnp.int32)
        self.noise = logistic_noise(rows[:, :1], rows[:, 1:2], grid.topic_hash[None], jnp)
        present = jnp.zeros((len(rows), n_words + 1), jnp.float32)
        self.present = present.at[jnp.arange(len(rows))[:, None], self.words].set(1)[:, :-1]


def _two_largest(offers: Array) -> tuple[Array, Array]:
    def merge(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        runner_up = jnp.maximum(jnp.minimum(left[0], right[0]), jnp.maximum(left[1], right[1]))
        return jnp.maximum(left[0], right[0]), runner_up

    never = jnp.float32(_NEVER)
    best, second = jax.lax.reduce(
        (offers, jnp.full_like(offers, _NEVER)), (never, never), merge, (2,)
    )
    return best[..., None], second[..., None]


def _beliefs(batch: _Batch, search: MaxProduct) -> Array:
    assert search.sweeps is not None
    assert search.damping is not None
    damping, step = np.float32(search.damping), np.float32(1 - search.damping)
    all_odds = jnp.where(batch.weight > 0, log_odds(batch.weight), _NEVER)
    odds, weight = take(all_odds, batch.words), take(batch.weight, batch.words)
    leak_odds = take(jnp.append(log_odds(batch.leak), 0), batch.words)[..., None]
    prior_odds = log_odds(batch.prior)[None]
    alone = search.temperature * batch.noise - batch.weight.sum(axis=0)[None]
    absent, absent_later = (
        jnp.dot(1 - batch.present, table[:-1], precision=_EXACT)
        for table in (batch.weight, damping * batch.weight + step * jnp.maximum(all_odds, 0))
    )
    odds, leak_odds, alone = stored((odds, leak_odds, alone))

    def belief(done: Any, upward: Array) -> Array:
        before = damping ** jnp.maximum(done - 1, 0).astype(jnp.float32)
        arrived = jnp.where(done > 0, 1 - before * (damping + done * step), 0)
        unpaid = jnp.where(done > 0, before * absent_later, absent)
        return jnp.asarray(alone + arrived * prior_odds + unpaid + upward.sum(axis=1))

    def iterate(done: Array, messages: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        offer, rival, upward = messages
        leak = leak_odds * (1 - damping ** done.astype(jnp.float32))
        current, (best, second) = stored((belief(done, upward), _two_largest(offer)))
        against = jnp.minimum(jnp.maximum(jnp.where(offer < best, best, second), leak), 0)
        return (
            offer + step * (odds + jnp.minimum(current[:, None] - upward, 0) - offer),
            rival + step * (against - rival),
            upward + step * (jnp.maximum(odds - rival, 0) - upward),
        )

    start = jnp.where(weight > 0, 0, jnp.float32(_NEVER)), jnp.zeros_like(odds), weight
    upward = jax.lax.fori_loop(jnp.int32(0), jnp.int32(search.sweeps), iterate, start)[2]
    return belief(jnp.int32(search.sweeps), upward)


def _solve(batch: _Batch, search: MaxProduct) -> tuple[Array, Array, Array]:
    """The states, the words' drives and the log joints."""
    states = stored((_beliefs(batch, search) > 0).astype(jnp.float32))
    drives = batch.leak[None] + jnp.dot(states, batch.weight[:-1].T, precision=_EXACT)
    words = batch.present * log_odds(drives) - drives
    topics = states * log_odds(batch.prior)[None] - batch.prior[None]
    return states, drives, words.sum(axis=1) + topics.sum(axis=1)


def posterior(
    grid: Grid, parameters: Array, rows: Array, search: MaxProduct
) -> tuple[Array, Array]:
    states, _, log_joint = _solve(_Batch(grid, parameters, rows), search)
    return states > 0, log_joint


def gradient(grid: Grid, parameters: Array, rows: Array, search: MaxProduct) -> Gradient:
    batch = _Batch(grid, parameters, rows)
    states, drives, log_joint = _solve(batch, search)
    to_words = batch.present / on_probability(drives) - 1
    to_topics = states / on_probability(batch.prior)[None] - 1
    to_edges = jnp.dot(to_words.T, states, precision=_EXACT)
    slopes = jnp.concatenate([to_edges.ravel(), to_words.sum(axis=0), to_topics.sum(axis=0)])
    return Gradient(planned_sum(grid.by_parameter, stored(slopes)), log_joint.sum(), states.sum())
