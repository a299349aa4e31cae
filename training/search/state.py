"""Where the search stands after a round."""

from typing import Any, NamedTuple

from noisyor.network.network import Network


class SearchState(NamedTuple):
    network: Network
    elbos: tuple[float, ...] = ()  # On the validation rows, as each finished round began.
    is_final: bool = False
    ends: tuple[int, ...] = ()  # Of the rows that the last few rounds read.
    scores: tuple[float, ...] = ()  # For a row, as each of those ended.

    @property
    def n_rounds(self) -> int:
        return len(self.elbos)

    @property
    def n_rows(self) -> int:
        return self.ends[-1] if self.ends else 0

    def to_json(self) -> dict[str, Any]:
        """All but the network."""
        return {name: getattr(self, name) for name in self._fields[1:]}

    @classmethod
    def from_json(cls, network: Network, stored: dict[str, Any]) -> "SearchState":
        elbos, ends, scores = (tuple(stored.get(name, ())) for name in ("elbos", "ends", "scores"))
        return cls(network, elbos, stored["is_final"], ends, scores)
