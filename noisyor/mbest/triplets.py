"""Finding the regions that a fractional point calls for.

Call a variable "off" in its likeliest state and "on" in any other. Around a cycle, an assignment
changes between the two an even number of times. A point that breaks this gives a path shorter than
1 between two copies of a variable, one for each parity. Triplets that tile the cycle rule it out.
"""

import math
from itertools import combinations, pairwise

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from noisyor.mbest.model import Scope
from noisyor.mbest.polytope import Optimum
from noisyor.mbest.regions import Regions
from noisyor.network.arrays import Floats, Ints

SQUARE = 4
_VIOLATION = 1e-3
_HOP = 1e-3  # Short cycles come first, and SciPy takes a length of 0 for no edge.
_SOURCES = 200
_LARGEST_TRIPLET = 4096


def missing_regions(regions: Regions, optimum: Optimum, longest: int) -> list[Scope]:
    """Pairs on which two regions disagree; failing those, triplets and the chords they need."""
    on, both = regions.chances_to_differ(optimum.point, optimum.rounded)
    most, least = regions.largest_by_pair(both), -regions.largest_by_pair(-both)
    disputed: list[Scope] = list(map(tuple, regions.pairs[most - least > _VIOLATION].tolist()))
    if not disputed:
        is_open = (on[regions.pairs] > _VIOLATION).all(axis=1)
        pairs = regions.pairs[is_open]
        changes = np.clip(on[pairs].sum(axis=1) - 2 * most[is_open], 0, 1)
        for cycle in _frustrated_cycles(pairs, changes, longest):
            triplets = {tuple(sorted({cycle[0], *pair})) for pair in pairwise(cycle[1:])}
            sizes = [math.prod(regions.model.sizes[list(triplet)].tolist()) for triplet in triplets]
            if max(sizes) <= _LARGEST_TRIPLET:
                for triplet in sorted(triplets):
                    disputed += [*combinations(triplet, 2), triplet]
    return [scope for scope in dict.fromkeys(disputed) if scope not in regions.numbers]


def _frustrated_cycles(pairs: Ints, changes: Floats, longest: int) -> list[list[int]]:
    variables, renamed = np.unique(pairs, return_inverse=True)
    size, (tails, heads) = len(variables), renamed.reshape(-1, 2).T
    if size < 3:
        return []
    lengths = np.r_[changes, changes, 1 - changes, 1 - changes] + _HOP
    ends = (
        np.r_[tails, tails + size, tails, tails + size],
        np.r_[heads, heads + size, heads + size, heads],
    )
    graph = sparse.csr_array((lengths, ends), shape=(2 * size, 2 * size))
    sources = np.arange(0, size, math.ceil(size / _SOURCES))
    distances, previous = csgraph.dijkstra(graph, False, sources, True, limit=1 - _VIOLATION)
    cycles: dict[frozenset[int], list[int]] = {}
    for row in np.flatnonzero(distances[np.arange(len(sources)), sources + size] < np.inf):
        walk, node = [], sources[row] + size
        while node != sources[row]:
            walk.append(int(variables[node % size]))
            node = previous[row, node]
        if 3 <= len(walk) == len(set(walk)) <= longest:
            first = walk.index(min(walk))  # So that a cycle is always tiled in the same way.
            cycles[frozenset(walk)] = walk[first:] + walk[:first]
    shortest = max(SQUARE, min(map(len, cycles), default=0))
    return [cycle for cycle in cycles.values() if len(cycle) <= shortest]
