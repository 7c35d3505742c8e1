"""The innermost step of Manhattan distances: 2 rows against 4, with all 8 sums in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS, COLUMNS = 2, 4
STEP_BYTES = 64  # one register of AVX-512, or two of AVX2
_BYTES, _WORDS = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(64), 4)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, **options)


def _byte_gaps(builder: Any, a: Any, b: Any, has_avx2: bool) -> Any:
    """Σ |a − b| over each 8 bytes, which is one instruction on x86."""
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
    """8 float64 sums, row by row, over the first steps of x[i:i + 2] and y[:4].

    The arrays are uint8, float32 or float64. Nothing checks that they have those rows.
    """
    is_bytes = x.dtype == types.uint8

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        features = context.codegen().magic_tuple()[2].split(",")
        has_avx2, width = "+avx2" in features, 64 if "+avx512f" in features and not is_bytes else 32
        vector = ir.VectorType(context.get_data_type(x.dtype), 8 * width // x.dtype.bitwidth)
        name = f"v{vector.count}f{x.dtype.bitwidth}"
        n_vectors = builder.mul(arguments[3], arguments[3].type(STEP_BYTES // width))

        def rows(at: int, first: Any, count: int) -> Any:
            kind = signature.args[at]
            array = context.make_array(kind)(context, builder, arguments[at])
            for offset in range(count):
                place = [builder.add(first, first.type(offset)), first.type(0)]
                item = cgutils.get_item_pointer(context, builder, kind, array, place)
                yield builder.bitcast(item, vector.as_pointer())

        xs, ys = list(rows(0, arguments[1], ROWS)), list(rows(2, arguments[1].type(0), COLUMNS))
        zero = (_WORDS if is_bytes else vector)(None)
        sums = [[cgutils.alloca_once_value(builder, zero) for _ in ys] for _ in xs]
        with cgutils.for_range(builder, n_vectors) as loop:
            for row, own in zip(xs, sums, strict=True):
                a = builder.load(builder.gep(row, [loop.index]), align=1)
                for column, total in zip(ys, own, strict=True):
                    b = builder.load(builder.gep(column, [loop.index]), align=1)
                    if is_bytes:
                        added = builder.add(
                            builder.load(total), _byte_gaps(builder, a, b, has_avx2)
                        )
                    else:
                        gaps = _call(builder, f"llvm.fabs.{name}", vector, builder.fsub(a, b))
                        added = builder.fadd(builder.load(total), gaps)
                    builder.store(added, total)

        def finish(lanes: Any) -> Any:
            if is_bytes:
                total = _call(builder, "llvm.vector.reduce.add.v4i64", ir.IntType(64), lanes)
                return builder.sitofp(total, ir.DoubleType())
            reduce, item = f"llvm.vector.reduce.fadd.{name}", vector.element
            total = _call(builder, reduce, item, item(0), lanes, fastmath=["reassoc"])
            return context.cast(builder, total, x.dtype, types.float64)

        totals = [finish(builder.load(total)) for own in sums for total in own]
        return context.make_tuple(builder, signature.return_type, totals)

    result = types.UniTuple(types.float64, ROWS * COLUMNS)
    return result(x, types.intp, y, types.intp), generate
