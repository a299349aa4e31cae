"""Merging duplicate topics, and giving idle ones new work. Both only edit the rows' states."""

import numpy as np
from scipy import sparse

from noisyor.network.arrays import Bools, Ints
from noisyor.training.search.draft import Draft, Edges, ranks_within

_SAME_ROWS, _SAME_CHILDREN = 0.7, 0.9  # Jaccard's index of states, and the cosine of weights.
_FOLLOWING = 0.25  # The correlation of two topics' states.
# A topic is idle under a share of the rows, which is less where there are many topics.
_LEAST_SHARE, _LEAST_OF_EVEN_SHARE, _LEAST_ROWS = 2e-3, 0.1, 4
_TRIES_PER_TOPIC, _SPARE_TRIES, _FIRST_CHILDREN = 4, 100, 8
_LEAST_EDGE_GAIN, _LEAST_TOPIC_GAIN = 4.0, 10.0  # In nats.


def merge_duplicates(draft: Draft, pinned: Bools) -> None:
    """Of two topics that come on together, or that have the same children, one takes all rows."""
    n_words, states = draft.n_words, draft.states.astype(np.float32)
    counts, layer = draft.times_on[n_words:], draft.layer[n_words:]
    together = (states.T @ states).tocoo()
    same_rows = together.data > _SAME_ROWS * (
        counts[together.row] + counts[together.col] - together.data
    )
    firing = draft.by_topic(-np.expm1(-draft.edges.weights))
    firing = sparse.diags_array(1 / np.sqrt(firing.power(2).sum(axis=1) + 1e-9)) @ firing
    cosines = (firing @ firing.T).tocoo()
    alike = (cosines.data > _SAME_CHILDREN) & (layer[cosines.row] == layer[cosines.col])
    pairs = np.r_[np.c_[together.coords][same_rows], np.c_[cosines.coords][alike]]
    heir, is_taken = np.arange(len(counts)), np.zeros(len(counts), bool)
    for pair in pairs[pairs[:, 0] < pairs[:, 1]].tolist():
        kept, lost = sorted(pair, key=lambda t: (not pinned[n_words + t], layer[t], -counts[t]))
        if not (is_taken[pair].any() or pinned[n_words + lost]):
            heir[lost], is_taken[pair] = kept, True
    if is_taken.any():
        passing = (np.ones(len(heir)), (np.arange(len(heir)), heir))
        draft.set_states(states @ sparse.csr_array(passing, shape=together.shape))


def find_followers(draft: Draft) -> Bools:
    """The topics that come on with a more useful one of their own layer. Call it after `fit`."""
    n_words, n_rows, states = draft.n_words, draft.on.shape[0], draft.states.astype(np.float32)
    together, rates = (states.T @ states).tocoo(), draft.times_on[n_words:] / n_rows
    one, other = together.coords
    spreads = np.sqrt(rates * (1 - rates))
    covariances = together.data / n_rows - rates[one] * rates[other]
    worth = np.bincount(draft.edges.parents, draft.edges.gains, draft.n_nodes)[n_words:]
    follows = (covariances > _FOLLOWING * spreads[one] * spreads[other]) & (
        worth[one] < worth[other]
    )
    follows &= draft.layer[n_words + one] == draft.layer[n_words + other]
    return np.isin(np.arange(draft.n_nodes), n_words + one[follows])


def _least_rows(draft: Draft) -> float:
    n_rows = draft.on.shape[0]
    share = min(_LEAST_SHARE, _LEAST_OF_EVEN_SHARE * len(draft.layers) / sum(draft.layers))
    return float(max(share * n_rows, min(_LEAST_ROWS, n_rows / 8)))


def find_rare(draft: Draft) -> Bools:
    return np.asarray((draft.times_on < _least_rows(draft)) & (draft.layer > 0))


