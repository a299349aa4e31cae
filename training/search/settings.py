"""How long the search goes on, and how large it may make the network."""

from dataclasses import dataclass

from noisyor.errors import require


@dataclass(frozen=True)
class SearchSettings:
    rounds: int = 30
    tolerance: float = 1e-3
    max_edges: int = 1_000_000
    max_parents: int = 32
    sample_words: int | None = None

    def __post_init__(self) -> None:
        require(0 <= self.rounds <= 999, "rounds must be from 0 to 999.")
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

    topics: bool = True  # Whether they may be merged, retired and born.


FREE = Freedom()
EDGES_ONLY = Freedom(topics=False)
