"""A document's length, as a hidden cause that scales the drive of every word.

At the exposure `s`, a word's drive is `s * leak + s**power * (the weights of its parents that are
on)`. Below a power of 1, a subject's words grow more slowly than the text around them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from noisyor.errors import require
from noisyor.network.arrays import Floats, Ints, starts_of
from noisyor.network.documents import Documents

_LEVELS = (1e-4, 1e4)


@dataclass(frozen=True, eq=False)
class Exposure:
    """A row is scored at the level nearest, in logarithm, to `(words + 1) / (mean_words + 1)`.

    Any one level gives a lower bound on the sum over all of them.
    """

    levels: Floats
    prior: Floats
    mean_words: float = 0.0
    power: float = 1.0  # Pickles from before there was one fall back on this default.
    n_landmarks: int = 0  # So many of the first columns are no words, and add nothing to a length.

    def __post_init__(self) -> None:
        for name in ("levels", "prior"):
            values = np.array(getattr(self, name), np.float64)
            values.flags.writeable = False
            object.__setattr__(self, name, values)
        levels, prior = self.levels, self.prior
        require(
            levels.shape == prior.shape == (levels.size,)
            and (np.diff([_LEVELS[0], *levels, _LEVELS[1]]) > 0).all()
            and (prior > 0).all()
            and abs(prior.sum() - 1) < 1e-9
            and 0 <= self.mean_words < np.inf,
            "The levels of exposure must rise, and have probabilities that sum to 1.",
        )
        require(
            0 <= self.power <= 1, f"The exposure's power must be from 0 to 1, not {self.power}."
        )
        object.__setattr__(self, "power", float(self.power))

    @classmethod
    def fitted(cls, lengths: Ints, spacing: float) -> "Exposure":
        """Levels that are `exp(spacing)` apart, and span the lengths."""
        mean = float(lengths.mean())
        ratios = np.clip((lengths + 1) / (mean + 1), 10 * _LEVELS[0], _LEVELS[1] / 10)
        steps = np.rint(np.log(ratios) / spacing).astype(np.int64)
        counts = np.bincount(steps - steps.min()) + 0.5
        levels = np.exp(spacing * np.arange(steps.min(), steps.max() + 1))
        return cls(levels, counts / counts.sum(), mean)

    @property
    def is_plain(self) -> bool:
        """Whether it is the paper's model, in which length has no part."""
        return bool(self.levels.tolist() == [1])

    def lengths(self, rows: Documents) -> Ints:
        """Each row's number of words."""
        if not self.n_landmarks:
            return rows.lengths
        return np.diff(starts_of(rows.words >= self.n_landmarks)[rows.starts])

    def level_of(self, lengths: Ints) -> Ints:
        between = np.sqrt(self.levels[1:] * self.levels[:-1])
        return np.searchsorted(between, (lengths + 1) / (self.mean_words + 1))

    def dilutions(self, lengths: Ints) -> Floats:
        """What each row's length makes of a weight's ratio to its word's leak."""
        return np.asarray((self.levels**self.power / self.levels)[self.level_of(lengths)])

    def applied(self, rows: Documents) -> Documents:
        if self.is_plain:
            return rows
        levels = self.levels[self.level_of(self.lengths(rows))]
        return replace(rows, exposures=levels, power=self.power)

    def log_priors(self, rows: Documents) -> Floats:
        return np.asarray(np.log(self.prior)[self.level_of(self.lengths(rows))])

    def to_json(self) -> dict[str, Any]:
        lists = {"levels": self.levels.tolist(), "prior": self.prior.tolist()}
        landmarks = {"n_landmarks": self.n_landmarks} if self.n_landmarks else {}
        return lists | {"mean_words": self.mean_words, "power": self.power} | landmarks


PLAIN = Exposure(np.ones(1), np.ones(1))
