"""The cells of a binary table."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyor.errors import InputError
from noisyor.network.arrays import Ints

ABSENT, PRESENT, EMPTY, UNREADABLE = range(4)
# Up to the eighteen decimals of `numpy.savetxt`.
_DECIMALS = ["", *(point + "0" * count for point in ".," for count in range(19))]
_NUMBER_ENDS = [decimals + power for decimals in _DECIMALS for power in ("", "e+00", "e0")]
_SPELLINGS = {
    **dict.fromkeys([*("0" + end for end in _NUMBER_ENDS), "false", "f", "no", "n"], ABSENT),
    **dict.fromkeys([*("1" + end for end in _NUMBER_ENDS), "true", "t", "yes", "y"], PRESENT),
    **dict.fromkeys(["", "na", "n/a", "nan", "null", "<na>", "?"], EMPTY),
}
_KNOWN, _STATES = pa.array(list(_SPELLINGS)), np.array([*_SPELLINGS.values(), UNREADABLE], np.int8)
_FLOATS = (pa.float32(), pa.float64())


def state_of(value: object) -> int:
    return EMPTY if value is None else _SPELLINGS.get(str(value).strip().lower(), UNREADABLE)


def states_of(column: pa.Array | pa.ChunkedArray) -> Ints:
    if pa.types.is_nested(column.type):
        return np.full(len(column), UNREADABLE, np.int8)
    if (
        pa.types.is_boolean(column.type)
        or pa.types.is_integer(column.type)
        or column.type in _FLOATS
    ):
        values = np.asarray(column.cast(pa.float64(), safe=False))  # A null becomes NaN.
        kinds = [values == 0, values == 1, np.isnan(values)]
        return np.select(kinds, [ABSENT, PRESENT, EMPTY], UNREADABLE).astype(np.int8)
    spelt = pc.utf8_lower(pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null("")))
    return np.asarray(_STATES[pc.index_in(spelt, _KNOWN).fill_null(len(_KNOWN)).to_numpy()])


def check_states(
    states: Ints,
    names: Sequence[object],
    cell: Callable[[int, int], tuple[str, object]],
    advice: str | None,
) -> None:
    """`cell` gives a cell's row in words, and its value. `advice` is given if none may be empty."""
    for row, column in np.argwhere(states >= (UNREADABLE if advice is None else EMPTY))[
        :1
    ].tolist():
        place, value = cell(row, column)
        if states[row, column] == EMPTY:
            raise InputError(
                f"{place} is empty (NaN) in column {names[column]!r}; fill it in, or {advice} if "
                "that means 'not recorded'."
            )
        raise InputError(
            f"{place} has {str(value)[:40]!r} in column {names[column]!r}; a table holds 0 or 1, "
            "true or false, yes or no. Mend it, or leave the column out (data.ignore_columns)."
        )
