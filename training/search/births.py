"""Guesses at topics that are missing. A bad guess costs only time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from noisyor.network.arrays import ranks_within, starts_of
from noisyor.training.search.edges import Candidates, candidates
from noisyor.training.search.moves import Topic
from noisyor.training.search.passes import Meetings, draw_salt, sample_shares
from noisyor.training.search.score import ScoredNetwork

_FIRST_CHILDREN = 8  # Enough to tell a newborn's rows. Its other edges follow from those.
_SAMPLED_ROWS = (32, 1024)  # Of a seed's: the fewest that tell anything, and plenty.
_AMPLE_ROWS = 200  # For a seed. A commoner one is no likelier to be a subject.
_READINGS, _LEAST_READ = 4, 30_000  # The seeds' samples together: for each row, and in all.


class Newborn(NamedTuple):
    """A topic that needs a place."""

    gain: float  # As guessed.
    layer: int
    topic: Topic
    claim: dict[int, float]  # How much it would take from each of its main children.
    rest: dict[int, Topic]  # For a split, what is left of the topic that it comes from.


def guess_births(net: ScoredNetwork, random: np.random.Generator) -> Iterator[Newborn]:
    """A topic may be missing where a *seed* comes with other nodes more than the network expects.

    Seeds are drawn by their counts, and so is whether all their rows count, or the unexplained.
    The most promising comes first.
    """
    nodes, n_nodes = net.nodes, net.n_nodes
    takes_all = random.random(n_nodes) * nodes.times_on > nodes.events
    counts = np.where(takes_all, nodes.times_on, np.minimum(nodes.events, nodes.times_on))
    seeds = np.flatnonzero((counts >= 2) & (nodes.layer < nodes.layer[-1]))
    sizes = np.minimum(counts, _AMPLE_ROWS)
    seeds = seeds[np.argsort(-np.log(sizes[seeds]) - random.gumbel(size=len(seeds)))]
    budget = max(_READINGS * net.n_rows, _LEAST_READ)
    n_rows = np.clip(budget / max(len(seeds), 1), *_SAMPLED_ROWS)
    seeds = np.sort(seeds[np.cumsum(np.minimum(counts[seeds], n_rows)) <= budget])
    events, shares = seeds + n_nodes * ~takes_all[seeds], sample_shares(counts[seeds], n_rows)

    def judge(met: Meetings) -> Candidates:
        new = candidates(net, met)
        own = seeds[new.anchors]
        new = new.where((new.children != own) & (nodes.layer[new.children] == nodes.layer[own]))
        return new.where(ranks_within(new.anchors, new.gains) < _FIRST_CHILDREN)

    met = net.rows.propose(events, shares, draw_salt(random), range(n_nodes), n_nodes, judge)
    # Only what the luckiest of so many edges would not gain will be there in the other rows too.
    luck = np.log(np.bincount(nodes.layer))[nodes.layer[met.children]]
    gains = np.bincount(met.anchors, np.logaddexp(met.gains - luck, 0), len(seeds)) / shares
    starts = starts_of(np.bincount(met.anchors, minlength=len(seeds)))
    # A common seed has many weak companions. Strong ones, in a sample of one size, promise more.
    promise = np.bincount(met.anchors, met.gains, len(seeds)) * np.sqrt(sizes[seeds])
    order = np.argsort(-promise, kind="stable")
    for at in order[gains[order] > 0].tolist():
        _, children, weights, own = met.where(np.arange(*starts[at : at + 2]))
        # Half of them start on all the seed's rows, and half on those with more of its companions.
        least = -np.expm1(-weights - nodes.leaks[children]).sum() * random.integers(2)
        seed, votes = int(seeds[at]), np.ones_like(children)
        topic = Topic.within(events[at], children, votes, least)
        topic = topic._replace(children=np.r_[children, seed], weights=np.r_[weights, 1])
        claim = dict(zip(topic.children.tolist(), [*own, own.max()], strict=True))
        yield Newborn(gains[at], nodes.layer[seed] + 1, topic, claim, {})
