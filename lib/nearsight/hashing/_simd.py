"""The innermost step of Hamming search, written as LLVM vectors.

A tile holds 64 codes word by word, shape (words, 64), so one word of a query meets the same word of
many codes in one instruction. LLVM splits the 64-lane vectors for the CPU at hand: VPOPCNT on
AVX-512, byte shuffles on AVX2, CNT on Arm. The sums stay in registers, and leave them only when a
code is near enough to matter.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
PREFETCH_BYTES = 4096


def _splat(builder: Any, value: Any) -> Any:
    """The same value in every lane."""
    index = ir.IntType(32)
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, index(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(index, LANES)(None))


def _prefetch(builder: Any, row: Any, n_bytes: int) -> None:
    """Ask for the row a page ahead, into the second-level cache. It halves one query's time."""
    option = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, option, option, option])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    start = builder.bitcast(row, cgutils.voidptr_t)
    for offset in range(PREFETCH_BYTES, PREFETCH_BYTES + n_bytes, 64):
        read, locality, data = option(0), option(2), option(1)
        builder.call(prefetch, [builder.gep(start, [option(offset)]), read, locality, data])


@intrinsic
def near_lanes(
    typing: Any, tiles: Any, tile: Any, queries: Any, query: Any, bound: Any, out: Any
) -> Any:
    """A mask of the codes in `tiles[tile]` that are nearer than `bound` to `queries[query]`.

    Unless the mask is 0, all 64 distances are written to the int32 array `out`. The arrays must be
    C-contiguous.
    """
    word_bits = tiles.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        all_tiles, all_queries, distances_out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2, 5)
        )
        words = ir.VectorType(ir.IntType(word_bits), LANES)
        sums = ir.VectorType(ir.IntType(max(word_bits, 32)), LANES)
        popcount = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(words, [words]), f"llvm.ctpop.v{LANES}i{word_bits}"
        )
        n_words = builder.extract_value(all_queries.shape, 1)
        rows = builder.bitcast(all_tiles.data, words.as_pointer())
        first_row = builder.gep(rows, [builder.mul(arguments[1], n_words)])
        first_word = builder.gep(all_queries.data, [builder.mul(arguments[3], n_words)])

        def differing_bits(word: Any) -> Any:
            row = builder.gep(first_row, [word])
            _prefetch(builder, row, LANES * word_bits // 8)
            codes = builder.load(row, align=1)
            target = _splat(builder, builder.load(builder.gep(first_word, [word])))
            return builder.zext(builder.call(popcount, [builder.xor(codes, target)]), sums)

        total = cgutils.alloca_once(builder, sums)
        builder.store(differing_bits(n_words.type(0)), total)
        with cgutils.for_range(builder, n_words, start=n_words.type(1)) as loop:
            builder.store(builder.add(builder.load(total), differing_bits(loop.index)), total)
        distances = builder.load(total)

        limit = _splat(builder, builder.trunc(arguments[4], sums.element))
        mask = builder.bitcast(builder.icmp_signed("<", distances, limit), ir.IntType(LANES))
        with builder.if_then(builder.icmp_unsigned("!=", mask, mask.type(0)), likely=False):
            narrow = ir.VectorType(ir.IntType(32), LANES)
            destination = builder.bitcast(distances_out.data, narrow.as_pointer())
            builder.store(builder.trunc(distances, narrow), destination, align=4)
        return mask

    return types.int64(tiles, types.intp, queries, types.intp, types.int64, out), generate
