"""One round's changes to the network, given the rows' states."""

from copy import copy

import numpy as np

from noisyor.network.arrays import Bools, Floats
from noisyor.training.search import births, merges
from noisyor.training.search.choices import EDGE_PRICE, find_dear
from noisyor.training.search.edges import add_edges, drop_edges
from noisyor.training.search.settings import SearchSettings
from noisyor.training.search.working import WorkingNetwork

_ITERATIONS = 3  # Of EM, after edges have come.
_SPARE = 0.2  # Of a layer's topics. With so many idle, it is wider than the data needs.
_RELAY = 3.2  # A weight that brings its child on 96 times in 100.
_COPY_GAIN = 0.05  # In nats a row, from all the children but the first.


def revise_topics(net: WorkingNetwork, random: np.random.Generator, terms: births.Terms) -> None:
    """Of a fitted network."""
    price, room = terms.price, terms.room
    if room:
        net.extend((net.layers[0] + room,))
        net.fit()
    companions = merges.find_companions(net, _salt(random))
    if merges.merge_duplicates(net, companions, net.pinned, terms.is_text):
        net.fit()
    idle = _find_idle(net) if price is None else _find_idle(net) | _dear(net, price, terms.is_text)
    idle |= _find_relays(net, idle, companions, _salt(random), room)
    _retire(net, idle)
    if births.replace_weakest(net, idle, random, terms):
        net.fit()


def settle_topics(
    net: WorkingNetwork, random: np.random.Generator, price: float | None, is_text: bool
) -> None:
    """For the last round. A birth with nothing left to explain copies a topic that is there."""
    pinned = net.pinned | ~_has_spare(net, _find_rare(net))
    if merges.merge_duplicates(net, merges.find_companions(net, _salt(random)), pinned, is_text):
        net.fit()
    if price is not None:
        _retire(net, _dear(net, price, is_text))


def _dear(net: WorkingNetwork, price: float, is_text: bool) -> Bools:
    """The estimate of a topic's gain holds for rare words, so a table tries going without."""
    suspects = find_dear(net, price)
    if is_text or not (suspects & net.has_children).any():
        return suspects
    trial = copy(net)
    trial.clear(suspects)
    trial.fit(_ITERATIONS)
    charges = EDGE_PRICE * net.strictness * np.bincount(net.edges.parents, minlength=net.n_nodes)
    return np.asarray(suspects & (_worth(net, trial, suspects) - charges < price))


def _retire(net: WorkingNetwork, nodes: Bools) -> None:
    if (nodes & (net.has_children | (net.times_on > 0))).any():
        net.clear(nodes)
        net.fit()


def revise_edges(
    net: WorkingNetwork, settings: SearchSettings, random: np.random.Generator
) -> None:
    add_edges(net, _salt(random))
    net.fit(_ITERATIONS)
    drop_edges(net, settings)
    net.fit(scored=False)


def _salt(random: np.random.Generator) -> int:
    return int(random.integers(2**32))


def _find_rare(net: WorkingNetwork) -> Bools:
    return np.asarray((net.times_on < births.least_rows(net)) & (net.layer > 0))


def _find_idle(net: WorkingNetwork) -> Bools:
    """The topics that are rarely on, or that only repeat one child."""
    edges = net.edges
    best = np.zeros(net.n_nodes)
    np.maximum.at(best, edges.parents, edges.gains)
    lesser = np.bincount(edges.parents, np.maximum(edges.gains, 0), net.n_nodes) - best
    is_copy = (lesser < _COPY_GAIN * net.times_on) & (net.layer > 0)
    return np.asarray((_find_rare(net) | is_copy) & ~net.pinned)


def _has_spare(net: WorkingNetwork, idle: Bools, room: int = 0) -> Bools:
    """The nodes of the layers that are wider than the data needed, before they got `room`."""
    by_layer = np.bincount(net.layer, idle) - room >= _SPARE * (np.bincount(net.layer) - room)
    return np.asarray(by_layer[net.layer])


def _find_relays(
    net: WorkingNetwork, idle: Bools, companions: merges.Companions, salt: int, room: int
) -> Bools:
    """A topic may have taken children from their real causes, and come on only to pass them on.

    No single edge's gain shows that. So try without all such topics, and share out the difference.
    """
    suspects = np.isin(np.arange(net.n_nodes), net.edges.parents[net.edges.weights > _RELAY])
    # Where topics are scarce, as in text, two that come on together are both real.
    suspects |= merges.find_followers(net, companions) & _has_spare(net, idle, room)
    suspects &= ~idle & ~net.pinned
    if not suspects.any():
        return suspects
    trial = copy(net)
    trial.clear(suspects)
    trial.fit()
    add_edges(trial, salt)
    trial.fit(_ITERATIONS)
    return np.asarray(suspects & (_worth(net, trial, suspects) < 0))


def _worth(net: WorkingNetwork, trial: WorkingNetwork, suspects: Bools) -> Floats:
    """Each suspect's share of what the trial, which has none of them, loses."""
    losses = net.log_likelihoods - trial.log_likelihoods
    theirs = net.edges.where(suspects[net.edges.parents] & ~suspects[net.edges.children])
    blame = np.maximum(theirs.gains, 1e-9)
    blame /= np.bincount(theirs.children, blame)[theirs.children]
    return losses + np.bincount(theirs.parents, blame * losses[theirs.children], net.n_nodes)
