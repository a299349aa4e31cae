"""Max-product with every factor updated at once, and parallel polish.

The messages are those of the Numba engine, whose `max_product` module gives the equations.
"""

from functools import reduce

import jax
import jax.numpy as jnp
from jax import Array

from noisyor.inference.jax_engine.factors import CERTAIN, FactorGraph, Factors, lift, log_odds
from noisyor.inference.jax_engine.sums import LONGEST_UNROLLED, fold, stored, total

_WORTHWHILE = 2e-3  # Above the rounding of a float32 sum, so that no flip is undone for ever.
_MOST_POLISH_ROUNDS = 1000


def _best_two(offers: Array, leak_odds: Array) -> tuple[Array, Array]:
    best = jnp.broadcast_to(leak_odds, offers.shape[1:])
    second = jnp.full_like(best, -CERTAIN)

    def merge(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        runner_up = jnp.maximum(jnp.minimum(left[0], right[0]), jnp.maximum(left[1], right[1]))
        return jnp.maximum(left[0], right[0]), runner_up

    if len(offers) <= LONGEST_UNROLLED:
        return reduce(merge, ((offer, second) for offer in offers), (best, second))
    pairs, nothing = (offers, jnp.full_like(offers, -CERTAIN)), jnp.float32(-CERTAIN)
    return merge((best, second), jax.lax.reduce(pairs, (nothing, nothing), merge, (0,)))


def pass_messages(graph: FactorGraph, noise: Array, sweeps: int, damping: float) -> Array:
    """Each inner node's belief, as log odds."""
    unary = jnp.where(graph.is_topic, noise - graph.cost, CERTAIN * (2 * graph.observed - 1))
    firing = [jnp.where(g.weight > 0, log_odds(g.weight), -CERTAIN) for g in graph.groups]
    unary, firing, leak_odds = stored((unary, firing, [log_odds(g.leak) for g in graph.groups]))

    def update(index: int, upward: Array, below: Array, belief: Array) -> tuple[Array, Array]:
        group, leak = graph.groups[index], leak_odds[index]
        offers = firing[index] + jnp.minimum(0, group.at_parents(belief) - upward)
        gains = jnp.maximum(0, offers)
        gained, best, second = stored(
            (total(gains) + jnp.maximum(0, leak), *_best_two(offers, leak))
        )
        # XLA may compute an offer twice and round it differently, so `offers == best` could fail.
        rival = jnp.clip(best[None] + (second[None] - offers), second[None], best[None])
        margin = (group.at_child(below, CERTAIN) + gained)[None] - gains
        new = jnp.maximum(0, firing[index] + jnp.minimum(margin, -jnp.minimum(0, rival)))
        return upward + (1 - damping) * (new - upward), gained + jnp.minimum(0, best)

    def sweep(_: int, carried: tuple[list[Array], Array]) -> tuple[list[Array], Array]:
        upward, prior = carried
        below = unary + graph.sum_to_parents(upward)
        below, belief = stored((below, below + prior))
        new = [update(index, old, below, belief) for index, old in enumerate(upward)]
        downward = graph.by_node([down for _, down in new])
        return [up for up, _ in new], prior + (1 - damping) * (downward - prior)

    start = (graph.zeros_by_link(), jnp.broadcast_to(graph.leak_odds, graph.shape))
    upward, prior = jax.lax.fori_loop(0, sweeps, sweep, start)
    return jnp.asarray(unary + graph.sum_to_parents(upward) + prior)


def drives(graph: FactorGraph, state: Array) -> list[Array]:
    return stored([g.leak + total(g.weight * g.at_parents(state)) for g in graph.groups])


def log_joint(graph: FactorGraph, state: Array) -> Array:
    odds = [log_odds(drive) for drive in drives(graph, state)]
    inner = (state * (graph.by_node(odds) - graph.cost)).sum(axis=0)
    return inner + graph.sum_leaves_by_row(odds[len(graph.inner) :]) - graph.all_leaks


def _flip_terms(group: Factors, state: Array) -> tuple[Array, Array]:
    """What each link adds to its child's term while its parent is on, and the child's log odds."""
    active = group.weight * group.at_parents(state)
    caused = stored(total(active))[None]
    # Subtracting the one weight that is most of the sum would leave only rounding.
    dominant = active > caused / 2
    minor = stored(total(jnp.where(dominant, 0, active)))[None]
    others = jnp.where(dominant, minor, caused - active)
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
    rank = stored(rank)
    beaten, best_parent = [], []
    for group in graph.groups:
        parents = jnp.where(group.weight > 0, group.at_parents(rank), 0)
        best_parent.append(stored(fold(jnp.maximum, parents, 0)))
        rival = jnp.where(group.at_child(state, 1) > 0, best_parent[-1], 0)
        rival = jnp.maximum(rival, group.at_child(rank, 0))
        beaten.append((parents < rival[None]).astype(jnp.float32))
    return (rank > graph.by_node(best_parent)) & (graph.sum_to_parents(stored(beaten)) == 0)


def polish(graph: FactorGraph, state: Array, noise: Array) -> Array:
    """Flip topics, many at a time, until no single flip raises the perturbed log joint."""

    def flip(carried: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        state, _, rounds = carried
        gains, odds = zip(*(_flip_terms(group, state) for group in graph.groups), strict=True)
        advantage = graph.by_node(odds) - graph.cost + noise + graph.sum_to_parents(stored(gains))
        flips = _unopposed(graph, state, jnp.where(graph.is_topic, (1 - 2 * state) * advantage, 0))
        return (
            jnp.where(flips, 1 - state, state),
            (flips & graph.is_real_row[None]).any(),
            rounds + 1,
        )

    start = (state, jnp.asarray(True), jnp.int32(0))
    polished = jax.lax.while_loop(lambda c: c[1] & (c[2] < _MOST_POLISH_ROUNDS), flip, start)
    return polished[0]
