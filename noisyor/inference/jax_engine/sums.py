"""Sums that give the same bits on every run. A GPU's floating-point scatters do not."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from noisyor.network.arrays import Ints, starts_of

Tree = TypeVar("Tree")
SumPlan = tuple[Any, ...]  # Each level is a (width, outputs) table of indices into the last.
_FAN_IN = 8
LONGEST_UNROLLED = 8
# Four signed 14-bit digits span 2^-32 to 2^24, and leave room for 2^18 terms in each int32.
_DIGIT_UNITS = (2.0**10, 2.0**-4, 2.0**-18, 2.0**-32)
LARGEST_TERM = 1.1e7


def take(array: jax.Array, indices: jax.Array) -> jax.Array:
    """Index the first axis, with no code for indices that are negative or out of range."""
    return array.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def stored(arrays: Tree) -> Tree:
    """Have a CPU write arrays out, and not compute them again inside each gather that reads them.

    That can make a step ten times faster. XLA's CPU compiler drops optimisation barriers before it
    fuses, but it cannot fuse across a branch. The GPU compiler does best when left alone.
    """

    def behind_a_branch(values: Tree) -> Tree:
        first = next(v for v in jax.tree.leaves(values) if v.size).ravel()[0].astype(jnp.float32)
        never = partial(jax.tree.map, lambda v: v + v)  # Only NaN differs from itself.
        result: Tree = jax.lax.cond(first == first, lambda v: v, never, values)
        return result

    if not any(array.size for array in jax.tree.leaves(arrays)):
        return arrays
    kept: Tree = jax.lax.platform_dependent(arrays, cpu=behind_a_branch, default=lambda v: v)
    return kept


def fold(operation: Callable[[Any, Any], Any], array: jax.Array, start: float) -> jax.Array:
    """Reduce the first axis. A short one is unrolled, so that XLA fuses it with its neighbours."""
    initial = jnp.asarray(start, array.dtype)
    if len(array) <= LONGEST_UNROLLED:
        return jnp.asarray(reduce(operation, array, jnp.broadcast_to(initial, array.shape[1:])))
    return jnp.asarray(operation(initial, (jnp.sum if operation is jnp.add else jnp.max)(array, 0)))


def total(array: jax.Array) -> jax.Array:
    return fold(jnp.add, array, 0)


def plan_sum(
    sources: Ints, segments: Ints, n_segments: int, room: tuple[int, int] | None = None
) -> SumPlan:
    """Plan `out[s] = sum(values[sources[segments == s]])` as a tree of gathers.

    Each level adds eight at a time, so a segment of thousands costs a few more levels and pads
    no other segment. -1 pads. With `room`, which bounds the sources in all and in one segment, the
    plan's shapes follow from that alone.
    """
    order = np.argsort(segments, kind="stable")
    sources, segments, levels = sources[order], segments[order], []
    while True:
        sizes = np.bincount(segments, minlength=n_segments)
        place = np.arange(len(segments)) - starts_of(sizes)[segments]
        longest = sizes.max(initial=0) if room is None else room[1]
        is_last = longest <= _FAN_IN
        groups = np.ones_like(sizes) if is_last else -(-sizes // _FAN_IN)
        n_outputs = groups.sum()
        if room is not None and not is_last:
            n_outputs = room[0] // _FAN_IN + n_segments
            room = n_outputs, -(-longest // _FAN_IN)
        table = np.full((min(_FAN_IN, longest), n_outputs), -1, np.int32)
        table[place % _FAN_IN, starts_of(groups)[segments] + place // _FAN_IN] = sources
        levels.append(table)
        if is_last:
            return tuple(levels)
        sources, segments = np.arange(groups.sum()), np.repeat(np.arange(n_segments), groups)


def planned_sum(plan: SumPlan, values: jax.Array) -> jax.Array:
    """The sums of a plan. `values` should be stored."""
    for table in plan:
        if not len(table):
            return jnp.zeros((table.shape[1], *values.shape[1:]), values.dtype)
        is_real = (table >= 0).reshape(*table.shape, *[1] * (values.ndim - 1))
        values = stored(total(jnp.where(is_real, take(values, jnp.maximum(table, 0)), 0)))
    return values


def scattered_sum(values: jax.Array, segments: jax.Array, n_segments: int) -> jax.Array:
    """A sum over segments that are known only at run time, added up as integers."""
    rest, digits = jnp.clip(values.ravel(), -LARGEST_TERM, LARGEST_TERM), []
    for unit in _DIGIT_UNITS:
        digits.append(jnp.round(rest / unit))
        rest -= digits[-1] * unit
    sums = jnp.zeros((n_segments, len(digits)), jnp.int32)
    sums = sums.at[segments.ravel()].add(jnp.stack(digits, 1).astype(jnp.int32), mode="drop")
    return total(sums.T.astype(jnp.float32) * jnp.asarray(_DIGIT_UNITS, jnp.float32)[:, None])
