"""Adam's state, and optax's update of it, on NumPy's or JAX's arrays."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.interface import AnyArray, ArrayLibrary
from noisyor.network.network import Network
from noisyor.seeding import Stream, generator
from noisyor.threads import Threads
from noisyor.training.settings import TrainSettings

_CEILING = 50.0  # exp(-50) is no chance at all. It keeps a huge learning rate finite.


class Moments(NamedTuple):
    """The part of the state that stays on the device, in float32.

    Between steps a rank has all the parameters, but the moments of only its own range of them.
    """

    parameters: AnyArray
    first: AnyArray
    second: AnyArray


class AdamState(NamedTuple):
    step: int  # How many steps are done, through all phases.
    key: int
    batch_rows: int
    moments: Moments

    @property
    def noise_key(self) -> int:
        # An odd multiplier gives each step a key of its own.
        return (self.key + 0x9E3779B9 * self.step) % 2**32


def at_rest(parameters: AnyArray, xp: Any = np) -> Moments:
    values = xp.array(parameters, np.float32)
    return Moments(values, xp.zeros_like(values), xp.zeros_like(values))


def initial_state(
    network: Network, settings: TrainSettings, seed: int, batch_rows: int
) -> AdamState:
    values = network.parameters
    start = np.where(network.structure.frozen, values, np.clip(values, settings.floor, _CEILING))
    key = int(generator(seed, Stream.NOISE).integers(2**32))
    return AdamState(0, key, batch_rows, at_rest(start))


class Update(NamedTuple):
    """What is fixed for a phase."""

    n_rows: int
    learning_rate: float
    log_weights: bool
    floor: float
    decay_steps: int = 0  # Over which the rate falls to nothing, if it does.
    epsilon: float = 1e-8


def ascend(
    update: Update,
    moments: Moments,
    summed: AnyArray,
    done: AnyArray,
    frozen: AnyArray | None,
    prior: AnyArray | None,
) -> Moments:
    """One step up the mean Elbo, in the parameters or in their logarithms, for a range of them.

    `done` counts the phase's steps. `prior` is one row's part of the log prior's gradient in the
    logarithms.
    """
    import jax.numpy as jnp  # These take a second, which only training should pay.
    import optax

    before = moments.parameters
    gradient = summed / update.n_rows
    if update.log_weights:
        gradient *= before
    if prior is not None:
        gradient += prior if update.log_weights else prior / before
    state = optax.ScaleByAdamState(done, moments.first, moments.second)
    direction, state = optax.scale_by_adam(eps=update.epsilon).update(gradient, state)
    rate = update.learning_rate * (1 - done / update.decay_steps if update.decay_steps else 1)
    move = rate * direction
    moved = before * jnp.exp(jnp.minimum(move, _CEILING)) if update.log_weights else before + move
    after = jnp.clip(moved, update.floor, _CEILING)
    return Moments(
        after if frozen is None else jnp.where(frozen, before, after), state.mu, state.nu
    )


@lru_cache(16)
def ascent_on(library: ArrayLibrary, update: Update, threads: int = 1) -> Callable[..., Moments]:
    import jax

    from noisyor.training.elementwise import on_numpy

    step = partial(ascend, update)
    compiled = on_numpy(step, Threads(threads)) if library == "numpy" else jax.jit(step)

    def ascent(moments: Moments, summed: AnyArray, done: int, *fixed: AnyArray | None) -> Moments:
        with jax.enable_x64(True):  # Exact sums come in doubles.
            summed = summed.astype(np.float32)
        with jax.enable_x64(False):
            moved: Moments = compiled(moments, summed, np.int32(done), *fixed)
        return moved

    return ascent


def trained_network(start: Network, state: AdamState) -> Network:
    """Frozen parameters keep the digits that float32 would lose."""
    learned = np.asarray(state.moments.parameters)
    return replace(start, parameters=np.where(start.structure.frozen, start.parameters, learned))
