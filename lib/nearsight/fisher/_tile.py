"""The innermost step of Manhattan distances: 2 rows against 4, with all 8 sums in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS, COLUMNS = 2, 4
STEP_BYTES = 64  # This is one AVX-512 register, or two AVX2 registers.
_BYTES, _WORDS = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(64), 4)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments, **options)


def _byte_differences(builder: Any, a: Any, b: Any, has_avx2: bool) -> Any:
    """Return Σ |a − b| over each group of 8 bytes. With AVX2 this is one instruction (PSADBW)."""
    if has_avx2:
        return _call(builder, "llvm.x86.avx2.psad.bw", _WORDS, a, b)
    larger, smaller = (_call(builder, f"llvm.{n}.v32i8", _BYTES, a, b) for n in ("umax", "umin"))
    sums = builder.bitcast(builder.sub(larger, smaller), _WORDS)
    for shift, mask in ((8, 0x00FF00FF00FF00FF), (16, 0x0000FFFF0000FFFF), (32, 0xFFFFFFFF)):
        upper = builder.lshr(sums, _WORDS([shift] * 4))
        sums = builder.add(*(builder.and_(half, _WORDS([mask] * 4)) for half in (sums, upper)))
    return sums


@intrinsic
def tile_sums(typing: Any, x: Any, i: Any, y: Any, n_steps: Any) -> Any:
    """Return the 8 distances between x[i:i + 2] and y[:4], row by row, in float64.

    Only the first `n_steps` × STEP_BYTES bytes of each row are compared. The arrays are uint8,
    float32 or float64. The caller must ensure that the rows exist.
    """
    is_bytes = x.dtype == types.uint8

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cpu_features = context.codegen().magic_tuple()[2].split(",")
        has_avx2, width = (
            "+avx2" in cpu_features,
            64 if "+avx512f" in cpu_features and not is_bytes else 32,
        )
        vector = ir.VectorType(context.get_data_type(x.dtype), 8 * width // x.dtype.bitwidth)
        name = f"v{vector.count}f{x.dtype.bitwidth}"
        n_vectors = builder.mul(arguments[3], arguments[3].type(STEP_BYTES // width))

        def rows(position: int, first: Any, count: int) -> Any:
            array_type = signature.args[position]
            array = context.make_array(array_type)(context, builder, arguments[position])
            for offset in range(count):
                indices = [builder.add(first, first.type(offset)), first.type(0)]
                item = cgutils.get_item_pointer(context, builder, array_type, array, indices)
                yield builder.bitcast(item, vector.as_pointer())

        x_rows, y_rows = (
            list(rows(0, arguments[1], ROWS)),
            list(rows(2, arguments[1].type(0), COLUMNS)),
        )
        zero = (_WORDS if is_bytes else vector)(None)
        sums = [[cgutils.alloca_once_value(builder, zero) for _ in y_rows] for _ in x_rows]
        with cgutils.for_range(builder, n_vectors) as loop:
            for row, row_sums in zip(x_rows, sums, strict=True):
                a = builder.load(builder.gep(row, [loop.index]), align=1)
                for column, total in zip(y_rows, row_sums, strict=True):
                    b = builder.load(builder.gep(column, [loop.index]), align=1)
                    if is_bytes:
                        new_total = builder.add(
                            builder.load(total), _byte_differences(builder, a, b, has_avx2)
                        )
                    else:
                        differences = _call(
                            builder, f"llvm.fabs.{name}", vector, builder.fsub(a, b)
                        )
                        new_total = builder.fadd(builder.load(total), differences)
                    builder.store(new_total, total)

        def sum_lanes(lanes: Any) -> Any:
            if is_bytes:
                total = _call(builder, "llvm.vector.reduce.add.v4i64", ir.IntType(64), lanes)
                return builder.sitofp(total, ir.DoubleType())
            reduce, item = f"llvm.vector.reduce.fadd.{name}", vector.element
            total = _call(builder, reduce, item, item(0), lanes, fastmath=["reassoc"])
            return context.cast(builder, total, x.dtype, types.float64)

        totals = [sum_lanes(builder.load(total)) for row_sums in sums for total in row_sums]
        return context.make_tuple(builder, signature.return_type, totals)

    result = types.UniTuple(types.float64, ROWS * COLUMNS)
    return result(x, types.intp, y, types.intp), generate
