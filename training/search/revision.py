"""One round's changes to the network, given the rows' states."""

import numpy as np

from noisyor.network.network import Network
from noisyor.training.search import topics
from noisyor.training.search.draft import Draft, ranks_within
from noisyor.training.search.settings import SearchSettings

_GAIN_TO_ENTER, _GAIN_TO_STAY = 2.0, 0.7  # In nats.
_MOST_NEW_PARENTS = 6  # Candidates for one child compete, and each is scored as if alone.
_ITERATIONS = 5


def revise(draft: Draft, settings: SearchSettings, random: np.random.Generator | None) -> Network:
    """Without `random`, every topic keeps its meaning, and only edges and weights change."""
    if random is not None:
        pinned = np.isin(np.arange(draft.n_nodes), draft.edges.parents[draft.is_frozen])
        topics.merge_duplicates(draft, pinned)
        draft.fit(1)
        if (idle := topics.retire_idle(draft, pinned)).any():
            draft.fit(1)
            topics.restart(draft, idle, random)
    draft.fit(1)
    _add_edges(draft)
    draft.fit(_ITERATIONS)
    _drop_edges(draft, settings)
    draft.fit(2)
    return draft.network()


def _add_edges(draft: Draft) -> None:
    """From a topic to any node of a lower layer."""
    own_layer = draft.layer_starts[draft.layer[draft.n_words :]]
    children = draft.by_topic(draft.edges.weights)
    reach = np.zeros_like(own_layer), own_layer
    new = draft.missing_edges(draft.states.tocsc(), children, reach, _GAIN_TO_ENTER)
    new = new.where(ranks_within(new.children, new.gains) < _MOST_NEW_PARENTS)
    draft.add(new._replace(parents=new.parents + draft.n_words))


def _drop_edges(draft: Draft, settings: SearchSettings) -> None:
    gains = np.where(draft.is_frozen, np.inf, draft.edges.gains)
    has_room = ranks_within(draft.edges.children, gains) < settings.max_parents
    worthy = np.flatnonzero((gains > _GAIN_TO_STAY) & has_room)
    best = worthy[np.argsort(-gains[worthy], kind="stable")[: settings.max_edges]]
    draft.edges = draft.edges.where(np.union1d(best, np.flatnonzero(draft.is_frozen)))
