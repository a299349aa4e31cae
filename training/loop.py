"""The training loop, for every engine and any number of workers."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import jax.numpy as jnp

from noisyor.inference.interface import AnyArray, Engine
from noisyor.network.structure import Structure
from noisyor.training import priors
from noisyor.training.batches import Sharded, batches
from noisyor.training.settings import Phase, TrainSettings
from noisyor.training.step import TrainState, Update, compiled_ascend, new_learner
from noisyor.training.team import ALONE, Team


class Step(NamedTuple):
    """A finished step. Its sums may still be on their way from a device: reading one waits."""

    state: TrainState  # Valid until the next step, which reuses its memory.
    phase: Phase
    n_rows: int
    elbo: AnyArray
    topics_on: AnyArray


def train(
    engine: Engine[Any],
    structure: Structure,
    split: Sharded,
    settings: TrainSettings,
    seed: int,
    state: TrainState,
    team: Team = ALONE,
) -> Iterator[Step]:
    """Take the steps that `state` has still to take, yielding after each."""
    n_rows = settings.rows_per_batch(sum(split.shard_rows))
    frozen = jnp.asarray(structure.frozen) if structure.frozen.any() else None
    prior, epsilon = None, Update._field_defaults["epsilon"]
    if settings.regularize:
        prior = jnp.asarray(
            priors.log_prior_gradient(structure, sum(split.shard_rows)), jnp.float32
        )
        epsilon = priors.adam_epsilon(n_rows, sum(split.shard_rows))
    upcoming = batches(split, n_rows, seed, state.step, team.rank, team.size)
    fed = engine.feed(islice(upcoming, max(0, settings.steps - state.step)))
    for phase in settings.phases:
        decay_steps = settings.decay * (phase.stop_step - phase.first_step)
        update = Update(
            n_rows,
            settings.learning_rate,
            settings.log_weights,
            settings.floor,
            decay_steps,
            epsilon,
        )
        if state.step == phase.first_step:
            state = state._replace(learner=new_learner(state.learner.parameters))
        while state.step < phase.stop_step:
            parameters = state.learner.parameters
            own = engine.gradient(parameters, next(fed), phase.inference, state.noise_key)
            sums = team.all_reduce(own)
            learner = compiled_ascend(state.learner, sums.parameters, frozen, update, prior)
            state = TrainState(state.step + 1, state.key, learner)
            yield Step(state, phase, n_rows, sums.elbo, sums.topics_on)
