"""The Elbo's gradient, summed over a batch.

d / d weight = credit - (how often the parent is on)        d / d leak = credit - rows

For a word, the first is times the row's edge scale, and the second times its exposure.
"""

import jax.numpy as jnp
from jax import Array

from noisyor.inference.jax_engine.factors import FactorGraph, on_probability
from noisyor.inference.jax_engine.max_product import drives
from noisyor.inference.jax_engine.sums import (
    LARGEST_TERM,
    planned_sum,
    scattered_sum,
    stored,
    take,
    total,
)
from noisyor.inference.jax_engine.variational import MeanField, boost

Credits = list[tuple[Array, Array]]  # For each group, by link and by factor.


def at_state(graph: FactorGraph, state: Array) -> Array:
    credits = []
    for group, drive in zip(graph.groups, drives(graph, state), strict=True):
        credit = group.at_child(state, 1) / on_probability(drive)
        credits.append((credit[None] * group.at_parents(state), credit))
    return _gradient(graph, state, credits)


def at_mean_field(graph: FactorGraph, field: MeanField) -> Array:
    credits = []
    for group, share in zip(graph.groups, field.shares, strict=True):
        child = group.at_child(field.probabilities, 1)
        causes = jnp.where(group.weight > 0, group.at_parents(field.probabilities), 0)
        credit = causes / on_probability(group.leak[None] + boost(group, share))
        # The shares sum to one. `1 - sum(causes * share)` would cancel where the leak is tiny.
        unexplained = total(jnp.where(group.weight > 0, share * (1 - causes), 0))
        unexplained += total(group.weight) == 0
        to_leak = total(share * credit) + unexplained / on_probability(group.leak)
        credits.append((child[None] * credit, child * to_leak))
    return _gradient(graph, field.probabilities, credits)


def _gradient(graph: FactorGraph, on: Array, credits: Credits) -> Array:
    layout, n_inner_groups = graph.layout, len(graph.inner)
    n_thetas = len(layout.inner_slot)

    def over_rows(values: Array) -> Array:
        capped = jnp.minimum(values, LARGEST_TERM).reshape(-1, graph.shape[1])
        return jnp.where(graph.is_real_row[None], capped, 0).sum(axis=1)

    links, factors = zip(*credits[:n_inner_groups], strict=True)
    inner = stored(jnp.concatenate([over_rows(values) for values in (*links, *factors)]))
    credit = jnp.where(layout.inner_slot >= 0, take(inner, jnp.maximum(layout.inner_slot, 0)), 0)
    values, thetas = [], []
    for group, (link, factor) in zip(graph.leaves, credits[n_inner_groups:], strict=True):
        if group.scales is not None:
            factor, link = factor * group.scales[0], link * group.scales[1][None]
        values += [link.ravel(), factor]
        thetas.append(jnp.where(group.weight > 0, group.edge, n_thetas).ravel())
        thetas.append(jnp.where(group.is_real, graph.n_edges + group.node, n_thetas))
    if values:
        credit += scattered_sum(jnp.concatenate(values), jnp.concatenate(thetas), n_thetas)
    scales = jnp.ones(graph.shape[1], jnp.float32) if graph.exposures is None else graph.exposures
    if graph.unobserved is None:
        chances = take(stored(over_rows(on)), layout.edge_parent)
        if graph.edge_scales is not None:
            exposed = take(stored(over_rows(on * graph.edge_scales[None])), layout.edge_parent)
            chances = jnp.where(graph.is_to_word, exposed, chances)
        of_words = jnp.broadcast_to(over_rows(scales), graph.n_words)
    else:
        gaps, parents = take(graph.unobserved, layout.edge_word), take(on, layout.edge_parent)
        chances = over_rows(jnp.where(gaps, 0, parents * graph.edge_exposures()))
        of_words = over_rows(jnp.where(graph.unobserved[:-1], 0, scales[None]))
    of_topics = jnp.full(len(layout.topic_position), graph.is_real_row.sum(), jnp.float32)
    gradient = credit - jnp.concatenate([chances, of_words, of_topics])
    return (
        gradient
        if layout.by_parameter is None
        else planned_sum(layout.by_parameter, stored(gradient))
    )
