"""The kernels' source as one text, with the constants that it shares with Python."""

from functools import cache
from pathlib import Path
from typing import Literal

from noisyor.inference import interface, noise, statistics

MOST_LANES = 256
MOST_WARPS = 8
HEADER_BYTES = 88  # The compiler checks these three.
FACTOR_BYTES = 36
LINK_BYTES = 24
LEAST_THETA = 1e-30  # A smaller one counts as this, which single precision can still divide by.
NVRTC_OPTIONS = ("--std=c++17",)

_FOLDER = Path(__file__).with_name("kernels")
_PARTS = (
    "arguments",
    "block",
    "numerics",
    "tables",
    "local",
    "flip_bound",
    "max_product",
    "polish",
    "variational",
    "gradients",
    "inference",
    "counting",
)
_CONSTANTS = {
    "int MOST_LANES": MOST_LANES,
    "int MOST_WARPS": MOST_WARPS,
    "int HEADER_BYTES": HEADER_BYTES,
    "int FACTOR_BYTES": FACTOR_BYTES,
    "int LINK_BYTES": LINK_BYTES,
    "float LEAST_THETA": LEAST_THETA,
    "float MOST_CREDIT": interface.MOST_CREDIT,
    "float IDLE_PARENT_SHARE": interface.IDLE_PARENT_SHARE,
    "float MIN_SHARE": interface.MIN_SHARE,
    "int UNIFORM_BITS": noise.UNIFORM_BITS,
    "double WIDE_UNIT": statistics.UNIT,
    "float SURPRISE_UNIT": statistics.SURPRISE_UNIT,
    "float LEAST_SURPRISE": statistics.LEAST_SURPRISE,
    "float MOST_SURPRISE_STEPS": statistics.MOST_SURPRISE_STEPS,
    "int COUNT_BITS": statistics.COUNT_BITS,
}


def read_part(name: str) -> str:
    return (_FOLDER / f"{name}.cuh").read_text()


@cache
def program(target: Literal["gpu", "host"]) -> str:
    """Joined here and not by `#include`, since CuPy's cache does not notice a changed header."""
    constants = [f"constexpr {name} = {value!r};" for name, value in _CONSTANTS.items()]
    parts = [f'#line 1 "{name}.cuh"\n{read_part(name)}' for name in (target, *_PARTS)]
    return "\n".join([*constants, *parts])
