"""The compiled loops of the screen."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from ..utils.jit import kernel
from ..utils.simd import INT32, call, fetch_early, pick
from ._screen import BYTES_AT_ONCE

_LOOKAHEAD = 2048  # How far ahead the levels are fetched from memory, in bytes.


def _weigh(typing: Any, weights: Any, levels: Any, row: Any) -> Any:
    """The sum of a row's levels times their weights.

    It is written out as products of 16 bits that are added in pairs, which processors do in one
    instruction. The automatic vectoriser widens them first, and takes three times as long.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        weights, levels = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:2], values, strict=False)
        )
        width = cgutils.unpack_tuple(builder, levels.shape)[1]
        of_8, of_16, of_32 = (ir.VectorType(ir.IntType(n), BYTES_AT_ONCE) for n in (8, 16, 32))
        total = cgutils.alloca_once_value(builder, ir.VectorType(INT32, BYTES_AT_ONCE // 2)(None))

        def load(array: Any, at: Any, vector: Any) -> Any:
            address = builder.bitcast(builder.gep(array.data, [at]), vector.as_pointer())
            return builder.load(address, align=1)

        steps = width.type(0), width, width.type(BYTES_AT_ONCE)
        with cgutils.for_range_slice(builder, *steps) as (column, _):
            at = builder.add(builder.mul(values[2], width), column)
            fetch_early(builder, levels.data, builder.add(at, at.type(_LOOKAHEAD)))
            both = builder.zext(load(levels, at, of_8), of_16)
            low = builder.and_(both, of_16([15] * BYTES_AT_ONCE))
            high = builder.lshr(both, of_16([4] * BYTES_AT_ONCE))
            for half, start in ((low, column), (high, builder.add(column, width))):
                factors = (builder.sext(x, of_32) for x in (half, load(weights, start, of_16)))
                terms = builder.mul(*factors)
                pairs = (pick(builder, terms, terms, range(n, BYTES_AT_ONCE, 2)) for n in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(*pairs)), total)
        name = f"llvm.vector.reduce.add.v{BYTES_AT_ONCE // 2}i32"
        return call(builder, name, INT32, builder.load(total))

    return numba.int32(weights, levels, numba.int64), generate


weigh: Any = intrinsic(_weigh)


@kernel(fastmath=True)
def round_rows(
    centre: np.ndarray,
    steps: np.ndarray,
    gallery: np.ndarray,
    levels: np.ndarray,
    lengths: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Fill in the last three arrays, as ``Screen`` describes them."""
    half, middle = levels.shape[1], np.float32(7.5)
    wide = np.zeros(2 * half, np.int32)
    low, high = wide[:half], wide[half:]
    for row in range(len(gallery)):
        length = error = np.float32(0)
        for column in range(gallery.shape[1]):
            value = gallery[row, column] - centre[column]
            level = np.rint(
                min(max(value / steps[column] + middle, np.float32(0)), middle + middle)
            )
            rounded = (level - middle) * steps[column]
            length += rounded * rounded
            error += (value - rounded) * (value - rounded)
            wide[column] = np.int32(level)
        for column in range(half):
            levels[row, column] = low[column] | high[column] << 4
        lengths[row], errors[row] = length, np.sqrt(error)


@kernel(fastmath=True)
def bound_rows(
    weights: np.ndarray,
    unit: float,
    base: float,
    levels: np.ndarray,
    lengths: np.ndarray,
    errors: np.ndarray,
    least: np.ndarray,
) -> None:
    """Write the distance to each rounded row, less its error, into ``least``."""
    for row in range(len(levels)):
        least[row] = weigh(weights, levels, row)
    for row in range(len(levels)):
        square = np.float32(base) + lengths[row] - np.float32(unit) * least[row]
        least[row] = np.sqrt(max(square, np.float32(0))) - errors[row]
