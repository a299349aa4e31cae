"""Means and standard errors over seeds, as a Markdown table and as a chart."""

import math
from statistics import fmean, stdev
from typing import TYPE_CHECKING, NamedTuple

from noisyor.experiments.shape import CPU_SECONDS, Experiment, Measure, Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Mean(NamedTuple):
    value: float
    error: float | None  # One seed has none.


class Row(NamedTuple):
    case: str
    method: str
    n_seeds: int
    means: dict[str, Mean]


def summarise(experiment: Experiment, results: Results, cases: list[str]) -> list[Row]:
    rows = []
    for case in cases:
        for method in experiment.methods:
            found = [got.measures for trial, got in results.items() if trial[:2] == (case, method)]
            means = {}
            for key in {key for measures in found for key in measures}:
                values = [measures[key] for measures in found if key in measures]
                error = stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None
                means[key] = Mean(fmean(values), error)
            rows.append(Row(case, method, len(found), means))
    return rows


def _cell(mean: Mean | None, measure: Measure) -> str:
    if mean is None:
        return ""
    text = f"{mean.value:.{measure.decimals}f}"
    is_plain = mean.error is None or measure == CPU_SECONDS
    return text if is_plain else f"{text} ± {mean.error:.{measure.decimals}f}"


def as_markdown(experiment: Experiment, rows: list[Row]) -> str:
    lines = [["Case", "Method", "Seeds", *(measure.heading for measure in experiment.measures)]]
    for row in rows:
        cells = [_cell(row.means.get(measure.key), measure) for measure in experiment.measures]
        lines.append([row.case, row.method, str(row.n_seeds or "not run"), *cells])
    return _aligned(lines)


def as_overview(experiment: Experiment, rows: list[Row]) -> str:
    """The first measure, with a line for each case and a column for each method."""
    measure, cells = experiment.measures[0], dict[str, list[str]]()
    for row in rows:
        shown = f"{_cell(row.means.get(measure.key), measure)} ({row.n_seeds})".lstrip()
        cells.setdefault(row.case, [row.case]).append(shown if row.n_seeds else "not run")
    lines = _aligned([["Case", *experiment.methods], *cells.values()])
    return f"{measure.heading}, with the number of seeds in brackets.\n\n{lines}"


def _aligned(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def as_chart(experiment: Experiment, rows: list[Row]) -> "Figure":
    """The first measure. A row that was not run has no mark."""
    from matplotlib.figure import Figure

    measure, cases = experiment.measures[0], list(dict.fromkeys(row.case for row in rows))
    figure = Figure((max(5, 2.5 + 0.45 * len(cases)), 3.4), layout="constrained")
    axes, n_methods = figure.subplots(), len(experiment.methods)
    for index, method in enumerate(experiment.methods):
        shown = [row for row in rows if row.method == method and measure.key in row.means]
        if shown:
            shift = 0.6 * ((index + 0.5) / n_methods - 0.5)
            axes.errorbar(
                [cases.index(row.case) + shift for row in shown],
                [row.means[measure.key].value for row in shown],
                [row.means[measure.key].error or 0 for row in shown],
                fmt="osD^v<>"[index % 7],
                color=f"C{index}",
                label=method,
            )
    axes.set_xticks(range(len(cases)), cases, rotation=90 * (len(cases) > 3))
    axes.set(xlim=(-0.5, len(cases) - 0.5), ylabel=measure.heading, title=experiment.title)
    axes.grid(axis="y", alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right center", frameon=False)
    return figure
