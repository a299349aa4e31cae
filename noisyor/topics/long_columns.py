"""A run's kept columns for all its rows, in a few bytes a row."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.network.arrays import Ints
from noisyor.topics.grouping import MOST_GROUPS, Coded, TooManyGroups, is_scale

# No bin is shorter than an hour, and without minutes a decade has under 100,000 times.
_MINUTES = r"(\d):[0-5]\d(?::\d\d(?:[.,]\d+)?)?"
_MOST_SPELT = 100_000  # Python reads each different value, at tens of microseconds.


class LongColumn:
    """It takes a column of text a batch at a time, and gives up on one of too many labels."""

    def __init__(self, name: str, read_as: str | None) -> None:
        self._name, self._read_as = name, read_as
        self._values, self._codes = list[pa.Array](), list[Ints]()
        self._count = 0
        self._is_scale: bool | None = None  # It matters only where there are many values.

    def add(self, cells: pa.Array) -> None:
        if self._is_scale is False:
            return
        values, codes = _without_repeats(cells, np.arange(len(cells)))
        if self._is_scale is None and len(values) > 2 * MOST_GROUPS:
            some = values[:: len(values) // MOST_GROUPS].to_pandas()
            self._is_scale = is_scale(some, self._read_as)
        if self._is_scale:
            hours = pc.replace_substring_regex(values, _MINUTES, r"\1:00")
            values, codes = _without_repeats(hours, codes)
        self._values.append(values.cast(pa.large_string()))
        self._codes.append(codes + self._count)
        self._count += len(values)

    def coded(self) -> Coded:
        if self._is_scale is False:
            raise TooManyGroups(
                f"The column {self._name} has over {MOST_GROUPS:,} different values; group them."
            )
        values, codes = _without_repeats(
            pa.concat_arrays(self._values), np.concatenate(self._codes)
        )
        if self._read_as is None and len(values) > _MOST_SPELT:
            with suppress(pa.ArrowInvalid):
                values = pc.if_else(pc.equal(values, ""), None, values).cast(pa.float64())
        return Coded(values.to_pandas().rename(self._name), codes)


def _without_repeats(values: pa.Array, codes: Ints) -> tuple[pa.Array, Ints]:
    coded = values.dictionary_encode()
    return coded.dictionary, coded.indices.to_numpy()[codes]
