"""Matplotlib figures of topics and of their prevalence."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from noisyor.errors import require
from noisyor.topics.listing import marked, percent

MOST_PLOTTED = 48
_LONGEST_LABEL = 36
_FEWEST_FOR_A_LINE = 4  # Of ordered groups.
_PLAIN_TEXT: Any = {"text.parse_math": False, "text.usetex": False}  # A name may hold `$`.


class Plot(Figure):
    """A figure that a notebook shows, and that pyplot need not close."""

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="png")
        return content.getvalue()


def _short(label: object) -> str:
    text = " ".join(str(label).split())
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def _panels(count: int, across: int, width: float, height: float) -> tuple[Plot, list[Axes]]:
    require(
        0 < count <= MOST_PLOTTED, f"A plot holds 1 to {MOST_PLOTTED} topics, not {count}; choose."
    )
    across = min(across, count)
    down = -(-count // across)
    figure = Plot((width * across, height * down), layout="constrained")
    panels = [figure.add_subplot(down, across, place + 1) for place in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def plot_words(table: pd.DataFrame) -> Figure:
    """A panel for each row of a topic table."""
    with rc_context(_PLAIN_TEXT):
        height = 0.9 + 0.22 * max(map(len, table["words"]), default=1)
        figure, panels = _panels(len(table), 4, 3.2, height)
        for place, (axes, topic) in enumerate(zip(panels, table.itertuples(), strict=True)):
            rows = np.arange(len(topic.words))
            axes.barh(rows, topic.weights, color=f"C{place}")
            axes.set_yticks(rows, list(map(_short, topic.words)), parse_math=False)
            axes.invert_yaxis()
            axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
            share = "" if np.isnan(topic.share) else f"\n{percent(topic.share)} of documents"
            axes.set_title(marked(_short(topic.name), topic.kind) + share, fontsize=10)
        figure.supxlabel("How often the topic brings the word", fontsize=10)
    return figure


def plot_shares(table: pd.DataFrame, topics: Sequence[int], by: str) -> Figure:
    """A panel for each of the topics, from a table of prevalence."""
    n_groups = table["group"].nunique()
    is_line = table["trend"].notna().all() and n_groups >= _FEWEST_FOR_A_LINE
    with rc_context(_PLAIN_TEXT):
        width, height = 7.0 if len(topics) == 1 else 4.4, 3 if is_line else 1.1 + 0.24 * n_groups
        figure, panels = _panels(len(topics), 2 if len(topics) == 4 else 3, width, height)
        for place, (axes, topic) in enumerate(zip(panels, topics, strict=True)):
            own = table[table["topic"] == topic]
            require(len(own), f"Topic {topic} is unused; choose another.")
            (_line if is_line else _bars)(axes, own, f"C{place}", by)
            axes.set_title(marked(_short(own["name"].iloc[0]), own["kind"].iloc[0]), fontsize=11)
    return figure


def _line(axes: Axes, own: pd.DataFrame, colour: str, by: str) -> None:
    steps = np.diff(places := own["group"].to_numpy()).astype(float)
    gaps = np.flatnonzero(steps > 1.5 * np.quantile(steps, 0.5, method="lower")) + 1
    places = np.insert(places, gaps, places[gaps])  # No line crosses a span with no documents.
    share, low, high, mentions = (
        np.insert(own[name].to_numpy(), gaps, np.nan)
        for name in ("share", "low", "high", "mentions")
    )
    axes.fill_between(places, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(places, share, color=colour, marker=".", label="Share")
    axes.plot(places, mentions, color="grey", linestyle="--", linewidth=1, label="Mentions")
    axes.legend(frameon=False, fontsize=9)
    axes.set(xlabel=by, ylabel="Share of documents", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if places.dtype.kind == "M":
        axes.tick_params("x", labelrotation=30)


def _bars(axes: Axes, own: pd.DataFrame, colour: str, by: str) -> None:
    rows, errors = np.arange(len(own)), [own["share"] - own["low"], own["high"] - own["share"]]
    axes.barh(rows, own["share"], xerr=errors, color=colour)
    axes.set_yticks(rows, list(map(_short, own["group"])), parse_math=False)
    axes.set(xlabel="Share of documents", ylabel=by, xlim=(0, None))
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
