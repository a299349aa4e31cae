"""Max-product with every factor updated at once, and parallel polish.

The messages are those of the Numba engine, whose `max_product` module gives the equations.
"""

import jax
import jax.numpy as jnp
from jax import Array

from noisyor.inference.jax_engine.factors import CERTAIN, FactorGraph, Factors, lift, log_odds
from noisyor.inference.jax_engine.sums import fold, total

_WORTHWHILE = 2e-3  # Above the rounding of a float32 sum, so that no flip is undone for ever.
_MOST_POLISH_ROUNDS = 1000


def _best_two(offers: Array, leak_odds: Array) -> tuple[Array, Array]:
    best = jnp.maximum(fold(jnp.maximum, offers, -CERTAIN), leak_odds)
    below = fold(jnp.maximum, jnp.where(offers < best, offers, -CERTAIN), -CERTAIN)
    below = jnp.maximum(below, jnp.where(leak_odds < best, leak_odds, -CERTAIN))
    n_best = total((offers == best).astype(jnp.int32)) + (leak_odds == best)
    return best, jnp.where(n_best > 1, best, below)


def pass_messages(graph: FactorGraph, noise: Array, sweeps: int, damping: float) -> Array:
    """Each inner node's belief, as log odds."""
    unary = jnp.where(graph.is_topic, noise - graph.cost, CERTAIN * (2 * graph.observed - 1))
    firing = [jnp.where(g.weight > 0, log_odds(g.weight), -CERTAIN) for g in graph.groups]
    leak_odds = [log_odds(group.leak) for group in graph.groups]

    def update(index: int, upward: Array, below: Array, belief: Array) -> tuple[Array, Array]:
        group, leak = graph.groups[index], leak_odds[index]
        offers = firing[index] + jnp.minimum(0, group.at_parents(belief) - upward)
        gains = jnp.maximum(0, offers)
        gained = total(gains) + jnp.maximum(0, leak)
        best, second = _best_two(offers, leak)
        rival = jnp.where(offers == best, second[None], best[None])
        child = group.at_child(below, CERTAIN)
        margin = jnp.minimum((child + gained)[None] - gains, -jnp.minimum(0, rival))
        return jnp.maximum(0, firing[index] + margin), gained + jnp.minimum(0, best)

    def sweep(_: int, carried: tuple[list[Array], Array, Array]) -> tuple[list[Array], Array, Array]:
        upward, prior, below = carried
        belief = below + prior
        new = [update(index, old, below, belief) for index, old in enumerate(upward)]
        upward = [damping * old + (1 - damping) * up for old, (up, _) in zip(upward, new, strict=True)]
        prior = damping * prior + (1 - damping) * graph.by_node([down for _, down in new])
        return upward, prior, unary + graph.sum_to_parents(upward)

    start = (graph.zeros_by_link(), jnp.broadcast_to(graph.leak_odds, graph.shape), unary)
    _, prior, below = jax.lax.fori_loop(0, sweeps, sweep, start)
    return jnp.asarray(below + prior)


def drives(graph: FactorGraph, state: Array) -> list[Array]:
    return [group.leak + total(group.weight * group.at_parents(state)) for group in graph.groups]


def log_joint(graph: FactorGraph, state: Array) -> Array:
    odds = [log_odds(drive) for drive in drives(graph, state)]
    inner = (state * (graph.by_node(odds) - graph.cost)).sum(axis=0)
    return inner + graph.sum_leaves_by_row(odds[len(graph.inner) :]) - graph.all_leaks


def _flip_terms(group: Factors, state: Array) -> tuple[Array, Array]:
    """What each link adds to its child's term while its parent is on, and the child's log odds."""
    active = group.weight * group.at_parents(state)
    caused = total(active)[None]
    # Subtracting the one weight that is most of the sum would leave only rounding.
    dominant = active > caused / 2
    others = jnp.where(dominant, total(jnp.where(dominant, 0, active))[None], caused - active)
    gain = group.weight + lift(group.leak[None] + others, group.weight)
    return gain * group.at_child(state, 1)[None], log_odds(group.leak + caused[0])


def _unopposed(graph: FactorGraph, state: Array, gain: Array) -> Array:
    """The topics that gain by a flip, and more than any topic whose flip would change that gain.

    Two flips interact if one is the other's parent, or if they share a child that is on.
    """
    n_inner = graph.shape[0]
    # A positive float orders as its bits do. The node's position in the low bits breaks ties.
    low = n_inner.bit_length()
    bits = jax.lax.bitcast_convert_type(gain, jnp.int32) >> low << low
    rank = jnp.where(gain > _WORTHWHILE, bits | jnp.arange(n_inner, dtype=jnp.int32)[:, None], 0)
    beaten, best_parent = [], []
    for group in graph.groups:
        parents = jnp.where(group.weight > 0, group.at_parents(rank), 0)
        best_parent.append(fold(jnp.maximum, parents, 0))
        rival = jnp.where(group.at_child(state, 1) > 0, best_parent[-1], 0)
        rival = jnp.maximum(rival, group.at_child(rank, 0))
        beaten.append((parents < rival[None]).astype(jnp.float32))
    return (rank > graph.by_node(best_parent)) & (graph.sum_to_parents(beaten) == 0)


def polish(graph: FactorGraph, state: Array, noise: Array) -> Array:
    """Flip topics, many at a time, until no single flip raises the perturbed log joint."""

    def flip(carried: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        state, _, rounds = carried
        gains, odds = zip(*(_flip_terms(group, state) for group in graph.groups), strict=True)
        advantage = graph.by_node(odds) - graph.cost + noise + graph.sum_to_parents(gains)
        flips = _unopposed(graph, state, jnp.where(graph.is_topic, (1 - 2 * state) * advantage, 0))
        return jnp.where(flips, 1 - state, state), (flips & graph.is_real_row[None]).any(), rounds + 1

    start = (state, jnp.asarray(True), jnp.int32(0))
    polished = jax.lax.while_loop(lambda c: c[1] & (c[2] < _MOST_POLISH_ROUNDS), flip, start)
    return polished[0]
