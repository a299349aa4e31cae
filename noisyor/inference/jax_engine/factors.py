"""One batch's factor graph at the current weights, while a step is being traced.

Values by node are (inner, rows). Values by link are a list with an array for each group of factors:
(width, factors, rows) for inner nodes, and (width, tokens) for the leaves that are present.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from noisyor.inference.jax_engine.layout import Group, Layout
from noisyor.inference.jax_engine.packing import Packed
from noisyor.inference.jax_engine.sums import planned_sum, scattered_sum, stored, take

CERTAIN = 1e30
SMALLEST = 1e-30  # float32 has no room for a smaller theta and its reciprocal.


def on_probability(drive: Array) -> Array:
    return -jnp.expm1(-drive)


def log_odds(drive: Array) -> Array:
    return drive + jnp.log(on_probability(drive))


def lift(drive: Array, weight: Array) -> Array:
    """How much adding `weight` raises the log probability of being on, with no cancellation."""
    return jnp.log1p(on_probability(weight) / jnp.expm1(drive))


class InnerFactors(NamedTuple):
    weight: Array  # (width, factors, 1), 0 where it pads
    leak: Array  # (factors, 1)
    parent: Array
    nodes: slice

    def at_parents(self, values: Array) -> Array:
        return take(values, self.parent)

    def at_child(self, values: Array, if_leaf: float) -> Array:
        return values[self.nodes]

    def at_row(self, values: Array) -> Array:
        return values[None]


class LeafFactors(NamedTuple):
    weight: Array  # (width, tokens), 0 where it pads
    leak: Array  # (tokens,)
    cell: Array  # (width, tokens), into values by node, flattened
    row: Array  # (tokens,)
    is_real: Array  # (tokens,)
    edge: Array
    node: Array
    scales: tuple[Array, Array] | None  # (tokens,) each: of the leak, and of the weights

    def at_parents(self, values: Array) -> Array:
        return take(values.ravel(), self.cell)

    def at_child(self, values: Array, if_leaf: float) -> Array:
        return jnp.where(self.is_real, if_leaf, 0).astype(values.dtype)

    def at_row(self, values: Array) -> Array:
        return take(values, self.row)


Factors = InnerFactors | LeafFactors


class FactorGraph:
    def __init__(self, layout: Layout, parameters: Array, batch: Packed) -> None:
        self.layout, self.n_edges = layout, len(layout.edge_parent)
        self.n_words = len(layout.inner_slot) - self.n_edges - len(layout.topic_position)
        self.shape = (len(layout.inner_node), batch.rows.shape[1])
        self.is_real_row, self.row_hash = batch.rows[0] > 0, batch.rows[1]
        self.is_topic = (layout.colour >= 0)[:, None]
        self.observed = jnp.zeros(self.shape, jnp.float32)
        self.observed = self.observed.at[layout.word_position].set(batch.rows[2:] > 0)

        thetas = parameters if layout.ties is None else take(parameters, layout.ties)
        thetas = jnp.maximum(thetas, SMALLEST)
        weights = jnp.append(thetas[: self.n_edges], 0)
        self._weights, self._leaks = stored((weights, thetas[self.n_edges :]))
        self.inner: list[InnerFactors] = []
        for group in layout.inner_groups:
            first = self.inner[-1].nodes.stop if self.inner else 0
            weight, leak = stored((take(self._weights, group.edge), take(self._leaks, group.node)))
            nodes = slice(first, first + len(group.node))
            self.inner.append(InnerFactors(weight[..., None], leak[:, None], group.parent, nodes))
        self.exposures, self.edge_scales = batch.exposures, batch.edge_scales
        self.leaves = list(map(self._leaf_factors, layout.leaf_groups, batch.tokens))
        self.groups: list[Factors] = [*self.inner, *self.leaves]

        self.leak_odds = stored(log_odds(take(self._leaks, layout.inner_node))[:, None])
        self.unobserved = batch.unobserved
        self.is_to_word = layout.edge_word < self.n_words
        self.cost, whole_cost = self._costs()
        self.all_leaks = self._all_leaks()
        # No link sends more than its weight less its child's log probability, so no sum overflows.
        least = self._leaks.min() * (1 if self.exposures is None else self.exposures[None])
        least = jnp.maximum(jnp.minimum(least, self._leaks.min()), SMALLEST)
        most = whole_cost + layout.leaf_children[:, None] * (1 - jnp.log(on_probability(least))) + 1
        self._unit = jnp.broadcast_to(stored(most / 2**30), self.shape)
        # Padding is sent out of range, or all of it would queue for one cell.
        self._destinations = [
            stored((1 / g.at_parents(self._unit), jnp.where(g.weight > 0, g.cell, self._unit.size)))
            for g in self.leaves
        ]

    def _costs(self) -> tuple[Array, Array]:
        """Each node's outgoing weight in each row, and the same with every leaf observed."""
        plan, weights = self.layout.edges_by_parent, self._weights[:-1, None]
        if self.edge_scales is None:
            whole = planned_sum(plan, weights)
        else:
            kinds = jnp.stack([self.is_to_word, ~self.is_to_word], 1)
            parts = planned_sum(plan, stored(jnp.where(kinds, weights, 0)))
            whole = stored(parts[:, :1] * self.edge_scales[None] + parts[:, 1:])
        if self.unobserved is None:
            return whole, whole
        kept = jnp.where(take(self.unobserved, self.layout.edge_word), 0, weights)
        return planned_sum(plan, stored(kept * self.edge_exposures())), whole

    def edge_exposures(self) -> Array | float:
        """(edges, rows): what each edge's weight is multiplied by."""
        if self.edge_scales is None:
            return 1.0
        return jnp.where(self.is_to_word[:, None], self.edge_scales[None], 1)

    def _all_leaks(self) -> Array:
        of_words = self._leaks[: self.n_words, None]
        if self.unobserved is not None:
            of_words = jnp.where(self.unobserved[:-1], 0, of_words)
        scale = 1 if self.exposures is None else self.exposures
        return of_words.sum(axis=0) * scale + self._leaks[self.n_words :].sum()

    def _leaf_factors(self, group: Group, tokens: Array) -> LeafFactors:
        is_real = tokens[0] >= 0
        column, row = jnp.maximum(tokens, 0)
        edge = jnp.where(is_real, group.edge[:, column], self.n_edges)
        node = take(group.node, column)
        cell = group.parent[:, column] * self.shape[1] + row[None]
        weight, leak = take(self._weights, edge), take(self._leaks, node)
        if self.exposures is None or self.edge_scales is None:
            return stored(LeafFactors(weight, leak, cell, row, is_real, edge, node, None))
        scales = take(self.exposures, row), take(self.edge_scales, row)
        leak, weight = jnp.maximum(leak * scales[0], SMALLEST), weight * scales[1][None]
        return stored(LeafFactors(weight, leak, cell, row, is_real, edge, node, scales))

    def by_node(self, per_factor: Sequence[Array]) -> Array:
        """Join the inner groups' values into one for each node."""
        return jnp.concatenate(
            [
                jnp.broadcast_to(values, (len(group.leak), self.shape[1]))
                for group, values in zip(self.inner, per_factor, strict=False)
            ]
        )

    def sum_from_inner(self, per_link: Sequence[Array]) -> Array:
        """Each node's sum over the links to its inner children. `per_link` should be stored."""
        slots = [values.reshape(-1, self.shape[1]) for values in per_link[: len(self.inner)]]
        slots = [values for values in slots if values.size] or slots[:1]
        joined = slots[0] if len(slots) == 1 else stored(jnp.concatenate(slots))
        return planned_sum(self.layout.slots_by_parent, joined)

    def sum_from_leaves(self, per_link: Sequence[Array]) -> Array:
        """Each node's sum over the links to its present leaves. Integers keep it reproducible."""
        sums = jnp.zeros(self.shape[0] * self.shape[1], jnp.int32)
        for (scale, cell), values in zip(
            self._destinations, per_link[len(self.inner) :], strict=True
        ):
            steps = jnp.round(values * scale).astype(jnp.int32)
            sums = sums.at[cell].add(steps, mode="drop", wrap_negative_indices=False)
        return sums.reshape(self.shape) * self._unit

    def sum_to_parents(self, per_link: Sequence[Array]) -> Array:
        return self.sum_from_inner(per_link) + self.sum_from_leaves(per_link)

    def sum_leaves_by_row(self, per_token: Sequence[Array]) -> Array:
        sums = jnp.zeros(self.shape[1], jnp.float32)
        for group, values in zip(self.leaves, per_token, strict=True):
            sums += scattered_sum(values, jnp.where(group.is_real, group.row, len(sums)), len(sums))
        return sums

    def zeros_by_link(self) -> list[Array]:
        nodes = jax.ShapeDtypeStruct(self.shape, jnp.float32)
        return [jnp.zeros_like(jax.eval_shape(group.at_parents, nodes)) for group in self.groups]
