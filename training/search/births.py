"""Guesses at topics that are missing. A bad guess costs only time.

A topic may be missing where a *seed* comes with other nodes more than the network expects.
"""

from typing import NamedTuple

import numpy as np

from noisyor.network.arrays import Floats, Ints
from noisyor.training.ownership import decided
from noisyor.training.search.carving import Hosts, carved
from noisyor.training.search.drafts import NOWHERE, Guesses, Moves, Topics, one_each, table
from noisyor.training.search.edges import Candidates, candidates
from noisyor.training.search.passes import Meetings, Samples, draw_salt
from noisyor.training.search.ranking import best_within
from noisyor.training.search.score import Nodes, ScoredNetwork

_FIRST_CHILDREN = 8  # Enough to tell a newborn's rows. Its other edges follow from those.
_SAMPLED_ROWS = (32, 1024)  # Of a seed's: the fewest that tell anything, and plenty.
_AMPLE_ROWS = 200  # For a seed. A commoner one is no likelier to be a subject.
_READINGS, _LEAST_READ = 4, 30_000  # The seeds' samples together: for each row, and in all.


class Seeds(NamedTuple):
    nodes: Ints
    samples: Samples


def find_companions(net: ScoredNetwork, random: np.random.Generator) -> tuple[Seeds, Candidates]:
    """Some seeds, and the few edges that would gain most in each one's rows."""
    own, layer = np.random.default_rng(draw_salt(random)), net.nodes.layer
    seeds = decided(net.group, _draw_seeds, net.nodes, net.n_rows, own)

    def judge(met: Meetings) -> Candidates:
        new = candidates(net, met)
        nodes = seeds.nodes[new.anchors]
        new = new.where((new.children != nodes) & (layer[new.children] == layer[nodes]))
        return new.where(best_within(new.anchors, new.gains, _FIRST_CHILDREN))

    nodes = range(int(np.searchsorted(layer, layer[-1])))
    return seeds, net.rows.gathered(net.judged(seeds.samples, draw_salt(random), nodes, judge))


def _draw_seeds(nodes: Nodes, n_rows: int, random: np.random.Generator) -> Seeds:
    """By their counts. So it is drawn whether all of a seed's rows count, or the unexplained."""
    n_nodes = len(nodes.layer)
    takes_all = random.random(n_nodes) * nodes.times_on > nodes.events
    counts = np.where(takes_all, nodes.times_on, np.minimum(nodes.events, nodes.times_on))
    seeds = np.flatnonzero((counts >= 2) & (nodes.layer < nodes.layer[-1]))
    sizes = np.minimum(counts[seeds], _AMPLE_ROWS)
    seeds = seeds[np.argsort(-np.log(sizes) - random.gumbel(size=len(seeds)))]
    budget = max(_READINGS * n_rows, _LEAST_READ)
    most = float(np.clip(budget / max(len(seeds), 1), *_SAMPLED_ROWS))
    seeds = np.sort(seeds[np.cumsum(np.minimum(counts[seeds], most)) <= budget])
    return Seeds(seeds, Samples(seeds + n_nodes * ~takes_all[seeds], counts[seeds], most))


def guess(
    nodes: Nodes, seeds: Seeds, met: Candidates, hosts: Hosts, random: np.random.Generator
) -> Guesses:
    """The most promising comes first."""
    count, n_nodes, samples = len(seeds.nodes), len(nodes.layer), seeds.samples

    def by_seed(values: Floats) -> Floats:
        return np.bincount(met.anchors, values, count).astype(np.float64)

    # Only what the luckiest of so many edges would not gain will be there in the other rows too.
    luck = np.log(np.bincount(nodes.layer))[nodes.layer[met.children]]
    gains = by_seed(np.logaddexp(met.gains - luck, 0)) / samples.shares
    # Half of them start on all the seed's rows, and half on those with more of its companions.
    least = by_seed(-np.expm1(-met.weights - nodes.leaks[met.children]))
    weights, claims = (table(*met[:2], each, count, n_nodes) for each in (met.weights, met.gains))
    topics = Topics.within(
        weights + one_each(seeds.nodes, 1.0, n_nodes),
        samples.events,
        table(*met[:2], np.ones_like(met.children), count, 2 * n_nodes),
        least * random.integers(2, size=count),
    )
    best = np.zeros(count)
    np.maximum.at(best, met.anchors, met.gains)
    moves = Moves.in_one_place(np.full(count, NOWHERE), topics)
    moves = carved(moves, samples.events, hosts, random)
    claims += one_each(seeds.nodes, best, n_nodes)
    # A common seed has many weak companions. Strong ones, in a sample of one size, promise more.
    promise = by_seed(met.gains) * np.sqrt(np.minimum(samples.n_rows, _AMPLE_ROWS))
    order = np.argsort(-promise, kind="stable")
    return Guesses(moves, claims, gains, nodes.layer[seeds.nodes] + 1).where(
        order[gains[order] > 0]
    )
