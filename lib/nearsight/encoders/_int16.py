"""Matrix products in 16-bit integers, which AVX2 multiplies twice as fast as float32.

Every row of both matrices is scaled to length 2¹⁵ − 1 and rounded. So each entry fits in 16 bits
and, by the Cauchy–Schwarz inequality, no sum overflows 32 bits. A typical entry keeps 10 bits of
precision, while bfloat16 keeps 8.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nearsight._core.compiling import cpu_kernel

TILE_ROWS, TILE_COLUMNS = 6, 16  # The sums of one tile fill 12 of the 16 vector registers.
ROW_NORM = 2**15 - 1

_WORD = ir.IntType(32)
_SUMS, _PAIRS = ir.VectorType(_WORD, 8), ir.VectorType(ir.IntType(16), 16)


@intrinsic
def _tile(typing: Any, rows: Any, panel: Any, out: Any) -> Any:
    """Compute one tile: out (TILE_ROWS, TILE_COLUMNS) = rows @ panel.

    `rows` has the shape (TILE_ROWS, n) and `panel` (n, TILE_COLUMNS). Each of their int32 entries
    holds two packed int16 values.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, result = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        kind = ir.FunctionType(_SUMS, [_PAIRS, _PAIRS])
        multiply = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.wd")
        n = builder.extract_value(left.shape, 1)
        sums = [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(2 * TILE_ROWS)]
        starts = [builder.gep(left.data, [builder.mul(n, n.type(row))]) for row in range(TILE_ROWS)]
        lines = builder.bitcast(right.data, ir.ArrayType(_PAIRS, 2).as_pointer())
        with cgutils.for_range(builder, n) as loop:
            halves = [builder.gep(lines, [loop.index, _WORD(half)]) for half in range(2)]
            halves = [builder.load(address, align=4) for address in halves]
            for row, start in enumerate(starts):
                pair = builder.load(builder.gep(start, [loop.index]))
                broadcast = builder.insert_element(_SUMS(None), pair, _WORD(0))
                broadcast = builder.shuffle_vector(broadcast, broadcast, _SUMS(None))
                for half, total in zip(halves, sums[2 * row :], strict=False):
                    products = builder.call(multiply, [builder.bitcast(broadcast, _PAIRS), half])
                    builder.store(builder.add(builder.load(total), products), total)
        destination = builder.bitcast(result.data, _SUMS.as_pointer())
        for index, total in enumerate(sums):
            builder.store(builder.load(total), builder.gep(destination, [_WORD(index)]), align=4)

    matrix = types.int32[:, ::1]
    return types.none(matrix, matrix, matrix), generate


@cpu_kernel(fastmath=True)
def _quantise(x: np.ndarray, multiple: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows as packed int16 pairs, and the scale that converts each row back.

    Zeros pad the number of rows to a multiple of `multiple`, and the columns to an even number.
    """
    n, width = x.shape
    quantised = np.zeros((n + -n % multiple, width + width % 2), np.int16)
    row_scales = np.zeros(len(quantised), np.float32)
    for row in range(n):
        squares = np.float32(1e-30)
        for k in range(width):
            squares += x[row, k] * x[row, k]
        row_scales[row] = np.sqrt(squares) / ROW_NORM
        scale = np.float32(1 / row_scales[row])
        for k in range(width):
            quantised[row, k] = np.int32(np.rint(x[row, k] * scale))
    return quantised.view(np.int32), row_scales


@cpu_kernel(fastmath=True)
def _product(
    x: np.ndarray, panels: np.ndarray, column_scales: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    rows, row_scales = _quantise(x, TILE_ROWS)
    out, sums = (
        np.empty((len(rows), len(column_scales)), np.float32),
        np.empty((TILE_ROWS, TILE_COLUMNS), np.int32),
    )
    for panel in range(len(panels)):
        columns = slice(panel * TILE_COLUMNS, (panel + 1) * TILE_COLUMNS)
        panel_scales, panel_bias = column_scales[columns], bias[columns]
        for top in range(0, len(rows), TILE_ROWS):
            _tile(rows[top : top + TILE_ROWS], panels[panel], sums)
            for i in range(TILE_ROWS):
                line, row_scale = out[top + i, columns], row_scales[top + i]
                for j in range(len(line)):
                    line[j] = np.float32(sums[i, j]) * row_scale * panel_scales[j] + panel_bias[j]
    return out


@cpu_kernel(fastmath=True, error_model="numpy")
def apply_gelu(values: np.ndarray) -> None:
    """Apply the GELU in place. tanh is Lambert's continued fraction, which reaches 1 at 4.97."""
    f = np.float32
    for i in range(len(values)):
        x = values[i]
        u = min(max(f(0.7978846) * x * (f(1) + f(0.044715) * x * x), f(-4.9718)), f(4.9718))
        s = u * u
        numerator = u * (f(135135) + s * (f(17325) + s * (f(378) + s)))
        denominator = f(135135) + s * (f(62370) + s * (f(3150) + s * f(28)))
        values[i] = f(0.5) * x * (f(1) + numerator / denominator)


class Linear:
    """Computes x @ weight.T + bias on one thread, for float32 x (n, d) and weight (m, d)."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray, gelu: bool = False) -> None:
        quantised, self._column_scales = _quantise(weight, TILE_COLUMNS)
        self._panels = (
            quantised.reshape(-1, TILE_COLUMNS, quantised.shape[1]).transpose(0, 2, 1).copy()
        )
        self._bias, self._width = np.pad(bias, (0, len(quantised) - len(bias))), len(bias)
        self._gelu = gelu

    def __call__(self, x: np.ndarray) -> np.ndarray:
        out = _product(np.ascontiguousarray(x), self._panels, self._column_scales, self._bias)
        if self._gelu:
            apply_gelu(out.reshape(-1))
        return out[: len(x), : self._width]
