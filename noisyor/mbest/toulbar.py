"""toulbar2 as an exact peer: solve the MAP, then list every solution within a growing gap of it."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from noisyor.mbest.model import Factor, GraphicalModel

_RESOLUTION = 9
_FIRST_GAP = 0.01
_GROWTH = 2
_WIDEST_GAP = 1e4
_SPARE = 100  # A listing stops at this many times what was asked for, and is tried narrower.


class Listing(NamedTuple):
    scores: list[float]  # Best first, computed again in double precision.
    gap: float  # The least, in toulbar2's units, that lists them all.
    solving_seconds: float  # Of CPU. toulbar2 reads the file for every solve, which is left out.
    reading_seconds: float  # For one reading.


def list_best(path: Path, model: GraphicalModel, m: int, gap: float = _FIRST_GAP) -> Listing:
    """`path` is a UAI file of `model`."""
    import pytoulbar2

    solving, reading = [], []

    def run(ceiling: float | None) -> list[tuple[float, Any]]:
        began = time.process_time()
        problem = pytoulbar2.CFN(ceiling, resolution=_RESOLUTION)
        problem.Read(str(path))
        reading.append(time.process_time() - began)
        problem.Solve(allSolutions=0 if ceiling is None else _SPARE * m)
        solving.append(time.process_time() - began - reading[-1])
        return sorted(problem.GetSolutions())

    found = run(None)[:1]
    least, too_narrow, too_wide = found[0][0] if found else 0.0, 0.0, np.inf
    while found and gap < _WIDEST_GAP:
        found = run(least + gap)
        if len(found) < m:
            too_narrow = gap
        elif len(found) >= _SPARE * m and gap - too_narrow > 1e-7:
            too_wide = gap
        else:
            break
        gap = min(_GROWTH * gap, (too_narrow + too_wide) / 2)
    scores = sorted((model.score(np.array(values)) for _, values in found), reverse=True)
    needed = found[:m][-1][0] - least + 1e-7 if found else 0.0
    return Listing(scores[:m], needed, sum(solving), min(reading))


def write_uai(model: GraphicalModel, path: Path) -> None:
    """Each table is scaled to a peak of 1, which moves every score alike."""
    singles = [Factor((v,), model.unary[model.states_of(v)]) for v in range(len(model.sizes))]
    factors = singles + model.factors
    lines: list[list[Any]] = [["MARKOV"], [len(model.sizes)], model.sizes.tolist(), [len(factors)]]
    lines += [[len(scope), *scope] for scope, _ in factors]
    lines += [[table.size, *np.exp(table - table.max()).ravel().tolist()] for _, table in factors]
    path.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
