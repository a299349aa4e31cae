"""A digest of a sequence of texts, which is the same however the sequence is cut into pieces."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import NamedTuple

# The texts' own hashes are the digits of a number in this base, modulo a prime.
_PRIME, _BASE = 2**127 - 1, 0x5851F42D4C957F2D14057B7EF767814F


class Digest(NamedTuple):
    n_rows: int = 0
    n_bytes: int = 0
    value: int = 0

    @classmethod
    def of(cls, texts: Iterable[bytes]) -> "Digest":
        n_rows = n_bytes = value = 0
        for text in texts:
            n_rows, n_bytes = n_rows + 1, n_bytes + len(text)
            digit = int.from_bytes(blake2b(text, digest_size=15).digest())
            value = (value * _BASE + digit) % _PRIME
        return cls(n_rows, n_bytes, value)

    def followed_by(self, later: "Digest") -> "Digest":
        value = (self.value * pow(_BASE, later.n_rows, _PRIME) + later.value) % _PRIME
        return Digest(self.n_rows + later.n_rows, self.n_bytes + later.n_bytes, value)
