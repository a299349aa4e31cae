"""Which differences between groups are listed. The commands and the report share this one rule."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from noisyor.network.arrays import Bools, Floats, Ints

LEAST_Z = 3.0  # Of the shares.
LEAST_SUPPORT = 1.96  # The z of the words, which only have to confirm a difference.
FALSE_DISCOVERIES = 0.05
MOST_OVERSTATEMENT = 2.0  # The shares' ratio, over that of the mentions.


class Evidence(IntEnum):
    """The first check that a difference fails, or `LISTED`."""

    CHANCE = 0
    LENGTH = 1  # Length explains it.
    WORDS = 2  # The topic's words do not show it.
    OVERSTATED = 3  # They show it, but at under half the ratio, so only they are quoted.
    LISTED = 4


class Contrast(NamedTuple):
    """Two sides' rates of something, and how sure it is that the first is the higher."""

    own: Floats
    others: Floats
    z: Floats
    z_at_equal_length: Floats


class Differences(NamedTuple):
    """One side against another. Each field is (topics,), or (groups, topics)."""

    shares: Floats
    others: Floats
    mentions: Floats
    other_mentions: Floats
    excess: Floats  # A z score, which is no higher than the check that failed allows.
    evidence: Ints

    @property
    def is_listed(self) -> Bools:
        return np.asarray(self.evidence == Evidence.LISTED)

    @property
    def is_shown(self) -> Bools:
        """Those that are listed, and those that a list gives by their mentions alone."""
        return np.asarray(self.evidence >= Evidence.OVERSTATED)

    def of_group(self, group: int) -> "Differences":
        return Differences._make(each[group] for each in self)

    def reversed(self) -> "Differences":
        """As the other side sees them."""
        shares, others, mentions, other_mentions, excess, evidence = self
        return Differences(others, shares, other_mentions, mentions, -excess, evidence)

    def ranked(self, sign: int, among: Bools) -> Ints:
        """The shown topics that are commoner (1) or rarer (-1) here, with the surest first."""
        topics = np.flatnonzero(among & self.is_shown & (sign * self.excess > 0))
        return topics[np.argsort(-sign * self.excess[topics], kind="stable")]


def judge(tags: Contrast, mentions: Contrast, z_per_word: Floats) -> Differences:
    """`z_per_word` is of the part that a topic's first words make up of all the words.

    Texts of equal length may still be of two sorts, such as whole reviews and the openings of
    longer ones. Cutting or joining texts leaves that part as it was.
    """
    sign = np.sign(tags.z)
    plain = sign * tags.z
    controlled = np.minimum(plain, sign * tags.z_at_equal_length)
    words = np.min([sign * z for z in (mentions.z, mentions.z_at_equal_length, z_per_word)], axis=0)
    high, low, most, fewest = (
        np.where(sign > 0, *pair)
        for each in (tags, mentions)
        for pair in ((each.own, each.others), (each.others, each.own))
    )
    failed = [
        ~is_sure(plain),
        ~is_sure(controlled),
        words < LEAST_SUPPORT,
        high * fewest > MOST_OVERSTATEMENT * low * most,
    ]
    evidence = np.select(failed, list(Evidence)[:-1], Evidence.LISTED).astype(np.int8)
    excess = np.where((controlled >= LEAST_Z) & failed[2], words, controlled).clip(min=0)
    return Differences(*tags[:2], *mentions[:2], sign * excess + 0.0, evidence)


def is_sure(z: Floats) -> Bools:
    """With thousands of topics and groups even a 3 comes by chance, hence Benjamini-Hochberg."""
    is_kept = z >= LEAST_Z
    if is_kept.any():
        chances = 2 * special.ndtr(-z[is_kept])
        rates = stats.false_discovery_control(chances) * z.size / len(chances)
        is_kept[is_kept] = rates <= FALSE_DISCOVERIES
    return is_kept
