"""Guarded scalar functions of a node's drive: its leak plus the weights of its active parents."""

import math

from noisyor.inference.numba_engine.compiler import float_bits, inlined

CERTAIN = 1e30  # The log odds of an observed node. Finite, so that differences are never NaN.
_SERIES_BELOW = 1e-3  # Here 1 - exp(-x) starts to lose digits. expm1 would cost twice as much.
_TINY = 1e-300  # Stands in for a weight of zero.


@inlined
def on_probability(drive: float) -> float:
    """`1 - exp(-drive)`."""
    if drive < _SERIES_BELOW:
        return max(drive * (1 - drive * (1 / 2 - drive * (1 / 6 - drive * (1 / 24)))), _TINY)
    return 1 - math.exp(-drive)


@inlined
def log_odds(drive: float) -> float:
    return drive + math.log(on_probability(drive))


@inlined
def most_gain(weight: float, odds_against: float) -> float:
    """At least `log_odds(drive + weight) - log_odds(drive)`, and at most 0.21 more.

    The exact value is `weight + log(1 + on_probability(weight) * odds_against)`. Pruning needs it
    for every edge that it meets, so the exponential gives way to its Padé bound, and the logarithm
    to the bits of a float, which are its base-2 logarithm less at most 0.0861.
    """
    ratio = min(1.0, weight / (1 + weight / 2)) * odds_against
    log2: float = float_bits(1 + ratio) * 2.0**-52 - (1023 - 0.0861)
    return weight + min(ratio, log2 * math.log(2.0))
