"""Where the search stands after a round."""

from typing import Any, NamedTuple

from noisyor.network.network import Network
from noisyor.training.priors import EDGE_DISCOUNT


class SearchState(NamedTuple):
    network: Network
    elbos: tuple[float, ...] = ()  # On the validation rows, as each finished round began.
    is_final: bool = False
    ends: tuple[int, ...] = ()  # Of the rows that the last few rounds read.
    discount: float = EDGE_DISCOUNT
    best: Network | None = None  # The one that had the highest of `elbos`.

    @property
    def n_rounds(self) -> int:
        return len(self.elbos)

    @property
    def n_rows(self) -> int:
        return self.ends[-1] if self.ends else 0

    def to_json(self) -> dict[str, Any]:
        """All but the networks."""
        return {name: getattr(self, name) for name in ("elbos", "is_final", "ends", "discount")}

    @classmethod
    def from_json(
        cls, network: Network, best: Network | None, stored: dict[str, Any]
    ) -> "SearchState":
        elbos, ends = tuple(stored["elbos"]), tuple(stored["ends"])
        return cls(network, elbos, stored["is_final"], ends, stored["discount"], best)
