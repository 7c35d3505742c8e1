"""Matrix products in 16-bit integers, of which AVX2 does twice as many at once as of floats.

Every row of either side is scaled to length 2¹⁵ − 1 and rounded. So each entry fits 16 bits and, by
Cauchy–Schwarz, no sum overflows 32. A typical entry keeps 10 bits; bfloat16 keeps 8.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS, COLUMNS = 6, 16  # a tile's sums fill 12 of the 16 registers
LENGTH = 2**15 - 1

_WORD = ir.IntType(32)
_SUMS, _PAIRS = ir.VectorType(_WORD, 8), ir.VectorType(ir.IntType(16), 16)


@intrinsic
def _tile(typing: Any, rows: Any, panel: Any, out: Any) -> Any:
    """out (ROWS, COLUMNS) = rows (ROWS, n) @ panel (n, COLUMNS). An item is two int16, packed."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, result = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        kind = ir.FunctionType(_SUMS, [_PAIRS, _PAIRS])
        multiply = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.wd")
        n = builder.extract_value(left.shape, 1)
        sums = [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(2 * ROWS)]
        starts = [builder.gep(left.data, [builder.mul(n, n.type(row))]) for row in range(ROWS)]
        lines = builder.bitcast(right.data, ir.ArrayType(_PAIRS, 2).as_pointer())
        with cgutils.for_range(builder, n) as loop:
            halves = [builder.gep(lines, [loop.index, _WORD(half)]) for half in range(2)]
            halves = [builder.load(address, align=4) for address in halves]
            for row, start in enumerate(starts):
                pair = builder.load(builder.gep(start, [loop.index]))
                spread = builder.insert_element(_SUMS(None), pair, _WORD(0))
                spread = builder.shuffle_vector(spread, spread, _SUMS(None))
                for half, total in zip(halves, sums[2 * row :], strict=False):
                    products = builder.call(multiply, [builder.bitcast(spread, _PAIRS), half])
                    builder.store(builder.add(builder.load(total), products), total)
        destination = builder.bitcast(result.data, _SUMS.as_pointer())
        for place, total in enumerate(sums):
            builder.store(builder.load(total), builder.gep(destination, [_WORD(place)]), align=4)

    matrix = types.int32[:, ::1]
    return types.none(matrix, matrix, matrix), generate


@njit(nogil=True, cache=True, fastmath=True)
def _rounded(x: np.ndarray, multiple: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, padded to a multiple of rows and to even columns; and each row's unit."""
    n, width = x.shape
    whole = np.zeros((n + -n % multiple, width + width % 2), np.int16)
    units = np.zeros(len(whole), np.float32)
    for row in range(n):
        squares = np.float32(1e-30)
        for k in range(width):
            squares += x[row, k] * x[row, k]
        units[row] = np.sqrt(squares) / LENGTH
        scale = np.float32(1 / units[row])
        for k in range(width):
            whole[row, k] = np.int32(np.rint(x[row, k] * scale))
    return whole.view(np.int32), units


@njit(nogil=True, cache=True, fastmath=True)
def _product(x: np.ndarray, panels: np.ndarray, steps: np.ndarray, bias: np.ndarray) -> np.ndarray:
    rows, units = _rounded(x, ROWS)
    out, sums = np.empty((len(rows), len(steps)), np.float32), np.empty((ROWS, COLUMNS), np.int32)
    for panel in range(len(panels)):
        own = slice(panel * COLUMNS, (panel + 1) * COLUMNS)
        step, offset = steps[own], bias[own]
        for top in range(0, len(rows), ROWS):
            _tile(rows[top : top + ROWS], panels[panel], sums)
            for i in range(ROWS):
                line, unit = out[top + i, own], units[top + i]
                for j in range(len(line)):
                    line[j] = np.float32(sums[i, j]) * unit * step[j] + offset[j]
    return out


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _gelu(values: np.ndarray) -> None:
    """In place, with Lambert's continued fraction for tanh, which reaches 1 at 4.97."""
    f = np.float32
    for i in range(len(values)):
        x = values[i]
        u = min(max(f(0.7978846) * x * (f(1) + f(0.044715) * x * x), f(-4.9718)), f(4.9718))
        s = u * u
        above = u * (f(135135) + s * (f(17325) + s * (f(378) + s)))
        below = f(135135) + s * (f(62370) + s * (f(3150) + s * f(28)))
        values[i] = f(0.5) * x * (f(1) + above / below)


class Linear:
    """x @ weight.T + bias, on one thread, for float32 x (n, d) and weight (m, d)."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray, gelu: bool = False) -> None:
        whole, self._steps = _rounded(weight, COLUMNS)
        self._panels = whole.reshape(-1, COLUMNS, whole.shape[1]).transpose(0, 2, 1).copy()
        self._bias, self._width = np.pad(bias, (0, len(whole) - len(bias))), len(bias)
        self._gelu = gelu

    def __call__(self, x: np.ndarray) -> np.ndarray:
        out = _product(np.ascontiguousarray(x), self._panels, self._steps, self._bias)
        if self._gelu:
            _gelu(out.reshape(-1))
        return out[: len(x), : self._width]
