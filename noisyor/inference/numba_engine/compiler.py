"""How kernels are compiled, and the machine instructions that Numba does not expose."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

LANES = 64
_SHARED_SOURCES = ("noise.py", "interface.py", "statistics.py")
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Values are always finite, so `max` can be one instruction. Sums keep their order.
    "fastmath": {"nnan", "ninf", "nsz", "contract"},
    # Kernels allocate nothing. Without reference counts, threads write to no shared counter.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A kernel for inner loops, where passing a tuple of arrays would cost more than the work."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))


def entry_point(function: Function, options: dict[str, Any] = _OPTIONS) -> Function:
    """Compile a function that Python calls, and keep it on disk where there is room to write."""
    # Numba's cache watches only this function's own file, but its name is part of the key.
    function.__qualname__ += f"_{_source_digest()}"
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**options)(function))


def standalone(function: Function) -> Function:
    """An entry point that may make arrays."""
    return entry_point(function, _OPTIONS | {"_nrt": True})


@cache
def _source_digest() -> str:
    here = Path(__file__).parent
    sources = [*sorted(here.rglob("*.py")), *(here.parent / name for name in _SHARED_SOURCES)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def _instruction(signature: Any, emit: Callable[..., Any]) -> Any:
    """A unary function for kernels, from code that emits LLVM instructions."""

    def generate(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
        return emit(builder, arguments[0])

    def unary(typing_context: Any, argument: Any) -> Any:
        return signature, generate

    return intrinsic(unary)


leading_zeros = _instruction(
    types.int64(types.int64), lambda builder, bits: builder.ctlz(bits, ir.IntType(1)(1))
)
trailing_zeros = _instruction(
    types.int64(types.int64), lambda builder, bits: builder.cttz(bits, ir.IntType(1)(1))
)
float_bits = _instruction(
    types.int64(types.float64), lambda builder, value: builder.bitcast(value, ir.IntType(64))
)
bits_float = _instruction(
    types.float64(types.int64), lambda builder, bits: builder.bitcast(bits, ir.DoubleType())
)


def _atomic_add(typing_context: Any, counters: Any, index: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
        data = context.make_array(counters)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [arguments[1]]), arguments[2], "seq_cst")

    return types.int64(counters, types.int64, types.int64), generate


def _places_of(typing_context: Any, values: Any, first: Any, wanted: Any) -> Any:
    def generate(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        vector, zero = ir.VectorType(ir.IntType(32), LANES), ir.IntType(32)(0)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        one = builder.insert_element(vector(None), arguments[2], zero)
        everywhere = builder.shuffle_vector(one, one, vector(None))
        are_equal = builder.icmp_unsigned("==", builder.load(address, align=4), everywhere)
        return builder.bitcast(are_equal, ir.IntType(LANES))

    return types.int64(values, types.uint64, types.uint32), generate


# A bit for each of the `LANES` uint32 from `first` on that equals `wanted`. All must exist.
places_of = intrinsic(_places_of)
atomic_add = intrinsic(_atomic_add)  # Adds to an int64 array's entry, and returns the old value.
yield_core = types.ExternalFunction("sched_yield", types.int32())
