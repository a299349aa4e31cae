"""A linear program that HiGHS solves again and again, each time from its last basis."""

import highspy
import numpy as np
from numpy.typing import ArrayLike

from noisyor.mbest.search import Abandoned, Deadline
from noisyor.network.arrays import Floats, Ints, starts_of

_STATUS = highspy.HighsModelStatus
_PRIMAL = 4
_OPTIONS = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "simplex_scale_strategy": 0,  # Every coefficient is 1 or -1.
    "simplex_dual_edge_weight_strategy": 1,  # Devex: steepest edge starts afresh with each row.
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}


class Program:
    """Maximises over columns that lie between 0 and 1."""

    def __init__(self, deadline: Deadline, grows: bool = False) -> None:
        self._deadline = deadline
        self._highs = highspy.Highs()
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        if grows:  # New columns leave the basis feasible, which suits primal simplex.
            self._highs.setOptionValue("simplex_strategy", _PRIMAL)
        self.n_solves = 0

    @property
    def n_rows(self) -> int:
        return int(self._highs.getNumRow())

    @property
    def n_columns(self) -> int:
        return int(self._highs.getNumCol())

    def add_columns(
        self, rewards: Floats, columns: ArrayLike = (), rows: ArrayLike = (), upper: float = 1.0
    ) -> None:
        """New column `columns[k]`, counted from 0, has a 1 in `rows[k]`."""
        count = len(rewards)
        entries = _compressed(count, columns, rows, 1.0)
        self._highs.addCols(count, -rewards, np.zeros(count), np.full(count, upper), *entries)

    def add_rows(
        self, lower: Floats, upper: Floats, rows: ArrayLike, columns: ArrayLike, values: ArrayLike
    ) -> None:
        """New row `rows[k]`, counted from 0, has `values[k]` in `columns[k]`."""
        entries = _compressed(len(lower), rows, columns, values)
        self._highs.addRows(len(lower), lower, upper, *entries)

    def delete_rows(self, rows: Ints) -> None:
        self._highs.deleteRows(len(rows), rows.astype(np.int32))

    def set_bounds(self, columns: Ints, lower: Floats, upper: Floats) -> None:
        self._highs.changeColsBounds(len(columns), columns.astype(np.int32), lower, upper)

    def maximise(self, floor: float = -np.inf) -> float:
        """The optimum, or -inf if there is no feasible point above `floor`."""
        highs = self._highs
        highs.setOptionValue("objective_bound", -floor)
        for _ in range(2):
            self._deadline.check()
            # HiGHS's clock adds up over runs.
            limit = highs.getRunTime() + max(self._deadline.remaining(), 0)
            highs.setOptionValue("time_limit", limit)
            highs.run()
            self.n_solves += 1
            status = highs.getModelStatus()
            if status == _STATUS.kOptimal:
                return -float(highs.getObjectiveValue())
            if status in (_STATUS.kInfeasible, _STATUS.kObjectiveBound):
                return -np.inf
            highs.clearSolver()  # A warm start can fail where a cold one does not.
        raise Abandoned

    def values(self) -> Floats:
        return np.array(self._highs.getSolution().col_value)

    def row_values(self) -> Floats:
        return np.array(self._highs.getSolution().row_value)

    def losses(self) -> Floats:
        """The least that the optimum loses if a column is made 1."""
        return np.array(self._highs.getSolution().col_dual).clip(min=0)

    def prices(self) -> Floats:
        """What the optimum gains for a unit more of each row."""
        return -np.array(self._highs.getSolution().row_dual)


def _compressed(
    count: int, lines: ArrayLike, places: ArrayLike, values: ArrayLike
) -> tuple[int, Ints, Ints, Floats]:
    majors = np.asarray(lines, np.int32)
    order = np.argsort(majors, kind="stable")
    starts = starts_of(np.bincount(majors, minlength=count))[:-1].astype(np.int32)
    numbers = np.broadcast_to(np.asarray(values, np.float64), order.shape)
    return len(order), starts, np.asarray(places, np.int32)[order], numbers[order]
