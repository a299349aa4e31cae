"""Guarded scalar functions of a node's drive: its leak plus the weights of its active parents.

The exponential and the logarithm are polynomials with no branch and no call, good to 1e-12 of
their value. A loop over them compiles to vector instructions, and runs five times as fast.
"""

import math

from noisyor.inference.numba_engine.compiler import bits_float, float_bits, inlined

CERTAIN = 1e30  # The log odds of an observed node. Finite, so that differences are never NaN.
_TINY = 1e-300  # Stands in for a weight of zero.
_CERTAIN_DRIVE = 64.0  # From here 1 - exp(-x) is 1, whatever the rounding.
_MOST_EXPONENT = 690.0
_LOG_2 = math.log(2)
_ROUNDER = 1.5 * 2**52  # Adding it leaves the nearest whole number in a float's low bits.
_ONE_BITS = 0x3FF0000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_FRACTION_MASK = 2**52 - 1


@inlined
def _decay(value: float) -> tuple[float, float]:
    """Two numbers whose sum is `exp(-value)`: `2^-k`, and `2^-k (exp(r) - 1)` with a small `r`."""
    shifted = value * (1 / _LOG_2) + _ROUNDER
    r = (shifted - _ROUNDER) * _LOG_2 - value
    scale: float = bits_float(_ONE_BITS - (float_bits(shifted) << 52))
    r2 = r * r
    low = 1 / 2 + r * (1 / 6) + r2 * (1 / 24 + r * (1 / 120))
    high = 1 / 720 + r * (1 / 5040) + r2 * (1 / 40_320 + r * (1 / 362_880) + r2 * (1 / 3_628_800))
    return scale, scale * (r + r2 * (low + r2 * r2 * high))


@inlined
def on_probability(drive: float) -> float:
    """`1 - exp(-drive)`."""
    scale, rest = _decay(min(drive, _CERTAIN_DRIVE))
    return max(1 - scale - rest, _TINY)


@inlined
def exp_minus(value: float) -> float:
    """`exp(-value)`, of a value that is not negative. It is never under 1e-300."""
    scale, rest = _decay(min(value, _MOST_EXPONENT))
    return scale + rest


@inlined
def log(value: float) -> float:
    """Of a positive normal float, from `value = 2^k m` with `m` near 1, and the series of atanh."""
    bits = float_bits(value) + (_ONE_BITS - _ROOT_HALF_BITS)
    power: float = bits_float((bits >> 52 & 0x7FF) + float_bits(_ROUNDER)) - (_ROUNDER + 1023)
    near_one: float = bits_float((bits & _FRACTION_MASK) + _ROOT_HALF_BITS)
    s = (near_one - 1) / (near_one + 1)
    s2 = s * s
    s4 = s2 * s2
    low = 2 + s2 * (2 / 3) + s4 * (2 / 5 + s2 * (2 / 7))
    high = 2 / 9 + s2 * (2 / 11) + s4 * (2 / 13 + s2 * (2 / 15))
    return power * _LOG_2 + s * (low + s4 * s4 * high)


@inlined
def log_odds(drive: float) -> float:
    return drive + log(on_probability(drive))


@inlined
def most_gain(weight: float, odds_against: float) -> float:
    """At least `log_odds(drive + weight) - log_odds(drive)`, and at most 0.21 more.

    The exact value is `weight + log(1 + on_probability(weight) * odds_against)`. Pruning needs it
    for every edge that it meets, so the exponential gives way to its Padé bound, and the logarithm
    to the bits of a float, which are its base-2 logarithm less at most 0.0861.
    """
    ratio = min(1.0, weight / (1 + weight / 2)) * odds_against
    log2: float = float_bits(1 + ratio) * 2.0**-52 - (1023 - 0.0861)
    return weight + min(ratio, log2 * _LOG_2)
