"""One round's changes to the network, given the rows' states."""

from copy import copy

import numpy as np

from noisyor.network.arrays import Bools
from noisyor.network.network import Network
from noisyor.training.search import topics
from noisyor.training.search.draft import Draft, ranks_within
from noisyor.training.search.settings import SearchSettings

_GAIN_TO_ENTER, _GAIN_TO_STAY = 2.0, 0.7  # In nats.
_MOST_NEW_PARENTS = 6  # Candidates for one child compete, and each is scored as if alone.
_ITERATIONS = 5
_SPARE = 0.2  # Of a layer's topics.
_ECHO = 3.2  # A weight that brings its child on 96 times in 100.


def revise(draft: Draft, settings: SearchSettings, random: np.random.Generator | None) -> Network:
    """Without `random`, every topic keeps its meaning, and only edges and weights change."""
    if random is not None:
        pinned = _pinned(draft)
        topics.merge_duplicates(draft, pinned)
        draft.fit(1)
        idle = topics.find_idle(draft, pinned)
        idle |= _needless_echoes(draft, idle, pinned)
        if idle.any():
            draft.clear(idle)
            draft.fit(1)
            topics.restart(draft, idle, random)
    draft.fit(1)
    _add_edges(draft)
    draft.fit(_ITERATIONS)
    _drop_edges(draft, settings)
    draft.fit(2)
    return draft.network()


def merge_spare_topics(draft: Draft) -> None:
    """For the last round. A restart with nothing left to explain copies a topic that is there."""
    topics.merge_duplicates(draft, _pinned(draft) | ~_has_spare(draft, topics.find_rare(draft)))


def _pinned(draft: Draft) -> Bools:
    return np.isin(np.arange(draft.n_nodes), draft.edges.parents[draft.is_frozen])


def _has_spare(draft: Draft, idle: Bools) -> Bools:
    """The nodes of the layers that are wider than the data needs."""
    by_layer = np.bincount(draft.layer, idle) >= _SPARE * np.bincount(draft.layer)
    return np.asarray(by_layer[draft.layer])


def _needless_echoes(draft: Draft, idle: Bools, pinned: Bools) -> Bools:
    """A topic may have taken children from their real causes, and come on only to pass them on.

    No single edge's gain shows that. So try without all such topics, and share out the difference.
    """
    suspects = np.isin(np.arange(draft.n_nodes), draft.edges.parents[draft.edges.weights > _ECHO])
    # Where topics are scarce, as in text, two that come on together are both real.
    if (has_spare := _has_spare(draft, idle)).any():
        suspects |= topics.find_followers(draft) & has_spare
    suspects &= ~idle & ~pinned
    if not suspects.any():
        return suspects
    trial = copy(draft)
    trial.clear(suspects)
    trial.fit(1)
    _add_edges(trial)
    trial.fit(_ITERATIONS)
    losses = draft.log_likelihoods() - trial.log_likelihoods()
    theirs = draft.edges.where(suspects[draft.edges.parents] & ~suspects[draft.edges.children])
    blame = np.maximum(theirs.gains, 1e-9)
    blame /= np.bincount(theirs.children, blame)[theirs.children]
    worth = losses + np.bincount(theirs.parents, blame * losses[theirs.children], draft.n_nodes)
    needless: Bools = suspects & (worth < 0)
    return needless


def _add_edges(draft: Draft) -> None:
    """From a topic to any node of a lower layer."""
    own_layer = draft.layer_starts[draft.layer[draft.n_words :]]
    children = draft.by_topic(draft.edges.weights)
    reach = np.zeros_like(own_layer), own_layer
    new = draft.missing_edges(
        draft.states.tocsc(), children, reach, _GAIN_TO_ENTER * draft.strictness
    )
    new = new.where(ranks_within(new.children, new.gains) < _MOST_NEW_PARENTS)
    draft.add(new._replace(parents=new.parents + draft.n_words))


def _drop_edges(draft: Draft, settings: SearchSettings) -> None:
    gains = np.where(draft.is_frozen, np.inf, draft.edges.gains)
    has_room = ranks_within(draft.edges.children, gains) < settings.max_parents
    worthy = np.flatnonzero((gains > _GAIN_TO_STAY * draft.strictness) & has_room)
    best = worthy[np.argsort(-gains[worthy], kind="stable")[: settings.max_edges]]
    draft.edges = draft.edges.where(np.union1d(best, np.flatnonzero(draft.is_frozen)))
