"""The structs of `arguments.cuh`, filled by name and checked against their declarations."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from noisyor.inference.cuda_engine.source import read_part

DeviceArray: TypeAlias = Any  # CuPy's, or the host's stand-in. Only a `Device` looks inside one.
Fields: TypeAlias = dict[str, Any]  # Numbers, device arrays, None for null, and nested `Fields`.

_NUMBERS = {
    "int": "i4",
    "unsigned": "u4",
    "long long": "i8",
    "unsigned short": "u2",
    "unsigned char": "u1",
    "float": "f4",
    "double": "f8",
}


class _Field(NamedTuple):
    kind: str
    pointer: str
    name: str


@cache
def declarations() -> dict[str, list[_Field]]:
    structs = re.findall(r"^struct (\w+) \{(.*?)^\};", read_part("arguments"), re.M | re.S)
    field = re.compile(r"^  (?:const )?([\w ]+?)(\*?) (\w+);", re.M)
    return {name: list(map(_Field._make, field.findall(body))) for name, body in structs}


@cache
def layout(kind: str) -> np.dtype[Any]:
    if kind in _NUMBERS:
        return np.dtype(_NUMBERS[kind])
    fields = declarations()[kind]
    return np.dtype([(f.name, "u8" if f.pointer else layout(f.kind)) for f in fields], align=True)


def pack(kind: str, fields: Fields) -> NDArray[Any]:
    """One struct. It holds only the arrays' addresses, so keep `fields` until the kernel ends."""
    return np.array([tuple(_values(kind, fields))], layout(kind))


def _values(kind: str, fields: Fields | None) -> Iterator[Any]:
    declared = declarations()[kind]
    if fields is not None and set(fields) != {field.name for field in declared}:
        raise TypeError(f"{sorted(fields)} are not the fields of {kind}.")
    for field in declared:
        value = None if fields is None else fields[field.name]
        if field.kind not in _NUMBERS:
            yield tuple(_values(field.kind, value))
        elif value is None or not field.pointer:
            yield value or 0
        elif value.dtype != layout(field.kind):
            raise TypeError(f"{kind}.{field.name} takes {field.kind}, and not {value.dtype}.")
        else:
            yield value.data.ptr
