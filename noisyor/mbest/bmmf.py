"""Yanover and Weiss's "best max-marginal first", on PGMax's loopy max-product. It proves nothing.

With regions, messages pass on a join graph (Dechter, Kask and Mateescu): two regions that share a
pair of variables exchange beliefs about the pair.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import jax
import numpy as np
from pgmax import factor, fgraph, infer, vgroup
from scipy.cluster.hierarchy import DisjointSet

from noisyor.inference.pgmax_engine import _mend_pgmax
from noisyor.mbest.model import Factor, GraphicalModel, Scope, absorbed
from noisyor.mbest.search import DEFAULT_SECONDS, Deadline, Ranking, check_count, ranked
from noisyor.network.arrays import Bools, Floats, Ints

_IMPOSSIBLE = -1e4  # Far below any score, yet leaves single precision something to work with.
# At 0.5, messages between regions often never settle.
_DAMPING = 0.8
_SETTLED = 1e-4
# Whether messages have settled is checked after each batch.
_SWEEPS = 10
_BATCHES = 100


class _Subspace(NamedTuple):
    allowed: Bools
    best: Ints
    hopes: Floats  # The max-marginal of each state that is allowed and is not the best's.
    messages: Any


def bmmf(
    model: GraphicalModel,
    m: int,
    time_limit: float = DEFAULT_SECONDS,
    regions: Sequence[Scope] = (),
) -> Ranking:
    check_count(m)
    deadline, ceiling = Deadline(time_limit), model.ceiling()
    if ceiling == -np.inf:
        return ranked([], ceiling)
    propagation = _Propagation(model, regions, deadline)
    found: list[tuple[float, Ints]] = []
    subspaces: list[_Subspace] = []

    def explore(allowed: Bools, messages: Any, best: Ints | None = None) -> None:
        beliefs, messages = propagation.beliefs(allowed, messages)
        is_new = best is None
        best = model.likeliest(beliefs) if best is None else best
        score, states = model.score(best), model.starts[:-1] + best
        if score > -np.inf:
            hopes = score + beliefs - beliefs[states][model.owners]
            hopes[states] = -np.inf
            subspaces.append(_Subspace(allowed, best, hopes, messages))
            found.extend([(score, best)] * is_new)

    explore(model.unary > -np.inf, None)
    while len(found) < m and subspaces and deadline.remaining() > 0:
        peaks = [subspace.hopes.max(initial=-np.inf) for subspace in subspaces]
        if max(peaks) == -np.inf:
            break
        allowed, best, hopes, messages = subspaces.pop(int(np.argmax(peaks)))
        is_chosen = np.arange(len(hopes)) == hopes.argmax()
        elsewhere = model.owners != model.owners[is_chosen]
        explore(allowed & (is_chosen | elsewhere), messages)
        explore(allowed & ~is_chosen, messages, best)
    return ranked(sorted(found, key=lambda entry: -entry[0]), ceiling)


class _Propagation:
    def __init__(self, model: GraphicalModel, regions: Sequence[Scope], deadline: Deadline) -> None:
        self._model, self._deadline = model, deadline
        if not model.factors:
            return
        _mend_pgmax()
        empty = [Factor(region, np.zeros(model.sizes[list(region)])) for region in regions]
        clusters = absorbed([*empty, *model.factors])
        labels, ports = _join_graph(len(model.sizes), [scope for scope, _ in clusters])
        sizes = np.array([math.prod(model.sizes[list(label)]) for label in labels])
        nodes = vgroup.NDVarArray(num_states=sizes, shape=sizes.shape)
        graph = fgraph.FactorGraph(variable_groups=nodes)
        for (scope, table), attached in zip(clusters, ports, strict=True):
            possible = np.nonzero(table > -np.inf)
            states = dict(zip(scope, possible, strict=True))
            columns = [
                np.ravel_multi_index([states[v] for v in label], tuple(model.sizes[list(label)]))
                for label in (labels[node] for node in attached)
            ]
            graph.add_factors(
                factor.EnumFactor(
                    variables=[nodes[node] for node in attached],
                    factor_configs=np.stack(columns, axis=1),
                    log_potentials=table[possible],
                )
            )
        inferer = infer.build_inferer(graph.bp_state, backend="bp")
        self._arrays = inferer.init()
        self._targets = np.asarray(
            graph.bp_state.fg_state.wiring[factor.EnumFactor].var_states_for_edges
        )[:, 0]
        self._run = jax.jit(
            partial(inferer.run_with_diffs, num_iters=_SWEEPS, damping=_DAMPING, temperature=0.0)
        )

    def beliefs(self, allowed: Bools, messages: Any) -> tuple[Floats, Any]:
        """Each state's max-marginal, up to a constant for each variable."""
        beliefs = np.where(allowed, self._model.unary, -np.inf)
        if not self._model.factors:
            return beliefs, None
        evidence = np.zeros(len(self._arrays.evidence), np.float32)
        evidence[: len(beliefs)] = np.maximum(beliefs, _IMPOSSIBLE)
        messages = self._arrays.ftov_msgs if messages is None else messages
        arrays = replace(self._arrays, evidence=jax.numpy.asarray(evidence), ftov_msgs=messages)
        for _ in range(_BATCHES):
            arrays, changes = self._run(arrays)
            if np.asarray(changes)[-1] < _SETTLED or self._deadline.remaining() <= 0:
                break
        incoming = np.bincount(self._targets, np.asarray(arrays.ftov_msgs), len(evidence))
        return beliefs + incoming[: len(beliefs)], arrays.ftov_msgs


def _join_graph(n_variables: int, scopes: list[Scope]) -> tuple[list[Scope], list[list[int]]]:
    """The variables that each node stands for, and each cluster's nodes.

    The first nodes are the variables. What carries any one variable forms a tree, so that no
    belief about it comes back to count twice.
    """
    labels: list[Scope] = [(variable,) for variable in range(n_variables)]
    ports: list[list[int]] = [[] for _ in scopes]
    joined = DisjointSet((v, cluster) for cluster, scope in enumerate(scopes) for v in scope)
    sharing = defaultdict(list)
    for cluster, scope in enumerate(scopes):
        for pair in combinations(scope, 2):
            sharing[pair].append(cluster)
    for pair, clusters in sharing.items():
        for one, other in pairwise(clusters):
            if label := tuple(v for v in pair if joined.merge((v, one), (v, other))):
                ports[one].append(len(labels))
                ports[other].append(len(labels))
                labels.append(label)
    for variable, cluster in sorted(min(group) for group in joined.subsets()):
        ports[cluster].append(variable)
    return labels, ports
