"""Adam's state, and its update on NumPy's or JAX's arrays.

A CPU engine's update does not go through JAX, which hangs in a process that was forked after it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.interface import AnyArray, ArrayLibrary
from noisyor.network.network import Network
from noisyor.seeding import Stream, generator
from noisyor.training.settings import TrainSettings

_CEILING = 50.0  # exp(-50) is no chance at all. It keeps a huge learning rate finite.
_FIRST_DECAY = 0.9  # Kingma and Ba's, like the next.
_SECOND_DECAY = 0.999


class Moments(NamedTuple):
    """The part of the state that stays on the device, in float32."""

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

    def scales(self, done: int) -> AnyArray:
        """The rate, and each moment's correction for its start at zero, after so many steps."""
        rate = self.learning_rate * (1 - done / self.decay_steps if self.decay_steps else 1)
        decays = np.array([_FIRST_DECAY, _SECOND_DECAY], np.float32)
        return np.array([rate, *(1 - decays ** np.float32(done + 1))], np.float32)


def ascend(
    xp: Any,
    moments: Moments,
    summed: AnyArray,
    scales: AnyArray,
    frozen: AnyArray | None,
    prior: AnyArray | None,
    update: Update,
) -> Moments:
    """One step up the mean Elbo, in the parameters or in their logarithms.

    `prior` is one row's part of the log prior's gradient in the logarithms.
    """
    before = moments.parameters
    gradient = summed.astype(np.float32) / update.n_rows
    if update.log_weights:
        gradient *= before
    if prior is not None:
        gradient += prior if update.log_weights else prior / before
    first = (1 - _FIRST_DECAY) * gradient + _FIRST_DECAY * moments.first
    second = (1 - _SECOND_DECAY) * (gradient * gradient) + _SECOND_DECAY * moments.second
    move = scales[0] * (first / scales[1] / (xp.sqrt(second / scales[2]) + update.epsilon))
    moved = before * xp.exp(xp.minimum(move, _CEILING)) if update.log_weights else before + move
    after = xp.clip(moved, update.floor, _CEILING)
    return Moments(after if frozen is None else xp.where(frozen, before, after), first, second)


@cache
def ascent_on(library: ArrayLibrary) -> Callable[..., Moments]:
    step = partial(ascend, import_module(library))
    if library != "jax.numpy":
        return step
    import jax

    return jax.jit(step, static_argnames="update", donate_argnames="moments")


def trained_network(start: Network, state: AdamState) -> Network:
    """Frozen parameters keep the digits that float32 would lose."""
    learned = np.asarray(state.moments.parameters)
    return replace(start, parameters=np.where(start.structure.frozen, start.parameters, learned))
