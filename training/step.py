"""The training state, and the update that a gradient makes to it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from noisyor.inference.interface import AnyArray
from noisyor.network.network import Network
from noisyor.seeding import Stream, generator
from noisyor.training.settings import TrainSettings

_CEILING = 50.0  # exp(-50) is no chance at all. It keeps a huge learning rate finite.


class Learner(NamedTuple):
    """The part of the state that stays on the device."""

    parameters: AnyArray
    adam: optax.ScaleByAdamState


class TrainState(NamedTuple):
    step: int  # How many steps are done.
    key: int
    learner: Learner

    @property
    def noise_key(self) -> int:
        # An odd multiplier gives each step a key of its own.
        return (self.key + 0x9E3779B9 * self.step) % 2**32


def new_learner(parameters: AnyArray) -> Learner:
    values = jnp.array(parameters, jnp.float32)
    return Learner(values, optax.scale_by_adam().init(values))


def initial_state(network: Network, settings: TrainSettings, seed: int) -> TrainState:
    values = network.parameters
    start = np.where(network.structure.frozen, values, np.clip(values, settings.floor, _CEILING))
    key = int(generator(seed, Stream.NOISE).integers(2**32))
    return TrainState(0, key, new_learner(start))


class Update(NamedTuple):
    """What is fixed for a phase."""

    n_rows: int
    learning_rate: float
    log_weights: bool
    floor: float
    decay_steps: int = 0  # Over which the rate falls to nothing, if it does.
    epsilon: float = 1e-8


def ascend(
    learner: Learner,
    summed: AnyArray,
    frozen: AnyArray | None,
    update: Update,
    prior: AnyArray | None = None,
) -> Learner:
    """One step of Adam up the mean Elbo, in the parameters or in their logarithms.

    `prior` is one row's part of the log prior's gradient in the logarithms.
    """
    before = learner.parameters
    gradient = summed / update.n_rows + (0 if prior is None else prior / before)
    rate: AnyArray = update.learning_rate
    if update.decay_steps:
        rate *= 1 - learner.adam.count / update.decay_steps
    direction, adam = optax.scale_by_adam(eps=update.epsilon).update(
        gradient * before if update.log_weights else gradient, learner.adam
    )
    moved = before * jnp.exp(rate * direction) if update.log_weights else before + rate * direction
    after = jnp.clip(moved, update.floor, _CEILING)
    return Learner(after if frozen is None else jnp.where(frozen, before, after), adam)


compiled_ascend = jax.jit(
    ascend,
    static_argnames="update",
    donate_argnames="learner",
    # Here XLA's CPU threads cost more to wake than they save, and then spin on the kernels' cores.
    compiler_options={"xla_disable_hlo_passes": "cpu-parallel-task-assigner"},
)


def trained_network(start: Network, state: TrainState) -> Network:
    """Frozen parameters keep the digits that float32 would lose."""
    learned = np.asarray(state.learner.parameters)
    return Network(start.structure, np.where(start.structure.frozen, start.parameters, learned))
