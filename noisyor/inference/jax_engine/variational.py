"""Mean-field inference, a colour at a time.

Given the shares, the bound couples two topics only through an edge between them. Topics of one
colour have none, so updating them together is exact coordinate ascent. The Numba engine's
`variational` module gives the bound and the update of the shares.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import entr

from noisyor.inference.interface import IDLE_PARENT_SHARE, MIN_SHARE, Variational
from noisyor.inference.jax_engine.factors import CERTAIN, FactorGraph, Factors, lift, log_odds
from noisyor.inference.jax_engine.layout import Depth
from noisyor.inference.jax_engine.sums import stored, total

_TINY = 1e-30
_SATURATED = 30.0  # A larger drive changes nothing in float32, and its exponential may overflow.


class MeanField(NamedTuple):
    probabilities: Array  # (inner, rows)
    shares: list[Array]  # by link
    bound: Array  # (rows,)


def boost(group: Factors, share: Array) -> Array:
    """What a link adds to its child's drive in the bound."""
    return jnp.minimum(group.weight / share, _SATURATED)


def _normalised(group: Factors, unscaled: Array) -> Array:
    real = stored(jnp.where(group.weight > 0, unscaled, 0))
    return jnp.maximum(real / (stored(total(real))[None] + _TINY), MIN_SHARE)


def _refit(group: Factors, share: Array, causes: Array) -> Array:
    added, leak = boost(group, share), group.leak[None]
    slope = lift(leak, added) - added / jnp.expm1(leak + added)
    return _normalised(group, share * jnp.sqrt(causes * jnp.maximum(slope, 0) + _TINY))


def _ancestors(graph: FactorGraph, seeds: Array, height: int) -> Array:
    """The seeds, and the topics above them or above the present leaves."""
    above_leaves = graph.sum_from_leaves([zeros + 1 for zeros in graph.zeros_by_link()])

    def climb(_: int, reached: Array) -> Array:
        links = [
            jnp.broadcast_to(reached[group.nodes], (len(group.weight), *reached[group.nodes].shape))
            for group in graph.inner
        ]
        from_below = graph.sum_from_inner(stored([link.astype(jnp.float32) for link in links])) > 0
        return jnp.logical_or(reached, from_below & graph.is_topic)

    start = seeds | ((above_leaves > 0) & graph.is_topic)
    return jnp.asarray(jax.lax.fori_loop(0, height, climb, start))


def fit_mean_field(
    graph: FactorGraph, state: Array | None, settings: Variational, depth: Depth
) -> MeanField:
    """Start from `state`, or from one half. Each row stops by itself, whatever its batch does."""
    free = jnp.broadcast_to(graph.is_topic, graph.shape)
    if settings.local:
        near = _ancestors(graph, (graph.observed if state is None else state) > 0, depth.height)
        free &= near if graph.unobserved is None else near | graph.unobserved.any(axis=0)[None]
    start = jnp.where(free, 0.5, graph.observed) if state is None else state
    idle = 1.0 if state is None else IDLE_PARENT_SHARE
    shares = [
        _normalised(group, group.weight * jnp.maximum(group.at_parents(start), idle))
        for group in graph.groups
    ]
    constant = graph.sum_leaves_by_row([log_odds(g.leak) for g in graph.leaves]) - graph.all_leaks

    def ascend(field: MeanField, active: Array) -> MeanField:
        couplings = [
            group.weight + share * lift(group.leak[None], boost(group, share))
            for group, share in zip(graph.groups, field.shares, strict=True)
        ]
        couplings = stored(couplings)
        own = stored(graph.leak_odds - graph.cost + graph.sum_from_leaves(couplings))
        inner = list(zip(graph.inner, couplings, strict=False))

        def from_parents(q: Array) -> Array:
            return graph.by_node([total(coupling * g.at_parents(q)) for g, coupling in inner])

        def update(turn: Array, q: Array) -> Array:
            links = stored([coupling * q[g.nodes][None] for g, coupling in inner])
            support = graph.sum_from_inner(links)
            chosen = free & active[None] & (graph.layout.colour == turn % depth.colours)[:, None]
            return stored(jnp.where(chosen, jax.nn.sigmoid(own + support + from_parents(q)), q))

        # Topics of a single colour do not depend on each other, so a second sweep changes nothing.
        turns = settings.sweeps * depth.colours if depth.colours > 1 else 1
        q = jax.lax.fori_loop(0, turns, update, field.probabilities, unroll=turns <= 2)
        terms = q * (own + from_parents(q)) + entr(q) + entr(1 - q)
        return MeanField(q, field.shares, terms.sum(axis=0) + constant)

    def refit(group: Factors, share: Array, q: Array, active: Array) -> Array:
        causes = group.at_parents(q)
        refitted = jax.lax.fori_loop(
            0,
            settings.refits,
            lambda _, old: _refit(group, old, causes),
            share,
            unroll=settings.refits <= 2,
        )
        return jnp.where(group.at_row(active)[None], refitted, share)

    def one_round(carried: tuple[MeanField, Array, Array]) -> tuple[MeanField, Array, Array]:
        before, active, index = carried
        refitted = [
            refit(group, share, before.probabilities, active & (index > 0))
            for group, share in zip(graph.groups, before.shares, strict=True)
        ]
        after = ascend(before._replace(shares=refitted), active)
        return after, active & (after.bound - before.bound >= settings.tolerance), index + 1

    first = MeanField(start, shares, jnp.full(graph.shape[1], -CERTAIN, jnp.float32))
    return jax.lax.while_loop(
        lambda carried: carried[1].any() & (carried[2] < settings.rounds),
        one_round,
        (first, graph.is_real_row, jnp.int32(0)),
    )[0]
