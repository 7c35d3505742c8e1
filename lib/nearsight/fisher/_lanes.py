"""A SIMD vector of 32 floats, as a value in Numba code.

Numba vectorises loops, but it does not keep a row of sums in registers from one iteration to the
next. A `Lanes` value is an LLVM vector, which is compiled for the current CPU: two registers on
AVX-512, four on AVX2, eight on Arm. It supports +, − and × with another vector or with a number.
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
    ir.VectorType(item, WIDTH) for item in (ir.FloatType(), ir.DoubleType(), ir.IntType(32))
)


class _Lanes(types.Type):
    pass


Lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, type_: models.PrimitiveModel(manager, type_, _FLOATS))


def _broadcast(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == Lanes:
        return value
    number = context.cast(builder, value, value_type, types.float32)
    vector = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, _INTEGERS(None))


def _binary_operation(emit: Callable[[Any, Any, Any], Any], result: Any = Lanes) -> Any:
    """Build an operation on two vectors. Either argument may also be a plain number."""

    @intrinsic
    def operation(typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return emit(builder, *(_broadcast(context, builder, *pair) for pair in pairs))

        return result(a, b), generate

    return operation


def _overload_operator(symbols: list[Any], instruction: str) -> None:
    operation = _binary_operation(lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract"]))

    def implement(a: Any, b: Any) -> Any:
        def call(a: Any, b: Any) -> Any:
            return operation(a, b)

        return call if Lanes in (a, b) else None

    for symbol in symbols:
        overload(symbol)(implement)


_overload_operator([operator.add, operator.iadd], "fadd")
_overload_operator([operator.sub], "fsub")
_overload_operator([operator.mul], "fmul")


def _times_power_of_two(builder: Any, value: Any, power: Any) -> Any:
    exponent = builder.shl(builder.fptosi(power, _INTEGERS), _INTEGERS([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _FLOATS)


maximum = _binary_operation(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
zero_below = _binary_operation(
    lambda b, x, y: b.select(b.fcmp_ordered(">=", x, y), x, _FLOATS(None))
)
ldexp = _binary_operation(_times_power_of_two)
above = _binary_operation(  # The result is a mask with one bit per lane.
    lambda b, x, y: b.zext(b.bitcast(b.fcmp_ordered(">", x, y), ir.IntType(WIDTH)), ir.IntType(64)),
    types.int64,
)


@intrinsic
def zeros(typing: Any) -> Any:
    return Lanes(), lambda context, builder, signature, arguments: _FLOATS(None)


@intrinsic
def total(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        name = f"llvm.vector.reduce.fadd.v{WIDTH}f32"
        reduce = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(reduce, [ir.FloatType()(0), *arguments], fastmath=["reassoc"])

    return types.float32(Lanes), generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    """Return the address of array[row, column]. The caller ensures that 32 items fit from there."""
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, arguments[0])
    item = cgutils.get_item_pointer(context, builder, array_type, array, arguments[1:3])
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
def add_to_float64(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """Add a vector to 32 items of a float64 array, starting at array[row, column]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, _DOUBLES)
        doubles = builder.fpext(arguments[3], _DOUBLES)
        builder.store(builder.fadd(builder.load(address, align=8), doubles), address, align=8)

    return types.none(types.float64[:, ::1], types.intp, types.intp, Lanes), generate
