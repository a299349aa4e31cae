"""The methods of `noisyor mbest`, by name."""

from collections.abc import Sequence
from importlib.util import find_spec

from noisyor.errors import require
from noisyor.mbest.model import GraphicalModel, Scope
from noisyor.mbest.partition import nilsson, stripes
from noisyor.mbest.search import Ranking
from noisyor.mbest.solve import best_assignments

METHODS = ("stripes", "nilsson", "bmmf")


def has_pgmax() -> bool:
    return bool(find_spec("pgmax") and find_spec("absl"))


def check_method(name: str) -> None:
    require(name in METHODS, f"There is no method {name!r}; choose one of {', '.join(METHODS)}.")
    require(
        name != "bmmf" or has_pgmax(),
        "The method bmmf needs PGMax; run `pip install --no-deps pgmax==0.6.1 absl-py`.",
    )


def solve(
    model: GraphicalModel, m: int, method: str, time_limit: float, regions: Sequence[Scope] = ()
) -> Ranking:
    """`regions` are for bmmf. The other methods find their own."""
    check_method(method)
    if method == "bmmf":
        from noisyor.mbest.bmmf import bmmf

        return bmmf(model, m, time_limit, regions)
    return best_assignments(model, m, stripes if method == "stripes" else nilsson, time_limit)
