"""What an experiment is. Each module of one has an `EXPERIMENT`.

Its table has a row for each case and method, and a column for each measure. The runner does the
rest: seeds, Ray, keeping results, MLflow, means and standard errors.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from noisyor.progress import Progress

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Trial(NamedTuple):
    """One seed of one row. Names are letters, digits and any of `._+-`."""

    case: str  # A data set, a size or an instance.
    method: str
    seed: int


class Setup(NamedTuple):
    """What the user chose for all the trials."""

    data: Path | None  # --data, or else NOISYOR_DATA.
    scratch: Path  # For files that trials share.
    engine: str = "numba"
    shorten: float = 1.0  # The part of the steps, or of a time limit, to take.

    def steps(self, whole: int) -> int:
        return max(1, round(whole * self.shorten)) if whole else 0


class Inputs(NamedTuple):
    value: Any  # Travels to each of the case's trials, so it must be picklable.
    fingerprint: str = ""  # Of the data that was read. Results from other data are not reused.


class Outcome(NamedTuple):
    measures: dict[str, float]  # Finite. The runner adds `cpu_seconds`. Leave out what is unknown.
    arrays: Mapping[str, NDArray[Any]] = {}  # Small ones, for the figure.


class Measure(NamedTuple):
    key: str
    heading: str
    decimals: int = 2


Results = Mapping[Trial, Outcome]
CPU_SECONDS = Measure("cpu_seconds", "CPU s", 0)


@dataclass(frozen=True)
class Experiment:
    title: str
    cases: Sequence[str]  # Those that run unless the user names others.
    methods: Sequence[str]
    measures: Sequence[Measure]
    seeds: int
    # In the driver, once for each case that is asked for. Raises InputError for an unknown case.
    load: Callable[[str, Setup, Progress], Inputs]
    # A task of one thread, given `Inputs.value`. It must be a module's own function.
    run: Callable[[Trial, Any, Setup], Outcome]
    # Without it, the figure shows the first measure by case and method.
    draw: "Callable[[Results], Figure] | None" = None
    version: int = 1  # Raise it when a change makes kept results stale.
