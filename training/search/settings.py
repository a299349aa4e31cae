"""How long the search goes on, and how large it may make the network."""

from dataclasses import dataclass

from noisyor.errors import require
from noisyor.preprocessing.graph.build import GraphSettings


@dataclass(frozen=True)
class SearchSettings:
    rounds: int = 30
    tolerance: float = 1e-3
    max_edges: int = 1_000_000
    max_parents: int = 64
    sample_words: int | None = None
    discount: float | None = None
    exposure: bool = True
    outline: bool = False

    def __post_init__(self) -> None:
        require(0 <= self.rounds <= 999, "rounds must be from 0 to 999.")
        require(0 <= (self.discount or 0) <= 100, "discount must be from 0 to 100.")
        require(self.tolerance >= 0, "tolerance must not be negative.")
        require(
            min(
                self.max_edges,
                self.max_parents,
                1 if self.sample_words is None else self.sample_words,
            )
            >= 1,
            "max_edges, max_parents and sample_words must be at least 1.",
        )


@dataclass(frozen=True)
class Freedom:
    """What the search may change beside the edges."""

    topics: bool = True  # Whether they may be merged, split, retired and born.
    widths: bool = False  # Whether their number may change.
    is_text: bool = False  # A table's rows have no length, and its edges have other prices.
    themes: tuple[int, ...] | None = None  # The widths of an outline, if the user named them.
    floor: int = 0  # So many of the first topics stay, until as many others pay their price.
    may_widen: bool = True  # Whether their number, if it may change, may also rise.

    @classmethod
    def of(cls, graph: GraphSettings, is_text: bool, floor: int = 0) -> "Freedom":
        return cls(True, graph.topics == "auto", is_text, graph.widths and graph.widths[1:], floor)


FREE = Freedom()
