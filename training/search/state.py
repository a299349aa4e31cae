"""Where the search stands after a round."""

from typing import Any, NamedTuple

from noisyor.network.network import Network


class SearchState(NamedTuple):
    network: Network
    elbos: tuple[float, ...] = ()  # On the validation rows, as each finished round began.
    ends: tuple[int, ...] = ()  # Of the rows on which each of `scores` was measured.
    scores: tuple[float, ...] = ()  # As each window was opened, and as each round ended.
    is_settled: bool = False  # Whether the topics are, so that one round is left.
    is_final: bool = False
    progress: float = 0.0  # The part of its likely work that is done. It is not stored.

    @property
    def n_rounds(self) -> int:
        return len(self.elbos)

    @property
    def n_rows(self) -> int:
        return self.ends[-1] if self.ends else 0

    def to_json(self) -> dict[str, Any]:
        """All but the network."""
        return {name: getattr(self, name) for name in self._fields[1:-1]}

    @classmethod
    def from_json(cls, network: Network, stored: dict[str, Any]) -> "SearchState":
        elbos, ends, scores = (tuple(stored.get(name, ())) for name in ("elbos", "ends", "scores"))
        is_settled = stored.get("is_settled", network.outline is not None)  # Format 2 has none.
        return cls(network, elbos, ends, scores, is_settled, stored["is_final"])
