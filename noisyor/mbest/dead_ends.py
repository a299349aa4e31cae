"""Dead-end elimination, by Goldstein's criterion.

A state goes if it is impossible, or if another state of its variable is strictly better whatever
the neighbours do. That loses assignments after the best, which the merge in `search` takes back.
"""

from collections import deque

import numpy as np

from noisyor.mbest.model import GraphicalModel
from noisyor.mbest.search import MARGIN, Deadline
from noisyor.network.arrays import Bools, Floats, Ints

_COMPARISONS = 100_000  # Entries compared in a visit, unless one rival alone takes more.


def live_states(model: GraphicalModel, deadline: Deadline) -> Bools:
    """The states that are left. A variable with none means that nothing is possible."""
    scopes, tables = [f.scope for f in model.factors], [f.table for f in model.factors]
    slots: list[list[tuple[int, int]]] = [[] for _ in model.sizes]
    for factor, scope in enumerate(scopes):
        for axis, variable in enumerate(scope):
            slots[variable].append((factor, axis))
    alive = np.ones(len(model.unary), bool)
    waiting = deque(np.argsort(-model.sizes, kind="stable").tolist())
    is_waiting = [True] * len(waiting)
    while waiting and deadline.remaining() > 0:
        variable = waiting.popleft()
        is_waiting[variable] = False
        states = model.starts[variable] + np.flatnonzero(alive[model.states_of(variable)])
        blocks = [model.unary[states, None]]
        blocks += [tables[f].swapaxes(0, a).reshape(len(states), -1) for f, a in slots[variable]]
        survivors = _survivors(blocks)
        if len(survivors) == len(states):
            continue
        alive[states] = False
        alive[states[survivors]] = True
        if not len(survivors):
            break
        for factor, axis in slots[variable]:
            tables[factor] = tables[factor].take(survivors, axis)
            for other, size in zip(scopes[factor], tables[factor].shape, strict=True):
                if size > 1 and not is_waiting[other]:
                    is_waiting[other] = True
                    waiting.append(other)
    return alive


def _survivors(blocks: list[Floats]) -> Ints:
    """Each block is one factor, as (the variable's states, the others' joint states)."""
    rows = np.concatenate(blocks, axis=1)
    firsts = np.cumsum([0] + [block.shape[1] for block in blocks[:-1]])
    hopes = np.maximum.reduceat(rows, firsts, axis=1).sum(axis=1)
    possible = np.flatnonzero(hopes > -np.inf)
    rivals = possible[np.argsort(-hopes[possible])[: max(1, _COMPARISONS // rows.size)]]
    with np.errstate(invalid="ignore"):  # Where both are impossible, fmin skips the NaN.
        leads = np.fmin.reduceat(rows[rivals, None] - rows[None, possible], firsts, axis=2)
    return np.asarray(possible[~(leads.sum(axis=2) > MARGIN).any(axis=0)])
