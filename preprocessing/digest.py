"""A digest of a sequence of texts, which is the same however the sequence is cut into pieces."""

from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from noisyor.network.arrays import Ints

# The texts' own hashes are the digits of a number in this base, modulo a prime.
_PRIME, _BASE = 2**127 - 1, 0x5851F42D4C957F2D14057B7EF767814F
_DIGIT, _BLOCK = 15, 2048  # In bytes, and in texts.


class Digest(NamedTuple):
    n_rows: int = 0
    n_bytes: int = 0
    value: int = 0

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> "Digest":
        whole = cls()
        for first in range(0, len(texts), _BLOCK):
            block = texts[first : first + _BLOCK]
            digits = b"".join([blake2b(text, digest_size=_DIGIT).digest() for text in block])
            whole = whole.followed_by(cls(len(block), sum(map(len, block)), _number(digits)))
        return whole

    def followed_by(self, later: "Digest") -> "Digest":
        value = (self.value * pow(_BASE, later.n_rows, _PRIME) + later.value) % _PRIME
        return Digest(self.n_rows + later.n_rows, self.n_bytes + later.n_bytes, value)


def _number(digits: bytes) -> int:
    """Their bytes times the powers' limbs are summed in NumPy, and only the sums are long."""
    places = np.frombuffer(digits, np.uint8).reshape(-1, _DIGIT)[::-1, ::-1]
    sums = (places.T @ _powers()[: len(places)]).tolist()
    terms = (
        n << 8 * byte + 32 * limb for byte, row in enumerate(sums) for limb, n in enumerate(row)
    )
    return sum(terms) % _PRIME


@cache
def _powers() -> Ints:
    """Of the base, each in limbs of 32 bits from the lowest."""
    powers = accumulate(range(_BLOCK - 1), lambda power, _: power * _BASE % _PRIME, initial=1)
    limbs = np.frombuffer(b"".join(power.to_bytes(16, "little") for power in powers), "<u4")
    return limbs.reshape(-1, 4).astype(np.int64)
