"""How kernels are compiled, and the machine instructions that Numba does not expose."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

LANES, FEW_LANES = 64, 16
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


def _places_of(lanes: int) -> Any:
    def typed(typing_context: Any, values: Any, first: Any, wanted: Any) -> Any:
        return types.int64(values, types.uint64, types.uint32), generate

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        vector, zero = ir.VectorType(ir.IntType(32), lanes), ir.IntType(32)(0)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        one = builder.insert_element(vector(None), arguments[2], zero)
        everywhere = builder.shuffle_vector(one, one, vector(None))
        are_equal = builder.icmp_unsigned("==", builder.load(address, align=4), everywhere)
        bits = builder.bitcast(are_equal, ir.IntType(lanes))
        return bits if lanes == LANES else builder.zext(bits, ir.IntType(LANES))

    return intrinsic(typed)


def _prefetch(typing_context: Any, values: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        to_read = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # As data, into every cache.
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *to_read)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *to_read])
        return context.get_dummy_value()

    return types.void(values, types.uint64), generate


# A bit for each of so many uint32 from `first` on that equals `wanted`. All must exist.
places_of, few_places_of = _places_of(LANES), _places_of(FEW_LANES)
prefetch = intrinsic(_prefetch)  # Asks for an entry that will soon be read. It need not exist.
atomic_add = intrinsic(_atomic_add)  # Adds to an int64 array's entry, and returns the old value.
yield_core = types.ExternalFunction("sched_yield", types.int32())
