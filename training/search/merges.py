"""Topics that say the same thing."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Bools, Floats, Ints
from noisyor.training.search.edges import sample_shares
from noisyor.training.search.passes import Meetings
from noisyor.training.search.working import WorkingNetwork, ranks_within

_SAME_ROWS = 0.7  # Jaccard's index of two topics' rows.
_SAME_CHILDREN = 0.9  # The cosine of their edges' probabilities.
_SAME_CHILDREN_APART = 0.7  # The same, for two of a text's topics that avoid each other.
_APART = 0.5  # Of the meetings that chance would give them.
_FOLLOWING = 0.25  # The correlation of their states.
_SAMPLED_ROWS = 2048  # Of a topic's.
_COMPANIONS = 8  # Of a topic's, the closest.


class Companions(NamedTuple):
    """Pairs of topics that are often on together, as nodes."""

    one: Ints
    other: Ints
    together: Floats  # In rows.


def find_companions(net: WorkingNetwork, salt: int) -> Companions:
    topics, times_on = np.arange(net.n_words, net.n_nodes), net.times_on

    def judge(met: Meetings) -> Companions:
        one = topics[met.anchors]
        together = np.minimum(met.counts / met.sampled * times_on[one], times_on[met.nodes])
        closeness = np.where(one == met.nodes, 0, together / np.sqrt(times_on[met.nodes]))
        kept = (ranks_within(one, closeness) < _COMPANIONS) & (one != met.nodes)
        return Companions(one[kept], met.nodes[kept], together[kept])

    shares = sample_shares(times_on[topics], _SAMPLED_ROWS)
    return net.rows.propose(
        topics, shares, salt, range(net.n_words, net.n_nodes), net.n_nodes, judge
    )


def merge_duplicates(
    net: WorkingNetwork, companions: Companions, pinned: Bools, is_text: bool = False
) -> bool:
    """Of two topics that come on together, or that have the same children, one takes all rows."""
    (one, other, together), counts, layer = companions, net.times_on, net.layer
    same_rows = together > _SAME_ROWS * (counts[one] + counts[other] - together)
    firing = net.by_topic(-np.expm1(-net.edges.weights))
    firing = sparse.diags_array(1 / np.sqrt(firing.power(2).sum(axis=1) + 1e-9)) @ firing
    cosines = (firing @ firing.T).tocoo()
    first, second = (net.n_words + each for each in cosines.coords)
    met = sparse.csr_array((together, (one, other)), 2 * (net.n_nodes,))
    by_chance = counts[first] * counts[second] / net.n_rows
    # A topic that was born on one word keeps the rows with it, and leaves its twin those without.
    take_turns = met[first, second] < _APART * by_chance if is_text and cosines.nnz else False
    least = np.where(take_turns, _SAME_CHILDREN_APART, _SAME_CHILDREN)
    alike = np.c_[first, second][cosines.data > least]
    pairs = np.r_[np.c_[one, other][same_rows], alike[layer[alike[:, 0]] == layer[alike[:, 1]]]]
    heirs, is_taken = np.arange(net.n_nodes), np.zeros(net.n_nodes, bool)
    for pair in pairs[pairs[:, 0] < pairs[:, 1]].tolist():
        kept, lost = sorted(pair, key=lambda node: (not pinned[node], layer[node], -counts[node]))
        if not (is_taken[pair].any() or pinned[lost]):
            heirs[lost], is_taken[pair] = kept, True
    if is_taken.any():
        net.reassign(heirs[net.n_words :] - net.n_words)
    return bool(is_taken.any())


def find_followers(net: WorkingNetwork, companions: Companions) -> Bools:
    """The topics that come on with a more useful one of their own layer."""
    (one, other, together), rates = companions, net.times_on / net.n_rows
    spreads = np.sqrt(rates * (1 - rates))
    covariances = together / net.n_rows - rates[one] * rates[other]
    worth = np.bincount(net.edges.parents, net.edges.gains, net.n_nodes)
    follows = (covariances > _FOLLOWING * spreads[one] * spreads[other]) & (
        worth[one] < worth[other]
    )
    return (
        np.bincount(one[follows & (net.layer[one] == net.layer[other])], minlength=net.n_nodes) > 0
    )
