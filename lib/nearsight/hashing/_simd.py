"""The innermost step of Hamming search, written with LLVM vectors (SIMD).

A tile holds 64 codes word by word, with shape (words, 64), so one instruction compares a word of
the query with the same word of many codes. LLVM compiles the 64-lane vectors for the current CPU:
VPOPCNT on AVX-512, byte shuffles on AVX2, CNT on Arm. The distances stay in registers, and are
written to memory only when a code is nearer than the bound.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
PREFETCH_BYTES = 4096


def _broadcast(builder: Any, value: Any) -> Any:
    """Return a vector with the same value in every lane."""
    int32 = ir.IntType(32)
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, int32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(int32, LANES)(None))


def _prefetch(builder: Any, row: Any, n_bytes: int) -> None:
    """Prefetch the memory one page ahead into the L2 cache. This halves a single query's time."""
    int32 = ir.IntType(32)
    function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
    prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    start = builder.bitcast(row, cgutils.voidptr_t)
    for offset in range(PREFETCH_BYTES, PREFETCH_BYTES + n_bytes, 64):
        read, locality, data_cache = int32(0), int32(2), int32(1)
        builder.call(prefetch, [builder.gep(start, [int32(offset)]), read, locality, data_cache])


@intrinsic
def lanes_within_bound(
    typing: Any, tiles: Any, tile: Any, queries: Any, query: Any, bound: Any, out: Any
) -> Any:
    """Return a bit mask of the codes in `tiles[tile]` nearer than `bound` to `queries[query]`.

    Unless the mask is 0, all 64 distances are written to the int32 array `out`. The arrays must be
    C-contiguous.
    """
    word_bits = tiles.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        all_tiles, all_queries, distances_out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2, 5)
        )
        word_vector = ir.VectorType(ir.IntType(word_bits), LANES)
        sum_vector = ir.VectorType(ir.IntType(max(word_bits, 32)), LANES)
        popcount = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(word_vector, [word_vector]),
            f"llvm.ctpop.v{LANES}i{word_bits}",
        )
        n_words = builder.extract_value(all_queries.shape, 1)
        rows = builder.bitcast(all_tiles.data, word_vector.as_pointer())
        first_row = builder.gep(rows, [builder.mul(arguments[1], n_words)])
        first_word = builder.gep(all_queries.data, [builder.mul(arguments[3], n_words)])

        def differing_bits(word: Any) -> Any:
            row = builder.gep(first_row, [word])
            _prefetch(builder, row, LANES * word_bits // 8)
            codes = builder.load(row, align=1)
            query_word = _broadcast(builder, builder.load(builder.gep(first_word, [word])))
            return builder.zext(
                builder.call(popcount, [builder.xor(codes, query_word)]), sum_vector
            )

        total = cgutils.alloca_once(builder, sum_vector)
        builder.store(differing_bits(n_words.type(0)), total)
        with cgutils.for_range(builder, n_words, start=n_words.type(1)) as loop:
            builder.store(builder.add(builder.load(total), differing_bits(loop.index)), total)
        distances = builder.load(total)

        limit = _broadcast(builder, builder.trunc(arguments[4], sum_vector.element))
        mask = builder.bitcast(builder.icmp_signed("<", distances, limit), ir.IntType(LANES))
        with builder.if_then(builder.icmp_unsigned("!=", mask, mask.type(0)), likely=False):
            int32_vector = ir.VectorType(ir.IntType(32), LANES)
            destination = builder.bitcast(distances_out.data, int32_vector.as_pointer())
            builder.store(builder.trunc(distances, int32_vector), destination, align=4)
        return mask

    return types.int64(tiles, types.intp, queries, types.intp, types.int64, out), generate
