"""Rows on their way to a device, and listings on their way back."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from noisyor.errors import require
from noisyor.inference.cuda_engine.device import Device
from noisyor.inference.cuda_engine.structs import DeviceArray, Fields
from noisyor.network.arrays import concatenated_ranges, starts_of
from noisyor.network.documents import Documents

Item = TypeVar("Item")
Result = TypeVar("Result")

_EXPOSURES = (1e-4, 1e4)


class DeviceRows(NamedTuple):
    n_rows: int
    n_words: int  # In all the rows.
    longest: int
    power: float
    arrays: Fields

    @classmethod
    def upload(cls, device: Device, documents: Documents) -> "DeviceRows":
        gaps, exposures = documents.gaps, documents.scales
        require(
            ((_EXPOSURES[0] <= exposures) & (exposures <= _EXPOSURES[1])).all(),
            "The cuda engine takes exposures from {:g} to {:g}; use --engine numba.".format(
                *_EXPOSURES
            ),
        )
        arrays = device.upload_all(
            ids=(documents.ids, np.int64),
            starts=(documents.starts, np.int64),
            words=(documents.words, np.int32),
            gap_starts=(gaps.starts, np.int64),
            gaps=(gaps.words, np.int32),
            exposures=(exposures, np.float64),
        )
        longest = int(documents.lengths.max(initial=0))
        return cls(len(documents), len(documents.words), longest, documents.power, arrays)

    @property
    def mean_length(self) -> float:
        return self.n_words / max(self.n_rows, 1)

    def fields(self) -> Fields:
        return {"count": self.n_rows, "power": self.power, **self.arrays}


class Listing(NamedTuple):
    room: int
    used: DeviceArray
    firsts: DeviceArray
    counts: DeviceArray
    items: DeviceArray

    @classmethod
    def empty(cls, device: Device, n_rows: int, room: int) -> "Listing":
        firsts, counts = device.empty(n_rows, np.int64), device.empty(n_rows, np.int32)
        return cls(room, device.zeros(1, np.int64), firsts, counts, device.empty(room, np.int32))

    def size(self, device: Device) -> int:
        """The room that it needed. It waits for the kernel."""
        return int(device.download(self.used)[0])

    def trimmed(self, device: Device) -> "Listing":
        size = self.size(device)
        return self._replace(room=size, items=device.head(self.items, size))

    def to_matrix(
        self, device: Device, shape: tuple[int, int], values: DeviceArray | None = None
    ) -> sparse.csr_array:
        size, n_rows = self.size(device), shape[0]
        counts = device.download(self.counts)[:n_rows]
        at = concatenated_ranges(device.download(self.firsts)[:n_rows], counts)

        def in_order(array: DeviceArray) -> Any:
            return device.download(device.head(array, size))[at]

        cells = np.ones(size, bool) if values is None else in_order(values)
        matrix = sparse.csr_array((cells, in_order(self.items), starts_of(counts)), shape)
        matrix.sort_indices()
        return matrix


def with_room(
    device: Device, launch: Callable[..., tuple[list[Listing], Result]], *rooms: int
) -> Callable[[], Result]:
    """Launch now, with a guess of each listing's room, and return a function that waits.

    If a guess was short, that launches again with what was needed.
    """
    listings, result = launch(*rooms)

    def wait() -> Result:
        sizes = [listing.size(device) for listing in listings]
        fits = all(size <= listing.room for size, listing in zip(sizes, listings, strict=True))
        return result if fits else launch(*sizes)[1]

    return wait


def overlapped(
    launch: Callable[[Item], Callable[[], Result]], uploads: Iterable[Item]
) -> Iterator[Result]:
    """Draw each of the lazy `uploads` while the kernel of the one before it runs."""
    waiting: list[Callable[[], Result]] = []
    for item in uploads:
        yield from (wait() for wait in waiting)
        waiting = [launch(item)]
    yield from (wait() for wait in waiting)
