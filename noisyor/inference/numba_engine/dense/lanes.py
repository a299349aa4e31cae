"""Eight float32 as one value in a kernel, which LLVM keeps in vector registers on any processor.

The arithmetic operators work on lanes, and take a plain number on either side. Numba's own
vectoriser cannot find a second largest value, and has no exponential or logarithm.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from noisyor.inference.numba_engine.compiler import inlined

WIDTH = 8
Lanes: TypeAlias = Any
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(32), WIDTH)
_MANTISSA_BITS = 23
_BIAS = 127
_BITS_OF_ROOT_HALF = 0x3F3504F3
_LOG_2 = math.log(2)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = _LanesType("lanes")


def _ints(values: int | list[int]) -> Any:
    return ir.Constant(_INTS, [values] * WIDTH if isinstance(values, int) else values)


def _lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code that takes lanes, as code that takes numbers too."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def spread(value: Any, kind: Any) -> Any:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(ir.Constant(_FLOATS, None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, _ints(0))

        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(v if kind == _LANES else spread(v, kind) for v, kind in pairs))

    return generate


def _unary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return intrinsic(lambda typing, value: (result(value), _lowered(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, left, right: (_LANES(left, right), _lowered(emit)))


def _define_operator(function: Any, instruction: str) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(function, *kinds)(_lowered(emit))


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _code)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, [value])

    return emit


def _swap(distance: int) -> Any:
    order = _ints([lane ^ distance for lane in range(WIDTH)])
    return _unary(lambda builder, value: builder.shuffle_vector(value, value, order))


def _emit_power_of_two(builder: Any, whole: Any) -> Any:
    biased = builder.add(builder.fptosi(whole, _INTS), _ints(_BIAS))
    return builder.bitcast(builder.shl(biased, _ints(_MANTISSA_BITS)), _FLOATS)


def _emit_exponent(builder: Any, value: Any) -> Any:
    bits = builder.sub(builder.bitcast(value, _INTS), _ints(_BITS_OF_ROOT_HALF))
    return builder.sitofp(builder.ashr(bits, _ints(_MANTISSA_BITS)), _FLOATS)


def _emit_mantissa(builder: Any, value: Any) -> Any:
    bits = builder.sub(builder.bitcast(value, _INTS), _ints(_BITS_OF_ROOT_HALF))
    fraction = builder.and_(bits, _ints(2**_MANTISSA_BITS - 1))
    return builder.bitcast(builder.add(fraction, _ints(_BITS_OF_ROOT_HALF)), _FLOATS)


def _emit_choice(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return builder.bitcast(builder.gep(data, [index]), _FLOATS.as_pointer())


def _load(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_LANES(array, index), generate) if array.dtype == types.float32 else None


def _store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.none(array, index, _LANES), generate) if array.dtype == types.float32 else None


load = intrinsic(_load)
store = intrinsic(_store)
spread = _unary(lambda builder, value: value)
first = _unary(lambda builder, v: builder.extract_element(v, ir.IntType(32)(0)), types.float32)
sqrt, absolute, _nearest = (_unary(_llvm(name)) for name in ("sqrt", "fabs", "rint"))
smaller = _binary(lambda builder, a, b: _emit_choice(builder, a, b, a, b))
larger = _binary(lambda builder, a, b: _emit_choice(builder, b, a, a, b))
if_below = intrinsic(lambda _, a, b, c, d: (_LANES(a, b, c, d), _lowered(_emit_choice)))
_swap_1, _swap_2, _swap_4 = map(_swap, (1, 2, 4))
# A positive value is `_mantissa * 2 ** _exponent`, with the first within a factor of root 2 of 1.
_power_of_two, _exponent, _mantissa = map(
    _unary, (_emit_power_of_two, _emit_exponent, _emit_mantissa)
)


@inlined
def total(values: Lanes) -> Lanes:
    """The sum, in every lane."""
    values = values + _swap_1(values)
    values = values + _swap_2(values)
    return values + _swap_4(values)


@inlined
def largest(values: Lanes) -> Lanes:
    values = larger(values, _swap_1(values))
    values = larger(values, _swap_2(values))
    return larger(values, _swap_4(values))


@inlined
def _merge(best: Lanes, second: Lanes, rival: Lanes, its_second: Lanes) -> tuple[Lanes, Lanes]:
    return larger(best, rival), larger(larger(second, its_second), smaller(best, rival))


@inlined
def two_largest(best: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """From each lane's own two, those of all the lanes, in every lane."""
    best, second = _merge(best, second, _swap_1(best), _swap_1(second))
    best, second = _merge(best, second, _swap_2(best), _swap_2(second))
    return _merge(best, second, _swap_4(best), _swap_4(second))


@inlined
def on_probability(drive: Lanes) -> Lanes:
    """`1 - exp(-drive)`, to float32's precision however small the drive is."""
    drive = smaller(drive, 80)
    halvings = _nearest(drive * (1 / _LOG_2))
    x, scale = halvings * _LOG_2 - drive, _power_of_two(0 - halvings)
    series = 1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))
    return (1 - scale) - scale * (x + x * x * series)


@inlined
def log(value: Lanes) -> Lanes:
    """Of a value of 1e-37 or more."""
    mantissa = _mantissa(value)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = 2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return _exponent(value) * _LOG_2 + ratio * series