def find_idle(draft: Draft, pinned: Bools) -> Bools:
    """The topics that are rarely on, or that only repeat one child. Call it after `fit`."""
    edges = draft.edges
    lesser = edges.where((ranks_within(edges.parents, edges.gains) > 0) & (edges.gains > 0))
    is_copy = np.bincount(lesser.parents, lesser.gains, draft.n_nodes) < 0.05 * draft.times_on
    idle: Bools = (find_rare(draft) | is_copy & (draft.layer > 0)) & ~pinned
    return idle


def restart(draft: Draft, idle: Bools, random: np.random.Generator) -> None:
    """Put idle topics on in rows where nodes that nothing explains come together."""
    on = draft.on
    by_leak = draft.leaks[on.indices] > draft.drives / 2
    unexplained = sparse.csr_array((by_leak, on.indices, on.indptr), shape=on.shape).tocsc()
    unexplained.eliminate_zeros()
    by_node, is_claimed, born = on.tocsc(), np.zeros(draft.n_nodes, bool), []
    for layer in range(1, len(draft.layers) + 1):
        free = np.flatnonzero(idle & (draft.layer == layer)).tolist()
        # An upper topic starts over topics: those just below if they have enough in common.
        for lowest in sorted({layer - 1, min(layer - 1, 1)}, reverse=True):
            below = range(draft.layer_starts[lowest], draft.layer_starts[layer])
            for seed, edges in _seeds(draft, unexplained, below, len(free), random) if free else ():
                if not free:
                    break
                if (
                    is_claimed[seed]
                    or 2 * edges.gains[is_claimed[edges.children]].sum() > edges.gains.sum()
                ):
                    continue
                rows = _rows_with_most(unexplained, seed, by_node, edges.children)
                if len(rows) >= _least_rows(draft):
                    strong = edges.children[edges.gains > 0.3 * edges.gains.max()]
                    is_claimed[[seed, *strong]] = True
                    born.append(np.c_[rows, np.full(len(rows), free.pop(0) - draft.n_words)])
    if born:
        cells = np.concatenate(born)
        draft.set_states(
            draft.states + sparse.coo_array((np.ones(len(cells)), cells.T), draft.states.shape)
        )


def _seeds(
    draft: Draft,
    unexplained: sparse.csc_array,
    below: range,
    n_wanted: int,
    random: np.random.Generator,
) -> list[tuple[int, Edges]]:
    """Nodes, best first, with the edges that would pay if their unexplained rows were a topic."""
    masses = np.diff(unexplained.indptr)
    nodes = below.start + np.flatnonzero(masses[below.start : below.stop] >= _least_rows(draft))
    drawn = np.argsort(-np.log(masses[nodes]) - random.gumbel(size=len(nodes)))
    nodes = nodes[drawn[: _TRIES_PER_TOPIC * n_wanted + _SPARE_TRIES]]
    itself = sparse.eye_array(draft.n_nodes, format="csr")[nodes]
    reach = np.full(len(nodes), below.start), np.full(len(nodes), below.stop)
    least = _LEAST_EDGE_GAIN * draft.strictness
    edges = draft.missing_edges(unexplained[:, nodes], itself, reach, least)
    edges = edges.where(ranks_within(edges.parents, edges.gains) < _FIRST_CHILDREN)
    gains = np.bincount(edges.parents, edges.gains - least / 2, len(nodes))
    firsts = np.searchsorted(edges.parents, np.arange(len(nodes) + 1))
    return [
        (int(nodes[index]), edges.where(np.arange(firsts[index], firsts[index + 1])))
        for index in np.argsort(-gains, kind="stable")
        if gains[index] >= _LEAST_TOPIC_GAIN * draft.strictness
    ]


def _rows_with_most(
    unexplained: sparse.csc_array, seed: int, by_node: sparse.csc_array, children: Ints
) -> Ints:
    rows = unexplained.indices[unexplained.indptr[seed] : unexplained.indptr[seed + 1]]
    hits = np.bincount(by_node[:, children].indices, minlength=by_node.shape[0])[rows]
    return np.asarray(rows[hits >= max(1, hits.mean())])
