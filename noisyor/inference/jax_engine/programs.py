"""The two functions that are compiled: a batch's posteriors, and its gradient."""

import jax.numpy as jnp
from jax import Array

from noisyor.inference.interface import Gradient, Inference
from noisyor.inference.jax_engine import gradients, max_product
from noisyor.inference.jax_engine.factors import FactorGraph
from noisyor.inference.jax_engine.layout import Depth, Layout
from noisyor.inference.jax_engine.packing import Packed
from noisyor.inference.jax_engine.sums import stored, take
from noisyor.inference.jax_engine.variational import MeanField, fit_mean_field
from noisyor.inference.noise import logistic_noise

# With every factor updated at once, less damping oscillates, and news climbs one layer a sweep.
_DAMPING = 0.5
_SWEEPS = 12
_SWEEPS_PER_LAYER = 3
_MOST_SWEEPS = 100


def _find_state(
    graph: FactorGraph, key: Array, initial: Array | None, inference: Inference, depth: Depth
) -> Array:
    search, layout = inference.max_product, graph.layout
    noise = jnp.zeros(graph.shape, jnp.float32)
    if search.temperature:
        drawn = logistic_noise(key, graph.row_hash[None], layout.inner_hash[:, None], jnp)
        noise = stored(search.temperature * jnp.asarray(drawn, jnp.float32))
    if initial is None:
        usual = min(_SWEEPS + _SWEEPS_PER_LAYER * depth.height, _MOST_SWEEPS)
        sweeps = usual if search.sweeps is None else search.sweeps
        damping = _DAMPING if search.damping is None else search.damping
        state = (max_product.pass_messages(graph, noise, sweeps, damping) > 0).astype(jnp.float32)
    else:
        state = graph.observed.at[layout.topic_position].set(initial.T)
    return max_product.polish(graph, state, noise) if search.polish else stored(state)


def _solve(
    graph: FactorGraph, key: Array, initial: Array | None, inference: Inference, depth: Depth
) -> tuple[Array | None, MeanField | None]:
    state = _find_state(graph, key, initial, inference, depth) if inference.needs_state else None
    if inference.variational is None:
        return state, None
    return state, fit_mean_field(graph, state, inference.variational, depth)


def posterior(
    layout: Layout,
    parameters: Array,
    batch: Packed,
    key: Array,
    initial: Array | None,
    inference: Inference,
    depth: Depth,
) -> tuple[Array | None, ...]:
    """The parts of a `Posterior`, but dense."""
    graph = FactorGraph(layout, parameters, batch)
    state, field = _solve(graph, key, initial, inference, depth)
    answer: list[Array | None] = [None] * 4
    if state is not None:
        answer[:2] = take(state, layout.topic_position).T > 0, max_product.log_joint(graph, state)
    if field is not None:
        answer[2:] = take(field.probabilities, layout.topic_position).T, field.bound
    return tuple(answer)


def gradient(
    layout: Layout,
    parameters: Array,
    batch: Packed,
    key: Array,
    initial: Array | None,
    inference: Inference,
    depth: Depth,
) -> Gradient:
    graph = FactorGraph(layout, parameters, batch)
    state, field = _solve(graph, key, initial, inference, depth)
    if field is not None:
        summed, elbo, on = gradients.at_mean_field(graph, field), field.bound, field.probabilities
    else:
        assert state is not None
        summed, elbo, on = (
            gradients.at_state(graph, state),
            max_product.log_joint(graph, state),
            state,
        )
    real = graph.is_real_row
    topics_on = jnp.where(graph.is_topic & real[None], on, 0).sum()
    return Gradient(summed, jnp.where(real, elbo, 0).sum(), topics_on)
