"""Matrix products in 8-bit integers for AVX2, which has no instruction that sums them in 32 bits.

It has one that multiplies 32 pairs of bytes into 16 sums of 16 bits. So a row is cut into groups of
64 values, each with a scale of its own, and a group's products are summed in 16 bits. The scales
bound each group's length, so by the Cauchy–Schwarz inequality no sum overflows. A channel that is
far larger than the rest costs precision in its own group only.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nearsight._core.compiling import cpu_kernel
from nearsight.encoders._int16 import TILE_COLUMNS, TILE_ROWS, apply_gelu

GROUP = 64
STEPS = GROUP // 4  # A step takes four bytes of a row: two for each of two sums.
# The largest value, and the largest length of the 32 values of one sum. Rounding adds at most 2.83
# to a length, and 215 · 152 < 2¹⁵.
INPUT_LIMITS, WEIGHT_LIMITS = (127, 212), (63, 149)
BLOCK_BYTES = 1 << 18
OFFSET = 128  # The instruction takes one side as unsigned bytes.

_WORD = ir.IntType(32)
_WORDS, _FLOATS = ir.VectorType(_WORD, 8), ir.VectorType(ir.FloatType(), 8)
_SHORTS, _BYTES = ir.VectorType(ir.IntType(16), 16), ir.VectorType(ir.IntType(8), 32)


@intrinsic
def _tile(typing: Any, rows: Any, panel: Any, out: Any, column: Any) -> Any:
    """Add one tile to `out` (TILE_ROWS, width), from `column` on.

    For each group, `rows` (groups, STEPS + 1, TILE_ROWS) has its bytes and then its scales. `panel`
    (groups, STEPS + 2, TILE_COLUMNS) has its bytes, its scales, and the sums to start from.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, result = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        corner, width = (
            builder.gep(result.data, arguments[3:]),
            builder.extract_value(result.shape, 1),
        )

        def call(name: str, kind: Any, *values: Any) -> Any:
            function = ir.FunctionType(kind, [value.type for value in values])
            declared = cgutils.get_or_insert_function(builder.module, function, name)
            return builder.call(declared, values)

        def advanced(pointer: Any, index: Any, stride: int) -> Any:
            return builder.gep(pointer, [builder.mul(index, index.type(stride))])

        def vector_at(pointer: Any, offset: int, kind: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [_WORD(offset)]), kind.as_pointer())

        def halves(pointer: Any, line: int, kind: Any) -> list[Any]:
            offsets = (line * TILE_COLUMNS, line * TILE_COLUMNS + 8)
            return [builder.load(vector_at(pointer, at, kind), align=4) for at in offsets]

        def broadcast(pointer: Any, offset: int, kind: Any) -> Any:
            word = builder.load(builder.gep(pointer, [_WORD(offset)]))
            vector = builder.insert_element(_WORDS(None), word, _WORD(0))
            return builder.bitcast(builder.shuffle_vector(vector, vector, _WORDS(None)), kind)

        cells = [(row, half) for row in range(TILE_ROWS) for half in range(2)]
        sums = {cell: cgutils.alloca_once(builder, _SHORTS) for cell in cells}
        with cgutils.for_range(builder, builder.extract_value(left.shape, 0)) as group:
            inputs = advanced(left.data, group.index, (STEPS + 1) * TILE_ROWS)
            weights = advanced(right.data, group.index, (STEPS + 2) * TILE_COLUMNS)
            for row, half in cells:
                builder.store(halves(weights, STEPS + 1, _SHORTS)[half], sums[row, half])
            with cgutils.for_range(builder, _WORD(STEPS)) as step:
                columns = halves(advanced(weights, step.index, TILE_COLUMNS), 0, _BYTES)
                for row, half in cells:
                    values = broadcast(advanced(inputs, step.index, TILE_ROWS), row, _BYTES)
                    products = call("llvm.x86.avx2.pmadd.ub.sw", _SHORTS, values, columns[half])
                    total = builder.add(builder.load(sums[row, half]), products)
                    builder.store(total, sums[row, half])
            for row, half in cells:
                total = builder.load(sums[row, half])
                total = call("llvm.x86.avx2.pmadd.wd", _WORDS, total, _SHORTS([1] * 16))
                scaled = builder.fmul(
                    builder.sitofp(total, _FLOATS), halves(weights, STEPS, _FLOATS)[half]
                )
                scale = broadcast(inputs, STEPS * TILE_ROWS + row, _FLOATS)
                target = vector_at(advanced(corner, width, row), 8 * half, _FLOATS)
                before = builder.load(target, align=4)
                after = call("llvm.fmuladd.v8f32", _FLOATS, scaled, scale, before)
                builder.store(after, target, align=4)

    packed = types.int32[:, :, ::1]
    return types.none(packed, packed, types.float32[:, ::1], types.intp), generate


