"""Adam's phases, for every engine and any number of workers."""

from collections.abc import Iterator
from importlib import import_module
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from noisyor.inference.interface import AnyArray, Engine
from noisyor.network.network import Network
from noisyor.training import priors
from noisyor.training.adam import AdamState, Moments, Update, ascent_on, at_rest
from noisyor.training.batches import batches
from noisyor.training.ownership import OwnedShards
from noisyor.training.settings import Phase, TrainSettings

_MOST_STEPS_QUEUED = 64  # On a device.


class Step(NamedTuple):
    """A finished step. Its sums may still be on their way from a device: reading one waits."""

    state: AdamState  # Valid until the next step, which reuses its memory.
    phase: Phase
    elbo: AnyArray
    topics_on: AnyArray


def take_steps(
    engine: Engine[Any],
    network: Network,
    shards: OwnedShards,
    settings: TrainSettings,
    seed: int,
    state: AdamState,
    discount: float = 0.0,
) -> Iterator[Step]:
    """Take the steps that `state` has still to take, yielding after each."""
    structure, xp, ascend = (
        network.structure,
        import_module(engine.arrays),
        ascent_on(engine.arrays),
    )
    frozen = xp.asarray(structure.frozen) if structure.frozen.any() else None
    prior, epsilon = None, Update._field_defaults["epsilon"]
    if settings.regularize:
        pull = priors.log_prior_gradient(network, shards.n_rows, discount)
        prior = xp.asarray(pull, np.float32)
        epsilon = priors.adam_epsilon(state.batch_rows, shards.n_rows)
    upcoming = map(network.exposure.applied, batches(shards, state.batch_rows, seed, state.step))
    # What a batch's levels of exposure add to its Elbo, on average.
    levels = state.batch_rows * float(network.exposure_prior @ np.log(network.exposure_prior))
    fed = engine.feed(islice(upcoming, max(0, settings.steps - state.step)))
    moments = Moments._make(map(xp.array, state.moments))
    for phase in settings.phases:
        decay_steps = settings.decay * (phase.stop_step - phase.first_step)
        rate, floor = settings.learning_rate, settings.floor
        update = Update(state.batch_rows, rate, settings.log_weights, floor, decay_steps, epsilon)
        if state.step == phase.first_step:
            moments = at_rest(moments.parameters, xp)
        while state.step < phase.stop_step:
            own = engine.gradient(moments.parameters, next(fed), phase.inference, state.noise_key)
            sums = shards.group.add_gradients(own)
            scales = update.scales(state.step - phase.first_step)
            moments = ascend(moments, sums.parameters, scales, frozen, prior, update=update)
            state = state._replace(step=state.step + 1, moments=moments)
            if state.step % _MOST_STEPS_QUEUED == 0 and hasattr(sums.elbo, "block_until_ready"):
                sums.elbo.block_until_ready()
            yield Step(state, phase, sums.elbo + levels if levels else sums.elbo, sums.topics_on)
