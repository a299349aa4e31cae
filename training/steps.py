"""Adam's phases, for every engine and any number of workers."""

from collections.abc import Iterator
from dataclasses import replace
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
from noisyor.training.process_group import ProcessGroup
from noisyor.training.settings import Phase, TrainSettings

_MOST_STEPS_QUEUED = 64  # On a device.


class Step(NamedTuple):
    """A finished step. Its sums may still be on their way from a device: reading one waits."""

    state: AdamState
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
    """Take the steps that `state`, which is whole, has still to take, yielding after each.

    Only a parameter's owner updates it, so ranks on different processors hold the same bits.
    """
    structure, group, xp = network.structure, shards.group, import_module(engine.arrays)
    owned = group.own_range(structure.n_parameters)
    frozen = xp.asarray(structure.frozen[owned]) if structure.frozen.any() else None
    prior, epsilon = None, Update._field_defaults["epsilon"]
    if settings.regularize:
        pull = priors.log_prior_gradient(network, shards.n_rows, discount)
        prior = xp.asarray(pull[owned], np.float32)
        epsilon = priors.adam_epsilon(state.batch_rows, shards.n_rows)
    upcoming = map(network.exposure.applied, batches(shards, state.batch_rows, seed, state.step))
    # What a batch's levels of exposure add to its Elbo, on average.
    levels = state.batch_rows * float(network.exposure_prior @ np.log(network.exposure_prior))
    fed = engine.feed(islice(upcoming, max(0, settings.steps - state.step)))
    parameters, batch = xp.array(state.moments.parameters), next(fed, None)
    own = Moments(*(xp.array(whole[owned]) for whole in state.moments))
    for phase in settings.phases:
        decay_steps = settings.decay * (phase.stop_step - phase.first_step)
        rate, floor = settings.rate_for(state.batch_rows, shards.n_rows), settings.floor
        update = Update(state.batch_rows, rate, settings.log_weights, floor, decay_steps, epsilon)
        ascend = ascent_on(engine.arrays, update, engine.statistics.threads.count)
        inference = replace(phase.inference, least_odds=network.least_odds)
        if state.step == phase.first_step:
            own = at_rest(own.parameters, xp)
        while state.step < phase.stop_step:
            found = engine.gradient(parameters, batch, inference, state.noise_key)
            sums = group.add_gradients(found)
            own = ascend(own, sums.parameters, state.step - phase.first_step, frozen, prior)
            parameters = group.join_ranges(own.parameters, structure.n_parameters)
            state = state._replace(step=state.step + 1, moments=own._replace(parameters=parameters))
            batch = next(fed, None)  # While the device works, and before anything waits for it.
            if state.step % _MOST_STEPS_QUEUED == 0 and hasattr(sums.elbo, "block_until_ready"):
                sums.elbo.block_until_ready()
            yield Step(state, phase, sums.elbo + levels if levels else sums.elbo, sums.topics_on)


def gathered(state: AdamState, group: ProcessGroup) -> AdamState:
    """A step's state with every rank's moments. Every rank must call it."""
    parameters, *own = state.moments
    moments = Moments(parameters, *(group.join_ranges(part, len(parameters)) for part in own))
    return state._replace(moments=moments)
