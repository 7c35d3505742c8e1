"""A vector of 32 floats, as a value in Numba code.

Numba vectorises loops, but will not keep a row of sums in registers across one. A `Lanes` value is
an LLVM vector, which is split for the CPU at hand: two registers on AVX-512, four on AVX2, eight
on Arm. It supports +, − and ×, with another or with a number.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 32
_FLOATS, _DOUBLES, _INTEGERS = (
    ir.VectorType(kind, WIDTH) for kind in (ir.FloatType(), ir.DoubleType(), ir.IntType(32))
)


class _Lanes(types.Type):
    pass


Lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == Lanes:
        return value
    number = context.cast(builder, value, kind, types.float32)
    vector = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, _INTEGERS(None))


def _of_two(emit: Callable[[Any, Any, Any], Any], result: Any = Lanes) -> Any:
    """An operation on two values, either of which may be a plain number."""

    @intrinsic
    def operation(typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return emit(builder, *(_spread(context, builder, *pair) for pair in pairs))

        return result(a, b), generate

    return operation


def _define(symbols: list[Any], instruction: str) -> None:
    operation = _of_two(lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract"]))

    def implement(a: Any, b: Any) -> Any:
        def call(a: Any, b: Any) -> Any:
            return operation(a, b)

        return call if Lanes in (a, b) else None

    for symbol in symbols:
        overload(symbol)(implement)


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub], "fsub")
_define([operator.mul], "fmul")


def _times_power_of_two(builder: Any, value: Any, power: Any) -> Any:
    exponent = builder.shl(builder.fptosi(power, _INTEGERS), _INTEGERS([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _FLOATS)


maximum = _of_two(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
zero_below = _of_two(lambda b, x, y: b.select(b.fcmp_ordered(">=", x, y), x, _FLOATS(None)))
ldexp = _of_two(_times_power_of_two)
above = _of_two(  # a bit for each lane
    lambda b, x, y: b.zext(b.bitcast(b.fcmp_ordered(">", x, y), ir.IntType(WIDTH)), ir.IntType(64)),
    types.int64,
)


@intrinsic
def zeros(typing: Any) -> Any:
    return Lanes(), lambda context, builder, signature, arguments: _FLOATS(None)


@intrinsic
def total(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        name = f"llvm.vector.reduce.fadd.v{WIDTH}f32"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [ir.FloatType()(0), *arguments], fastmath=["reassoc"])

    return types.float32(Lanes), generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    """Of array[row, column]. Nothing checks that the row has 32 more items."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    item = cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])
    return builder.bitcast(item, vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _FLOATS), align=4)

    return Lanes(types.float32[:, ::1], types.intp, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, _FLOATS)
        builder.store(arguments[3], address, align=4)

    return types.none(types.float32[:, ::1], types.intp, types.intp, Lanes), generate


@intrinsic
def add_wide(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """Add to a float64 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, _DOUBLES)
        wide = builder.fpext(arguments[3], _DOUBLES)
        builder.store(builder.fadd(builder.load(address, align=8), wide), address, align=8)

    return types.none(types.float64[:, ::1], types.intp, types.intp, Lanes), generate