@cpu_kernel(fastmath=True, error_model="numpy")
def _pack(x: np.ndarray, height: int, limits: tuple[int, int], offset: int) -> np.ndarray:
    """x (n, d) -> (tiles, groups, STEPS + 1, height). Zeros fill the last tile."""
    n_tiles, n_groups = -(-len(x) // height), x.shape[1] // GROUP
    packed = np.zeros((n_tiles, n_groups, STEPS + 1, height), np.int32)
    scales, rounded = packed.view(np.float32), np.empty(GROUP, np.uint8)
    words, bits = rounded.view(np.int32), x.view(np.int32)
    is_first = (np.arange(GROUP) % 4 < 2).astype(np.float32)  # Which of the two sums a value is in.
    largest = np.empty(1, np.int32)
    largest_value = largest.view(np.float32)
    for row in range(len(x)):
        tile, line = divmod(row, height)
        for group in range(n_groups):
            start = np.uint64(group * GROUP)
            both, first, top = np.float32(1e-30), np.float32(0), np.int32(0)
            for k in range(np.uint64(GROUP)):
                square = x[row, start + k] * x[row, start + k]
                both += square
                first += square * is_first[k]
                # Magnitudes compare as their bits do, and integers' maximum is vectorised.
                top = max(top, np.int32(bits[row, start + k] & 0x7FFFFFFF))
            largest[0] = top
            length = np.sqrt(max(first, both - first))
            scale = max(largest_value[0] / np.float32(limits[0]), length / np.float32(limits[1]))
            factor, shift = np.float32(1) / scale, np.float32(offset)
            for k in range(np.uint64(GROUP)):
                rounded[k] = np.int32(np.rint(x[row, start + k] * factor) + shift)
            for step in range(STEPS):
                packed[tile, group, step, line] = words[step]
            scales[tile, group, STEPS, line] = scale
    return packed


@cpu_kernel(fastmath=True)
def _product(rows: np.ndarray, panels: np.ndarray, bias: np.ndarray, gelu: bool) -> np.ndarray:
    """A block of panels stays in the second-level cache while all rows pass it."""
    out = np.empty((len(rows) * TILE_ROWS, len(bias)), np.float32)
    per_block = max(1, BLOCK_BYTES // panels[0].nbytes)
    for first in range(0, len(panels), per_block):
        last = min(first + per_block, len(panels))
        columns = slice(first * TILE_COLUMNS, last * TILE_COLUMNS)
        block_bias = bias[columns]
        sums = np.empty((TILE_ROWS, len(block_bias)), np.float32)
        for tile in range(len(rows)):
            for i in range(TILE_ROWS):
                _copy(block_bias, sums[i])
            for panel in range(first, last):
                _tile(rows[tile], panels[panel], sums, (panel - first) * TILE_COLUMNS)
            if gelu:
                apply_gelu(sums.reshape(-1))
            for i in range(TILE_ROWS):
                _copy(sums[i], out[tile * TILE_ROWS + i, columns])
    return out


@cpu_kernel()
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Numba's assignment to a slice is not vectorised."""
    for i in range(len(source)):
        target[i] = source[i]


class Linear:
    """Computes x @ weight.T + bias on one thread. x is (n, d), and d a multiple of 64."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray, gelu: bool = False) -> None:
        packed = _pack(np.ascontiguousarray(weight), TILE_COLUMNS, WEIGHT_LIMITS, 0)
        pairs = packed.view(np.int8)[:, :, :STEPS].reshape(*packed.shape[:2], STEPS, -1, 2)
        # These take the inputs' offset out again. They may wrap around, as the sums then do too.
        starts = (-OFFSET * pairs.sum(axis=(2, 4))).astype(np.int16).view(np.int32)
        self._panels = np.concatenate([packed, starts[:, :, None]], axis=2)
        self._bias, self._width = np.pad(bias, (0, -len(bias) % TILE_COLUMNS)), len(bias)
        self._gelu = gelu

    def __call__(self, x: np.ndarray) -> np.ndarray:
        rows = _pack(np.ascontiguousarray(x), TILE_ROWS, INPUT_LIMITS, OFFSET)
        return _product(rows, self._panels, self._bias, self._gelu)[: len(x), : self._width]
